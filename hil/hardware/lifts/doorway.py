"""Finds the robots that are in a lift's doorway, or could be there before its door has shut. Free of I/O.

At the car's level, a robot counts if it is in the doorway, is moving towards it, or has gone unseen for long enough to
have got there. At another landing the door is shut, so only a robot that reaches through that door counts.
"""

import math
from collections.abc import Iterator

import numpy as np

from hil.core.geometry.segments import offsets_to
from hil.core.scenario import Entry
from hil.core.world import Shaft
from hil.hardware.safety.obstacles import BodyPosition, LastKnownPosition, Obstacles, top_speed_of

_MARGIN = 0.1  # metres around an open doorway, for the thickness of the doors and the error of a pose
_REACH_THROUGH = 0.02  # metres. A robot that only touches a shut door is not in the doorway.
_COMMAND_DELAY = 0.5  # seconds until a lift acts on a command
_SAMPLE_SPACING = 0.05  # metres along a robot's way
_MOST_SAMPLES = 200


class DoorwayGuard:
    def __init__(self, shaft: Shaft, obstacles: Obstacles, closes_in: float) -> None:
        self._shaft = shaft
        self._obstacles = obstacles
        self._world = obstacles.scenario.world
        self._landings = {self._world.floor_at(self._world.floor(floor).z) for floor in shaft.doors}
        self._horizon = _COMMAND_DELAY + closes_in

    def reasons(self, car_z: float, is_shut: bool, now: float) -> Iterator[str]:
        """Why the lift must stay as it is, for each robot in the way."""
        scenario = self._obstacles.scenario
        for agent, last_known in self._obstacles.robots(now):
            name = scenario.names[agent]
            if last_known is None:
                yield f"nothing has said where '{name}' is"
            elif reason := self._reason(scenario.entry_of(agent), last_known, car_z, is_shut, now):
                yield f"'{name}' {reason}"

    def robot_in_the_doorway(self, car_z: float, now: float) -> str | None:
        """The name of a robot that is known to reach through the door at the car's floor."""
        scenario = self._obstacles.scenario
        for agent, last_known in self._obstacles.robots(now):
            if last_known is not None and now - last_known.t <= last_known.stale_after:
                body = last_known.position
                is_level = self._world.floor_at(body.z) == self._world.floor_at(car_z)
                if is_level and self._gaps_on_its_way(scenario.entry_of(agent), body, 0.0)[0] < -_REACH_THROUGH:
                    return scenario.names[agent]
        return None

    def _reason(
        self, entry: Entry, last_known: LastKnownPosition, car_z: float, is_shut: bool, now: float
    ) -> str | None:
        body = last_known.position
        silence = max(now - last_known.t, 0.0)
        is_stale = silence > last_known.stale_after
        seconds = silence + self._horizon
        speed = math.hypot(body.vx, body.vy)
        travel = (max(top_speed_of(entry), speed) if is_stale else speed) * seconds
        point = np.array([body.x, body.y])
        if np.linalg.norm(offsets_to(point, self._shaft.doorway)) > entry.radius + travel + _MARGIN:
            return None
        floor = self._world.floor_at(body.z)
        is_level = floor == self._world.floor_at(car_z) or bool(self._shaft.holds(point))
        margin = _MARGIN if is_level and not is_shut else -_REACH_THROUGH
        gaps = self._gaps_on_its_way(entry, body, seconds)
        if gaps[0] < margin and (is_level or floor in self._landings):
            return "is in its doorway"
        if is_level and is_stale:
            return "has gone stale, and could be in its doorway"
        return "is moving into its doorway" if is_level and min(gaps) < margin else None

    def _gaps_on_its_way(self, entry: Entry, body: BodyPosition, seconds: float) -> list[float]:
        """The gaps between the doorway and a body that keeps its velocity and its turn rate, from where it was seen."""
        sweep = (math.hypot(body.vx, body.vy) + abs(body.turn_rate) * entry.radius) * seconds
        times = np.linspace(0, seconds, min(math.ceil(sweep / _SAMPLE_SPACING) + 1, _MOST_SAMPLES))
        poses = np.array([body.x, body.y, body.heading]) + np.outer(times, [body.vx, body.vy, body.turn_rate])
        gaps: list[float] = entry.shape.clearances(poses, self._shaft.doorway)[:, 0].tolist()
        return gaps
