"""The doors of an IFC model. A door's extent comes from its opening, else from its own shape, else from its size."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from hil.config.maps.doorways import NARROWEST, Door, set_into_wall
from hil.config.maps.floor_plans import clipped, rectangle_round
from hil.config.maps.ifc.meshes import Element, Mesh
from hil.config.maps.ifc.model import Model
from hil.config.maps.names import usable
from hil.core.arrays import Floats
from hil.core.wording import quoted

_HIGHEST_SILL = 0.6  # metres above a floor
_LOWEST_LINTEL = 1.2
_USUAL_HEIGHT = 2.0
_FRAME = 0.3  # metres by which an opening may be wider than its door
_THICKEST_WALL = 1.0
_BESIDE = 0.03  # metres from an opening at which its wall is looked for
_LONGEST_NAME = 20  # characters; a longer name describes a type of door, and is no use as an id


@dataclass(frozen=True, eq=False)
class DoorShape:
    name: str
    middle: Floats
    sides: Floats
    """[2, 2]: of the rectangle that it covers in a plan. Either may be the one that runs along the wall."""
    bottom: float
    top: float
    stated_width: float | None = None
    is_an_opening: bool = False

    def is_on(self, z: float) -> bool:
        return z - 2 * _HIGHEST_SILL <= self.bottom <= z + _HIGHEST_SILL and self.top >= z + _LOWEST_LINTEL

    def in_wall(self, walls: BaseGeometry) -> Door:
        reach = np.hypot(*self.sides.T).max() + 2 * _THICKEST_WALL
        walls = clipped(walls, shapely.box(*(self.middle - reach), *(self.middle + reach)))
        along, across = sorted(self.sides, key=lambda side: self._likelihood(side, walls), reverse=True)
        if self.stated_width and not self.is_an_opening:  # A door's own shape includes the trim on the wall.
            along = along * min(1.0, self.stated_width / np.hypot(*along))
        depth = float(np.hypot(*across))
        door = Door(self.name, self.middle + np.outer([-0.5, 0.5], along), min(depth, _FRAME))
        return set_into_wall(door, walls, depth / 2 + _THICKEST_WALL)

    def _likelihood(self, side: Floats, walls: BaseGeometry) -> tuple[bool, int, bool, float]:
        """Of this side running along the wall. An opening can be deeper than it is wide, but has wall at its ends."""
        length = float(np.hypot(*side))
        across = (self.sides.sum(axis=0) - side) / 2
        ends = self.middle + np.outer([-1, 1], side * (0.5 + _BESIDE / length))
        jambs = sum(walls.intersects(shapely.LineString([end - 0.9 * across, end + 0.9 * across])) for end in ends)
        is_as_stated = self.stated_width is not None and abs(length - self.stated_width) < _FRAME / 2
        return length >= NARROWEST, jambs if self.is_an_opening else 0, is_as_stated, length


def door_shapes(model: Model, notes: list[str]) -> list[DoorShape]:
    elements = model.all("IfcDoor")
    name_counts = Counter(element.Name for element in elements)
    shapes = []
    shapeless = []
    for element in elements:
        name = usable(element.Name)
        if not 0 < len(name) <= _LONGEST_NAME or name_counts[element.Name] > 1:
            name = usable(f"door-{element.Tag}") if usable(element.Tag) else "door"
        if shape := _shape(model, element, name):
            shapes.append(shape)
        else:
            shapeless.append(name)
    if shapeless:
        notes.append(f"doors with no shape, no opening and no size are left out: {quoted(shapeless)}")
    return shapes


def _shape(model: Model, element: Element, name: str) -> DoorShape | None:
    width = element.OverallWidth * model.unit if element.OverallWidth else None
    openings = [relation.RelatingOpeningElement for relation in element.FillsVoids]
    opening = next(iter(model.meshes(openings)), None)
    if opening and len(opening.element.HasFillings) == 1:
        shape = _of_mesh(opening, name, width)
        if width is None or (np.abs(np.hypot(*shape.sides.T) - width) <= _FRAME).any():
            return shape
    if mesh := model.mesh(element) or opening:
        return _of_mesh(mesh, name, width)
    placement = model.placement(element)
    if width is None or placement is None:
        return None
    origin, axis = placement
    along = axis[:2] * width
    sides = np.array([along, along[::-1] * (-0.01, 0.01)])
    height = element.OverallHeight * model.unit if element.OverallHeight else _USUAL_HEIGHT
    return DoorShape(name, origin[:2] + along / 2, sides, origin[2], origin[2] + height, width)


def _of_mesh(mesh: Mesh, name: str, width: float | None) -> DoorShape:
    is_an_opening = mesh.element.is_a("IfcOpeningElement")
    return DoorShape(name, *rectangle_round(mesh.hull), mesh.bottom, mesh.top, width, is_an_opening)
