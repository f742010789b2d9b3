"""The lifts of an IFC model.

IFC has IfcTransportElement for a lift, but many files have only a proxy, or a space on each storey, that is named so.
None of these says where the door is, or which floors are served. The doors and the gaps in the walls round it do.
"""

import itertools
import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from ifcopenshell.util.element import get_predefined_type
from shapely.geometry.base import BaseGeometry

from hil.config.maps.doorways import Door
from hil.config.maps.floor_plans import FloorPlan, rectangle_round
from hil.config.maps.ifc.meshes import Element, Mesh
from hil.config.maps.ifc.model import Model
from hil.config.maps.names import distinct, usable
from hil.core.arrays import Floats

_LIFT = re.compile(
    r"(?<![a-z])(elevators?|elev|lifts?|hoistway|ascenseur|ascensor|hiss)(?![a-z])|aufzug|エレベータ|电梯"
)
_NOT_A_CAR = re.compile(r"lobby|hall|landing|machine|equip|control|motor|pit\b|door|button|vorraum|ホール|厅")
_SMALLEST_CAR = 1.2  # metres, as the model of a lift demands
_LARGEST_CAR = 20.0
_NARROWEST_DOOR = 0.7
_USUAL_DOOR = 1.2
_FRONT_WALL = 0.8  # metres from a car within which its shaft's wall and its landing doors lie


@dataclass(frozen=True)
class _Side:
    """One side of a car. Offsets are (ahead of the car's middle through that side, to the left of it)."""

    middle: Floats
    axes: Floats
    depth: float
    width: float

    def offsets(self, points: Floats) -> Floats:
        return (points - self.middle) @ self.axes.T

    def area(self, back: float, front: float, right: float, left: float) -> shapely.Polygon:
        corners = np.array([[back, right], [front, right], [front, left], [back, left]])
        return shapely.Polygon(self.middle + corners @ self.axes)

    def has(self, door: Door) -> bool:
        ahead, aside = self.offsets(door.middle)
        is_parallel = abs(door.along @ self.axes[1]) > 0.95
        is_in_front = max(0, self.depth / 2 - _FRONT_WALL) < ahead < self.depth / 2 + _FRONT_WALL
        return bool(is_parallel and is_in_front and abs(aside) < self.width / 2)

    def gap(self, plan: FloorPlan) -> Door | None:
        """The widest way in through this side, as a door."""
        front = self.depth / 2
        strip = self.area(front - 0.05, front + _FRONT_WALL, -self.width / 2, self.width / 2)
        walls = [self.offsets(shapely.get_coordinates(part)) for part in shapely.get_parts(strip & plan.obstacles)]
        walls = sorted((points for points in walls if len(points)), key=lambda points: points[:, 1].min())
        starts = [-self.width / 2, *itertools.accumulate((points[:, 1].max() for points in walls), max)]
        ends = [*(points[:, 1].min() for points in walls), self.width / 2]
        right, left = max(zip(starts, ends, strict=True), key=lambda span: span[1] - span[0])
        if left - right < _NARROWEST_DOOR:
            return None
        face = max((points[:, 0].max() for points in walls), default=front)
        return Door("", self.middle + np.array([[face, right], [face, left]]) @ self.axes)


def is_a_lift(element: Element) -> bool:
    words = _words(element)
    if not element.is_a("IfcTransportElement"):
        return bool(_LIFT.search(words)) and not _NOT_A_CAR.search(words)
    if (kind := _kind(element)) in ("ELEVATOR", "ESCALATOR", "MOVINGWALKWAY", "CRANEWAY", "LIFTINGGEAR", "HAULINGGEAR"):
        return kind == "ELEVATOR"
    return not (_NOT_A_CAR.search(words) or re.search("escalator|walkway|crane", words))


def is_an_escalator(transport: Element) -> bool:
    return _kind(transport) == "ESCALATOR" or "escalator" in _words(transport)


def _kind(transport: Element) -> str | None:
    return get_predefined_type(transport) or getattr(transport, "OperationType", None)  # IFC2X3 has the second.


def _words(element: Element) -> str:
    return " ".join(filter(None, [element.Name, element.ObjectType, getattr(element, "LongName", None)])).lower()


def install_lifts(model: Model, plans: list[FloorPlan], notes: list[str]) -> list[dict[str, Any]]:
    """The lifts' entries. Their cars are cleared of the plans' obstacles and rooms, and their doors leave the plans."""
    elements = [
        each for each in model.all("IfcTransportElement", "IfcBuildingElementProxy", "IfcSpace") if is_a_lift(each)
    ]
    meshes = model.meshes(elements)
    with_a_shape = {mesh.element for mesh in meshes}
    for element in elements:
        if element.is_a("IfcTransportElement") and element not in with_a_shape:
            notes.append(f"the lift '{_name(element)}' is left out, as it has no shape")
    shafts = _stacked([mesh for mesh in meshes if np.hypot(*rectangle_round(mesh.hull)[1][1]) >= _NARROWEST_DOOR])
    entries = []
    for name, shaft in zip(distinct(_name(shaft[0].element) for shaft in shafts), shafts, strict=True):
        if entry := _install(name, shaft, plans, notes):
            entries.append(entry)
    return entries


def _name(element: Element) -> str:
    name = usable(getattr(element, "LongName", None)) or usable(element.Name)
    return name if name and ":" not in name else "lift"  # Revit writes FAMILY:TYPE:NUMBER.


def _stacked(meshes: list[Mesh]) -> list[list[Mesh]]:
    """Groups those that stand in one shaft. A car comes before a space, which may hold several cars."""
    shafts: list[list[Mesh]] = []
    for mesh in sorted(meshes, key=lambda mesh: mesh.element.is_a("IfcSpace")):
        same = [shaft for shaft in shafts if shapely.contains(mesh.hull, shapely.centroid(shaft[0].hull))]
        for shaft in same:
            shaft.append(mesh)
        if not same:
            shafts.append([mesh])
    return shafts


def _sides(car: BaseGeometry) -> list[_Side]:
    middle, sides = rectangle_round(car)
    found = []
    for ahead, aside in (sides, sides[::-1], -sides, -sides[::-1]):
        east, north = ahead / np.hypot(*ahead)
        found.append(_Side(middle, np.array([[east, north], [-north, east]]), np.hypot(*ahead), np.hypot(*aside)))
    return found


def _install(name: str, shaft: list[Mesh], plans: list[FloorPlan], notes: list[str]) -> dict[str, Any] | None:
    bottom = min(mesh.bottom for mesh in shaft)
    top = max(mesh.top for mesh in shaft)
    reached = [plan for plan in plans if bottom - 1 < plan.floor.z < top - 1]
    # A car is drawn on one floor only. Then its shaft runs as far as there are ways into it.
    candidates = reached if len(reached) > 1 else plans
    sides = _sides(shaft[0].hull)
    doors = [{plan.floor: door for plan in plans for door in plan.doors if side.has(door)} for side in sides]
    gaps = [{plan.floor: gap for plan in candidates if (gap := side.gap(plan))} for side in sides]
    has_doors = max(map(len, doors)) > 1
    obstacles = candidates[0].obstacles

    def preference(index: int) -> tuple[int, int, float]:
        ahead = sides[index].middle + sides[index].axes[0] * (sides[index].depth / 2 + 1.5)
        is_indoors = obstacles.convex_hull.contains(shapely.Point(ahead))
        return len(doors[index]), len(gaps[index]), is_indoors * obstacles.distance(shapely.Point(ahead))

    best = max(range(len(sides)), key=preference)
    side = sides[best]
    landings = doors[best] if has_doors else gaps[best] | doors[best]
    if len(landings) < 2 or max(side.depth, side.width) > _LARGEST_CAR - 2 * _FRONT_WALL:
        notes.append(f"the lift '{name}' is left out, as no side of a car has a way in on two floors")
        return None
    served = [plan for plan in plans if plan.floor in landings]
    door = landings[served[0].floor]
    door_width = door.width if door.width < side.width - 0.01 else min(door.width, _USUAL_DOOR)
    ahead, aside = side.offsets(door.middle)
    front = ahead + door.thickness / 2
    depth = max(front + side.depth / 2, _SMALLEST_CAR)
    width = max(side.width - 2 * abs(aside), door_width, _SMALLEST_CAR)  # The model's door is in the middle.
    car = side.area(front - depth, front, aside - width / 2, aside + width / 2)
    sill = side.area(front - 0.05, front + 0.05, aside - door_width / 2, aside + door_width / 2)
    for plan in served:
        plan.obstacles = plan.obstacles - car - sill
        plan.doors = [each for each in plan.doors if not side.has(each)]
    for plan in plans:
        plan.rooms = [room for room in plan.rooms if not shapely.contains(shaft[0].hull, room.middle)]
    if not has_doors:
        notes.append(f"the lift '{name}' has no landing doors, so they are put where its shaft is open")
    if any(len(others) for index, others in enumerate(doors) if index != best):
        notes.append(f"the lift '{name}' has doors on several sides, and only those of one side lead into it")
    return {
        "id": name,
        "kind": "lift",
        "at": (round(car.centroid.x, 3), round(car.centroid.y, 3)),
        "heading": round(math.atan2(side.axes[0, 1], side.axes[0, 0]), 9),
        "size": (round(float(width), 3), round(float(depth), 3)),
        "door_width": round(float(door_width), 3),
        "floors": [plan.floor.name for plan in served],
    }
