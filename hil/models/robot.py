"""Differential-drive robots: a route, a local plan that avoids others, a command, and a body that follows it.

With a device attached the command goes to the device instead, and the pose comes back from it.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hil.core.arrays import Floats, Ints
from hil.core.geometry import norm, offset_to_wall, wrap
from hil.core.kernel import kernel, subroutine
from hil.core.messages import AX, AY, COMMAND, DOOR, HEADING, TURN, VX, VY, X, Y, Z
from hil.core.model import Model
from hil.core.random import Random
from hil.core.scenario import Entry, Scenario
from hil.core.settings import NonNegative, Period, Positive
from hil.core.step import Step
from hil.core.terrain import Terrain
from hil.models.navigation import Navigator, Routes, TravelSettings
from hil.models.surroundings import Surroundings, barriers_near, bodies_near, survey

_LOOK = 1.5  # metres beyond its edge at which a robot starts to steer round something
_DIRECTIONS = 8  # tried on each side, up to a right angle and a little more
_DIRECTION_STEP = 0.22  # radians
_REACTION = 0.5  # seconds of travel kept free, beyond the braking distance
_STEERING_GAIN = 2.0  # per second; low enough for a pose that is 300 ms old
_ARRIVED = 0.05  # metres
_PLAN_TIMES = (0.5, 1.0)


class RobotSettings(TravelSettings):
    period: Period = 0.02
    height: Positive = 0.6
    max_speed: Positive = 0.5
    max_acceleration: Positive = 1.0
    max_turn_rate: Positive = 1.5
    margin: NonNegative = 0.15


class Limits(NamedTuple):
    radius: float
    height: float
    margin: float
    speed: float
    acceleration: float
    turn_rate: float


@dataclass
class RobotState:
    routes: Routes
    commands: Floats
    """[n, 2]: the speed and turn rate in force."""


class Robots(Model[RobotSettings, RobotState]):
    kind = "robot"
    Settings = RobotSettings
    hears = (DOOR,)
    obeys = ("goal", "drive")
    period_bounds = (0.001, 0.2)

    def __init__(self, settings: RobotSettings, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self._navigator = Navigator(settings, entry, terrain, margin=settings.margin + 0.2)
        motors = (settings.max_speed, settings.max_acceleration, settings.max_turn_rate)
        self._limits = Limits(settings.radius, settings.height, settings.margin, *motors)
        stopping = settings.max_speed * _REACTION + settings.max_speed**2 / (2 * settings.max_acceleration)
        self._look = max(_LOOK, stopping)
        self._walls = terrain.walls(math.ceil(settings.radius + settings.margin + self._look))
        self._reach = self._walls.reach + float(scenario.radii[scenario.perceived_by(entry)].max(initial=0))

    def validate(self) -> None:
        self._navigator.validate()

    def start(self, motion: Floats, random: Random) -> RobotState:
        return RobotState(self._navigator.start(motion, random), np.zeros((len(motion), 2)))

    def step(self, state: RobotState, step: Step) -> None:
        targets = self._navigator.steer(state.routes, step)
        around = survey(step, self.scenario.radii, self._walls, self._reach)
        wanted = _avoid(step.agents, step.motion, targets, self._limits, around, self._look, self._reach)
        if step.intent is not None:
            wanted = np.where(np.isnan(step.intent.drive), wanted, step.intent.drive)
        if step.pose_is_stale:
            wanted[:] = state.commands[:] = 0
        step.plans = np.empty((len(wanted), len(_PLAN_TIMES), 4))
        _drive(step.motion, state.commands, wanted, self._limits, step.dt, not self.entry.real, step.plans)
        if self.entry.real:
            route = state.routes.waypoints[0, state.routes.current[0] : state.routes.lengths[0]].round(3)
            step.send(0, COMMAND, {"v": state.commands[0, 0], "w": state.commands[0, 1], "route": route})


@kernel
def _avoid(
    agents: Ints, motion: Floats, targets: Floats, limits: Limits, around: Surroundings, look: float, reach: float
) -> Floats:
    """[n, 2]: the speed and turn rate that each wants.

    It turns to the direction whose free stretch ends nearest to the target (Moussaid, Helbing and Theraulaz 2011),
    and goes no faster than lets it stop within the free stretch of the direction that it faces.
    """
    wanted = np.zeros((len(agents), 2))
    near = np.zeros(len(around.agents), np.int64)
    barriers = np.zeros((len(around.walls.segments) + len(around.leaves) + 1, 6))
    for row in range(len(agents)):
        if targets[row, 2] < _ARRIVED:
            continue
        pose = motion[row]
        bodies = near[: bodies_near(around, agents[row], pose, limits.height, reach, near)]
        walls = barriers[: barriers_near(around, pose, limits.height, around.walls.reach, barriers)]
        bearing = math.atan2(targets[row, 1] - pose[Y], targets[row, 0] - pose[X])
        horizon = min(look, norm(targets[row, 0] - pose[X], targets[row, 1] - pose[Y]))

        direction, least = bearing, math.inf
        for option in range(2 * _DIRECTIONS + 1):
            aside = (option + 1) // 2 * _DIRECTION_STEP * (-1.0 if option % 2 else 1.0)  # The right comes first.
            free = _free_stretch(pose, bearing + aside, horizon, limits, around, bodies, walls)
            miss = math.sqrt(max(horizon**2 + free**2 - 2 * horizon * free * math.cos(aside), 0.0))
            miss += 0.1 * horizon * abs(wrap(bearing + aside - pose[HEADING]))  # Keeps it from dithering.
            if miss < least:
                direction, least = bearing + aside, miss
            if option == 0 and free == horizon:
                break

        error = wrap(direction - pose[HEADING])
        free = min(_free_stretch(pose, pose[HEADING], look, limits, around, bodies, walls), targets[row, 2])
        lag = limits.acceleration * _REACTION
        stoppable = math.sqrt(lag * lag + 2 * limits.acceleration * free) - lag
        wanted[row, 0] = min(limits.speed, stoppable) * max(math.cos(error), 0.0) ** 2
        wanted[row, 1] = _STEERING_GAIN * error
    return wanted


@kernel
def _free_stretch(
    pose: Floats, direction: float, free: float, limits: Limits, around: Surroundings, bodies: Ints, walls: Floats
) -> float:
    """How far the robot can go in a direction, up to `free`, before something is within its margin."""
    ex, ey = math.cos(direction), math.sin(direction)
    for other in bodies:
        dx, dy = around.motion[other, X] - pose[X], around.motion[other, Y] - pose[Y]
        keep = limits.radius + limits.margin + around.radii[other]
        free = min(free, _to_disc(ex, ey, dx, dy, keep))
        # And where it will be by the time that the robot could have stopped.
        dx, dy = dx + _REACTION * around.motion[other, VX], dy + _REACTION * around.motion[other, VY]
        free = min(free, _to_disc(ex, ey, dx, dy, keep))
    keep = limits.radius + limits.margin / 2
    for wall in range(len(walls)):
        dx, dy = offset_to_wall(pose[X], pose[Y], walls, wall)
        if dx * dx + dy * dy < keep * keep:
            free = min(free, _to_disc(ex, ey, dx, dy, keep))
            continue
        ax, ay = walls[wall, 0] - pose[X], walls[wall, 1] - pose[Y]
        bx, by = walls[wall, 2] - pose[X], walls[wall, 3] - pose[Y]
        free = min(free, _to_disc(ex, ey, ax, ay, keep), _to_disc(ex, ey, bx, by, keep))
        length = norm(bx - ax, by - ay)
        tx, ty = (bx - ax) / length, (by - ay) / length
        distance, closing = ax * ty - ay * tx, ex * ty - ey * tx
        if distance * closing > 0 and abs(distance) >= keep:
            travel = (abs(distance) - keep) / abs(closing)
            if 0 <= (travel * ex - ax) * tx + (travel * ey - ay) * ty <= length:
                free = min(free, travel)
    return free


@subroutine
def _to_disc(ex: float, ey: float, dx: float, dy: float, radius: float) -> float:
    """The distance along e to a disc centred at d. From inside, only the way out is free."""
    ahead, aside = dx * ex + dy * ey, dx * ey - dy * ex
    if ahead <= 0 or abs(aside) >= radius:
        return math.inf
    return max(ahead - math.sqrt(radius * radius - aside * aside), 0.0)


@kernel
def _drive(
    motion: Floats, commands: Floats, wanted: Floats, limits: Limits, dt: float, simulated: bool, plans: Floats
) -> None:
    """Bring the commands towards what is wanted, move the simulated bodies, and say where the commands lead."""
    for row in range(len(motion)):
        pose, change = motion[row], limits.acceleration * dt
        speed = min(max(wanted[row, 0], -limits.speed), limits.speed)
        speed = commands[row, 0] = min(max(speed, commands[row, 0] - change), commands[row, 0] + change)
        turn = commands[row, 1] = min(max(wanted[row, 1], -limits.turn_rate), limits.turn_rate)
        if simulated and dt > 0:
            pose[X], pose[Y] = _along_arc(pose, speed, turn, dt)
            pose[HEADING], pose[TURN] = wrap(pose[HEADING] + turn * dt), turn
            vx, vy = speed * math.cos(pose[HEADING]), speed * math.sin(pose[HEADING])
            pose[AX], pose[AY], pose[VX], pose[VY] = (vx - pose[VX]) / dt, (vy - pose[VY]) / dt, vx, vy
        for index, ahead in enumerate(_PLAN_TIMES):
            plans[row, index, 0], plans[row, index, 3] = ahead, pose[Z]
            plans[row, index, 1], plans[row, index, 2] = _along_arc(pose, speed, turn, ahead)


@subroutine
def _along_arc(pose: Floats, speed: float, turn: float, duration: float) -> tuple[float, float]:
    half = turn * duration / 2
    chord = speed * duration * (math.sin(half) / half if abs(half) > 1e-9 else 1.0)
    return pose[X] + chord * math.cos(pose[HEADING] + half), pose[Y] + chord * math.sin(pose[HEADING] + half)
