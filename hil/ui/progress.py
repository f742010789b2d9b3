"""Shows a run's progress and result: in the dashboard on a terminal, and as plain lines anywhere else."""

import contextlib
import math
import time
from collections.abc import Sequence

from hil.analysis.account.account import Account
from hil.analysis.explanation import time_judged
from hil.analysis.result import Result
from hil.core.digest import is_first_run
from hil.core.wording import counted
from hil.host.signals import ending_signals
from hil.run.run import Run
from hil.ui.console import PLAIN_INTERVAL, STYLES, Console
from hil.ui.dashboard.process import DashboardProcess
from hil.ui.status import describe_wiring
from hil.wire.broker import MANAGED, MEMORY

_SLOW_START = 4.0  # seconds after which the user is told why the run has not started
_LOCKSTEP_DASHBOARD_DELAY = 1.0  # seconds; for a lockstep run that is over sooner, the dashboard would only flash
_POLL_INTERVAL = 0.05  # seconds


def follow(run: Run, console: Console, with_dashboard: bool) -> Result:
    """Start the run and show it until it ends. The run has its own thread, so a slow terminal cannot delay it."""
    with contextlib.ExitStack() as stack:
        dashboard = stack.enter_context(DashboardProcess(run.id)) if with_dashboard else None
        stack.enter_context(ending_signals(run.interrupt))
        stack.push(run)  # If printing fails, the run still shuts down cleanly.
        lines = _PlainLines(run, console)
        dashboard_delay = _LOCKSTEP_DASHBOARD_DELAY if run.plan.clock == "lockstep" else 0
        run.launch()
        while not run.has_ended(within=_POLL_INTERVAL):
            if dashboard is not None:
                if dashboard.is_showing:
                    continue
                if how := dashboard.restore_terminal():
                    advice = "The run goes on: Ctrl-C stops it, and `hil watch` shows it."
                    console.say(f"The dashboard {how}. {advice}", "yellow")
            lines.print_new()
            if dashboard is not None and lines.age > dashboard_delay:
                dashboard.show()
    lines.print_new()
    return run.wait()


class _PlainLines:
    def __init__(self, run: Run, console: Console) -> None:
        self._run = run
        self._console = console
        self._printed_at = time.monotonic()
        self._started_at = math.inf
        self._events_printed = 0
        self._has_explained_wait = is_first_run()
        if self._has_explained_wait:
            console.say("Compiling the simulation for this machine. Later runs start without this wait.", "dim")

    @property
    def age(self) -> float:
        """Seconds since the run's start was noticed. Negative until then."""
        return time.monotonic() - self._started_at

    def print_new(self) -> None:
        run = self._run
        now = time.monotonic()
        if run.has_started and self.age < 0:
            self._printed_at = self._started_at = now
            for line in _introduction(run):
                self._console.say(line)
        elif not (run.has_started or self._has_explained_wait) and now - self._printed_at > _SLOW_START:
            self._has_explained_wait = True
            self._console.say("Waiting for hosts and devices, which also compile any model that is new to them.", "dim")
        for event in run.events[self._events_printed :]:
            self._events_printed += 1
            self._console.say(f"{event.t:7.1f} s  {event.text}", STYLES[event.level])
        if self.age > 0 and not run.has_ended() and now - self._printed_at > PLAIN_INTERVAL:
            self._printed_at = now
            status = run.status()
            self._console.say(f"{status.t:7.1f} s  of {status.duration:g}, {status.state}")


def _introduction(run: Run) -> list[str]:
    plan = run.plan
    status = run.status()
    brokers = []
    for subnet, broker in run.brokers.items():
        if broker.url == MEMORY:
            brokers.append("the in-memory bus")
        elif plan.brokers[subnet].url == MANAGED:
            brokers.append(f"{broker.url} (managed)")
        else:
            brokers.append(broker.url)
    agents = counted(len(plan.scenario.names), "agent")
    summary = f"{agents}, seed {plan.scenario.seed}, {plan.clock}, on {' and '.join(brokers)}"
    return [
        f"{status.scenario} (run {run.id}): {summary}",
        *(f"{d.agent}: {describe_wiring(d)}" for d in status.devices),
    ]


def show_result(result: Result, console: Console, accounts: Sequence[Account] = ()) -> None:
    """The verdict comes last, where a terminal leaves it in view."""
    line = console.label
    for account in accounts:
        line("why", "bold red", account.incident.headline)
        for text in account.lines():
            line("", "", text)
    for check in result.checks:
        word = {True: "pass", False: "fail", None: "-"}[check.passed]
        line(word, "dim" if result.verdict == "invalid" else STYLES[word], f"{check.name}: {check.detail}")
    for note in result.notes:
        line("note", "dim", note)
    for cause, count in result.dropped.items():
        line("dropped", "yellow", f"{count} × {cause}")
    for problem in result.problems:
        line("invalid", "yellow", problem)
    missed = f"{result.missed_ticks} of {counted(result.ticks + result.missed_ticks, 'tick')} missed"
    steps = f"{counted(result.agent_steps, 'agent-step')}, {missed}"
    line(
        result.verdict.upper(),
        f"bold {STYLES[result.verdict]}",
        f"{time_judged(result)} in {result.wall_seconds:.1f} s, {steps}",
    )
    line("digest", "dim", result.digest)
    if result.recording:
        line("saved", "dim", result.recording)
    if accounts:
        line("again", "dim", accounts[0].command)
