"""A door opens in time whenever it is asked to."""

from typing import Self

from hil.analysis.check import Check, CheckSettings, Outcome
from hil.analysis.door_outcomes import RequestTotals, RequestTracker
from hil.analysis.timeline import DataGap, Window
from hil.core.door_requests import UNSERVED
from hil.core.errors import SettingError
from hil.core.scenario import Scenario
from hil.core.settings import Name, Period


class OpensSettings(CheckSettings):
    agent: Name
    within: Period


class Opens(Check[OpensSettings]):
    Settings = OpensSettings

    def __init__(self, settings: OpensSettings, scenario: Scenario) -> None:
        self.settings = settings
        self._agents = scenario.select(settings.agent)
        doors = {doorway.name for doorway in scenario.world.doorways}
        names = [scenario.names[agent] for agent in self._agents]
        if not doors.issuperset(names):
            kind = scenario.entry_of(self._agents[0]).kind
            raise SettingError(f"'{settings.agent}' is a {kind}. Only a door opens.", "agent")
        self._trackers = {name: RequestTracker(scenario, name, settings.within) for name in names}
        self._totals = RequestTotals()
        self._end = 0.0

    @classmethod
    def build(cls, settings: OpensSettings, scenario: Scenario) -> Self:
        return cls(settings, scenario)

    def is_affected_by(self, gap: DataGap) -> bool:
        return gap.agent in self._agents

    def observe(self, window: Window) -> None:
        for message in window.messages:
            if tracker := self._trackers.get(message.sender):
                for request in tracker.add(message):
                    self._totals.add(request)
        self._end = window.end

    def outcome(self) -> Outcome:
        latest = [request for tracker in self._trackers.values() for request in tracker.latest(self._end)]
        totals = self._totals.including(latest)
        failure = totals.earliest("late", *UNSERVED)
        slowest = totals.slowest
        limit = self.settings.within
        shown = failure or slowest
        if shown is None:
            detail = f"{self.settings.agent} never opened ({totals})" if totals.counts else "nobody asked it to open"
            return Outcome(False, None, detail, pending=True)
        longest = slowest.result.waited if slowest else None
        return Outcome(
            passed=failure is None,
            value=longest,
            detail=f"{totals}; {shown}; the limit is {limit:g} s",
            margin=None if longest is None or totals.earliest(*UNSERVED) else limit - longest,
            t=shown.ended_at,
            agents=(shown.door,),
            note=str(totals.first["waiting"]) if "waiting" in totals.first else None,
        ).timed(shown.asked_at, limit)
