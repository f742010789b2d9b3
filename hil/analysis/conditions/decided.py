"""What an agent has last decided at one stage."""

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
from hil.models.stages import A_WALL, SOMETHING_SENSED, STAGES, logs_decisions
from hil.record.reader import as_decision

_NAMING = ("by", "to", "lift", "noticed")  # the details in which a robot or a person names an agent
_NO_AGENTS = (A_WALL, SOMETHING_SENSED, [])


class DecidedSettings(CheckSettings):
    agent: Name
    stage: str
    details: dict[str, JsonValue] = Field(default_factory=dict)

    def about(self) -> tuple[str, ...]:
        return self.agent, self.stage


class Decided(Condition[DecidedSettings]):
    """A sample's value is 1 if it holds. Its `extra` has the details, or is None before a decision at the stage."""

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
        decisions = [each for each in map(as_decision, window.decisions) if each and each.agent in self._numbers]
        # The stages of one step have no order in time, so the one that is asked for comes first.
        for decision in sorted(decisions, key=lambda each: (each.t, each.stage != self.settings.stage)):
            agent = self._numbers[decision.agent]
            if decision.stage == self.settings.stage:
                self._has_seen_the_stage = True
                samples.append(Sample(agent, decision.t, self._has_the_details(decision.details), decision.details))
            elif agent not in self._have_logged:
                samples.append(Sample(agent, decision.t, False, None))
            self._have_logged.add(agent)
        return Trace.of(samples)

    def describe(self, sample: Sample) -> str:
        name = self.scenario.names[sample.agent]
        if sample.extra is None:
            return f"{name} had not decided '{self.settings.stage}'"
        details = f" with {describe_details(sample.extra)}" if sample.extra else ""
        return f"{name} decided '{self.settings.stage}'{details}"

    def note(self) -> str | None:
        return None if self._has_seen_the_stage else f"{self.settings.agent} never logged '{self.settings.stage}'"

    def why_no_samples(self) -> str:
        return f"{self.settings.agent} logged no decision"

    def is_affected_by(self, gap: DataGap) -> bool:
        return False  # A mind goes on logging while its device is silent.

    def _margins(self, trace: Trace) -> Floats:
        return np.where(trace.values > 0, math.inf, -math.inf)

    def _has_the_details(self, details: dict[str, Any]) -> bool:
        wanted = self.settings.details
        return all(key in details and self._matches(details[key], value) for key, value in wanted.items())

    def _matches(self, logged: Any, wanted: Any) -> bool:
        """A list matches by any of its items, and an agent's name by its entry's id."""
        if logged == wanted:
            return True
        if isinstance(logged, list):
            return any(self._matches(item, wanted) for item in logged)
        agent = self.scenario.numbers.get(logged) if isinstance(logged, str) else None
        return agent is not None and self.scenario.entry_of(agent).id == wanted

    def _refuse_what_is_never_logged(self, entry: Entry) -> None:
        settings = self.settings
        if entry.moves and not logs_decisions(entry.body.settings.get("log_decisions"), len(entry.names)):
            raise SettingError(f"'{entry.id}' logs no decisions. Give it `log_decisions: true`.", "agent")
        stages = STAGES[entry.kind]
        if settings.stage not in stages:
            raise SettingError(f"a {entry.kind} logs no '{settings.stage}'. {suggest(settings.stage, stages)}", "stage")
        known = stages[settings.stage]
        for key, value in settings.details.items():
            if key not in known:
                raise SettingError(f"'{settings.stage}' has no detail '{key}'. {suggest(key, known)}", "details", key)
            if known[key] and value not in known[key]:
                raise SettingError(f"`{key}` is never '{value}'. {suggest(str(value), known[key])}", "details", key)
            if entry.moves and key in _NAMING and value not in _NO_AGENTS:
                try:
                    self.scenario.select(str(value))
                except InputError as error:
                    raise SettingError(str(error), "details", key) from None
