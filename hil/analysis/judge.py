"""Applies a scenario's checks to its messages, whether they come from a live run or from a recording."""

from typing import Any

import numpy as np

from hil.analysis.check import Check, Outcome
from hil.analysis.checks import find_check
from hil.analysis.measures import Measures
from hil.analysis.timeline import Timeline, Window
from hil.core.messages import COLUMNS, Frame, Message
from hil.core.scenario import CheckSpec, Scenario
from hil.core.time import to_seconds


def build_check(spec: CheckSpec, scenario: Scenario) -> Check[Any]:
    check = find_check(spec.type)
    return check(check.Settings.model_validate(spec.settings), scenario)


def rehearse_checks(scenario: Scenario) -> None:
    """Judge the starting positions, so that no kernel is compiled or loaded once the clock runs."""
    judge = Judge(scenario)
    for entry in scenario.entries:
        if entry.moves:
            motion = np.pad(entry.starts, ((0, 0), (0, COLUMNS - entry.starts.shape[1])))
            judge.add("move", Frame(entry.number, 0, 0, entry.period_ns, np.array(entry.agents), motion))
    judge.finish(0)


class Judge:
    def __init__(self, scenario: Scenario) -> None:
        self.measures = Measures()
        self._scenario = scenario
        self._checks = {spec.name: build_check(spec, scenario) for spec in scenario.checks}
        self._timeline = Timeline(scenario)
        self._excuses: list[tuple[range, float, float]] = []

    def add(self, stream: str, item: Frame | Message) -> None:
        """Take the next frame, service message or log record, in the order of their stamps."""
        if stream.startswith("log/"):
            return
        if isinstance(item, Message):
            self.measures.add(item)
        if self._checks:
            for window in self._timeline.add(item):
                self._observe(window)

    def excuse(self, agents: range, start_ns: int, end_ns: int) -> None:
        """In this span an injected fault keeps these agents' data away, which does not make the run invalid."""
        self._excuses.append((agents, to_seconds(start_ns), to_seconds(end_ns)))

    def finish(self, end_ns: int) -> None:
        self._observe(self._timeline.finish(end_ns))

    def outcomes(self) -> dict[str, Outcome]:
        return {name: check.outcome() for name, check in self._checks.items()}

    def waiting(self) -> dict[str, bool | None]:
        return {name: check.is_waiting for name, check in self._checks.items()}

    @property
    def has_seen_all_it_waits_for(self) -> bool:
        waiting = [check.is_waiting for check in self._checks.values()]
        return False in waiting and True not in waiting

    def lack_of_data(self) -> str | None:
        """Why the outcomes prove nothing, if a check needed data that is missing."""
        for gap in self._timeline.gaps:
            if any(gap.agent in agents and start < gap.end and gap.start < end for agents, start, end in self._excuses):
                continue
            for name, check in self._checks.items():
                # A door that could not be heard was taken to be shut, which can only have made a check fail.
                is_a_door = not self._scenario.entry_of(gap.agent).moves
                if not check.outcome().passed if is_a_door else check.is_spoilt_by(gap):
                    agent = self._scenario.names[gap.agent]
                    return (
                        f"{name} lacks data: nothing says where '{agent}' was from {gap.start:.2f} to {gap.end:.2f} s"
                    )
        return None

    def _observe(self, window: Window) -> None:
        for check in self._checks.values():
            check.observe(window)
