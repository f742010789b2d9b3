"""Finds the doorways that the door symbols of a drawing stand for.

A hinged door is drawn as an open leaf and the arc through which it swings. Its doorway runs from the arc's centre to
the end of the arc at which it is shut. Any other door is drawn as lines in its doorway.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from hil.config.maps.doorways import NARROWEST, Door, set_into_wall, without_repeats
from hil.config.maps.dxf.entities import Stroke
from hil.config.maps.floor_plans import rectangle_round
from hil.core.arrays import Floats
from hil.core.wording import listed

_LEAF_WIDTHS = (0.25, 2.0)  # metres
_WIDEST = 10.0
_LEAF = 0.07  # metres from a swing's radius within which its leaf is drawn
_FRAME = 0.25  # metres round a doorway or a swing within which lines are part of that door
_THICKEST_WALL = 0.5


@dataclass(frozen=True, eq=False)
class _Swing:
    arc: Stroke
    hinge: Floats
    tips: list[Floats]
    """Where the leaf may end when it is shut."""

    @property
    def sector(self) -> BaseGeometry:
        return shapely.MultiPoint([self.hinge, *self.arc.points]).convex_hull


class _Lines:
    def __init__(self, strokes: list[Stroke]) -> None:
        self.strokes = strokes
        self._lines = np.array([stroke.line for stroke in strokes], object)
        self._tree = shapely.STRtree(self._lines)

    def distance_to(self, point: Floats) -> float:
        return float(self._tree.query_nearest(shapely.Point(point), return_distance=True)[1].min(initial=math.inf))

    def are_within(self, reach: float, points: Floats) -> bool:
        return max(map(self.distance_to, points)) <= reach

    def leaf(self, hinge: Floats, tip: Floats) -> list[Stroke]:
        """The strokes that draw a leaf between these points, as a line or as a thin rectangle."""
        radius = shapely.LineString([hinge, tip])
        found = self._tree.query(radius.buffer(_LEAF), "contains")
        is_drawn = (shapely.length(self._lines[found]) > 0.8 * radius.length).any()
        return [self.strokes[index] for index in found] if is_drawn else []

    def solid_round(self, door: Door) -> BaseGeometry:
        """The walls near a door as areas. Lines that are close together are the two faces of one wall."""
        window = door.line.buffer(4 * _THICKEST_WALL, cap_style="square")
        near = shapely.intersection(self._lines[self._tree.query(window)], window)
        reach = min(_THICKEST_WALL, 0.9 * door.width) / 2
        grown = shapely.union_all(shapely.buffer(near, reach + 0.001, cap_style="square", join_style="mitre"))
        return shapely.buffer(grown, -reach, join_style="mitre")


def split_off_doors(strokes: list[Stroke]) -> tuple[list[Stroke], list[Stroke]]:
    """The walls and the doors among what is on layers of walls. An arc with a leaf is a door, and no round corner."""
    lines = _Lines(strokes)
    symbols: set[Stroke] = set()
    for swing in filter(None, map(_as_swing, strokes)):
        if leaves := [stroke for tip in swing.tips for stroke in lines.leaf(swing.hinge, tip)]:
            symbols |= {swing.arc, *leaves}
    return [each for each in strokes if each not in symbols], [each for each in strokes if each in symbols]


def find_doors(strokes: list[Stroke], wall_strokes: list[Stroke], notes: list[str]) -> list[Door]:
    """From west to east."""
    walls = _Lines(wall_strokes)
    swings = list(filter(None, map(_as_swing, strokes)))
    hinged = _hinged(swings, _Lines(strokes), walls)
    taken = shapely.union_all([shapely.buffer(swing.sector, _FRAME) for swing in swings])
    shapely.prepare(taken)
    others = shapely.buffer(np.array([each.line for each in strokes if not taken.covers(each.line)], object), _LEAF / 2)
    hulls = shapely.convex_hull(shapely.get_parts(shapely.union_all(others)))
    unhinged = _unhinged(list(shapely.buffer(hulls, 1e-4 - _LEAF / 2, join_style="mitre")), walls)
    doors = []
    unclear = []
    # A swing may be drawn some way off its wall. Other lines so far off are a handle, an arrow or a folded leaf.
    for ends, reach in [*((ends, _THICKEST_WALL) for ends in hinged), *((ends, _FRAME) for ends in unhinged)]:
        door = Door("door", ends)
        if door.width < NARROWEST:
            continue
        if door.width <= _WIDEST and walls.are_within(reach, ends):
            doors.append(set_into_wall(door, walls.solid_round(door), _THICKEST_WALL + _FRAME))
        else:
            unclear.append(f"[{door.middle[0]:.1f}, {door.middle[1]:.1f}]")
    if unclear:
        notes.append(f"door symbols that do not reach from wall to wall are left out: at {listed(unclear)}")
    return sorted(without_repeats(doors), key=lambda door: door.middle.round(2).tolist())


def _as_swing(stroke: Stroke) -> _Swing | None:
    if stroke.centre is None:
        return None
    radius = np.hypot(*(stroke.points - stroke.centre).T).max()
    angle = math.degrees(stroke.line.length / radius)
    if not (_LEAF_WIDTHS[0] <= radius <= _LEAF_WIDTHS[1] and 20 <= angle <= 185):
        return None
    tips = [stroke.points[0], stroke.points[-1]]
    if angle > 170:  # The door swings both ways.
        tips.append(shapely.get_coordinates(stroke.line.interpolate(0.5, normalized=True))[0])
    return _Swing(stroke, stroke.centre, tips)


def _fit(ends: Floats, walls: _Lines) -> float:
    """Above 0 for a line across a gap in a wall, about 0 for one along a wall, and below 0 for one that ends freely."""
    return walls.distance_to(ends.mean(axis=0)) - max(map(walls.distance_to, ends))


def _hinged(swings: list[_Swing], symbols: _Lines, walls: _Lines) -> list[Floats]:
    def likelihood(ends: Floats) -> float:
        return _fit(ends, walls) - _LEAF * bool(symbols.leaf(*ends))  # A leaf is usually drawn open.

    singles = {swing: max((np.array([swing.hinge, tip]) for tip in swing.tips), key=likelihood) for swing in swings}
    tips = [(swing, tip) for swing in swings if _fit(singles[swing], walls) < 2 * _LEAF for tip in swing.tips]
    points = np.array([shapely.Point(tip) for _, tip in tips], object)
    doubles = []
    for first, second in shapely.STRtree(points).query(points, "dwithin", 2 * _LEAF).T:
        (one, tip), (other, _) = tips[first], tips[second]
        ends = np.array([one.hinge, other.hinge])
        is_straight = math.dist(*ends) > math.dist(ends[0], tip) + math.dist(tip, ends[1]) - _LEAF / 2
        if first < second and is_straight and math.dist(*ends) > math.dist(ends[0], tip) + _LEAF_WIDTHS[0] / 2:
            doubles.append(ends)
            singles.pop(one, None)
            singles.pop(other, None)
    return [*singles.values(), *doubles]


def _unhinged(symbols: list[BaseGeometry], walls: _Lines) -> list[Floats]:
    """A folding or sliding door may be drawn half open, as a part at each jamb. Neither reaches across alone."""
    doorways = {symbol: _across_the_gap(symbol, walls) for symbol in symbols}
    parts = [
        symbol
        for symbol, ends in doorways.items()
        if math.dist(*ends) < NARROWEST or not walls.are_within(_FRAME, ends)
    ]
    near = shapely.STRtree(parts).query(np.array(parts, object), "dwithin", _LEAF_WIDTHS[1]).T
    pairs = [(parts[first], parts[second]) for first, second in near if first < second]
    for one, other in sorted(pairs, key=lambda pair: shapely.distance(*pair)):
        if one in doorways and other in doorways:
            both = shapely.convex_hull(one | other)
            ends = _across_the_gap(both, walls)
            if walls.are_within(_FRAME, ends) and _fit(ends, walls) > _FRAME:
                del doorways[one], doorways[other]
                doorways[both] = ends
    return list(doorways.values())


def _across_the_gap(symbol: BaseGeometry, walls: _Lines) -> Floats:
    """A thin symbol lies along its doorway. A wide one, such as a swing of short lines, has the doorway as one side."""
    middle, (length, depth) = rectangle_round(symbol)
    axis = np.array([middle - length / 2, middle + length / 2])
    is_thin = np.hypot(*depth) < np.hypot(*length) * 0.45
    if is_thin and (np.hypot(*depth) < _FRAME or walls.are_within(_FRAME, axis)):
        return axis
    corners = shapely.get_coordinates(shapely.simplify(symbol, _LEAF / 2))
    sides = [np.array(pair) for pair in itertools.pairwise(corners)]
    return max(sides, key=lambda ends: (math.dist(*ends) >= NARROWEST, _fit(ends, walls)))
