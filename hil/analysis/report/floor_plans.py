"""The map of a report: the floor plans, and the data with which map.js animates them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hil.analysis.outlines import Outline
from hil.analysis.report import animation
from hil.analysis.report.animation import EAST, FINE_TURN, FLOOR, NORTH, SOURCE, SPEED, UNIT, Snapshot, Table
from hil.core.geometry.segments import BOTTOM, TOP
from hil.core.geometry.shape import Shape
from hil.core.messages import Source
from hil.core.scenario import Scenario
from hil.core.time import to_seconds
from hil.core.world import WALL_HEIGHT

PERSON = "pedestrian"  # the kind that is drawn and counted as a person

_MOST_NAMED = 16  # single agents; with more, only the real ones are labelled
_CROWDED = 60_000  # poses; with more, the map opens with recent trails only
_FLOOR_MARGIN = 0.05  # metres by which a wall must reach into a floor's height to be drawn on that floor
_VIEW_MARGIN = 0.02  # as a share of the world's size


@dataclass(frozen=True)
class FloorPlan:
    """One floor. As in SVG, y points down."""

    number: int
    name: str
    z: float
    walls: str
    doors: list[tuple[int, str, str]]
    """For each door: its index in the fixtures, its name, and the transform that lays (0, 0) to (100, 0) across it."""
    lifts: list[tuple[int, str, str]]
    """For each lift: its index in the fixtures, its name, and the outline of its shaft."""
    places: dict[str, tuple[float, float]]
    outlines: list[tuple[str, list[tuple[float, float]], bool]]
    """For each thing that a check is about: its name, its points, and whether it has a part in a failure."""


class AnimatedMap:
    def __init__(
        self,
        scenario: Scenario,
        snapshots: Sequence[Snapshot],
        of_failures: Sequence[Outline],
        of_checks: Sequence[Outline],
    ) -> None:
        self._scenario = scenario
        self._snapshots, self._poses = animation.merge_snapshots(snapshots)
        outlines = {each.name: (each, False) for each in of_checks} | {each.name: (each, True) for each in of_failures}
        floors = {*self._poses[:, FLOOR].tolist(), *(each.floor for each in of_failures if each.floor is not None)}
        self.floor_plans = [_floor_plan(scenario, floor, outlines.values()) for floor in sorted(floors) or [0]]
        """Only floors that an agent was on, or that a failure is about, have a floor plan."""
        self.view = _view(scenario, self._poses)
        self.has_stale_poses = bool((self._poses[:, SOURCE] == Source.STALE).any())
        self.is_crowded = len(self._poses) > _CROWDED
        moving = sorted((entry for entry in scenario.entries if entry.moves), key=lambda entry: len(entry.names))
        self.colours = {entry.id: index for index, entry in enumerate(moving)}

    def data(self) -> dict[str, Any]:
        """The data for map.js."""
        entries = [entry for entry in self._scenario.entries if entry.moves]
        world = self._scenario.world
        is_few = sum(len(entry.names) == 1 for entry in entries) <= _MOST_NAMED
        fixtures = np.vstack([snapshot.fixtures for snapshot in self._snapshots])
        return {
            "view": self.view,
            "unit": UNIT,
            "times": [to_seconds(snapshot.t_ns) for snapshot in self._snapshots],
            "poses": animation.pack(self._poses[:, :SPEED]),
            "fixtures": animation.pack(fixtures),
            "floorHeights": [floor.z for floor in world.floors],
            "ceilings": [world.heights_of(floor)[1] for floor in range(len(world.floors) - 1)],
            "fixtureCount": fixtures.shape[1],
            "entries": [
                {
                    "id": entry.id,
                    "first": entry.first,
                    "names": entry.names,
                    "radius": entry.radius,
                    "footprint": _footprint(entry.shape) if entry.footprint else None,
                    "degreesPerUnit": FINE_TURN if entry.footprint else 1,
                    "real": entry.real,
                    "colour": self.colours[entry.id],
                    "isPerson": entry.kind == PERSON,
                    "isNamed": len(entry.names) == 1 and (is_few or entry.real),
                }
                for entry in entries
            ],
        }


def _footprint(shape: Shape) -> dict[str, list[list[float]]]:
    """The polygons of a body that faces east, in units of its radius. As in SVG, y points down."""
    from hil.core.geometry import markings  # It imports shapely, which only a footprint needs.

    polygons = {
        "body": shape.corners,
        "frame": np.array(markings.frame(shape).exterior.coords)[:-1],
        "arrow": markings.arrow(shape),
    }
    return {name: (corners * (1, -1) / shape.radius).round(5).tolist() for name, corners in polygons.items()}


def _floor_plan(scenario: Scenario, number: int, outlines: Iterable[tuple[Outline, bool]]) -> FloorPlan:
    world = scenario.world
    floor = world.floors[number]
    reaches_above_floor = world.walls[:, TOP] > floor.z + _FLOOR_MARGIN
    reaches_below_ceiling = world.walls[:, BOTTOM] < floor.z + WALL_HEIGHT - _FLOOR_MARGIN
    walls = world.walls[reaches_above_floor & reaches_below_ceiling]
    doors = []
    for index, door in enumerate(world.doorways):
        if world.floor_at(door.z) == number:
            (x1, y1), (x2, y2) = door.between
            east, south = (x2 - x1) / 100, (y1 - y2) / 100
            doors.append((index, door.name, f"matrix({east:g} {south:g} {-south:g} {east:g} {x1:.3f} {-y1:.3f})"))
    lifts = []
    for index, shaft in enumerate(world.shafts, start=len(world.doorways)):
        if floor.name in shaft.doors:
            corners = shaft.points(np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]]) * (shaft.depth / 2, shaft.width / 2))
            lifts.append((index, shaft.name, " ".join(f"{x:.3f},{-y:.3f}" for x, y in corners)))
    places = {name: (x, -y) for name, (x, y, z) in world.place_labels.items() if world.floor_at(z) == number}
    path = "".join(f"M{x1:.2f} {-y1:.2f}L{x2:.2f} {-y2:.2f}" for x1, y1, x2, y2 in walls[:, :4])
    drawn = [
        (outline.name, [(x, -y) for x, y in outline.points.round(3).tolist()], is_of_a_failure)
        for outline, is_of_a_failure in outlines
        if outline.floor in (None, number)
    ]
    return FloorPlan(number, floor.name, floor.z, path, doors, lifts, places, drawn)


def _view(scenario: Scenario, poses: Table) -> tuple[float, float, float, float]:
    """Left, top, width and height. The view shows the world, and poses outside it up to the world's own size away."""
    low, high = np.array(scenario.world.bounds, np.float64)
    points = np.vstack([low, high, (poses[:, EAST : NORTH + 1] * UNIT).clip(2 * low - high, 2 * high - low)])
    margin = _VIEW_MARGIN * (high - low).max()
    left, bottom = (points.min(axis=0) - margin).tolist()
    right, top = (points.max(axis=0) + margin).tolist()
    return round(left, 3), round(-top, 3), round(right - left, 3), round(top - bottom, 3)
