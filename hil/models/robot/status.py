"""The status that a robot sends to its back end. `routes` are None for a body that finds its own way."""

import math
from typing import Any

import numpy as np

from hil.core.arrays import Floats
from hil.core.messages import HEADING, TURN, VX, VY, Z
from hil.core.scenario import Entry
from hil.core.step import Step
from hil.core.world import World
from hil.models.navigation.lift_trips import Stage
from hil.models.navigation.routes import Routes
from hil.models.robot.health import STALE, Health
from hil.models.robot.orders import Duty, Stop

_STANDING = 0.05  # m/s
_STANDING_IF_MEASURED = 0.1
_TURNING = 0.1  # rad/s


class Status:
    def __init__(self, entry: Entry, world: World, health: Health, tolerance: float) -> None:
        self._entry = entry
        self._world = world
        self._health = health
        self._tolerance = tolerance

    def stands(self, motion: Floats) -> bool:
        return math.hypot(motion[VX], motion[VY]) < (_STANDING_IF_MEASURED if self._entry.real else _STANDING)

    def is_at_its_goal(self, routes: Routes, row: int, pose: Floats) -> bool:
        """True too for a robot that has no goal."""
        is_away = math.dist(pose[:Z], routes.goals[row]) > self._tolerance
        return not (is_away or routes.trips.stages[row])

    def body(self, duty: Duty, routes: Routes | None, states: list[Any], row: int, step: Step) -> dict[str, Any]:
        motion = step.motion[row]
        world = self._world
        heading = math.remainder(motion[HEADING], math.tau)
        speed = math.hypot(motion[VX], motion[VY])
        is_reversing = motion[VX] * math.cos(heading) + motion[VY] * math.sin(heading) < 0
        drive, reason = self._health.of_drive(row, step)
        plan = self._plan(duty, routes, row, motion)
        return {
            "pose": {
                **dict(zip("xyz", motion[:HEADING].round(3).tolist(), strict=True)),
                "heading": round(heading, 4),
                "floor": world.floor_beneath(motion[Z]).name,
                "health": self._health.of_pose(row, step),
            },
            "actuators": {
                "speed": round(-speed if is_reversing else speed, 3) + 0.0,
                "turn_rate": round(float(motion[TURN]), 3) + 0.0,
                "health": drive,
                "reason": reason,
            },
            "sensors": self._health.of_sensors(row, step, states[: len(self._entry.sensors)]),
            "activity": self._activity(drive, bool(plan), routes, row, step),
            "order": {"id": duty.order, "state": duty.state},
            "refused": {"id": duty.refusal[0], "reason": duty.refusal[1]},
            "plan": [dict(zip("xyz", point, strict=True)) for point in np.round(plan, 3).tolist()],
        }

    def _plan(self, duty: Duty, routes: Routes | None, row: int, pose: Floats) -> list[Stop]:
        """The waypoints on this floor, and then the points that no route has been planned to yet."""
        ahead = duty.stops if duty.state == "active" else []
        if routes is None or self.is_at_its_goal(routes, row, pose):
            return ahead
        world = self._world
        z = world.floor_beneath(pose[Z]).z
        points = [(x, y, z) for x, y in routes.waypoints[row, routes.current[row] : routes.lengths[row]].tolist()]
        x, y, goal_z = routes.trips.destinations[row] if routes.trips.stages[row] else (*routes.goals[row], z)
        ahead = ahead or ([] if math.isnan(x) else [(x, y, world.floor_beneath(goal_z).z)])
        return points + (ahead[1:] if points[-1:] == ahead[:1] else ahead)

    def _activity(self, drive: str, has_plan: bool, routes: Routes | None, row: int, step: Step) -> str:
        motion = step.motion[row]
        stage = Stage.NONE if routes is None else routes.trips.stages[row]
        if step.pose_is_stale:
            return "stopped"
        if stage == Stage.RIDING:
            return "riding"
        if not self.stands(motion) or abs(motion[TURN]) > _TURNING:
            return "moving"
        if drive in ("stalled", "disarmed", STALE):
            return "stopped"
        return "waiting" if has_plan else "idle"
