"""Logs what limits each robot's speed, and who holds it up. docs/decisions.md lists the stages."""

import math
from typing import NamedTuple

import numpy as np

from hil.core.arrays import Floats, Ints
from hil.core.messages import TURN, VX, VZ
from hil.core.scenario import Scenario
from hil.core.step import Step
from hil.models.navigation.lift_trips import Stage
from hil.models.navigation.routes import Routes
from hil.models.robot.reasons import FULL_SPEED, Reason
from hil.models.stages import A_WALL, ITS_DRIVE, SOMETHING_SENSED

_STALLED = 0.1  # of the motion that a robot wants
_CREEPING = 0.05  # m/s or rad/s
_STILL_FOR_A_LIFT = (Stage.CHOOSING, Stage.WAITING, Stage.RIDING)
# A robot that is slow with nothing in its way is turning to its course.
_WORDS = {Reason.WALL: "wall", Reason.GOAL: "goal", Reason.NOTHING: "turn"}


class Choices(NamedTuple):
    """What the robots' planner and steering chose in one step, by row."""

    reasons: Ints
    speeds: list[float]
    turns: Floats
    gives_way: Floats
    blind_rows: list[int]


class DrivingLog:
    def __init__(self, scenario: Scenario, top_speed: float) -> None:
        self._scenario = scenario
        self._top_speed = top_speed

    def review(self, choices: Choices, routes: Routes, step: Step) -> None:
        """The planner's reasons count only for a robot that follows its plan."""
        reasons, speeds, turns, gives_way, blind_rows = choices
        for row, (slowed_by, held_up_by, gives_way_to) in enumerate(reasons.tolist()):
            if overriding := self._overriding_limit(row, row in blind_rows, routes, step):
                step.log_change(row, "speed", limit=overriding)
                step.log_change(row, "progress", state="free")
                continue
            if held_up_by == Reason.NO_PROGRESS:
                held_up_by = Reason.NOTHING
                if _is_stalled(step.motion[row], speeds[row], turns[row]):
                    step.log_change(row, "speed", limit="drive")
                    step.log_change(row, "progress", state="held up", by=ITS_DRIVE)
                    continue
            step.log_change(row, "speed", **self._limit(slowed_by, speeds[row], step))
            if gives_way_to != Reason.NOTHING:
                step.log_change(row, "progress", state="giving way", to=self._name(gives_way_to, step))
            elif held_up_by != Reason.NOTHING:
                step.log_change(row, "progress", state="held up", by=self._name(held_up_by, step))
            elif not gives_way[row]:
                step.log_change(row, "progress", state="free")

    def _overriding_limit(self, row: int, is_blind: bool, routes: Routes, step: Step) -> str | None:
        intent = step.intent
        if step.pose_is_stale:
            return "stale pose"
        if intent is not None and not (math.isnan(intent.drive[row, 0]) and math.isnan(intent.velocity[row, 0])):
            return "mind"
        if is_blind:
            return "silent sensor"
        if routes.trips.stages.item(row) in _STILL_FOR_A_LIFT:
            return "lift"
        if not routes.lengths.item(row):
            return "no goal" if math.isnan(routes.goals[row, 0]) else "no route"
        return None

    def _limit(self, reason: int, speed: float, step: Step) -> dict[str, str]:
        minds_limit = math.inf if step.intent is None or step.intent.top_speed is None else step.intent.top_speed
        if speed >= FULL_SPEED * self._top_speed:
            return {"limit": "top speed"}
        if speed >= FULL_SPEED * minds_limit:
            return {"limit": "mind"}
        if reason in _WORDS:
            return {"limit": _WORDS[Reason(reason)]}
        return {"limit": "body" if reason >= 0 else "door", "by": self._name(reason, step)}

    def _name(self, reason: int, step: Step) -> str:
        if reason == Reason.WALL:
            return A_WALL
        if reason >= len(self._scenario.names):
            return SOMETHING_SENSED
        if reason >= 0:
            return self._scenario.names[reason]
        doors = np.flatnonzero(step.perception.openness < 1)  # Each of these has two leaves.
        return self._scenario.world.doorways[int(doors[(Reason.LEAF - reason) % len(doors)])].name


def _is_stalled(motion: Floats, speed: float, turn: float) -> bool:
    wanted = max(speed, abs(turn))
    return bool(wanted > _CREEPING and max(math.hypot(*motion[VX:VZ]), abs(motion[TURN])) < _STALLED * min(wanted, 1.0))
