"""The center's process: holds the bench and the brokers, takes requests, and plays the run in one take or more."""

import asyncio
import contextlib
import functools
import itertools
from collections import OrderedDict
from pathlib import Path

from hil.analysis.result import Result
from hil.center.requests import QUESTIONS, Event, Reply, Request, Status
from hil.core.errors import HilError, InputError
from hil.core.orders import OWNERS_ONLY
from hil.core.time import to_ns, to_seconds
from hil.record.reader import Recording
from hil.run.broker_locks import BrokerLocks
from hil.run.control import owners_key, serve_locally
from hil.run.locks import locked
from hil.run.plan import Plan
from hil.run.take import Take
from hil.run.winding import rewound
from hil.wire import topics
from hil.wire.arming import Challenge
from hil.wire.broker import MANAGED, Broker
from hil.wire.codec import LARGEST_PACKET
from hil.wire.mosquitto import Mosquitto

_REMEMBERED_REQUESTS = 256


class Center:
    """Make it anywhere; then all else happens on the event loop that runs it."""

    def __init__(self, plan: Plan, run: str, recording: Path | None) -> None:
        self.plan, self.run = plan, run
        self.brokers: dict[str, Broker] = {}
        """By subnet, as they can be reached."""
        self.events: list[Event] = []
        self.take = Take(plan, run, recording, self.events, self._on_request)
        self._recording = recording
        self._answers: OrderedDict[str, asyncio.Task[Reply]] = OrderedDict()
        self._rewind: tuple[int, asyncio.Future[None]] | None = None
        """The time to go back to, and what is done once the next take exists."""
        self._is_interrupted = False
        self._challenge: Challenge

    @property
    def has_started(self) -> bool:
        return self.take.plan is not self.plan or self.take.conductor.started.is_set()

    async def conduct(self) -> Result:
        """Raises `HilError` if the run cannot start."""
        async with contextlib.AsyncExitStack() as stack:
            if not self.plan.fake:
                stack.enter_context(locked(self.plan.bench))
            for subnet, broker in self.plan.brokers.items():
                is_managed = broker.url == MANAGED
                self.brokers[subnet] = stack.enter_context(Mosquitto(broker)).broker if is_managed else broker
            if not self.plan.fake:
                self.take.locks = stack.enter_context(BrokerLocks(self.plan.bench, self.brokers))
            await stack.enter_async_context(serve_locally(self.run, self.ask))
            self._challenge = Challenge(stack.enter_context(owners_key(self.run)))
            while True:
                result = await self.take.play(self.brokers)
                if self._rewind is None or self._is_interrupted or not await self._retake(*self._rewind):
                    return result

    def interrupt(self) -> None:
        self._is_interrupted = True
        self.take.interrupt()

    def ask(self, request: Request) -> "asyncio.Task[Reply]":
        if request.command in (*QUESTIONS, "steer"):  # They can be repeated, and would crowd out the others.
            return asyncio.create_task(self._answer(request))
        if request.id not in self._answers:
            self._answers[request.id] = asyncio.create_task(self._answer(request))
            if len(self._answers) > _REMEMBERED_REQUESTS:
                self._answers.popitem(last=False)
        return self._answers[request.id]

    def status(self) -> Status:
        status = self.take.desk.status()
        return status if self._rewind is None else status.model_copy(update={"state": "waiting"})

    def _on_request(self, payload: bytes) -> None:
        request = Request.decode(payload)
        topic = "/".join(filter(None, [topics.REPLIES, request.asker, request.id]))
        needs_proof = request.command in OWNERS_ONLY and request.id not in self._answers
        if needs_proof and not self._challenge.accept(request.proof, request.agent):
            answer = asyncio.create_task(self._refuse_to_arm(request))
        else:
            answer = self.ask(request)
        answer.add_done_callback(functools.partial(self._publish_reply, topic))

    async def _refuse_to_arm(self, request: Request) -> Reply:
        remedy = "Arm it on its own machine, or give the run and this command the same HIL_ARM_KEY."
        return Reply(id=request.id, error=f"only the run's owner may arm it. {remedy}", challenge=self._challenge.text)

    def _publish_reply(self, topic: str, answer: "asyncio.Task[Reply]") -> None:
        if not answer.cancelled():
            payload = answer.result().encode()
            for start in range(0, len(payload) + 1, LARGEST_PACKET):  # The last piece is known by being shorter.
                self.take.conductor.gateway.broadcast(topic, payload[start : start + LARGEST_PACKET])

    async def _answer(self, request: Request) -> Reply:
        if request.command in QUESTIONS:
            look = None if request.command == "status" else self.take.look(request)
            return Reply(id=request.id, status=self.status(), look=look)
        if request.command == "arm" and not self.plan.may_arm:
            return Reply(id=request.id, error="a test's devices are armed only if pytest is started with --hil-arm.")
        if request.command == "arm" and (reason := self.plan.why_not_to_arm(request.agent)):
            return Reply(id=request.id, error=reason)
        if request.command == "stop" and request.agent is None and self._rewind is not None:
            self.interrupt()
        if request.command != "rewind":
            return await self.take.desk.answer(request)
        try:
            await self._go_back(to_ns(request.time or 0.0))
        except HilError as error:
            return Reply(id=request.id, error=str(error), status=self.status())
        return Reply(id=request.id, at=request.time, status=self.status())

    async def _go_back(self, t_ns: int) -> None:
        conductor = self.take.conductor
        if self.plan.bench.devices or self.plan.bench.file.outside:
            raise InputError("devices and outside programs cannot go back in time. Use `hil resume` on the recording.")
        if self._recording is None:
            raise InputError("a run is rewound from its recording, and this one keeps none.")
        if conductor.phase != "running" or conductor.is_stopping:
            raise InputError("the run has not started yet." if conductor.phase == "waiting" else "the run is over.")
        if t_ns > conductor.now_ns:
            raise InputError(f"the run has only got to {to_seconds(conductor.now_ns):g} s.")
        self._rewind = (t_ns, retaken := asyncio.get_running_loop().create_future())
        conductor.again = True
        conductor.abort("rewound", f"the run was rewound to {to_seconds(t_ns):g} s")
        await retaken
        await self.take.settle()

    async def _retake(self, t_ns: int, retaken: "asyncio.Future[None]") -> bool:
        """Set the recording so far aside, and prepare a take that goes on from it. Returns whether that worked."""
        assert self._recording is not None
        names = (self._recording.with_suffix(f".take{number}.mcap") for number in itertools.count(1))
        outtake = self._recording.rename(next(name for name in names if not name.exists()))
        try:
            plan = await asyncio.to_thread(lambda: rewound(self.take.plan, Recording(outtake), t_ns))
        except HilError as error:
            outtake.rename(self._recording)
            retaken.set_exception(error)
            return False
        self.take, self._rewind = Take(plan, self.run, self._recording, self.events, self._on_request), None
        if self._is_interrupted:
            self.take.interrupt()
        retaken.set_result(None)
        return True
