"""A lift keeps its doors and its riders safe, and keeps nobody waiting too long.

Doors are judged by their own messages, riders by their paths, and waits from the callers' requests.
"""

import itertools
import math
from typing import Self

import numpy as np

from hil.analysis.check import Check, CheckSettings, Outcome
from hil.analysis.lift_waits import LiftWaits
from hil.analysis.timeline import DataGap, Window
from hil.core.arrays import Flags
from hil.core.errors import SettingError, suggest
from hil.core.messages import DOOR, Message, Z, door_openness
from hil.core.scenario import Scenario
from hil.core.settings import Duration, Name
from hil.core.time import to_seconds
from hil.models.lift import LIFT, LIFT_NOTICE

_MOST_NAMED = 5  # callers whose hold timed out
_HEIGHT_TOLERANCE = 1.0  # metres by which a rider may be above or below the heights that the car had within a window


class LiftCheckSettings(CheckSettings):
    agent: Name
    longest_wait: Duration | None = None


class Lift(Check[LiftCheckSettings]):
    Settings = LiftCheckSettings

    def __init__(self, settings: LiftCheckSettings, scenario: Scenario) -> None:
        self.settings = settings
        self.scenario = scenario
        shafts = {shaft.name: shaft for shaft in scenario.world.shafts}
        if settings.agent not in shafts:
            raise SettingError(f"there is no lift '{settings.agent}'. {suggest(settings.agent, shafts)}", "agent")
        self._shaft = shafts[settings.agent]
        self._landings = {door: scenario.world.floor(floor).z for floor, door in self._shaft.doors.items()}
        self._open_doors: set[str] = set()
        self._heights: list[float] = []
        """The heights of the car since the start of the previous window."""
        self._real_riders: set[int] = set()
        self._waits = LiftWaits(self._shaft.name)
        self._has_served = False
        self._longest: tuple[float, float, str] | None = None
        """The longest wait that has ended: its length, the time at which it ended, and the caller."""
        self._timeouts: list[str] = []
        self._failure: Outcome | None = None
        self._end = 0.0

    @classmethod
    def build(cls, settings: LiftCheckSettings, scenario: Scenario) -> Self:
        return cls(settings, scenario)

    def is_affected_by(self, gap: DataGap) -> bool:
        return self.scenario.entry_of(gap.agent).moves or self.scenario.names[gap.agent] in self._landings

    def observe(self, window: Window) -> None:
        known = len(self._heights)
        for stamp_ns, messages in itertools.groupby(window.messages, lambda message: message.stamp_ns):
            for message in messages:
                self._read(message)
            self._check_doors(to_seconds(stamp_ns))
        if self._heights:
            self._check_bodies_in_shaft(window)
        self._heights = self._heights[max(known - 1, 0) :]
        self._end = window.end

    def outcome(self) -> Outcome:
        if self._failure is not None:
            return self._failure
        waits = [(self._end - since, self._end, caller) for caller, since in self._waits.waiting.items()]
        if self._longest:
            waits.append(self._longest)
        if not waits:
            return Outcome(False, None, f"nobody called {self._shaft.name}", pending=True)
        wait, t, caller = max(waits)
        limit = self.settings.longest_wait
        detail = f"{caller} waited {wait:.1f} s"
        if not self._has_served or (caller in self._waits.waiting and t == self._end):
            detail += " and was not served"
        if limit is not None:
            detail += f"; the limit is {limit:g} s"
        if self._timeouts:
            detail += f"; the hold of {', '.join(self._timeouts[:_MOST_NAMED])} timed out"
        margin = None if limit is None else limit - wait
        is_in_time = margin is None or margin >= 0
        is_pending = is_in_time and not self._has_served
        outcome = Outcome(self._has_served and is_in_time, wait, detail, margin, t, (caller,), pending=is_pending)
        return outcome.timed(t - wait, math.inf if limit is None else limit)

    def _read(self, message: Message) -> None:
        name = self._shaft.name
        if message.subject == DOOR and message.sender in self._landings:
            if door_openness(message):
                self._open_doors.add(message.sender)
            else:
                self._open_doors.discard(message.sender)
        elif message.subject == LIFT_NOTICE and message.sender == name and message.body["event"] == "timeout":
            self._timeouts.append(message.body["session_id"])
        elif message.subject == LIFT and message.sender == name:
            self._heights.append(message.body["z"])
        for wait in self._waits.add(message):
            self._longest = max(wait[:3], self._longest or wait[:3])
            self._has_served |= wait.was_served

    def _check_doors(self, t: float) -> None:
        for door in sorted(self._open_doors):
            if self._heights and self._heights[-1] != self._landings[door]:
                self._fail(f"{door} was open at {t:.2f} s, while the car was away", t, door)

    def _check_bodies_in_shaft(self, window: Window) -> None:
        z = window.motion[:, Z]
        is_off = (z < min(self._heights) - _HEIGHT_TOLERANCE) | (z > max(self._heights) + _HEIGHT_TOLERANCE)
        is_within = (min(self._landings.values()) <= z) & (z < max(self._landings.values()) + _HEIGHT_TOLERANCE)
        is_inside = self._shaft.holds(window.motion)
        is_off &= ~self._is_real_rider(window, is_inside, is_off)
        for row in np.flatnonzero(is_off & is_within & is_inside).tolist():
            agent = window.owners[row]
            t = float(window.times[row])
            if self.scenario.radii[agent] and window.start <= t <= window.end:
                name = self.scenario.names[agent]
                self._fail(f"{name} was in the shaft at {t:.2f} s, while the car was away", t, name)

    def _is_real_rider(self, window: Window, is_inside: Flags, is_off: Flags) -> Flags:
        """By row. A real rider's height comes from the lift's messages, so it falls behind the car if they are late."""
        is_rider = np.zeros_like(is_inside)
        is_due = (window.start <= window.times) & (window.times <= window.end)
        for row in np.flatnonzero(is_due & window.is_measured[window.owners]).tolist():
            agent = int(window.owners[row])
            if not is_inside[row]:
                self._real_riders.discard(agent)
            elif not is_off[row]:
                self._real_riders.add(agent)
            is_rider[row] = agent in self._real_riders
        return is_rider

    def _fail(self, detail: str, t: float, agent: str) -> None:
        self._failure = self._failure or Outcome(False, None, detail, t=t, agents=(agent,))
