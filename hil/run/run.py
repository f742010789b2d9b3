"""A run, as Python programs and the command line start and steer it."""

import asyncio
import concurrent.futures
import contextlib
import dataclasses
import secrets
import threading
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import TypeAdapter, ValidationError

from hil.analysis.result import Result
from hil.center.center import Center
from hil.center.run_plan import make_plan
from hil.config.bench import Bench, load_bench
from hil.config.scenario_source import Changes, ScenarioSource, as_assignments, as_folders, explaining_missing_code
from hil.core.errors import HilError, InputError
from hil.core.scene import Scene
from hil.from_recording.resume import resume_point
from hil.from_recording.resume_point import ResumePoint
from hil.record.paths import recording_path
from hil.record.reader import Recording
from hil.run.controls import Controls, RunEnded
from hil.wire.broker import Broker
from hil.wire.discovery import parse_broker
from hil.wire.host_protocol import Clock, DeviceStatus
from hil.wire.operator_protocol import Event, Reply, Request, Speed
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
        scenario: str | Path | ScenarioSource | ResumePoint,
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
        point = scenario if isinstance(scenario, ResumePoint) else None
        source = _source_of(scenario, _assignments(set, seed, duration))
        if point is not None and point.bench is not None:
            bench = point.bench
            fake = True  # Whatever the bench says now, a resumed run reaches no real device.
            clock = "lockstep"
        plan = make_plan(
            source,
            _bench_of(bench, source),
            fake=fake,
            clock=clock,
            speed=_parse_speed(speed),
            broker=None if broker is None else parse_broker(broker),
            hosts=hosts,
            cluster=cluster,
            resume_point=point,
        )
        self.plan = dataclasses.replace(plan, arm=arm or fake, may_arm=self._may_arm, coarsen=coarsen, paused=paused)
        if arm and (reason := self.plan.why_not_to_arm()):
            raise InputError(reason)
        if not arm and (reason := self.plan.why_arming_is_needed()):
            raise InputError(reason)
        self._center = Center(self.plan, self.id, recording_path(record, plan.scenario.name))
        self._loop: asyncio.AbstractEventLoop | None = None
        self._result: concurrent.futures.Future[Result] = concurrent.futures.Future()
        self._thread = threading.Thread(target=self._run_center, name=f"center {self.id}", daemon=True)

    def __enter__(self) -> Self:
        """Returns once the first step is under way or, if the run starts paused, has been taken."""
        try:
            self.launch()
            self._call(self._center.wait_until_ready)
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
        return self._end_by(self._center.run_to_the_end)

    def finish(self) -> Result:
        """End now, with a verdict on what has happened so far."""
        return self._end_by(self._center.end_early)

    def scene(self) -> Scene:
        """The world at the latest time for which the center has every agent's state."""

        async def read_scene() -> Scene:
            return self._center.scene()

        scene = self._call(read_scene)
        return self._center.scene() if scene is None else scene

    def interrupt(self) -> None:
        """Stop the devices and end the run, without waiting. It is safe in a signal handler."""
        if self._loop is not None:
            with contextlib.suppress(RuntimeError):  # The loop has ended.
                self._loop.call_soon_threadsafe(self._center.interrupt)

    def has_ended(self, within: float = 0.0) -> bool:
        return bool(concurrent.futures.wait([self._result], within).done)

    @property
    def has_started(self) -> bool:
        return self._center.has_started

    @property
    def is_running(self) -> bool:
        """True from the start until the run begins to end. A paused run counts as running."""
        return self._center.is_running

    @property
    def brokers(self) -> dict[str, Broker]:
        """By subnet, once the run has started."""
        return self._center.brokers

    @property
    def final_devices(self) -> list[DeviceStatus]:
        """After the end: the last state of each device whose host has ended in order."""
        return self._center.final_devices()

    @property
    def events(self) -> list[Event]:
        """What has happened so far that an operator should know."""
        return list(self._center.events)

    def _end_by(self, work: Callable[[], Awaitable[None]]) -> Result:
        try:
            self.launch()
            self._call(work)
            return self._result.result()
        finally:
            self.__exit__()

    def _run_center(self) -> None:
        loop = self._loop
        assert loop is not None
        try:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                result = runner.run(self._center.run())
            self._result.set_result(result)
        except BaseException as error:
            self._result.set_exception(error)

    def _exchange(self, request: Request) -> Reply:
        if (reply := self._call(lambda: self._center.ask(request))) is not None:
            return reply
        if request.command == "status":
            return Reply(id=request.id, status=self._center.status())
        raise RunEnded("the run is over.")

    def _call(self, work: Callable[[], Awaitable[Answer]]) -> Answer | None:
        """Await `work` on the center's event loop. Returns None if the run ends first. Raises if it failed to start."""
        if self._loop is None:
            raise HilError("the run has not been started. Use it in a `with` block.")
        answer: concurrent.futures.Future[Answer] = concurrent.futures.Future()

        def deliver(task: "asyncio.Future[Answer]") -> None:
            if task.cancelled():
                return
            if (error := task.exception()) is not None:
                answer.set_exception(error)
            else:
                answer.set_result(task.result())

        with contextlib.suppress(RuntimeError):  # The loop has ended.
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
    """A run that goes on from a time in a recording. The options are those of `Run`, except for the bench."""
    if refused := options.keys() & {"bench", "fake", "arm"}:
        raise InputError(f"a resumed run takes its wiring from the recording, so it takes no `{min(refused)}`.")
    assignments = _assignments(set, options.pop("seed", None), options.pop("duration", None))
    original = recording if isinstance(recording, Recording) else Recording(recording)
    with explaining_missing_code():
        in_lockstep = options.get("speed") is None and options.get("clock") != "paced"
        return Run(resume_point(original, original.time_ns(at), assignments, as_folders(code), in_lockstep), **options)


def _source_of(scenario: str | Path | ScenarioSource | ResumePoint, assignments: list[str]) -> ScenarioSource:
    if isinstance(scenario, ResumePoint):
        return scenario.source
    return scenario if isinstance(scenario, ScenarioSource) else ScenarioSource.load(scenario, assignments)


def _bench_of(bench: str | Path | Bench | None, source: ScenarioSource) -> Bench:
    if bench is None:
        return Bench()
    return bench if isinstance(bench, Bench) else load_bench(bench, *source.project.folders)


def _assignments(changes: Changes, seed: int | None, duration: float | str | None) -> list[str]:
    overrides = {"seed": seed, "duration": duration}
    return [*as_assignments(changes), *(f"{key}={value}" for key, value in overrides.items() if value is not None)]


def _parse_speed(speed: object) -> Speed | None:
    try:
        return TypeAdapter[Speed | None](Speed | None).validate_python(speed)
    except ValidationError:
        raise InputError(f"--speed takes a number from 0.001 to 10000, or auto; not {speed!r}.") from None
