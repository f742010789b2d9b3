"""The floor plans, and what is drawn on them: the film, and the density of bodies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hil.analysis.report import animation
from hil.analysis.report.animation import AGENT, EAST, FLOOR, NORTH, SOURCE, SPEED, UNIT, Shot, Table
from hil.core.messages import Source
from hil.core.scenario import WALL_HEIGHT, Scenario
from hil.core.time import to_seconds

SHADES = 7

_MOST_NAMED = 16
_MOST_CELLS_ACROSS = 100
_PERSON = "pedestrian"


@dataclass(frozen=True)
class Plan:
    """One floor. As in SVG, y points down."""

    number: int
    name: str
    z: float
    walls: str
    doors: list[tuple[int, str, str]]
    """For each, its place among the fixtures, its name, and the transform that lays (0, 0) to (100, 0) across it."""
    lifts: list[tuple[int, str, str]]
    """Likewise, with the outline of the shaft."""
    places: dict[str, tuple[float, float]]


class Map:
    def __init__(self, scenario: Scenario, shots: Sequence[Shot]) -> None:
        self._scenario = scenario
        self._shots, self._poses = animation.splice(shots)
        self.plans = [_plan(scenario, floor) for floor in np.unique(self._poses[:, FLOOR]).tolist() or [0]]
        """Of the floors that anyone was on."""
        self.view = _view(scenario, self._poses)
        self.has_stale_poses = bool((self._poses[:, SOURCE] == Source.STALE).any())
        self.is_crowded = len(self._poses) > 60_000
        moving = sorted((entry for entry in scenario.entries if entry.moves), key=lambda entry: len(entry.names))
        self.colours = {entry.id: place % 6 for place, entry in enumerate(moving)}

    def data(self) -> dict[str, Any]:
        """For map.js."""
        entries = [entry for entry in self._scenario.entries if entry.moves]
        is_few = sum(len(entry.names) == 1 for entry in entries) <= _MOST_NAMED
        fixtures = np.vstack([shot.fixtures for shot in self._shots])
        return {
            "view": self.view,
            "unit": UNIT,
            "times": [to_seconds(shot.t_ns) for shot in self._shots],
            "poses": animation.pack(self._poses[:, :SPEED]),
            "fixtures": animation.pack(fixtures),
            "fixtureCount": fixtures.shape[1],
            "entries": [
                {
                    "id": entry.id,
                    "first": entry.first,
                    "names": entry.names,
                    "radius": entry.radius,
                    "real": entry.real,
                    "colour": self.colours[entry.id],
                    "isPerson": entry.kind == _PERSON,
                    "isNamed": len(entry.names) == 1 and (is_few or entry.real),
                }
                for entry in entries
            ],
        }


class Density:
    """Bodies per square metre in each cell, as the mean over evenly spaced shots. Of people, if there are any."""

    def __init__(self, scenario: Scenario, shots: Sequence[Shot], view: Sequence[float]) -> None:
        poses = np.vstack([shot.poses for shot in shots])
        poses = poses[poses[:, SOURCE] != Source.STALE]
        is_person = np.array([entry.kind == _PERSON for entry in scenario.entries])[scenario.entry_numbers]
        self.of = "people" if is_person[poses[:, AGENT]].any() else "bodies"
        poses = poses[(is_person if self.of == "people" else scenario.radii > 0)[poses[:, AGENT]]]
        self.cell = max(math.ceil(2 * max(view[2:]) / _MOST_CELLS_ACROSS) / 2, 0.5)
        cells = np.column_stack([poses[:, FLOOR], np.floor(poses[:, EAST : NORTH + 1] * UNIT / self.cell)])
        self._cells, counts = np.unique(cells, axis=0, return_counts=True)
        self._values = counts / len(shots) / self.cell**2
        self.peak = float(self._values.max(initial=0))

    @property
    def floors(self) -> list[int]:
        return [int(floor) for floor in np.unique(self._cells[:, 0])]

    @property
    def levels(self) -> list[float]:
        """The top of each shade. Each is twice the one before, so that one crowded spot does not hide the rest."""
        return [self.peak / 2**halvings for halvings in reversed(range(SHADES))]

    def shades(self, floor: int) -> list[str]:
        """For each, a path of its cells."""
        shades, size = np.searchsorted(self.levels, self._values), self.cell
        cells = [self._cells[(shades == shade) & (self._cells[:, 0] == floor), 1:] * size for shade in range(SHADES)]
        return ["".join(f"M{x:.1f} {-y:.1f}h{size}v{-size}h{-size}z" for x, y in each) for each in cells]


def _plan(scenario: Scenario, number: int) -> Plan:
    world, floor = scenario.world, scenario.world.floors[number]
    walls = world.walls[(world.walls[:, 5] > floor.z + 0.05) & (world.walls[:, 4] < floor.z + WALL_HEIGHT - 0.05)]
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
    places = {name: (x, -y) for name, (x, y, z) in world.places.items() if world.floor_at(z) == number}
    path = "".join(f"M{x1:.2f} {-y1:.2f}L{x2:.2f} {-y2:.2f}" for x1, y1, x2, y2 in walls[:, :4])
    return Plan(number, floor.name, floor.z, path, doors, lifts, places)


def _view(scenario: Scenario, poses: Table) -> tuple[float, float, float, float]:
    """Left, top, width and height: the world, and whatever strayed out of it by less than its own size."""
    low, high = np.array(scenario.world.bounds, np.float64)
    points = np.vstack([low, high, (poses[:, EAST : NORTH + 1] * UNIT).clip(2 * low - high, 2 * high - low)])
    margin = 0.02 * (high - low).max()
    (left, bottom), (right, top) = (points.min(axis=0) - margin).tolist(), (points.max(axis=0) + margin).tolist()
    return round(left, 3), round(-top, 3), round(right - left, 3), round(top - bottom, 3)
