"""From robots' next waypoints and their surroundings to the motion that they want: the course, then the steering."""

import math
from typing import NamedTuple

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.messages import HEADING, VX, VY
from hil.core.scenario import Entry, Scenario
from hil.models.navigation.surroundings import Surroundings
from hil.models.robot.manoeuvres import steer_footprint
from hil.models.robot.obstacles import Scratch
from hil.models.robot.planner import DIRECTION, choose_courses, drive_round_footprints
from hil.models.robot.settings import Limits
from hil.models.robot.steering import steer_car, steer_differential, steer_holonomic


class Fleet(NamedTuple):
    """The rows of the robots that share their surroundings. The pilot changes the arrays from `targets` on."""

    agents: Ints
    motion: Floats
    commands: Floats
    targets: Floats
    courses: Floats
    hold_ups: Floats
    shunting: Flags
    reasons: Ints
    """With no rows if they are not wanted."""
    wanted: Floats
    """In the columns that the kind of body uses."""

    def only(self, row: int) -> "Fleet":
        return Fleet._make(column[row : row + 1] for column in self)


class Pilot:
    def __init__(self, limits: Limits, is_holonomic: bool, entry: Entry, scenario: Scenario) -> None:
        self._limits = limits
        self._is_holonomic = is_holonomic
        self._has_footprint = bool(entry.footprint)
        self._footprints = scenario.footprints
        self._is_robot = np.append(scenario.is_robot, False)  # The extra number is that of a sensed point.

    def has_nothing_to_do(self, courses: Floats) -> bool:
        """True if no robot has a course to follow. A car holds its steering even then."""
        return not self._limits.turning_radius and all(map(math.isnan, courses[:, DIRECTION]))

    def steer(self, fleet: Fleet, around: Surroundings, random_numbers: Floats | None, t: float) -> None:
        """The courses are chosen anew if there are `random_numbers` [n], which are uniform."""
        members = (fleet.agents, fleet.motion, fleet.targets, fleet.courses)
        scratch = Scratch.for_all_of(around, self._footprints)
        world = (self._limits, around, self._footprints, scratch)
        if random_numbers is not None:
            if self._footprints is not None:
                drive_round_footprints(*members[:3], self._limits, around, self._footprints, scratch.bodies)
            choose_courses(*members, fleet.hold_ups, fleet.reasons, random_numbers, self._is_robot, *world, t)
        if self._limits.turning_radius:
            steer_car(*members, fleet.commands, fleet.shunting, *world, fleet.wanted)
        elif self._has_footprint:
            self._steer_footprints(fleet, around, scratch)
        elif self._is_holonomic:
            steer_holonomic(*members, *world, fleet.wanted)
        else:
            steer_differential(*members, *world, fleet.wanted)

    def _steer_footprints(self, fleet: Fleet, around: Surroundings, scratch: Scratch) -> None:
        """A holonomic body also goes lengthways, since that is how it fits through a gap."""
        assert self._footprints is not None
        members = (fleet.agents, fleet.motion, fleet.targets, fleet.courses)
        world = (self._limits, around, self._footprints, scratch)
        if not self._is_holonomic:
            steer_footprint(*members, fleet.commands[:, 0].copy(), *world, fleet.wanted)
            return
        cos, sin = np.cos(fleet.motion[:, HEADING]), np.sin(fleet.motion[:, HEADING])
        drives = np.zeros((len(cos), 2))
        steer_footprint(*members, fleet.motion[:, VX] * cos + fleet.motion[:, VY] * sin, *world, drives)
        speed, turn = drives.T
        fleet.wanted[:] = np.column_stack([speed * cos, speed * sin, np.zeros_like(turn), turn])
