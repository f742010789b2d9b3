"""Steers into the free direction of a scan that is nearest to the goal's."""

import math
from typing import Any

TOP_SPEED = 0.5  # m/s
TOP_TURN_RATE = 1.2  # rad/s
HALF_WIDTH = 0.5  # m: the robot's radius, and the room that it keeps
LOOK_AHEAD = 1.5  # m
AT_GOAL = 0.15  # m
DIRECTIONS = [math.radians(degrees) for degrees in range(-90, 91, 10)]

Json = dict[str, Any]


def points_of(scan: Json) -> list[tuple[float, float]]:
    """The nearby obstacles, with x ahead and y to the left."""
    beams = ((scan["angle_min"] + n * scan["angle_increment"], distance) for n, distance in enumerate(scan["ranges"]))
    return [(r * math.cos(angle), r * math.sin(angle)) for angle, r in beams if r < LOOK_AHEAD + HALF_WIDTH]


def free_distance(direction: float, points: list[tuple[float, float]]) -> float:
    """How far ahead, in this direction, the first point lies in the robot's way."""
    cos, sin = math.cos(direction), math.sin(direction)
    ahead = (x * cos + y * sin for x, y in points if abs(y * cos - x * sin) < HALF_WIDTH)
    return min([LOOK_AHEAD, *(distance for distance in ahead if distance > 0)])


def steer(state: Json, scan: Json, goal: tuple[float, float]) -> tuple[float, float]:
    """The speed and the turn rate. `state` has `x`, `y`, `heading`, and the turn rate so far, `w`."""
    east, north = goal[0] - state["x"], goal[1] - state["y"]
    distance = math.hypot(east, north)
    if distance < AT_GOAL:
        return 0.0, 0.0
    bearing = math.remainder(math.atan2(north, east) - state["heading"], math.tau)
    points = points_of(scan)

    def cost(direction: float) -> float:
        blocked = max(min(distance, LOOK_AHEAD) - free_distance(direction, points), 0.0)
        # With a late scan, an obstacle straight ahead would otherwise make it turn left and right for ever.
        reversal = max(-direction * state["w"], 0.0)
        return 3 * blocked + abs(direction - bearing) + 0.3 * abs(direction) + 0.6 * reversal

    direction = min([bearing, *DIRECTIONS], key=cost)
    room = max(free_distance(0.0, points) - HALF_WIDTH, 0.0)
    speed = min(TOP_SPEED, room, distance) * max(math.cos(direction), 0.0)
    return speed, max(-TOP_TURN_RATE, min(2 * direction, TOP_TURN_RATE))
