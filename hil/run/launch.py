"""A run, as Python programs and the command line start and steer it."""

import asyncio
import concurrent.futures
import contextlib
import re
import secrets
import threading
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from hil.center.requests import Event, Reply, Request, Speed
from hil.core.errors import HilError, InputError
from hil.run.center import Center
from hil.run.control import Controls
from hil.run.discovery import parse_broker
from hil.run.files.bench import Bench, load_bench
from hil.run.files.scenario import load_scenario
from hil.run.plan import make_plan
from hil.run.result import Result
from hil.wire.control import Clock
from hil.wire.topics import check_run_id


class Run(Controls):
    """One execution of a scenario. The arguments are the options of `hil run`; bad ones raise `InputError` here.

    >>> result = Run("lobby.yaml", seed=3, record=False).wait()  # doctest: +SKIP

    As a context manager it runs in the background, takes commands, and is stopped on the way out if it is still going.
    """

    def __init__(
        self,
        scenario: str | Path,
        *,
        bench: str | Path | None = None,
        fake: bool = False,
        arm: bool = False,
        clock: Clock | None = None,
        speed: Speed | None = None,
        coarsen: bool = False,
        broker: str | None = None,
        hosts: int = 1,
        seed: int | None = None,
        duration: float | str | None = None,
        set: Mapping[str, object] | Iterable[str] = (),
        record: str | Path | bool = True,
        run_id: str | None = None,
    ) -> None:
        assignments = [f"{k}={to_json(v).decode()}" for k, v in set.items()] if isinstance(set, Mapping) else list(set)
        assignments += [
            f"{key}={value}" for key, value in (("seed", seed), ("duration", duration)) if value is not None
        ]
        self.id = check_run_id(run_id or secrets.token_hex(4))
        plan = make_plan(
            load_scenario(scenario, assignments),
            Bench() if bench is None else load_bench(bench),
            fake=fake,
            clock=clock,
            speed=_parse_speed(speed),
            broker=None if broker is None else parse_broker(broker),
            hosts=hosts,
        )
        self.center = Center(plan, self.id, _recording_path(record, plan.scenario.name), arm, coarsen)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._result: concurrent.futures.Future[Result] = concurrent.futures.Future()
        self._thread = threading.Thread(target=self._conduct, name=f"center {self.id}", daemon=True)

    def __enter__(self) -> Self:
        """Returns once the first step is under way."""
        try:
            self.launch()
            while not self.has_started and not self.has_ended(within=0.01):
                pass
            if not self.has_started:
                self._result.result()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.interrupt()
        self._thread.join()

    def launch(self) -> None:
        """Start in the background, without waiting for anything."""
        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            self._thread.start()

    def wait(self) -> Result:
        """Run to the end. Raises `HilError` if the run cannot start."""
        try:
            self.launch()
            return self._result.result()
        finally:
            self.__exit__()

    def interrupt(self) -> None:
        """Stop the devices and end the run, without waiting. It is safe in a signal handler."""
        if self._loop is not None:
            with contextlib.suppress(RuntimeError):  # It has ended.
                self._loop.call_soon_threadsafe(self.center.interrupt)

    def has_ended(self, within: float = 0.0) -> bool:
        return bool(concurrent.futures.wait([self._result], within).done)

    @property
    def has_started(self) -> bool:
        return self.center.is_open.is_set() and self.center.conductor.started.is_set()

    @property
    def events(self) -> list[Event]:
        """What has happened so far that an operator should know."""
        return list(self.center.conductor.events) if self.center.is_open.is_set() else []

    def _conduct(self) -> None:
        loop = self._loop
        assert loop is not None
        try:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                result = runner.run(self.center.conduct())
            self._result.set_result(result)
        except BaseException as error:
            self._result.set_exception(error)

    def _exchange(self, request: Request) -> Reply:
        if self._loop is None:
            raise HilError("the run has not been started. Use it in a `with` block.")
        answer: concurrent.futures.Future[Reply] = concurrent.futures.Future()

        def deliver(task: "asyncio.Task[Reply]") -> None:
            if not task.cancelled():
                answer.set_result(task.result())

        def ask() -> None:
            self.center.desk.ask(request).add_done_callback(deliver)

        while not self.center.is_open.is_set() and not self.has_ended(within=0.01):
            pass
        with contextlib.suppress(RuntimeError):
            self._loop.call_soon_threadsafe(ask)
        either: list[concurrent.futures.Future[Any]] = [answer, self._result]
        concurrent.futures.wait(either, return_when="FIRST_COMPLETED")
        if answer.done():
            return answer.result()
        self._result.result()
        if request.command == "status":
            return Reply(id=request.id, status=self.center.desk.status())
        raise HilError("the run is over.")


def _parse_speed(speed: object) -> Speed | None:
    try:
        return TypeAdapter[Speed | None](Speed | None).validate_python(speed)
    except ValidationError:
        raise InputError(f"--speed takes a number from 0.001 to 10000, or auto; not {speed!r}.") from None


def _recording_path(record: str | Path | bool, scenario: str) -> Path | None:
    if isinstance(record, bool):
        name = re.sub(r"[^\w-]+", "-", scenario)[:40].strip("-")
        return Path("runs", f"{name}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}.mcap") if record else None
    return Path(record)
