"""Chooses the storeys that are floors. Foundations, ceilings and roofs are storeys too."""

from dataclasses import dataclass

from hil.config.maps import MOST_FLOORS
from hil.config.maps.ifc.doors import DoorShape
from hil.config.maps.ifc.model import Model
from hil.config.maps.names import distinct, usable
from hil.core.errors import InputError
from hil.core.wording import quoted
from hil.core.world import EVERYWHERE_ELSE, WALL_HEIGHT, Floor

LEVEL = 0.6  # metres by which a slab's top or a space's bottom may differ from its floor

_HEAD_HEIGHT = 1.8  # metres; the parapet of a roof is lower
_ROUNDING = 0.001  # metres


@dataclass(frozen=True)
class _Storey:
    name: str
    z: float
    elevation: float
    """Above the building's own zero, which is its entrance."""


def choose_floors(model: Model, doors: list[DoorShape], notes: list[str]) -> tuple[list[Floor], Floor]:
    """The floors from the lowest up, and the one that is level with the ground outside."""
    storeys = _storeys(model)
    door_counts = dict.fromkeys(storeys, 0)
    for door in doors:
        if reached := [storey for storey in storeys if door.is_on(storey.z)]:
            door_counts[min(reached, key=lambda storey: abs(storey.z - door.bottom))] += 1
    walled = [storey for storey in storeys if door_counts[storey] or _has_walls(model, storey.z)]
    chosen: list[_Storey] = []
    for storey in sorted(walled, key=lambda storey: (-door_counts[storey], -_walls_that_start_at(model, storey.z))):
        near = [other for other in chosen if abs(other.z - storey.z) < WALL_HEIGHT - _ROUNDING]
        if not near:
            chosen.append(storey)
        elif door_counts[storey] and abs(near[0].z - storey.z) > LEVEL:
            problem = f"it is less than {WALL_HEIGHT:g} m from '{near[0].name}'"
            notes.append(f"the storey '{storey.name}' has doors, but is no floor: {problem}")
    chosen = chosen or [storey for storey in storeys if _walls_that_start_at(model, storey.z)][:1]
    if not chosen:
        raise InputError(f"no wall stands at the height of a storey ({quoted(each.name for each in storeys)}).")
    if unused := [storey.name for storey in storeys if storey not in chosen and not door_counts[storey]]:
        notes.append(f"storeys that have no doors, and are too low to stand in, are left out: {quoted(unused)}")
    chosen.sort(key=lambda storey: storey.z)
    floors: list[Floor] = []
    for name, storey in zip(distinct((each.name for each in chosen), [EVERYWHERE_ELSE]), chosen, strict=True):
        z = storey.z
        if floors and (z - floors[-1].z < WALL_HEIGHT or z < floors[-1].z + WALL_HEIGHT):  # by a rounding error
            z = round(floors[-1].z + WALL_HEIGHT + _ROUNDING, 3)
        floors.append(Floor(name, z))
    return floors, floors[chosen.index(min(chosen, key=lambda storey: abs(storey.elevation)))]


def _storeys(model: Model) -> list[_Storey]:
    elements = model.all("IfcBuildingStorey")
    if len(elements) > MOST_FLOORS:
        raise InputError(f"the model has {len(elements):,} storeys, which is over the limit of {MOST_FLOORS}.")
    placed = {element: float(placement[0][2]) for element in elements if (placement := model.placement(element))}
    # Some programs place all storeys at the building's origin, and state their heights only as elevations.
    are_stacked = len(elements) > 1 and len(placed) == len(elements) and len(set(placed.values())) == 1
    storeys = []
    for element in elements:
        elevation = None if element.Elevation is None else element.Elevation * model.unit
        z = placed.get(element, 0.0)
        if are_stacked or element not in placed:
            z += elevation or 0.0
        name = usable(element.Name) or usable(element.LongName) or "floor"
        storeys.append(_Storey(name, round(z, 3) + 0.0, z if elevation is None else elevation))
    return sorted(dict.fromkeys(storeys), key=lambda storey: storey.z)


def _has_walls(model: Model, z: float) -> bool:
    return any(mesh.bottom < z + 0.5 and z + _HEAD_HEIGHT < mesh.top for mesh in model.obstacles)


def _walls_that_start_at(model: Model, z: float) -> int:
    return sum(abs(mesh.bottom - z) < 0.3 for mesh in model.obstacles)
