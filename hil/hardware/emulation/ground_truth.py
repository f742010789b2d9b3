"""Compares what emulated firmware reports with what its motors have really done. Free of I/O.

The checks judge reported poses and door states. Firmware that reports falsely could thus pass them, so it fails here.
"""

import math
from typing import Any

from hil.core.findings import Problem
from hil.core.messages import DOOR, Message, door_openness
from hil.hardware.agent_devices import AgentDevices
from hil.hardware.driver import Fake
from hil.hardware.localization.placement import Placement

_POSITION_TOLERANCE = 0.1  # metres
_HEADING_TOLERANCE = 0.2  # radians
_OPENNESS_TOLERANCE = 0.2
_LONGEST_ERROR = 0.5  # seconds
_HISTORY = 0.3  # seconds; a report may match the truth of any moment in this time, as it takes a while to arrive


class GroundTruth:
    def __init__(self, agent: AgentDevices, board: Fake[Any]) -> None:
        self.problem: Problem | None = None
        self._agent = agent
        self._board = board
        self._poses: list[tuple[float, Placement]] = []
        self._reported_openness = 0.0
        self._wrong_since: float | None = None

    def add_message(self, message: Message) -> None:
        if message.subject == DOOR and message.sender == self._agent.name:
            self._reported_openness = door_openness(message)

    def compare(self, t: float, now: float) -> None:
        """`t` is the run's time. A device with a hazard is not believed anyway."""
        if self.problem is not None:
            return
        error = self._pose_error(t) or self._door_error()
        if error is None or self._agent.device_hazard(now):
            self._wrong_since = None
        elif self._wrong_since is None:
            self._wrong_since = t
        elif t - self._wrong_since > _LONGEST_ERROR:
            name = self._agent.name
            self.problem = Problem("firmware", self._wrong_since, f"at {t:.2f} s, the firmware of {name} {error}", name)

    def _pose_error(self, t: float) -> str | None:
        localizer = self._agent.localizer
        if (pose := self._board.true_pose()) is None or localizer.has_fixes or localizer.body is None:
            return None
        self._poses = [*(each for each in self._poses if each[0] > t - _HISTORY), (t, pose)]
        x, y, heading = localizer.pose

        def errors(truth: Placement) -> tuple[float, float]:
            return math.dist((x, y), truth[:2]), abs(math.remainder(heading - truth[2], math.tau))

        recent = (errors(truth) for _, truth in reversed(self._poses))
        if any(distance <= _POSITION_TOLERANCE and angle <= _HEADING_TOLERANCE for distance, angle in recent):
            return None
        distance, angle = errors(pose)
        return f"gave a pose {distance:.2f} m and {angle:.2f} rad from where its wheels had taken it"

    def _door_error(self) -> str | None:
        openness = self._board.true_openness()
        if openness is None or self._reported_openness <= openness + _OPENNESS_TOLERANCE:
            return None
        return f"gave the door as {self._reported_openness:.0%} open, and it was {max(openness, 0):.0%} open"
