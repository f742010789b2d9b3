"""Collects all that a report shows, in one pass over the recording and in bounded memory."""

from collections import defaultdict
from dataclasses import dataclass

from pydantic import ValidationError

from hil.analysis.account.account import Account, accounts_of
from hil.analysis.injections import Faults
from hil.analysis.measures import Measures
from hil.analysis.report.animation import SnapshotSeries, make_snapshot
from hil.analysis.report.decisions import DecisionLog
from hil.analysis.report.doors import Doors
from hil.analysis.report.estimation import Estimation
from hil.analysis.report.estimators import EstimatorScores
from hil.analysis.report.event_log import EventLog
from hil.analysis.report.grids import Grids
from hil.analysis.report.proximity import Proximity
from hil.analysis.report.services import Services
from hil.analysis.report.timing import HostTiming
from hil.analysis.verdict import recorded_result
from hil.core.errors import InputError
from hil.core.messages import Frame, Message
from hil.core.scenario import ROBOT
from hil.core.scene import SceneBuilder
from hil.core.time import MILLISECOND, SECOND, to_ns, to_seconds
from hil.record.orders import recorded_orders
from hil.record.reader import Packet, Recording, as_decision
from hil.wire import topics
from hil.wire.host_protocol import Timing, Totals
from hil.wire.topics import MOVE, SERVICE, Log

CLOSE_UP_NS = 4 * SECOND
"""How long before and after a failure the animation has more snapshots."""

_FAMILIES = (MOVE, SERVICE, Log.EVENT, Log.TIMING, Log.TOTALS, Log.DECISION)
_INTERVAL_NS = 100 * MILLISECOND  # between snapshots, until the budget makes it longer
_CLOSE_UP_INTERVAL_NS = 20 * MILLISECOND
_POSE_BUDGET = 400_000  # the budget for the whole run
_CLOSE_UP_POSE_BUDGET = 300_000  # the budget for all failures together
# How many decisions of each stage are listed: around a failure, and from the start on for each of a few robots.
_DECISIONS_BEFORE = 20
_DECISIONS_AFTER = 5
_DECISIONS_OF_A_ROBOT = 50
_MOST_ROBOTS = 8


@dataclass(frozen=True)
class Failure:
    account: Account
    series: SnapshotSeries


class ReportData:
    def __init__(self, recording: Recording) -> None:
        self.scenario = scenario = recording.scenario
        self.start = recording.start
        self.end = recording.duration
        self._start_ns = to_ns(recording.start)
        self._end_ns = to_ns(recording.duration)
        lost = [(to_seconds(start_ns), to_seconds(end_ns)) for start_ns, end_ns in recording.gaps_ns]
        self.events = EventLog()
        self.decisions = DecisionLog()
        robots = [entry.id for entry in scenario.entries if entry.kind == ROBOT and entry.names == (entry.id,)]
        self.decisions.keep(robots[:_MOST_ROBOTS], self.start, 1, _DECISIONS_OF_A_ROBOT)
        self.services = Services()
        self.estimation = Estimation(scenario, lost)
        self.estimators = EstimatorScores(scenario)
        self.measures = Measures()
        self.faults = Faults(scenario, self._end_ns, recorded_orders(recording))
        self.grids = Grids(scenario)
        self.doors = Doors(scenario)
        self.hosts = defaultdict[str, HostTiming](HostTiming)
        self.host_names: dict[int, str] = {}
        self.proximity = Proximity(scenario, self.start, self.end, lost)
        self.series = SnapshotSeries(self._start_ns, self._start_ns, self._end_ns, _INTERVAL_NS, _POSE_BUDGET)
        self._scene_builder = SceneBuilder(scenario)
        self.result = recorded_result(recording)
        try:
            accounts = accounts_of(recording, self.result) if self.result else []
            # The verdict has said all that there is to say of a problem that concerns no agent.
            accounts = [each for each in accounts if each.agents or not each.incident.is_problem]
            self.failures = [self._failure_of(each, _CLOSE_UP_POSE_BUDGET // len(accounts)) for each in accounts]
            self._all_series = [self.series, *(failure.series for failure in self.failures)]
            self._due_ns = self._start_ns
            for packet in recording.packets(*_FAMILIES):
                self._add(packet)
        except ValidationError as error:
            raise InputError(f"{recording.path} is corrupt: it holds a {error.title} that cannot be read.") from None
        self._add_snapshots_before(self._end_ns + 1)
        self.estimation.flush()
        self.estimators.forecasts.finish()
        self.proximity.finish(self._end_ns)

    @property
    def valid_until(self) -> float:
        """The end of the run, or the beginning of its first problem. Its start if the recording has no verdict."""
        if self.result is None:
            return self.start
        return max(min([self.end, *(problem.t for problem in self.result.problem_details)]), self.start)

    def _failure_of(self, account: Account, budget: int) -> Failure:
        incident = account.incident
        self.decisions.keep(account.agents, incident.began, _DECISIONS_BEFORE, _DECISIONS_AFTER)
        t_ns = to_ns(incident.began)
        start_ns = max(t_ns - CLOSE_UP_NS, self._start_ns)
        end_ns = min(t_ns + CLOSE_UP_NS, self._end_ns)
        return Failure(account, SnapshotSeries(start_ns, t_ns, end_ns, _CLOSE_UP_INTERVAL_NS, budget))

    def _add(self, packet: Packet) -> None:
        item = packet.item
        if isinstance(item, Message) and topics.is_log(packet.stream):
            self.host_names[packet.origin.host] = item.sender
            self._add_record(item)
        elif item.stamp_ns <= self._end_ns:
            self._add_snapshots_before(item.stamp_ns)
            self._scene_builder.add(item)
            self.proximity.add(item)
            if isinstance(item, Frame):
                self.estimation.add(item, packet.origin.host)
                self.estimators.forecasts.add(item)
            else:
                self.services.add(item)
                self.measures.add(item)
                self.grids.add(item)
                self.doors.add(item)

    def _add_record(self, record: Message) -> None:
        if record.subject == Log.TIMING.subject:
            self.hosts[record.sender].add(record.t, Timing.model_validate_json(record.json))
        elif record.subject == Log.TOTALS.subject:
            self.hosts[record.sender].add_totals(Totals.model_validate_json(record.json))
        elif record.subject == Log.DECISION.subject:
            if decision := as_decision(record):
                self.decisions.add(decision)
        else:
            self.events.add(record)

    def _add_snapshots_before(self, stamp_ns: int) -> None:
        while self._due_ns < stamp_ns:
            t_ns = self._due_ns
            snapshot = make_snapshot(self._scene_builder.scene(t_ns), t_ns, self.scenario)
            for series in self._all_series:
                if series.due_ns == t_ns:
                    series.add(snapshot)
            self._due_ns = min(series.due_ns for series in self._all_series)
