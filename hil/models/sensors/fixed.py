"""A fixed sensor that reports the agents in its view as service messages."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from hil.core.arrays import Flags, Floats
from hil.core.geometry import crossing, in_the_way, norm, wrap
from hil.core.grids import Walls, has_room
from hil.core.kernel import kernel
from hil.core.messages import DOOR, HEADING, X, Y, Z
from hil.core.model import Model
from hil.core.random import Random
from hil.core.settings import AgentSettings, NonNegative, Point, Positive
from hil.core.step import Step

DETECTIONS = "detections"

_MOST_DETECTIONS = 1000  # the nearest ones, so that a message stays within its limit


class SensorSettings(AgentSettings):
    at: Point
    range: Positive = 10.0
    field_of_view: Annotated[Positive, Field(le=6.2832)] = math.tau
    noise: NonNegative = 0.0

    def sight(self) -> float:
        return self.range


class Sensors(Model[SensorSettings, None]):
    kind = "sensor"
    Settings = SensorSettings
    hears = (DOOR,)

    def start(self, motion: Floats, random: Random) -> None:
        return None

    def step(self, state: None, step: Step) -> None:
        settings, others, scenario = self.settings, step.neighbours, self.scenario
        walls, leaves = self.terrain.walls(1.0), step.perception.leaves
        for row, pose in enumerate(step.motion):
            seen = np.zeros(len(others.agents), np.bool_)
            _look(pose, settings.range, settings.field_of_view, others.motion, others.heights, walls, leaves, seen)
            rows = np.flatnonzero(seen)
            distances = np.hypot(*(others.motion[rows, :2] - pose[:2]).T)
            rows = rows[np.argsort(distances, kind="stable")[:_MOST_DETECTIONS]]
            positions = others.motion[rows, :2]
            if settings.noise:
                positions += settings.noise * step.random.of(row).normal("detections", len(rows), 2)[0]
            objects = [
                {"id": scenario.names[agent], "kind": scenario.entry_of(agent).kind, "x": x, "y": y}
                for agent, (x, y) in zip(others.agents[rows].tolist(), positions.round(3).tolist(), strict=True)
            ]
            step.send(row, DETECTIONS, {"objects": objects})


@kernel
def _look(
    pose: Floats, reach: float, view: float, others: Floats, heights: Floats, walls: Walls, leaves: Floats, seen: Flags
) -> None:
    for other in range(len(others)):
        x, y, z, height = others[other, X], others[other, Y], others[other, Z], heights[other]
        bearing = wrap(math.atan2(y - pose[Y], x - pose[X]) - pose[HEADING])
        if norm(x - pose[X], y - pose[Y]) > reach or abs(bearing) > view / 2:
            continue
        # Sight starts a little way out, so that a sensor mounted on a wall is not blinded by it.
        ax, ay = pose[X] + 1e-3 * (x - pose[X]), pose[Y] + 1e-3 * (y - pose[Y])
        seen[other] = has_room(walls, ax, ay, x, y, z, height, 1e-9)
        for leaf in range(len(leaves)):
            if in_the_way(leaves, leaf, z, height) and crossing(ax, ay, x, y, leaves, leaf) <= 1:
                seen[other] = False
