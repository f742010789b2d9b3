"""Judges a live run beside the center's event loop, so that no check can delay a heartbeat.

The judge has a thread. If a check is the user's own code, it also has a process, which that code cannot take down
the center with.
"""

import asyncio
import concurrent.futures
import faulthandler
import multiprocessing
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from hil.analysis.checks import classes_named_by
from hil.analysis.judge import JUDGED, Judge, Judgement, rehearse_checks
from hil.center.requests import CheckStatus
from hil.core.errors import HilError
from hil.core.messages import Frame, Message
from hil.core.plugins import describe
from hil.core.scenario import Scenario
from hil.run.hangs import SAMPLE_INTERVAL, CallTimer, StackDump, frame_of, line_in_thread, time_limit
from hil.run.hosts.local import CHILD_ENVIRONMENT, describe_exit
from hil.run.memory import collect_briefly, collect_seldom
from hil.run.project import Project

_LAST_RESORT = 30.0  # seconds, beyond the limit of a call, after which a process that takes no signals exits


@dataclass(frozen=True)
class Batch:
    items: list[tuple[str, Frame | Message]]
    """Each with its stream."""
    end_ns: int | None = None
    """Set in the last one."""


@dataclass(frozen=True)
class Progress:
    statuses: tuple[CheckStatus, ...]
    may_end_ns: int | None = None
    judgement: Judgement | None = None
    """The answer to the last batch has one."""


class BackgroundJudge:
    """Its coroutines raise `HilError` once the judge is lost."""

    def __init__(self, scenario: Scenario, project: Project, limit: float) -> None:
        """`limit` is the seconds that one call of the user's code may take."""
        unjudged = (CheckStatus(name=check.name, passed=False, waiting=True, detail="") for check in scenario.checks)
        self.progress = Progress(tuple(unjudged))
        self._scenario, self._project, self._limit = scenario, project, limit
        self._items: list[tuple[str, Frame | Message]] = []
        self._batches = queue.SimpleQueue[tuple[Batch, concurrent.futures.Future[Progress]] | None]()
        self._thread = threading.Thread(target=self._work, name="judge", daemon=True)
        self._process: _JudgeProcess | None = None
        self._failure: str | None = None
        self._deadline = float("inf")

    @property
    def is_isolated(self) -> bool:
        return self._process is not None

    def start(self) -> None:
        if self._project.can_isolate(classes_named_by(*self._scenario.checks)):
            self._process = _JudgeProcess(self._scenario, self._project, self._limit)
        self._thread.start()

    def close(self) -> None:
        self._batches.put(None)
        if self._process is not None:
            self._process.kill()
        self._thread.join(SAMPLE_INTERVAL)  # One that is stuck in the user's code is left behind.
        if self._process is not None:
            self._process.close()

    def hurry(self) -> None:
        """The run has been interrupted, so a judge that is far behind is not waited for."""
        self._deadline = min(self._deadline, time.monotonic() + self._limit)

    def add(self, stream: str, item: Frame | Message) -> None:
        if stream.startswith(JUDGED) and self._failure is None:
            self._items.append((stream, item))

    async def catch_up(self, end_ns: int | None = None) -> Progress:
        """Judge all that has been added. With `end_ns`, the run is over."""
        answer = concurrent.futures.Future[Progress]()
        self._batches.put((Batch(self._items, end_ns), answer))
        self._items = []
        awaited, timer = asyncio.wrap_future(answer), CallTimer(self._limit)
        while self._failure is None and not (await asyncio.wait([awaited], timeout=SAMPLE_INTERVAL))[0]:
            if overrun := timer.overrun(frame_of(self._thread)):
                self._failure = f"a check failed: {overrun}{line_in_thread(self._thread)}"
            elif time.monotonic() > self._deadline:
                self._failure = "the checks had not caught up with the run when it was interrupted"
        if self._failure is not None:
            raise HilError(self._failure)
        self.progress = awaited.result()
        return self.progress

    def _work(self) -> None:
        take = _judge_of(self._scenario) if self._process is None else self._process.take
        while (task := self._batches.get()) is not None:
            batch, answer = task
            try:
                answer.set_result(take(batch))
            except BaseException as error:
                self._failure = str(error) if isinstance(error, HilError) else f"the checks failed: {describe(error)}"
                answer.cancel()
                return


def _judge_of(scenario: Scenario) -> Callable[[Batch], Progress]:
    """The judge is made with the first batch, so that a failure to make it has somebody to tell."""
    judge: Judge | None = None

    def take(batch: Batch) -> Progress:
        nonlocal judge
        if judge is None:
            rehearse_checks(scenario)
            judge = Judge(scenario)
        for stream, item in batch.items:
            judge.add(stream, item)
        judgement = None if batch.end_ns is None else judge.finish(batch.end_ns)
        return Progress(_statuses(judge), judge.may_end_ns, judgement)

    return take


def _statuses(judge: Judge) -> tuple[CheckStatus, ...]:
    waiting = judge.waiting()
    return tuple(
        CheckStatus(
            name=name,
            passed=bool(outcome.passed),
            waiting=bool(waiting.get(name)) or (outcome.t is None and outcome.value is None),
            detail=outcome.detail + " (by odometry alone)" * bool(outcome.odometry),
            margin=outcome.margin,
        )
        for name, outcome in judge.outcomes().items()
    )


class _JudgeProcess:
    def __init__(self, scenario: Scenario, project: Project, limit: float) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        self._dump = StackDump()
        self._task: tuple[Any, ...] | None = (list(sys.path), project, scenario, limit)
        with theirs:
            descriptors = (theirs.fileno(), self._dump.fileno())
            # Its own session keeps Ctrl-C from it. What checks print stays out of --json.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *map(str, descriptors)],
                stdin=subprocess.DEVNULL,
                stdout=2,
                pass_fds=descriptors,
                start_new_session=True,
                env={**CHILD_ENVIRONMENT, **os.environ},
            )

    def take(self, batch: Batch) -> Progress:
        try:
            if self._task is not None:
                self._connection.send(self._task)
                self._task = None
            self._connection.send(batch)
            answer: Progress | str = self._connection.recv()
        except (EOFError, OSError):
            ending = describe_exit(self._process.wait())
            raise HilError(f"a check failed: its process {ending}{self._dump.line_in(self._process)}") from None
        if isinstance(answer, str):
            raise HilError(answer)
        return answer

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self._connection.close()
        self._dump.close()


def _serve(connection: Connection, dump: int) -> None:
    collect_seldom()
    StackDump.offer(dump)
    sys.path[:], project, scenario, limit = connection.recv()
    take, parent = _judge_of(scenario), os.getppid()

    def stay_alive() -> None:
        if os.getppid() != parent:
            os._exit(3)
        faulthandler.dump_traceback_later(limit + _LAST_RESORT, file=dump, exit=True)

    with project, time_limit(limit, stay_alive):
        connection.send(take(connection.recv()))
        collect_briefly()
        while True:
            connection.send(take(connection.recv()))
            sys.stdout.flush()


def _main(connection: Connection, dump: int) -> None:
    try:
        _serve(connection, dump)
    except (EOFError, ConnectionError):
        pass  # The center has gone.
    except HilError as error:
        connection.send(str(error))


if __name__ == "__main__":
    # Under the name `__main__`, the classes that it sends back could not be unpickled.
    from hil.run import judging

    judging._main(Connection(int(sys.argv[1])), int(sys.argv[2]))
