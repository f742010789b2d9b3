"""Applies a scenario's checks to the messages of a live run or of a recording.

The judge gives the outcome of each check. `hil.analysis.verdict` decides the verdict from those outcomes.
"""

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from hil.analysis.barriers import Barriers
from hil.analysis.check import Check, Outcome
from hil.analysis.checks import build_check
from hil.analysis.figures import Figures, Summary
from hil.analysis.real_doors import RealDoors
from hil.analysis.timeline import DataGap, Timeline, Window
from hil.core.errors import StepError
from hil.core.findings import Problem
from hil.core.messages import COLUMNS, Frame, Message
from hil.core.orders import Order
from hil.core.scenario import Scenario
from hil.core.time import NEVER, to_seconds
from hil.record.header import Clip
from hil.record.orders import decode_order
from hil.wire import topics
from hil.wire.host_protocol import Timing
from hil.wire.topics import MOVE, SERVICE, Log

# The families of streams that the judge reads.
JUDGED_STREAMS = (MOVE, SERVICE, Log.TIMING, Log.TOTALS, Log.ORDER, Log.DECISION)


@dataclass(frozen=True)
class Judgement:
    """All that the checks found in a run that ended at `end_ns`."""

    end_ns: int
    outcomes: dict[str, Outcome]
    problems: list[Problem] = field(default_factory=list)
    """Failures of the user's code in checks."""
    gaps: dict[DataGap, str] = field(default_factory=dict)
    """The gaps that could have changed an outcome, each with the name of one check that it affects."""
    notes: list[str] = field(default_factory=list)
    figures: Summary = field(default_factory=dict)
    start_ns: int = 0
    """Later than 0 only for a clip."""

    @classmethod
    def none(cls, scenario: Scenario, end_ns: int, why: str) -> Self:
        """The judgement of a run whose checks could not be applied."""
        return cls(end_ns, {check.name: Outcome(None, None, why) for check in scenario.checks})


def warm_up_checks(scenario: Scenario) -> None:
    """Judge the starting positions, so that no kernel is compiled or loaded once the clock runs."""
    judge = Judge(scenario)
    for entry in scenario.entries:
        if entry.moves:
            motion = np.pad(entry.starts, ((0, 0), (0, COLUMNS - entry.starts.shape[1])))
            judge.add(MOVE, Frame(entry.number, 0, 0, entry.period_ns, np.array(entry.agents), motion))
    judge.finish(0)


class Judge:
    """The constructor imports the code that the checks name. Do not give it the scenario of an untrusted recording."""

    def __init__(self, scenario: Scenario, clip: Clip | None = None) -> None:
        self.may_end_ns: int | None = None
        """With `end_early`, the first stamp at which neither a check nor a fault needed more time."""
        self._scenario = scenario
        self._checks = {spec.name: build_check(spec, scenario) for spec in scenario.checks}
        self._clip = clip
        self._start_ns = 0 if clip is None else clip.start_ns
        if self._start_ns:
            self._checks = {name: check for name, check in self._checks.items() if not check.needs_the_beginning}
            for check in self._checks.values():
                check.start_late()
        self._barriers = Barriers(scenario)
        robots = np.flatnonzero(scenario.is_robot)
        self._has_robots = bool(len(robots))
        self._figures = Figures(scenario, robots) if len(robots) and clip is None else None
        self._timeline = Timeline(scenario, self._start_ns)
        self._faults = list(scenario.faults)
        self._real_doors = RealDoors(scenario, self._faults)
        self._crashes: dict[str, Problem] = {}
        self._by_odometry: dict[str, bool] = {}
        """For each agent with a device, whether its poses come from odometry alone."""
        self._operator_notes: dict[str, None] = {}
        """The notes on agents that an operator paused or took out, as an ordered set."""

    def add(self, stream: str, item: Frame | Message) -> None:
        """Add the next frame, service message or log record, in the order of their stamps."""
        if isinstance(item, Message) and topics.is_log(stream):
            self._add_record(stream, item)
            return
        if isinstance(item, Message):
            self._real_doors.add(item)
        if self._checks or self._has_robots:
            for window in self._timeline.add(item):
                self._observe(window)
            if self._scenario.end_early and self.may_end_ns is None and self._may_end_at(item.sent_ns):
                self.may_end_ns = item.sent_ns

    def finish(self, end_ns: int) -> Judgement:
        self._observe(self._timeline.finish(end_ns))
        self._real_doors.finish(to_seconds(end_ns))
        outcomes = self.outcomes()
        if self._clip is not None:  # What was still to come, or had come before, is not known.
            outcomes = {name: outcome for name, outcome in outcomes.items() if not outcome.pending}
        gaps = {}
        for gap in self._timeline.gaps:
            if gap.end > to_seconds(self._start_ns) and (name := self._affected_check(gap, outcomes)):
                gaps[gap] = name
        problems = [*self._crashes.values(), *self._real_doors.problems()]
        figures = {} if self._figures is None else self._figures.summary()
        return Judgement(end_ns, outcomes, problems, gaps, list(self._notes(outcomes, end_ns)), figures, self._start_ns)

    def outcomes(self) -> dict[str, Outcome]:
        """The outcomes of the scenario's checks, plus one for each breach of a barrier and each door that failed."""
        by_odometry = [name for name, is_alone in self._by_odometry.items() if is_alone]
        outcomes = {}
        for name, check in self._checks.items():
            outcome = Outcome(None, None, "its code failed") if name in self._crashes else check.outcome()
            outcomes[name] = dataclasses.replace(outcome, odometry=self._relied_on(check, by_odometry))
        for name, outcome in self._barriers.breaches.items():
            outcomes[name] = dataclasses.replace(outcome, odometry=tuple({*outcome.agents}.intersection(by_odometry)))
        return outcomes | self._real_doors.failures()

    def waiting(self) -> dict[str, bool | None]:
        return {name: check.is_waiting for name, check in self._checks.items()}

    def _add_record(self, stream: str, record: Message) -> None:
        if stream == Log.ORDER:
            self._add_order(decode_order(record))
        elif stream == Log.DECISION:
            if self._checks:
                self._timeline.add_decision(record)
        elif stream in JUDGED_STREAMS:
            if stream == Log.TIMING:
                self._by_odometry |= {device.agent: device.odometry for device in Timing.decode(record.json).devices}
            if self._checks:
                self._timeline.add_report(record)

    def _add_order(self, order: Order) -> None:
        if order.fault is not None:
            self._faults.append(order.fault)
        elif order.action in ("pause", "stop"):
            is_one = order.end == order.first + 1
            name = self._scenario.names[order.first] if is_one else self._scenario.entry_of(order.first).id
            verb = "paused" if order.action == "pause" else "took out"
            self._operator_notes[f"an operator {verb} '{name}'"] = None

    def _observe(self, window: Window) -> None:
        self._barriers.observe(window, self._timeline.gaps)
        if self._figures is not None:
            self._figures.observe(window)
        for name, check in self._checks.items():
            try:
                if name not in self._crashes:
                    check.observe(window)
            except StepError as error:
                self._crashes[name] = Problem("check_crash", window.start, f"the check {name} {error}")

    def _may_end_at(self, t_ns: int) -> bool:
        """True if some check has finished waiting, none still waits, and no fault is still to start or end."""
        waiting = self.waiting().values()
        if True in waiting or False not in waiting:
            return False
        return all(t_ns >= (fault.start_ns if fault.end_ns == NEVER else fault.end_ns) for fault in self._faults)

    def _relied_on(self, check: Check[Any], entries: list[str]) -> tuple[str, ...]:
        """The entries, among `entries`, whose poses can change the check's outcome."""
        first_agents = {name: self._scenario.select(name).start for name in entries}
        return tuple(
            name for name, agent in first_agents.items() if check.is_affected_by(DataGap(agent, -math.inf, math.inf))
        )

    def _affected_check(self, gap: DataGap, outcomes: dict[str, Outcome]) -> str | None:
        """The name of a check whose outcome could be different if the missing data were known."""
        affected = [name for name, check in self._checks.items() if name in outcomes and check.is_affected_by(gap)]
        if not self._scenario.entry_of(gap.agent).moves:
            # A door that could not be heard was assumed to be shut, which may have made any check fail.
            affected += [name for name, outcome in outcomes.items() if not outcome.passed]
        return next(iter(affected), None)

    def _notes(self, outcomes: dict[str, Outcome], end_ns: int) -> Iterator[str]:
        scenario = self._scenario
        if self._clip is not None:
            yield f"this is a clip from {to_seconds(self._start_ns):g} to {to_seconds(end_ns):g} s of its run"
            if unjudged := [check.name for check in scenario.checks if check.name not in outcomes]:
                yield f"these checks need more of the run, and were not judged: {', '.join(unjudged)}"
        elif end_ns < scenario.duration_ns:
            cause = "" if self.may_end_ns is None else ", by `end_early`"
            yield f"the run was ended at {to_seconds(end_ns):g} s of {to_seconds(scenario.duration_ns):g}{cause}"
        yield from (f"the poses of '{name}' are odometry alone" for name, alone in self._by_odometry.items() if alone)
        yield from self._operator_notes
        yield from self._real_doors.notes()
        yield from (f"{name}: {outcome.note}" for name, outcome in outcomes.items() if outcome.note)
        for fault in self._faults:
            if fault.start_ns > end_ns:
                yield f"the fault '{fault.type}' was due at {to_seconds(fault.start_ns):g} s, and never happened"
