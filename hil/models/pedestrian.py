"""Pedestrians, moved by the collision-free speed model (Tordeux, Chraibi and Seyfried 2016).

Each heads for its next waypoint, turned aside by those near it, at the speed that leaves a time gap to whoever is
ahead. We add three things: machines are given a wider berth, people sidestep what is in front of them, and no step
may use up more than its share of the room to a body or a wall, which keeps long periods free of collisions too.
"""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from hil.core.arrays import Floats, Ints
from hil.core.geometry import norm, offset_to_wall, wrap
from hil.core.kernel import kernel
from hil.core.messages import AX, AY, DOOR, HEADING, TURN, VX, VY, X, Y
from hil.core.model import Model
from hil.core.random import Random
from hil.core.scenario import Entry, Scenario
from hil.core.settings import NonNegative, Positive
from hil.core.step import Step
from hil.core.terrain import Terrain
from hil.models.navigation import Navigator, Routes, TravelSettings
from hil.models.surroundings import Surroundings, barriers_near, bodies_near, survey

_TIME_GAP = 0.9  # seconds
_PUSH, _PUSH_RANGE = 3.0, 0.1  # from a body: the strength at contact, and the metres over which it falls by 1/e
_WALL_PUSH, _WALL_PUSH_RANGE = 3.0, 0.02
_SIDESTEP = 0.6
_SKIN = 0.001  # metres that are always left to a wall
_BERTH = 0.2  # metres of extra room for anything that is not a person


class PedestrianSettings(TravelSettings):
    radius: Annotated[Positive, Field(le=0.5)] = 0.18
    height: Positive = 1.75
    speed: Annotated[Positive, Field(le=10)] = 1.34
    speed_spread: NonNegative = 0.15


@dataclass
class PedestrianState:
    routes: Routes
    free_speeds: Floats


class Pedestrians(Model[PedestrianSettings, PedestrianState]):
    kind = "pedestrian"
    Settings = PedestrianSettings
    hears = (DOOR,)
    obeys = ("goal",)
    synchronous = True
    period_bounds = (0.001, 0.4)

    def __init__(self, settings: PedestrianSettings, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self._navigator = Navigator(settings, entry, terrain, margin=0.15)
        berths = np.array([0.0 if other.kind == self.kind else _BERTH for other in scenario.entries])
        self._radii = scenario.radii + berths[scenario.entry_numbers]
        self._contact = settings.radius + float(self._radii[scenario.perceived_by(entry)].max(initial=0))

    def validate(self) -> None:
        self._navigator.validate()

    def start(self, motion: Floats, random: Random) -> PedestrianState:
        spread = np.clip(random.normal("free speed"), -2.5, 2.5) * self.settings.speed_spread
        free_speeds = np.maximum(self.settings.speed + spread, self.settings.speed / 4)
        return PedestrianState(self._navigator.start(motion, random), free_speeds)

    def step(self, state: PedestrianState, step: Step) -> None:
        settings = self.settings
        targets = self._navigator.steer(state.routes, step)
        around = survey(step, self._radii, self.terrain.walls(1.0), self._contact + 0.5)
        body = (settings.radius, settings.height, self._contact)
        _walk(step.agents, step.motion, targets, state.free_speeds, *body, around, step.dt)


@kernel
def _walk(
    agents: Ints,
    motion: Floats,
    targets: Floats,
    free_speeds: Floats,
    radius: float,
    height: float,
    contact: float,
    around: Surroundings,
    dt: float,
) -> None:
    if dt == 0:
        return
    near = np.zeros(len(around.agents), np.int64)
    barriers = np.zeros((len(around.walls.segments) + len(around.leaves) + 1, 6))
    for row in range(len(agents)):
        pose = motion[row]
        bodies = bodies_near(around, agents[row], pose, height, contact + free_speeds[row] * _TIME_GAP, near)
        walls = barriers_near(around, pose, height, around.walls.reach, barriers)

        want_x, want_y = targets[row, 0] - pose[X], targets[row, 1] - pose[Y]
        length = max(norm(want_x, want_y), 1e-9)
        want_x, want_y = want_x / length, want_y / length
        ex, ey = want_x, want_y
        for other in near[:bodies]:
            dx, dy = around.motion[other, X] - pose[X], around.motion[other, Y] - pose[Y]
            distance = max(norm(dx, dy), 1e-9)
            gap = distance - radius - around.radii[other]
            if gap < 8 * _PUSH_RANGE:
                push = _PUSH * math.exp(-max(gap, -_PUSH_RANGE) / _PUSH_RANGE) / distance
                ex, ey = ex - push * dx, ey - push * dy
                ahead = dx * want_x + dy * want_y
                if ahead > 0:
                    side = -1.0 if want_x * dy - want_y * dx > -0.02 else 1.0  # To the right, unless that is worse.
                    sidestep = side * _SIDESTEP * push * ahead
                    ex, ey = ex - sidestep * want_y, ey + sidestep * want_x
        for wall in range(walls):
            dx, dy = offset_to_wall(pose[X], pose[Y], barriers, wall)
            distance = max(norm(dx, dy), 1e-9)
            push = _WALL_PUSH * math.exp(min(radius - distance, 0.0) / _WALL_PUSH_RANGE) / distance
            ex, ey = ex - push * dx, ey - push * dy
        length = max(norm(ex, ey), 1e-9)
        ex, ey = ex / length, ey / length

        speed = min(free_speeds[row], targets[row, 2] / max(dt, 0.3), (around.walls.reach - radius) / dt)
        for other in near[:bodies]:
            dx, dy = around.motion[other, X] - pose[X], around.motion[other, Y] - pose[Y]
            touching, ahead = radius + around.radii[other], dx * ex + dy * ey
            if ahead > 0 and abs(dx * ey - dy * ex) < touching:
                speed = min(speed, max(norm(dx, dy) - touching, 0.0) / max(_TIME_GAP, 2 * dt))
        for wall in range(walls):
            dx, dy = offset_to_wall(pose[X], pose[Y], barriers, wall)
            ahead = dx * ex + dy * ey
            if ahead > 0:
                distance = norm(dx, dy)
                speed = min(speed, max(distance - radius - _SKIN, 0.0) * distance / (ahead * dt))

        heading = math.atan2(ey, ex) if speed > 0.05 else pose[HEADING]
        pose[TURN], pose[HEADING] = wrap(heading - pose[HEADING]) / dt, heading
        pose[AX], pose[AY] = (speed * ex - pose[VX]) / dt, (speed * ey - pose[VY]) / dt
        pose[VX], pose[VY] = speed * ex, speed * ey
        pose[X] += pose[VX] * dt
        pose[Y] += pose[VY] * dt
