"""Turns each robot's course into what it asks of its actuators. This runs at every step, and sets the safe speed."""

import math

from hil.core.arrays import Flags, Floats, Ints
from hil.core.geometry.primitives import norm, wrap
from hil.core.kernel import kernel, subroutine
from hil.core.messages import HEADING, VX, VY, X, Y
from hil.models.navigation.surroundings import Surroundings
from hil.models.robot.obstacles import Scratch, free_arc, free_stretch, look_around, safe_speed
from hil.models.robot.planner import AIM_X, AIM_Y, ARRIVED, DIRECTION, GIVES_WAY
from hil.models.robot.settings import Limits

_STEERING_GAIN = 2.0  # per second; low enough for a pose that is 300 ms old
_PARKED = 0.2  # metres from its goal at which a car stops
_STANDING = 0.05  # m/s
_BLOCKED = 0.05  # metres


@subroutine
def _left_to_go(pose: Floats, course: Floats, target: Floats) -> float:
    if math.isnan(course[DIRECTION]):
        return 0.0
    return norm(course[AIM_X] - pose[X], course[AIM_Y] - pose[Y]) if course[GIVES_WAY] else float(target[2])


@subroutine
def _backs_away(pose: Floats, course: Floats) -> bool:
    """A robot that gives way reverses rather than turn round."""
    return bool(course[GIVES_WAY]) and math.cos(course[DIRECTION] - pose[HEADING]) < 0


@kernel
def steer_differential(
    agents: Ints,
    motion: Floats,
    targets: Floats,
    courses: Floats,
    limits: Limits,
    around: Surroundings,
    scratch: Scratch,
    wanted: Floats,
) -> None:
    """Fill in `wanted` [n, 2]: speed and turn rate."""
    for row in range(len(agents)):
        pose, course = motion[row], courses[row]
        left = _left_to_go(pose, course, targets[row])
        if left < ARRIVED:
            continue
        obstacles = scratch.obstacles[: look_around(around, agents[row], pose, limits, scratch)[0]]
        gear, travel = (-1.0, pose[HEADING] + math.pi) if _backs_away(pose, course) else (1.0, pose[HEADING])
        error = wrap(course[DIRECTION] - travel)
        speed = safe_speed(obstacles, travel, free_stretch(obstacles, 0.0, 0.0, travel, min(left, limits.look)), limits)
        wanted[row, 0], wanted[row, 1] = gear * speed * max(math.cos(error), 0.0) ** 2, _STEERING_GAIN * error


@kernel
def steer_holonomic(
    agents: Ints,
    motion: Floats,
    targets: Floats,
    courses: Floats,
    limits: Limits,
    around: Surroundings,
    scratch: Scratch,
    wanted: Floats,
) -> None:
    """Fill in `wanted` [n, 4]: velocity and turn rate."""
    for row in range(len(agents)):
        pose, course = motion[row], courses[row]
        left, direction = min(_left_to_go(pose, course, targets[row]), limits.look), course[DIRECTION]
        if left < ARRIVED:
            continue
        obstacles = scratch.obstacles[: look_around(around, agents[row], pose, limits, scratch)[0]]
        if not course[GIVES_WAY]:
            wanted[row, 3] = _STEERING_GAIN * wrap(direction - pose[HEADING])
        speed = safe_speed(obstacles, direction, free_stretch(obstacles, 0.0, 0.0, direction, left), limits)
        drift = math.atan2(pose[VY], pose[VX])
        safe_drift = safe_speed(obstacles, drift, free_stretch(obstacles, 0.0, 0.0, drift, left), limits)
        if norm(pose[VX], pose[VY]) > safe_drift + _STANDING:
            direction, speed = drift, safe_drift  # Swerving would take acceleration that it needs to brake.
        wanted[row, 0], wanted[row, 1] = speed * math.cos(direction), speed * math.sin(direction)


@kernel
def steer_car(
    agents: Ints,
    motion: Floats,
    targets: Floats,
    courses: Floats,
    commands: Floats,
    shunting: Flags,
    limits: Limits,
    around: Surroundings,
    scratch: Scratch,
    wanted: Floats,
) -> None:
    """Fill in `wanted` [n, 2]: speed and curvature. A car that cannot make a turn shunts: it backs on opposite lock."""
    for row in range(len(agents)):
        pose, course, speed = motion[row], courses[row], commands[row, 0]
        held = commands[row, 1] / speed if speed else 0.0
        left, wanted[row, 1] = min(_left_to_go(pose, course, targets[row]), limits.look), held
        if left < _PARKED:
            shunting[row] = False
            continue
        obstacles = scratch.obstacles[: look_around(around, agents[row], pose, limits, scratch)[0]]
        gear, travel = (-1.0, pose[HEADING] + math.pi) if _backs_away(pose, course) else (1.0, pose[HEADING])
        error = wrap(course[DIRECTION] - travel)
        bend = _pursue(pose, course, error, speed, limits)
        free = free_arc(obstacles, travel, bend, left)

        lock = math.copysign(1 / limits.turning_radius, error)
        behind = free_arc(obstacles, travel + math.pi, lock, limits.turning_radius)
        overshoot = _depth_in_turning_circle(pose, course, travel, limits)
        if shunting[row]:
            has_room = free >= min(left, limits.turning_radius * min(abs(error) + 0.2, 1.0))
            shunting[row] = behind > _BLOCKED and (overshoot > -_PARKED / 2 or not has_room) and abs(error) > 0.05
        elif behind > 2 * _BLOCKED:
            is_stuck = free < _BLOCKED and abs(speed) < _STANDING and abs(error) > 0.1
            shunting[row] = is_stuck or overshoot > (_PARKED if left < limits.look else limits.radius) / 2
        if shunting[row]:
            gear, travel, bend, free = -gear, travel + math.pi, lock, behind

        if gear * speed < -_STANDING:
            continue  # It stops before it changes gear.
        if free < speed * speed / (2 * limits.acceleration) + abs(speed) * 0.1:
            straight_on = free_arc(obstacles, travel, gear * held, left)
            if straight_on > free:
                bend, free = gear * held, min(free, straight_on)  # It is too fast to stop on the new arc.
        cornering = math.sqrt(limits.acceleration / max(abs(bend), 1e-9))
        wanted[row, 0], wanted[row, 1] = gear * min(safe_speed(obstacles, travel, free, limits), cornering), gear * bend


@subroutine
def _pursue(pose: Floats, course: Floats, error: float, speed: float, limits: Limits) -> float:
    """The curvature of the arc to a point ahead on the course (pure pursuit), within the steering limit."""
    ahead = min(norm(course[AIM_X] - pose[X], course[AIM_Y] - pose[Y]), max(limits.turning_radius / 2, abs(speed)))
    bend = 2 * math.sin(min(abs(error), math.pi / 2)) / max(ahead, 1e-9)
    return math.copysign(min(bend, 1 / limits.turning_radius), error)


@subroutine
def _depth_in_turning_circle(pose: Floats, course: Floats, travel: float, limits: Limits) -> float:
    """By how far the car would miss its aim even on full lock. Negative if it can get there."""
    dx, dy = course[AIM_X] - pose[X], course[AIM_Y] - pose[Y]
    ahead, aside = dx * math.cos(travel) + dy * math.sin(travel), dy * math.cos(travel) - dx * math.sin(travel)
    return limits.turning_radius - norm(ahead, abs(aside) - limits.turning_radius)
