"""Acts on the hosts' timing reports: adjusts the speed, lengthens periods, or ends a run that cannot keep time."""

import time
from collections import defaultdict
from collections.abc import Iterator

from hil.center.conductor import Conductor
from hil.center.host_table import Host
from hil.center.late_inputs import LateInputs
from hil.center.load_policy import OverloadDetector, SpeedAdvisor
from hil.center.run_plan import RunPlan
from hil.center.timekeeping import Timekeeping
from hil.core.findings import Finding, Problem
from hil.core.time import SECOND, to_ns, to_seconds
from hil.core.wording import counted
from hil.wire.host_protocol import Timing
from hil.wire.operator_protocol import Speed
from hil.wire.topics import CENTER, Log

_BUSY_HOST = 0.5  # the utilisation above which a host counts as a cause of a lowered speed
_WORTH_COARSENING = 0.1  # the utilisation of a population
_LONGEST_JUDGE_LAG_NS = SECOND // 2  # of wall time


class LoadControl:
    def __init__(self, plan: RunPlan, conductor: Conductor) -> None:
        self._plan = plan
        self._conductor = conductor
        self._scheduler = conductor.scheduler
        self._timekeeping = Timekeeping(to_seconds(plan.start_ns))
        self._late_inputs = LateInputs(to_seconds(plan.start_ns))
        self._advisor = SpeedAdvisor() if plan.speed == "auto" else None
        self._overloads = defaultdict[str, OverloadDetector](OverloadDetector)
        self._reports: dict[str, Timing] = {}
        """By host, the latest report that was made at the present speed."""

    def set_speed(self, speed: Speed) -> None:
        if speed == "auto":
            self._advisor = SpeedAdvisor()
        else:
            self._advisor = None
            self._scheduler.set_speed(time.monotonic_ns(), speed)

    def on_timing(self, host: Host, t: float, report: Timing) -> None:
        speed = self._scheduler.speed
        if speed is None or self._conductor.is_stopping:
            return
        self._timekeeping.add(host.name, t, report)
        for number, count in report.inputs.items():
            sender = self._conductor.hosts.by_number.get(number)
            self._late_inputs.add(host.name, sender.name if sender else CENTER, t, report.seconds, count)
        if self._advisor is not None:
            self._timekeeping.note_adjustment()
            self._late_inputs.note_adjustment()
        is_overloaded = self._overloads[host.name].is_sustained(report)
        is_slowing_the_run = self._advisor is not None and speed < 1 and report.utilisation > _BUSY_HOST
        if self._plan.coarsen and (is_overloaded or is_slowing_the_run) and self._coarsen_heaviest(report):
            self._timekeeping.note_adjustment()
            return
        if is_overloaded and self._plan.bench.devices and self._advisor is None:
            self._abort_for_overload(host.name, report)
        if self._advisor is not None and report.speed == speed:
            self._reports[host.name] = report
            self._adjust_speed(self._advisor, speed)

    def findings(self) -> Iterator[Finding]:
        """At the end of the run: the hosts that did not keep time, or did not get their inputs in time."""
        yield from self._timekeeping.findings(self._conductor.totals)
        yield from self._late_inputs.findings()

    def _abort_for_overload(self, host: str, report: Timing) -> None:
        missed = f"{report.missed_ticks} of its last {counted(report.ticks + report.missed_ticks, 'tick')}"
        text = f"host '{host}' cannot keep time: it missed {missed}, at {report.utilisation:.0%} utilisation"
        self._conductor.abort_for(Problem("overload", self._timekeeping.overloaded_since(host), text, host=host))

    def _adjust_speed(self, advisor: SpeedAdvisor, speed: float) -> None:
        """Does nothing until every working host has reported at this speed."""
        conductor = self._conductor
        working = (host.name for host in conductor.hosts.present() if host.heartbeat.phase == "ready")
        if not all(name in self._reports for name in working):
            return
        center_is_behind = (conductor.now_ns - conductor.judged_ns) / speed > _LONGEST_JUDGE_LAG_NS
        advised = advisor.advise(speed, list(self._reports.values()), center_is_behind)
        self._reports.clear()
        if advised != speed:
            at = to_seconds(self._scheduler.limit_ns(time.monotonic_ns()))
            conductor.log.record(Log.COMMAND, {"command": "speed", "speed": advised, "at": at})
            self._scheduler.set_speed(time.monotonic_ns(), advised)
            conductor.send_heartbeat()

    def _coarsen_heaviest(self, report: Timing) -> bool:
        """Double the period of the population that costs most. Returns false if no period can be lengthened."""
        conductor, scenario = self._conductor, self._plan.scenario
        if not conductor.is_running:
            return False
        for load in sorted(report.populations, key=lambda load: -load.utilisation):
            agents = scenario.select(load.entry)
            period_ns = conductor.orders.periods_ns[agents]
            _, longest_ns = scenario.entry_of(agents.start).period_bounds_ns
            if period_ns != to_ns(load.period):
                return True  # The report is from before the last change.
            if period_ns < longest_ns and load.utilisation > _WORTH_COARSENING:
                period_ns = min(2 * period_ns, longest_ns)
                at_ns = self._scheduler.limit_ns(time.monotonic_ns()) + 1
                conductor.order("period", agents, at_ns, period_ns=period_ns)
                conductor.announce({"command": "period", "agent": load.entry, "period": to_seconds(period_ns)}, at_ns)
                return True
        return False
