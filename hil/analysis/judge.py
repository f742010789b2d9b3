"""Applies a scenario's checks to its messages, whether they come from a live run or from a recording."""

import numpy as np
from pydantic import TypeAdapter

from hil.analysis.check import Outcome
from hil.analysis.checks import build_check
from hil.analysis.measures import Measures
from hil.analysis.timeline import Gap, Timeline, Window
from hil.core.errors import StepError
from hil.core.faults import SILENCING, Fault
from hil.core.messages import COLUMNS, Frame, Message
from hil.core.scenario import Scenario
from hil.core.time import to_seconds

JUDGED = ("move", "service", "log/timing", "log/totals", "log/order")  # the families of streams that count

_LACKS_DATA = " lacks data: "
_RECOVERY = 2.0  # seconds that a device may take to be heard again after a fault


def is_about_a_check(problem: str, scenario: Scenario) -> bool:
    """Whether a run's problem came from its judge, and so need not hold for other checks."""
    return problem.startswith(tuple(check.name + _LACKS_DATA for check in scenario.checks))


def rehearse_checks(scenario: Scenario) -> None:
    """Judge the starting positions, so that no kernel is compiled or loaded once the clock runs."""
    judge = Judge(scenario)
    for entry in scenario.entries:
        if entry.moves:
            motion = np.pad(entry.starts, ((0, 0), (0, COLUMNS - entry.starts.shape[1])))
            judge.add("move", Frame(entry.number, 0, 0, entry.period_ns, np.array(entry.agents), motion))
    judge.finish(0)


class Judge:
    """Making one imports the code that the checks name, so do not trust it with those of just any recording."""

    def __init__(self, scenario: Scenario) -> None:
        self.measures = Measures()
        self._scenario = scenario
        self._checks = {spec.name: build_check(spec, scenario) for spec in scenario.checks}
        self._timeline = Timeline(scenario)
        self._faults = list(scenario.faults)
        self._crashes: dict[str, str] = {}
        """By check, how the user's code in it failed."""

    def add(self, stream: str, item: Frame | Message) -> None:
        """Take the next frame, service message or log record, in the order of their stamps."""
        if isinstance(item, Message) and stream.startswith("log/"):
            if stream == "log/order":
                if fault := item.body.get("fault"):
                    self._faults.append(TypeAdapter(Fault).validate_python(fault))
            elif self._checks and stream in JUDGED:
                self._timeline.add_report(item)
            return
        if isinstance(item, Message):
            self.measures.add(item)
        if self._checks:
            for window in self._timeline.add(item):
                self._observe(window)

    def finish(self, end_ns: int) -> None:
        self._observe(self._timeline.finish(end_ns))

    def outcomes(self) -> dict[str, Outcome]:
        crashed = {name: Outcome(False, None, crash) for name, crash in self._crashes.items()}
        return {name: check.outcome() for name, check in self._checks.items()} | crashed

    def waiting(self) -> dict[str, bool | None]:
        return {name: check.is_waiting for name, check in self._checks.items()}

    @property
    def has_seen_all_it_waits_for(self) -> bool:
        waiting = [check.is_waiting for check in self._checks.values()]
        return False in waiting and True not in waiting

    def lack_of_data(self) -> str | None:
        """Why the outcomes prove nothing, if a check needed data that is missing, or could not go on."""
        for name, crash in self._crashes.items():
            return f"{name}{_LACKS_DATA}it {crash}"
        for gap in self._timeline.gaps:
            if self._is_injected(gap):
                continue
            for name, check in self._checks.items():
                # A door that could not be heard was taken to be shut, which can have made any check fail.
                is_a_door = not self._scenario.entry_of(gap.agent).moves
                if check.is_spoilt_by(gap) or (is_a_door and not check.outcome().passed):
                    agent = self._scenario.names[gap.agent]
                    return (
                        f"{name}{_LACKS_DATA}nothing says where '{agent}' was from {gap.start:.2f} to {gap.end:.2f} s"
                    )
        return None

    def _is_injected(self, gap: Gap) -> bool:
        """Whether faults account for all of it. A device that is stale before one, or long after, is at fault."""
        device, due = self._scenario.entry_of(gap.agent).first, gap.start + gap.tolerated
        spans = sorted(
            (to_seconds(fault.start_ns), to_seconds(fault.end_ns))
            for fault in self._faults
            if fault.type in SILENCING and fault.sensor is None and device in range(*fault.agents)
        )
        for start, end in spans:
            if start <= due and gap.start < end:
                due = max(due, end + _RECOVERY + gap.tolerated)
        return gap.end <= due

    def _observe(self, window: Window) -> None:
        for name, check in self._checks.items():
            try:
                if name not in self._crashes:
                    check.observe(window)
            except StepError as error:
                self._crashes[name] = str(error)
