"""The one pass over a recording that gathers all that its report shows, in bounded memory."""

import contextlib
from collections import defaultdict
from dataclasses import dataclass

from pydantic import ValidationError

from hil.analysis.measures import Measures
from hil.analysis.report.animation import Reel, shoot
from hil.analysis.report.doors import Doors
from hil.analysis.report.estimation import Estimation
from hil.analysis.report.event_log import Decisions, Events
from hil.analysis.report.faults import Faults
from hil.analysis.report.grids import Grids
from hil.analysis.report.proximity import Proximity
from hil.analysis.report.services import Services
from hil.analysis.report.timing import HostTiming
from hil.analysis.result import CheckResult
from hil.analysis.verdict import recorded_result
from hil.core.errors import InputError
from hil.core.messages import Frame, Message
from hil.core.scene import SceneBuilder
from hil.core.time import MILLISECOND, SECOND, to_ns, to_seconds
from hil.record.reader import Packet, Recording
from hil.wire import topics
from hil.wire.host_protocol import Timing, Totals
from hil.wire.topics import Log

CLOSE_UP_NS = 4 * SECOND
"""How long before and after a failure the film has more shots."""

_FAMILIES = ("move", "service", Log.EVENT, Log.TIMING, Log.TOTALS, Log.DECISION, Log.ORDER)
_POSES, _POSES_ROUND_FAILURES = 400_000, 300_000


@dataclass(frozen=True)
class Failure:
    check: CheckResult
    t: float
    """The check's own time or, where it has none, the end of the run."""
    agents: list[int]
    reel: Reel
    decisions: Decisions


class Survey:
    def __init__(self, recording: Recording) -> None:
        self.scenario = scenario = recording.scenario
        self.end, self._end_ns = recording.duration, to_ns(recording.duration)
        lost = [(to_seconds(start_ns), to_seconds(end_ns)) for start_ns, end_ns in recording.gaps_ns]
        self.events, self.services, self.estimation = Events(), Services(), Estimation(scenario, lost)
        self.measures, self.faults = Measures(), Faults(scenario, self._end_ns)
        self.grids = Grids(scenario)
        self.doors = Doors(scenario)
        self.hosts = defaultdict[str, HostTiming](HostTiming)
        self.host_names: dict[int, str] = {}
        self.proximity = Proximity(scenario, self.end, lost)
        self.reel = Reel(0, 0, self._end_ns, 100 * MILLISECOND, _POSES)
        self._scene_builder = SceneBuilder(scenario)
        self.result = recorded_result(recording)
        try:
            failed = self.result.failed_checks if self.result else []
            self.failures = [self._watch(check, _POSES_ROUND_FAILURES // len(failed)) for check in failed]
            self._reels = [self.reel, *(failure.reel for failure in self.failures)]
            self._due_ns = 0
            for packet in recording.packets(*_FAMILIES):
                self._add(packet)
        except ValidationError as error:
            raise InputError(f"{recording.path} is corrupt: it holds a {error.title} that cannot be read.") from None
        self._shoot_before(self._end_ns + 1)
        self.estimation.finish()
        self.proximity.finish(self._end_ns)

    @property
    def valid_until(self) -> float:
        """The end of the run, or the beginning of its first problem. Without a verdict, nothing is vouched for."""
        return 0.0 if self.result is None else min([self.end, *(problem.t for problem in self.result.problem_details)])

    def _watch(self, check: CheckResult, budget: int) -> Failure:
        t = self.end if check.t is None else min(max(check.t, 0.0), self.end)
        agents: list[int] = []
        for name in check.agents:
            with contextlib.suppress(InputError):  # A caller of a lift may go by any name.
                agents += self.scenario.select(name)
        t_ns = to_ns(t)
        reel = Reel(max(t_ns - CLOSE_UP_NS, 0), t_ns, min(t_ns + CLOSE_UP_NS, self._end_ns), 20 * MILLISECOND, budget)
        return Failure(check, t, agents, reel, Decisions(self.scenario, agents, t))

    def _add(self, packet: Packet) -> None:
        item = packet.item
        if isinstance(item, Message) and topics.is_log(packet.stream):
            self.host_names[packet.origin.host] = item.sender
            self._add_record(item)
        elif item.stamp_ns <= self._end_ns:
            self._shoot_before(item.stamp_ns)
            self._scene_builder.add(item)
            self.proximity.add(item)
            if isinstance(item, Frame):
                self.estimation.add(item, packet.origin.host)
            else:
                self.services.add(item)
                self.measures.add(item)
                self.grids.add(item)
                self.doors.add(item)

    def _add_record(self, record: Message) -> None:
        if record.subject == "timing":
            self.hosts[record.sender].add(record.t, Timing.model_validate_json(record.json))
        elif record.subject == "totals":
            self.hosts[record.sender].conclude(Totals.model_validate_json(record.json))
        elif record.subject == "order":
            self.faults.add(record)
        elif record.subject == "decision":
            for failure in self.failures:
                failure.decisions.add(record)
        else:
            self.events.add(record)

    def _shoot_before(self, stamp_ns: int) -> None:
        while (t_ns := self._due_ns) < stamp_ns:
            shot = shoot(self._scene_builder.scene(t_ns), t_ns, self.scenario)
            for reel in self._reels:
                if reel.due_ns == t_ns:
                    reel.add(shot)
            self._due_ns = min(reel.due_ns for reel in self._reels)
