"""What an agent has last decided at one stage."""

import contextlib
import math
from typing import Any

import numpy as np
from pydantic import Field, JsonValue

from hil.analysis.check import CheckSettings
from hil.analysis.condition import Condition, Sample, Trace
from hil.analysis.decision_text import describe_details
from hil.analysis.timeline import DataGap, Window
from hil.core.arrays import Floats
from hil.core.errors import InputError, SettingError, suggest
from hil.core.scenario import Entry, Scenario
from hil.core.settings import Name
from hil.models import KINDS
from hil.models.stages import A_WALL, ITS_DRIVE, SOMETHING_SENSED, STAGES, logs_decisions
from hil.record.reader import as_decision

_NAMING = ("by", "to", "lift", "noticed")  # the details in which a robot or a person names an agent
_NO_AGENTS = (A_WALL, ITS_DRIVE, SOMETHING_SENSED)


class DecidedSettings(CheckSettings):
    agent: Name
    stage: str
    details: dict[str, JsonValue] = Field(default_factory=dict)

    def about(self) -> tuple[str, ...]:
        return self.agent, self.stage


class Decided(Condition[DecidedSettings]):
    """A sample's value is 1 if it holds. Its `extra` has the details, or is None before a decision at the stage.

    An agent that leaves the world gets a sample that is not judged.
    """

    Settings = DecidedSettings

    def __init__(self, settings: DecidedSettings, scenario: Scenario) -> None:
        super().__init__(settings, scenario)
        self.subjects = self.select(settings.agent)
        self.requirement = f"'{settings.stage}'"
        if settings.details:
            self.requirement += f" with {describe_details(settings.details)}"
        self._numbers = {scenario.names[agent]: agent for agent in self.subjects.tolist()}
        self._have_logged: set[int] = set()
        self._has_seen_the_stage = False
        entry = scenario.entry_of(self.subjects[0])
        if entry.body.model == KINDS.get(entry.kind) and entry.kind in STAGES and not entry.body.settings.get("mind"):
            self._refuse_what_is_never_logged(entry)

    def trace(self, window: Window) -> Trace:
        samples = []
        own = (each for each in map(as_decision, window.decisions) if each and each.agent in self._numbers)
        # A clip begins with the decisions that were in force before it.
        decisions = [each._replace(t=max(each.t, window.start)) for each in own]
        # The stages of one step have no order in time, so the one that is asked for comes first.
        for decision in sorted(decisions, key=lambda each: (each.t, each.stage != self.settings.stage)):
            agent = self._numbers[decision.agent]
            if decision.stage == self.settings.stage:
                self._has_seen_the_stage = True
                samples.append(Sample(agent, decision.t, self._has(decision.details), decision.details))
            elif agent not in self._have_logged:
                samples.append(Sample(agent, decision.t, False, None))
            self._have_logged.add(agent)
        rows = window.rows(self.subjects)
        for row in rows[(window.following[rows] == rows) & np.isfinite(window.valid_until[rows])].tolist():
            left = min(float(window.valid_until[row]), window.end)
            samples.append(Sample(int(window.owners[row]), left, math.nan, None))
        return Trace.of(samples)

    def describe(self, sample: Sample) -> str:
        name = self.scenario.names[sample.agent]
        if sample.extra is None:
            return f"{name} had not yet decided '{self.settings.stage}'"
        details = f" with {describe_details(sample.extra)}" if sample.extra else ""
        return f"{name} decided '{self.settings.stage}'{details}"

    def note(self) -> str | None:
        return None if self._has_seen_the_stage else f"{self.settings.agent} never logged '{self.settings.stage}'"

    def why_no_samples(self) -> str:
        return f"{self.settings.agent} logged no decision"

    def is_affected_by(self, gap: DataGap) -> bool:
        return False  # A mind goes on logging while its device is silent.

    def _margins(self, trace: Trace) -> Floats:
        return (trace.values - 0.5) * math.inf

    def _has(self, details: dict[str, Any]) -> bool:
        return self._matches(details, self.settings.details)

    def _matches(self, logged: Any, wanted: Any) -> bool:
        """A list matches by any of its items, and an agent's name by its entry's id."""
        match logged, wanted:
            case dict(), dict():
                return all(key in logged and self._matches(logged[key], value) for key, value in wanted.items())
            case list(), list():
                return len(logged) == len(wanted) and all(map(self._matches, logged, wanted))
            case list(), _:
                return any(self._matches(item, wanted) for item in logged)
            # In a scenario, `true` and `0.30` are text and `2` is a number, whatever the user meant by them.
            case bool(), str():
                return wanted.lower() in (("true", "yes", "on") if logged else ("false", "no", "off"))
            case int() | float(), str():
                with contextlib.suppress(ValueError):
                    return bool(logged == float(wanted))
            case str(), str() | int() | float():
                agent = self.scenario.numbers.get(logged)
                return str(wanted) in (logged, None if agent is None else self.scenario.entry_of(agent).id)
        return bool(logged == wanted)

    def _refuse_what_is_never_logged(self, entry: Entry) -> None:
        settings = self.settings
        if entry.moves and not logs_decisions(entry.body.settings.get("log_decisions"), len(entry.names)):
            written = settings.agent if entry.is_merged else entry.id
            raise SettingError(f"'{written}' logs no decisions. Give it `log_decisions: true`.", "agent")
        stages = STAGES[entry.kind]
        if settings.stage not in stages:
            raise SettingError(f"a {entry.kind} logs no '{settings.stage}'. {suggest(settings.stage, stages)}", "stage")
        known = stages[settings.stage]
        for key, value in settings.details.items():
            if key not in known:
                raise SettingError(f"'{settings.stage}' has no detail '{key}'. {suggest(key, known)}", "details", key)
            if known[key] and value not in known[key]:
                raise SettingError(f"`{key}` is never '{value}'. {suggest(str(value), known[key])}", "details", key)
            if entry.moves and key in _NAMING and isinstance(value, str) and value not in _NO_AGENTS:
                try:
                    self.scenario.select(value)
                except InputError as error:
                    raise SettingError(str(error), "details", key) from None
