"""A lift keeps its doors and its riders safe, and keeps nobody waiting too long.

Doors are judged by their own messages, riders by their paths, and waits from the callers' requests.
"""

import math
from typing import Self

import numpy as np

from hil.analysis.check import Check, CheckSettings, Outcome
from hil.analysis.timeline import Gap, Window
from hil.core.errors import SettingError, suggest
from hil.core.messages import DOOR, Message, Z, door_openness
from hil.core.scenario import Scenario
from hil.core.settings import Duration, Name
from hil.core.time import to_seconds
from hil.models.lift import LIFT, LIFT_NOTICE, LIFT_REQUEST

_LEVEL = 1.0  # metres by which a rider may be off the heights that the car had within a window


class LiftCheckSettings(CheckSettings):
    agent: Name
    longest_wait: Duration | None = None


class Lift(Check[LiftCheckSettings]):
    Settings = LiftCheckSettings

    def __init__(self, settings: LiftCheckSettings, scenario: Scenario) -> None:
        self.settings, self.scenario = settings, scenario
        shafts = {shaft.name: shaft for shaft in scenario.world.shafts}
        if settings.agent not in shafts:
            raise SettingError(f"there is no lift '{settings.agent}'. {suggest(settings.agent, shafts)}", "agent")
        self._shaft = shafts[settings.agent]
        self._landings = {door: scenario.world.floor(floor).z for floor, door in self._shaft.doors.items()}
        self._open_doors: set[str] = set()
        self._heights: list[float] = []
        """Of the car, since the start of the previous window."""
        self._waiting: dict[str, float] = {}
        self._wanted_at: dict[str, object] = {}
        self._served: set[str] = set()
        self._has_served = False
        self._longest: tuple[float, float, str] | None = None
        """The wait, when it ended, and whose it was."""
        self._timeouts: list[str] = []
        self._fault: Outcome | None = None
        self._end = 0.0

    @classmethod
    def build(cls, settings: LiftCheckSettings, scenario: Scenario) -> Self:
        return cls(settings, scenario)

    def is_spoilt_by(self, gap: Gap) -> bool:
        return self.scenario.entry_of(gap.agent).moves or self.scenario.names[gap.agent] in self._landings

    def observe(self, window: Window) -> None:
        known = len(self._heights)
        for message in window.messages:
            self._read(message, to_seconds(message.stamp_ns))
        if self._heights:
            self._look_into_the_shaft(window)
        self._heights, self._end = self._heights[max(known - 1, 0) :], window.end

    def outcome(self) -> Outcome:
        if self._fault is not None:
            return self._fault
        waits = [(self._end - since, self._end, caller) for caller, since in self._waiting.items()]
        if not (waits := [*waits, self._longest] if self._longest else waits):
            return Outcome(False, None, f"nobody called {self._shaft.name}", pending=True)
        (wait, t, caller), limit = max(waits), self.settings.longest_wait
        detail = f"{caller} waited {wait:.1f} s"
        detail += " and was not served" if not self._has_served or (caller in self._waiting and t == self._end) else ""
        detail += "" if limit is None else f"; the limit is {limit:g} s"
        detail += f"; the hold of {', '.join(self._timeouts[:5])} timed out" if self._timeouts else ""
        margin = None if limit is None else limit - wait
        is_in_time = margin is None or margin >= 0
        is_pending = is_in_time and not self._has_served
        return Outcome(self._has_served and is_in_time, wait, detail, margin, t, (caller,), pending=is_pending)

    def _read(self, message: Message, t: float) -> None:
        name = self._shaft.name
        if message.subject == DOOR and message.sender in self._landings:
            (self._open_doors.add if door_openness(message) else self._open_doors.discard)(message.sender)
        elif message.subject == LIFT_REQUEST and message.to == name and isinstance(body := message.body, dict):
            caller = str(body.get("session_id") or message.sender)
            if body.get("request_type") == "end_session":
                self._end_wait(caller, t)
                self._served.discard(caller)
            elif caller not in self._served:
                self._waiting.setdefault(caller, t)
                self._wanted_at[caller] = body.get("from_floor") or body.get("destination_floor")
        elif message.subject == LIFT_NOTICE and message.sender == name and message.body["event"] == "timeout":
            self._timeouts.append(message.body["session_id"])
        elif message.subject == LIFT and message.sender == name:
            car = message.body
            self._heights.append(car["z"])
            self._served &= {*car["serving"], *car["waiting"]}
            for caller in car["serving"]:
                if car["door_state"] == "open" and car["current_floor"] == self._wanted_at.get(caller):
                    self._end_wait(caller, t)
                    self._served.add(caller)
                    self._has_served = True
        for door in sorted(self._open_doors):
            if self._heights and self._heights[-1] != self._landings[door]:
                self._fail(f"{door} was open at {t:.2f} s, while the car was away", t, door)

    def _end_wait(self, caller: str, t: float) -> None:
        if (since := self._waiting.pop(caller, None)) is not None:
            self._longest = max((t - since, t, caller), self._longest or (-math.inf, t, caller))

    def _look_into_the_shaft(self, window: Window) -> None:
        z = window.motion[:, Z]
        is_off = (z < min(self._heights) - _LEVEL) | (z > max(self._heights) + _LEVEL)
        is_within = (min(self._landings.values()) <= z) & (z < max(self._landings.values()) + _LEVEL)
        for row in np.flatnonzero(is_off & is_within & self._shaft.holds(window.motion)).tolist():
            agent, t = window.owners[row], float(window.times[row])
            if self.scenario.radii[agent] and window.start <= t <= window.end:
                name = self.scenario.names[agent]
                self._fail(f"{name} was in the shaft at {t:.2f} s, while the car was away", t, name)

    def _fail(self, detail: str, t: float, agent: str) -> None:
        self._fault = self._fault or Outcome(False, None, detail, t=t, agents=(agent,))
