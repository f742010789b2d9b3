"""Sets a door into its wall.

A file gives a door only roughly: at one face of the wall, as an opening that is deeper than the wall, or on a wall that
has no gap for it. The wall beside the door, its jambs, shows where the doorway is.
"""

from dataclasses import dataclass, replace

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from hil.core.arrays import Floats

NARROWEST = 0.4  # metres

_JAMB_DISTANCES = (0.03, 0.08, 0.15)  # metres beyond a door's ends at which the wall is looked for
_WIDEST_FRAME = 0.2  # metres between a door's end and the wall
_OVERCUT = 0.02  # metres


@dataclass(frozen=True)
class Door:
    name: str
    ends: Floats
    """[2, 2]"""
    thickness: float = 0.0
    """Of the wall, about the line between the ends."""

    @property
    def line(self) -> shapely.LineString:
        return shapely.LineString(self.ends)

    @property
    def middle(self) -> Floats:
        return (self.ends[0] + self.ends[1]) / 2  # type: ignore[no-any-return]

    @property
    def width(self) -> float:
        return self.line.length

    @property
    def along(self) -> Floats:
        return (self.ends[1] - self.ends[0]) / self.width  # type: ignore[no-any-return]

    @property
    def across(self) -> Floats:
        return self.along[::-1] * (-1, 1)

    @property
    def gap(self) -> shapely.Polygon:
        """What the door takes out of its wall."""
        return self.line.buffer(self.thickness / 2 + _OVERCUT, cap_style="flat")


def set_into_wall(door: Door, walls: BaseGeometry, reach: float) -> Door:
    """The door in the middle of the wall that lies within `reach` of it, from jamb to jamb. `walls` are areas."""
    sections = [
        section
        for end, outward in zip(door.ends, (-door.along, door.along), strict=True)
        for distance in _JAMB_DISTANCES
        if (section := _section(walls, end + distance * outward, door.across, reach))
    ]
    if not sections:
        return door
    # A thicker one may be a column, or a wall at right angles.
    near, far = min(sections, key=lambda section: round(section[1] - section[0], 3))
    ends = door.ends + door.across * (near + far) / 2
    jambs = [_jamb(walls, ends[0], -door.along), _jamb(walls, ends[1], door.along)]
    return replace(door, ends=np.array(jambs), thickness=far - near)


def without_repeats(doors: list[Door]) -> list[Door]:
    """Of doors that fill the same doorway, only the widest. The order stays."""
    if not doors:
        return []
    middles = shapely.STRtree([shapely.Point(door.middle) for door in doors])
    repeats: set[int] = set()
    for index in sorted(range(len(doors)), key=lambda index: -round(doors[index].width, 2)):
        if index not in repeats:
            repeats |= set(middles.query(doors[index].gap, "intersects").tolist()) - {index}
    return [door for index, door in enumerate(doors) if index not in repeats]


def _section(walls: BaseGeometry, point: Floats, direction: Floats, reach: float) -> tuple[float, float] | None:
    """Where a line through the point enters and leaves the nearest wall. None if it does not do both within reach."""
    line = shapely.LineString([point - reach * direction, point + reach * direction])
    pieces = [piece for piece in shapely.get_parts(line.intersection(walls)) if piece.length]
    if not pieces:
        return None
    offsets = (shapely.get_coordinates(min(pieces, key=shapely.Point(point).distance)) - point) @ direction
    return (float(offsets.min()), float(offsets.max())) if np.abs(offsets).max() < reach - 1e-6 else None


def _jamb(walls: BaseGeometry, end: Floats, outward: Floats) -> Floats:
    beyond = shapely.get_coordinates(shapely.LineString([end, end + _WIDEST_FRAME * outward]).intersection(walls))
    return end + outward * min((beyond - end) @ outward, default=0.0)
