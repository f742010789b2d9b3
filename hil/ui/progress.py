"""Shows a run as it goes, and its result: live on a terminal, and as plain lines anywhere else."""

import contextlib
import functools
import signal
import time
from collections.abc import Iterator

from rich.console import Console
from rich.live import Live
from rich.text import Text

from hil.center.requests import Event
from hil.run.launch import Run
from hil.run.result import Result
from hil.ui.status import describe_wiring, plain, status_view
from hil.ui.text import printable

STYLES = {"pass": "green", "fail": "red", "invalid": "yellow", "info": "dim", "warning": "yellow", "error": "red"}
PLAIN_INTERVAL = 5.0
_SLOW_START = 4.0


def follow(run: Run, console: Console) -> Result:
    """Run to the end, showing it. The run has its own thread, so a slow terminal does not delay it."""
    shown, began, printed = 0, time.monotonic(), time.monotonic()
    has_introduced = has_explained = False
    with _interruptible(run), Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:
        run.launch()
        while True:
            has_ended = run.has_ended(within=0.1)
            if run.has_started and not has_introduced:
                has_introduced = True
                for line in _introduction(run):
                    console.print(plain(line), soft_wrap=True)
            elif not (run.has_started or has_explained) and time.monotonic() - began > _SLOW_START:
                has_explained = True
                console.print(
                    plain("Waiting for hosts and devices. The first run ever also compiles its kernels.", "dim")
                )
            events = run.events
            for event in events[shown:]:
                console.print(_event(event), soft_wrap=True)
            shown = len(events)
            if has_ended:
                return run.wait()
            if run.has_started and console.is_terminal:
                live.update(status_view(run.status()), refresh=True)
            elif run.has_started and time.monotonic() - printed > PLAIN_INTERVAL:
                printed, status = time.monotonic(), run.status()
                console.print(plain(f"{status.t:7.1f} s  of {status.duration:g}, {status.state}"))


@contextlib.contextmanager
def _interruptible(run: Run) -> Iterator[None]:
    """Ctrl-C, a termination and a closed terminal all end the run in order. So does a failure of the display."""
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    previous = [signal.signal(number, lambda *_: run.interrupt()) for number in numbers]
    try:
        yield
    finally:
        run.__exit__()
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler)


def _introduction(run: Run) -> list[str]:
    plan, status = run.center.plan, run.status()
    brokers = [
        "the in-memory bus"
        if broker.url == "memory"
        else broker.url + " (managed)" * (plan.brokers[subnet].url == "managed")
        for subnet, broker in run.center.brokers.items()
    ]
    summary = f"{len(plan.scenario.names)} agents, seed {plan.scenario.seed}, {plan.clock}, on {' and '.join(brokers)}"
    return [
        f"{status.scenario} (run {run.id}): {summary}",
        *(f"{d.agent}: {describe_wiring(d)}" for d in status.devices),
    ]


def _event(event: Event) -> Text:
    return plain(f"{event.t:7.1f} s  {event.text}", STYLES[event.level])


def show_line(console: Console, label: str, style: str, text: str) -> None:
    console.print(Text.assemble((f"{label:<8}", style), printable(text)), soft_wrap=True)


def show_result(result: Result, console: Console) -> None:
    line = functools.partial(show_line, console)
    for check in result.checks:
        word = "pass" if check.passed else "fail"
        line(word, "dim" if result.verdict == "invalid" else STYLES[word], f"{check.name}: {check.detail}")
    for note in result.notes:
        line("note", "dim", note)
    for cause, count in result.dropped.items():
        line("dropped", "yellow", f"{count} × {cause}")
    for problem in result.problems:
        line("invalid", "yellow", problem)
    missed = f"{result.missed_ticks} of {result.ticks + result.missed_ticks:,} ticks missed"
    steps = f"{result.agent_steps:,} agent-steps, {missed}"
    line(
        result.verdict.upper(),
        f"bold {STYLES[result.verdict]}",
        f"{result.sim_seconds:g} s in {result.wall_seconds:.1f} s, {steps}",
    )
    line("digest", "dim", result.digest)
    if result.recording:
        line("saved", "dim", result.recording)
