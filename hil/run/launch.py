"""A run, as Python programs and the command line start and steer it."""

import asyncio
import concurrent.futures
import contextlib
import dataclasses
import re
import secrets
import threading
from collections.abc import Awaitable, Callable, Iterable
from datetime import datetime
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import TypeAdapter, ValidationError

from hil.analysis.result import Result
from hil.center.requests import Event, Reply, Request, Speed
from hil.core.errors import HilError, InputError
from hil.core.scene import Scene
from hil.record.reader import Recording
from hil.run.center import Center
from hil.run.control import Controls, Ended
from hil.run.discovery import parse_broker
from hil.run.files.bench import Bench, load_bench
from hil.run.plan import make_plan
from hil.run.script import Changes, Script, as_assignments, as_folders, explaining_missing_code
from hil.run.winding import resumed
from hil.wire.control import Clock
from hil.wire.topics import check_run_id

Answer = TypeVar("Answer")


class Run(Controls):
    """One execution of a scenario. The arguments are the options of `hil run`; bad ones raise `InputError` here.

    >>> result = Run("lobby.yaml", seed=3, record=False).wait()  # doctest: +SKIP

    As a context manager it runs in the background, takes commands, and is stopped on the way out if it is still going.
    """

    _may_arm = True

    def __init__(
        self,
        scenario: str | Path | Script,
        *,
        bench: str | Path | Bench | None = None,
        fake: bool = False,
        arm: bool = False,
        clock: Clock | None = None,
        speed: Speed | None = None,
        coarsen: bool = False,
        broker: str | None = None,
        hosts: int = 1,
        cluster: str | None = None,
        seed: int | None = None,
        duration: float | str | None = None,
        set: Changes = (),
        record: str | Path | bool = True,
        run_id: str | None = None,
        paused: bool = False,
    ) -> None:
        self.id = check_run_id(run_id or secrets.token_hex(4))
        script = scenario if isinstance(scenario, Script) else Script.load(scenario, _assignments(set, seed, duration))
        plan = make_plan(
            script,
            bench
            if isinstance(bench, Bench)
            else Bench()
            if bench is None
            else load_bench(bench, *script.project.folders),
            fake=fake,
            clock=clock,
            speed=_parse_speed(speed),
            broker=None if broker is None else parse_broker(broker),
            hosts=hosts,
            cluster=cluster,
        )
        plan = dataclasses.replace(plan, arm=arm or fake, may_arm=self._may_arm, coarsen=coarsen, paused=paused)
        if arm and (reason := plan.why_not_to_arm()):
            raise InputError(reason)
        self.center = Center(plan, self.id, recording_path(record, plan.scenario.name))
        self._loop: asyncio.AbstractEventLoop | None = None
        self._result: concurrent.futures.Future[Result] = concurrent.futures.Future()
        self._thread = threading.Thread(target=self._conduct, name=f"center {self.id}", daemon=True)

    def __enter__(self) -> Self:
        """Returns once the first step is under way or, if it starts paused, taken."""
        try:
            self.launch()
            self._within(lambda: self.center.take.settle())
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
        """Run to the end, even if it is paused. Raises `HilError` if the run cannot start."""
        return self._end_by(lambda: self.center.take.go_on())

    def finish(self) -> Result:
        """End now, with a verdict on what has happened so far."""
        return self._end_by(lambda: self.center.take.finish())

    def scene(self) -> Scene:
        """The world as the center last knew all of it."""

        async def look() -> Scene:
            return self.center.take.scene()

        return self.center.take.scene() if (scene := self._within(look)) is None else scene

    def interrupt(self) -> None:
        """Stop the devices and end the run, without waiting. It is safe in a signal handler."""
        if self._loop is not None:
            with contextlib.suppress(RuntimeError):  # It has ended.
                self._loop.call_soon_threadsafe(self.center.interrupt)

    def has_ended(self, within: float = 0.0) -> bool:
        return bool(concurrent.futures.wait([self._result], within).done)

    @property
    def has_started(self) -> bool:
        return self.center.has_started

    @property
    def events(self) -> list[Event]:
        """What has happened so far that an operator should know."""
        return list(self.center.events)

    def _end_by(self, work: Callable[[], Awaitable[None]]) -> Result:
        try:
            self.launch()
            self._within(work)
            return self._result.result()
        finally:
            self.__exit__()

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
        if (reply := self._within(lambda: self.center.ask(request))) is not None:
            return reply
        if request.command == "status":
            return Reply(id=request.id, status=self.center.status())
        raise Ended("the run is over.")

    def _within(self, work: Callable[[], Awaitable[Answer]]) -> Answer | None:
        """Do something on the center's event loop. None if the run ends first; raises what kept it from starting."""
        if self._loop is None:
            raise HilError("the run has not been started. Use it in a `with` block.")
        answer: concurrent.futures.Future[Answer] = concurrent.futures.Future()

        def deliver(task: "asyncio.Future[Answer]") -> None:
            if not task.cancelled():
                answer.set_exception(error) if (error := task.exception()) else answer.set_result(task.result())

        with contextlib.suppress(RuntimeError):  # It has ended.
            self._loop.call_soon_threadsafe(lambda: asyncio.ensure_future(work()).add_done_callback(deliver))
        either: list[concurrent.futures.Future[Any]] = [answer, self._result]
        concurrent.futures.wait(either, return_when="FIRST_COMPLETED")
        if answer.done():
            return answer.result()
        self._result.result()
        return None


def resume(
    recording: str | Path | Recording,
    at: float | str,
    *,
    set: Changes = (),
    code: str | Path | Iterable[str | Path] = (),
    **options: Any,
) -> Run:
    """A run that goes on from a time in a recording. The options are those of `Run`, except that it has no bench."""
    if refused := options.keys() & {"bench", "fake", "arm"}:
        raise InputError(f"a resumed run is software alone, so it takes no `{min(refused)}`.")
    assignments = _assignments(set, options.pop("seed", None), options.pop("duration", None))
    original = recording if isinstance(recording, Recording) else Recording(recording)
    with explaining_missing_code():
        return Run(resumed(original, original.time_ns(at), assignments, as_folders(code)), **options)


def _assignments(changes: Changes, seed: int | None, duration: float | str | None) -> list[str]:
    overrides = {"seed": seed, "duration": duration}
    return [*as_assignments(changes), *(f"{key}={value}" for key, value in overrides.items() if value is not None)]


def _parse_speed(speed: object) -> Speed | None:
    try:
        return TypeAdapter[Speed | None](Speed | None).validate_python(speed)
    except ValidationError:
        raise InputError(f"--speed takes a number from 0.001 to 10000, or auto; not {speed!r}.") from None


def recording_path(record: str | Path | bool, scenario: str) -> Path | None:
    if isinstance(record, bool):
        return new_recording_path(scenario) if record else None
    return Path(record)


def new_recording_path(title: str) -> Path:
    name = re.sub(r"[^\w-]+", "-", title)[:40].strip("-")
    return Path("runs", f"{name}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}.mcap")
