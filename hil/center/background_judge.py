"""Judges a live run beside the center's event loop, so that no check can delay a heartbeat.

The judge has a thread. If a check is the user's own code, the judge also has a process, so that this code cannot crash
the center.
"""

import asyncio
import concurrent.futures
import functools
import queue
import sys
import threading
import time
from dataclasses import dataclass
from typing import Any

from hil.analysis.checks import classes_named_by
from hil.analysis.judge import JUDGED_STREAMS, Judge, Judgement, warm_up_checks
from hil.core.errors import HilError
from hil.core.messages import Frame, Message
from hil.core.scenario import Scenario
from hil.core.user_code.failures import describe
from hil.core.user_code.hangs import SAMPLE_INTERVAL, CallTimer, frame_of, line_in_thread
from hil.core.user_code.project import Project
from hil.host.child_process import ChildProcess
from hil.wire.operator_protocol import CheckStatus


@dataclass(frozen=True)
class Batch:
    items: list[tuple[str, Frame | Message]]
    """Each with its stream."""
    end_ns: int | None = None
    """Set only in the last batch."""


@dataclass(frozen=True)
class JudgeReport:
    statuses: tuple[CheckStatus, ...]
    may_end_ns: int | None = None
    judgement: Judgement | None = None
    """Set only in the answer to the last batch."""


class BackgroundJudge:
    """Its coroutines raise `HilError` once the judge has failed."""

    def __init__(self, scenario: Scenario, project: Project, limit: float) -> None:
        """`limit` is the seconds that one call of the user's code may take."""
        unjudged = (CheckStatus(name=check.name, passed=False, waiting=True, detail="") for check in scenario.checks)
        self.latest = JudgeReport(tuple(unjudged))
        self._scenario = scenario
        self._project = project
        self._limit = limit
        self._items: list[tuple[str, Frame | Message]] = []
        self._batches = queue.Queue[tuple[Batch, concurrent.futures.Future[JudgeReport]] | None]()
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
        if stream.startswith(JUDGED_STREAMS) and self._failure is None:
            self._items.append((stream, item))

    async def catch_up(self, end_ns: int | None = None) -> JudgeReport:
        """Judge all that has been added. With `end_ns`, the run is over."""
        answer = concurrent.futures.Future[JudgeReport]()
        self._batches.put((Batch(self._items, end_ns), answer))
        self._items = []
        awaited = asyncio.wrap_future(answer)
        timer = CallTimer(self._limit)
        while self._failure is None and not (await asyncio.wait([awaited], timeout=SAMPLE_INTERVAL))[0]:
            if overrun := timer.overrun(frame_of(self._thread)):
                self._failure = f"a check failed: {overrun}{line_in_thread(self._thread)}"
            elif time.monotonic() > self._deadline:
                self._failure = "the checks had not caught up with the run when it was interrupted"
        if self._failure is not None:
            raise HilError(self._failure)
        self.latest = awaited.result()
        return self.latest

    def _work(self) -> None:
        judge = self._process or BatchJudge(self._scenario)
        while (task := self._batches.get()) is not None:
            batch, answer = task
            try:
                answer.set_result(judge.judge(batch))
            except BaseException as error:
                self._failure = str(error) if isinstance(error, HilError) else f"the checks failed: {describe(error)}"
                answer.cancel()
                return


class BatchJudge:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario

    def judge(self, batch: Batch) -> JudgeReport:
        judge = self._judge
        for stream, item in batch.items:
            judge.add(stream, item)
        judgement = None if batch.end_ns is None else judge.finish(batch.end_ns)
        return JudgeReport(_statuses(judge), judge.may_end_ns, judgement)

    @functools.cached_property
    def _judge(self) -> Judge:
        """It is made with the first batch, so that a failure to make it is reported as that batch's answer."""
        warm_up_checks(self._scenario)
        return Judge(self._scenario)


def _statuses(judge: Judge) -> tuple[CheckStatus, ...]:
    waiting = judge.waiting()
    return tuple(
        CheckStatus(
            name=name,
            passed=bool(outcome.passed),
            waiting=bool(waiting.get(name)) or (outcome.t is None and outcome.value is None),
            detail=f"{outcome.detail} (by odometry alone)" if outcome.odometry else outcome.detail,
            margin=outcome.margin,
        )
        for name, outcome in judge.outcomes().items()
    )


class _JudgeProcess:
    """A `BatchJudge` in a child process. `judge_process` is the other end."""

    def __init__(self, scenario: Scenario, project: Project, limit: float) -> None:
        self._child = ChildProcess("hil.center.judge_process")
        self._setup: tuple[Any, ...] | None = (list(sys.path), project, scenario, limit)
        """It is sent with the first batch, because sending a large scenario would block the event loop."""

    def judge(self, batch: Batch) -> JudgeReport:
        connection = self._child.connection
        try:
            if self._setup is not None:
                connection.send(self._setup)
                self._setup = None
            connection.send(batch)
            answer: JudgeReport | str = connection.recv()
        except (EOFError, OSError):
            ending = self._child.exited.result()
            raise HilError(f"a check failed: its process {ending}{self._child.users_line()}") from None
        if isinstance(answer, str):
            raise HilError(answer)
        return answer

    def kill(self) -> None:
        self._child.kill()

    def close(self) -> None:
        self._child.close()
