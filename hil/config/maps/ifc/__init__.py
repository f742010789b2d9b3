"""Reads IFC building models. It needs the extra `plans`.

Elements are given to floors by their height, and not by the storey that contains them, since a wall can span storeys.
"""

from collections.abc import Iterable
from pathlib import Path

import shapely
from shapely.geometry.base import BaseGeometry

from hil.config.maps import Map
from hil.config.maps.doorways import NARROWEST, without_repeats
from hil.config.maps.floor_plans import FloorPlan, Room, assemble
from hil.config.maps.ifc.doors import DoorShape, door_shapes
from hil.config.maps.ifc.lifts import install_lifts, is_a_lift, is_an_escalator
from hil.config.maps.ifc.meshes import Element, Mesh, joined
from hil.config.maps.ifc.model import Model
from hil.config.maps.ifc.storeys import LEVEL, choose_floors
from hil.config.maps.names import usable
from hil.core.errors import InputError
from hil.core.wording import counted, quoted
from hil.core.world import Floor

# Metres above a storey between which an element is in the way. Lower is the floor's finish, and higher a lintel.
_LOW = 0.2
_HIGH = 1.5
_SEAM = 0.05  # metres; a gap of up to twice this between slabs is floor
_COUNTED = {"IfcWall": "wall", "IfcColumn": "column", "IfcWindow": "window", "IfcDoor": "door", "IfcSpace": "space"}


def read_model(path: Path) -> Map:
    try:
        return _read(path)
    except (AssertionError, AttributeError, TypeError, IndexError, RuntimeError) as error:
        # The parser accepts an entity whose attributes are missing or of the wrong type.
        raise InputError(f"the model breaks the rules of IFC ({error}). Export it again.") from error


def _read(path: Path) -> Map:
    notes: list[str] = []
    model = Model(path, notes)
    doors = door_shapes(model, notes)
    floors, entrance = choose_floors(model, doors, notes)
    spaces = model.meshes(model.all("IfcSpace"))
    if shapeless := set(model.all("IfcSpace")) - {space.element for space in spaces}:
        notes.append(f"spaces with no shape are left out: {_names(shapeless)}")
    if between := [each.element for each in spaces if not any(_is_level(each.bottom, floor) for floor in floors)]:
        notes.append(f"spaces that are level with no floor are left out: {_names(between)}")
    slabs = model.meshes(model.all("IfcSlab"))
    escalators = filter(is_an_escalator, model.all("IfcTransportElement"))
    # Unlike walls, these do not show that a storey is a floor. A roof has a chimney too.
    structure = model.meshes([*model.all("IfcBeam", "IfcFooting", "IfcChimney"), *escalators])
    plans = []
    for floor in floors:
        raised = [slab for slab in slabs if slab.top > floor.z + LEVEL]
        plans.append(_plan(floor, [*model.obstacles, *structure, *raised], doors, spaces))
        _note_steps(floor, slabs, doors, notes)
    _add_pits(plans[0], slabs)
    for plan in plans[1:]:
        _add_ground(plan, slabs, plan.floor.z <= entrance.z, notes)
    lifts = install_lifts(model, plans, notes)
    if others := [door.name for door in doors if not any(door.is_on(floor.z) for floor in floors)]:
        notes.append(f"doors that do not stand on a floor are left out: {quoted(others)}")
    things = [each for each in model.all("IfcFurnishingElement", "IfcBuildingElementProxy") if not is_a_lift(each)]
    if things:
        notes.append(f"furniture and unclassified elements are no obstacles, and the model has {len(things):,}")
    contents = ", ".join(counted(len(model.all(name)), noun) for name, noun in _COUNTED.items() if model.all(name))
    return assemble(path, f"an {model.schema} model with {contents or 'no walls'}", plans, lifts, notes)


def _names(spaces: Iterable[Element]) -> str:
    return quoted(sorted(space.Name or space.LongName or space.GlobalId for space in spaces))


def _is_level(z: float, floor: Floor) -> bool:
    return abs(z - floor.z) <= LEVEL


def _note_steps(floor: Floor, slabs: list[Mesh], doors: list[DoorShape], notes: list[str]) -> None:
    heights = [slab.top for slab in slabs if _is_level(slab.top, floor)]
    heights += [door.bottom for door in doors if door.is_on(floor.z)]
    if (step := max(heights, default=floor.z) - floor.z) > _LOW + _SEAM:
        notes.append(f"'{floor.name}' is read as level, although slabs or doors lie up to {step:.1f} m above it")


def _plan(floor: Floor, obstacles: list[Mesh], shapes: list[DoorShape], spaces: list[Mesh]) -> FloorPlan:
    low = floor.z + _LOW
    high = floor.z + _HIGH
    near = [mesh for mesh in obstacles if mesh.bottom < high and low < mesh.top]
    pieces = [piece for mesh in near for piece in mesh.between(low + 1e-6, high)]
    # A hatch that is no door of this floor must not leave its opening free.
    hatches = [each for each in shapes if each.bottom < high and low < each.top and not each.is_on(floor.z)]
    walls = joined(pieces)
    walls = shapely.union_all([walls, *(hatch.in_wall(walls).gap for hatch in hatches)])
    doors = [shape.in_wall(walls) for shape in shapes if shape.is_on(floor.z)]
    doors = without_repeats([door for door in doors if door.width >= NARROWEST])
    rooms = [_room(space) for space in spaces if _is_level(space.bottom, floor)]
    rooms.sort(key=lambda room: room.names)
    return FloorPlan(floor, walls - shapely.union_all([door.gap for door in doors]), doors, rooms)


def _room(space: Mesh) -> Room:
    """Most programs write a room's number as its Name, and what it is called as its LongName."""
    names = dict.fromkeys(filter(None, [usable(space.element.Name), usable(space.element.LongName)]))
    area = space.from_above()
    return Room(tuple(names) or ("room",), area, shapely.centroid(area))


def _add_pits(plan: FloorPlan, slabs: list[Mesh]) -> None:
    """The lowest floor may lie on the earth, so a gap in its slabs is a hole only if there is a slab further down."""
    lower = [slab.from_above() for slab in slabs if slab.top < plan.floor.z - LEVEL]
    if lower and (ground := _ground(plan, slabs)):
        plan.holes = _holes(ground) & shapely.union_all(lower)


def _add_ground(plan: FloorPlan, slabs: list[Mesh], has_land_outside: bool, notes: list[str]) -> None:
    ground = _ground(plan, slabs)
    if ground is None:
        notes.append(f"'{plan.floor.name}' has few slabs or none, so it has a floor throughout")
    elif has_land_outside:
        plan.holes = _holes(ground)
    else:
        plan.ground = ground


def _ground(plan: FloorPlan, slabs: list[Mesh]) -> BaseGeometry | None:
    """None if the model has too few of this floor's slabs to tell."""
    own = shapely.union_all([slab.from_above() for slab in slabs if _is_level(slab.top, plan.floor)])
    rooms = shapely.union_all([room.area for room in plan.rooms])
    if own.is_empty or shapely.area(own & rooms) < shapely.area(rooms) / 2:
        return None
    # A slab often ends at the face of a wall, and so is missing under the wall's doors.
    return _without_seams(shapely.union_all([own, plan.obstacles, *(door.gap for door in plan.doors)]))


def _holes(ground: BaseGeometry) -> BaseGeometry:
    return shapely.union_all(shapely.polygons(shapely.get_exterior_ring(shapely.get_parts(ground)))) - ground


def _without_seams(area: BaseGeometry) -> BaseGeometry:
    return shapely.buffer(shapely.buffer(area, _SEAM, join_style="mitre"), -_SEAM, join_style="mitre")
