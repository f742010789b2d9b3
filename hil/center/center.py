"""The center of one run. It holds the bench and the brokers, and runs the run's segments one after the other.

Each level has one owner, and calls go only downwards:

    Run        the thread, and the calls from Python
    Center     the locks, the brokers, who may ask for what, and rewinding
    Segment    the hosts' processes, the judge and the recording
    Conductor  the schedule, and the exchange with the hosts
"""

import asyncio
import contextlib
import dataclasses
import itertools
import secrets
from pathlib import Path

from hil.analysis.result import Result
from hil.center.locks.broker import BrokerLocks
from hil.center.locks.machine import locked
from hil.center.locks.ros_domains import on_private_domains, refuse_robots_beside_stacks
from hil.center.outcome_notice import OutcomeNotice
from hil.center.request_server import RequestServer
from hil.center.run_plan import RunPlan
from hil.center.segment import Segment
from hil.config.bench import MAIN_SUBNET
from hil.core.errors import HilError, InputError
from hil.core.scene import Scene
from hil.core.time import to_ns
from hil.from_recording.resume import rewind_point
from hil.record.reader import Recording
from hil.wire.broker import MANAGED, Broker
from hil.wire.host_protocol import DeviceStatus
from hil.wire.mosquitto import Mosquitto
from hil.wire.operator_protocol import QUESTIONS, Event, Reply, Request, Status


@dataclasses.dataclass(frozen=True)
class _Rewind:
    to_ns: int
    prepared: "asyncio.Future[None]"
    """Done once the next segment exists."""


class Center:
    """Any thread can make it and read its properties. Its coroutines and `interrupt` belong to one event loop."""

    def __init__(self, plan: RunPlan, run: str, recording: Path | None) -> None:
        self.brokers: dict[str, Broker] = {}
        """By subnet, with the addresses of the managed ones filled in."""
        self.events: list[Event] = []
        self._resources = contextlib.ExitStack()
        bench = self._resources.enter_context(on_private_domains(plan.bench, plan.fake, plan.clock == "paced"))
        self._plan = dataclasses.replace(plan, bench=bench)
        self._stated_bench = plan.bench
        self._needs_locks = not plan.is_private
        self._run = run
        self._id = secrets.token_hex(6)
        self._outcome = OutcomeNotice(run, self._id)
        self._recording = recording
        self._requests = RequestServer(run, self._answer)
        self._segment = self._new_segment(self._plan)
        self._rewind: _Rewind | None = None
        self._was_rewound = False
        self._is_interrupted = False

    @property
    def has_started(self) -> bool:
        return self._was_rewound or self._segment.has_started

    @property
    def is_running(self) -> bool:
        return self._segment.is_running

    async def run(self) -> Result:
        """Raises `HilError` if the run cannot start."""
        plan = self._plan
        async with contextlib.AsyncExitStack() as stack:
            stack.enter_context(self._resources)
            if self._needs_locks:
                stack.enter_context(locked(plan.bench, plan.brokers[MAIN_SUBNET]))
                await asyncio.to_thread(refuse_robots_beside_stacks, self._stated_bench)
            for subnet, broker in plan.brokers.items():
                is_managed = broker.url == MANAGED
                self.brokers[subnet] = stack.enter_context(Mosquitto(broker)).broker if is_managed else broker
            program_broker = self.brokers[MAIN_SUBNET]
            if plan.needs_a_broker_for_programs:
                program_broker = stack.enter_context(Mosquitto()).broker
            locks = stack.enter_context(BrokerLocks(plan.bench, self.brokers)) if self._needs_locks else None
            await stack.enter_async_context(self._requests.serving())
            stack.callback(self._outcome.close)
            while True:
                result = await self._segment.run(self.brokers, program_broker, locks)
                if self._rewind is None or self._is_interrupted or not await self._prepare_next_segment(self._rewind):
                    break
            watched = self.brokers.values() if self._requests.has_displays_on_brokers else ()
            await self._outcome.announce(result, plan.scenario, watched)
            return result

    async def wait_until_ready(self) -> None:
        await self._segment.wait_until_ready()

    async def run_to_the_end(self) -> None:
        await self._segment.run_to_the_end()

    async def end_early(self) -> None:
        await self._segment.end_early()

    async def ask(self, request: Request) -> Reply:
        return await self._requests.ask(request)

    def interrupt(self) -> None:
        self._is_interrupted = True
        self._segment.interrupt()

    def status(self) -> Status:
        status = self._segment.status()
        return status if self._rewind is None else status.model_copy(update={"state": "waiting"})

    def scene(self) -> Scene:
        return self._segment.scene()

    def final_devices(self) -> list[DeviceStatus]:
        return self._segment.final_devices()

    def _new_segment(self, plan: RunPlan) -> Segment:
        return Segment(plan, self._run, self._recording, self.events, self._requests.on_broker_request)

    async def _answer(self, request: Request) -> Reply:
        if request.command == "outcome":
            return Reply(id=request.id, outcome=await self._outcome.wait())
        if request.command in QUESTIONS:
            display_data = None if request.command == "status" else self._segment.display_data(request)
            return Reply(id=request.id, status=self.status(), display_data=display_data, center=self._id)
        if request.command == "arm" and (reason := self._plan.why_not_to_arm(request.agent)):
            return Reply(id=request.id, error=reason)
        if request.command == "rewind":
            return await self._answer_rewind(request)
        stops_the_run = request.command == "stop" and request.agent is None
        if stops_the_run and self._rewind is not None:
            self.interrupt()
        return await self._segment.answer(request)

    async def _answer_rewind(self, request: Request) -> Reply:
        try:
            await self._rewind_to(to_ns(request.time or 0.0))
        except HilError as error:
            return Reply(id=request.id, error=str(error), status=self.status())
        return Reply(id=request.id, at=request.time, status=self.status())

    async def _rewind_to(self, t_ns: int) -> None:
        bench = self._plan.bench
        can_start_anew = self._plan.clock == "lockstep" and (bench.file.programs or not bench.has_programs_in_the_loop)
        if (bench.devices or bench.file.outside) and not can_start_anew:
            raise InputError("devices and outside programs cannot go back in time. Use `hil resume` on the recording.")
        if self._recording is None:
            raise InputError("a run is rewound from its recording, and this one keeps none.")
        self._segment.stop_for_rewind(t_ns)
        self._rewind = _Rewind(t_ns, asyncio.get_running_loop().create_future())
        await self._rewind.prepared
        await self._segment.wait_until_ready()

    async def _prepare_next_segment(self, rewind: _Rewind) -> bool:
        """Keep the recording so far under another name, and go on from it, paused. Returns false if that fails."""
        assert self._recording is not None
        plan = self._plan
        names = (self._recording.with_suffix(f".take{number}.mcap") for number in itertools.count(1))
        earlier = self._recording.rename(next(name for name in names if not name.exists()))
        try:
            point = await asyncio.to_thread(
                lambda: rewind_point(Recording(earlier), rewind.to_ns, plan.source, plan.bench)
            )
        except HilError as error:
            earlier.rename(self._recording)
            rewind.prepared.set_exception(error)
            return False
        self._was_rewound = True
        self._segment = self._new_segment(dataclasses.replace(self._plan, resume_point=point, paused=True))
        self._rewind = None
        if self._is_interrupted:
            self._segment.interrupt()
        rewind.prepared.set_result(None)
        return True
