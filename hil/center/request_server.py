"""Receives operators' requests, from the local socket and from the brokers, and carries out each only once."""

import asyncio
import contextlib
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Coroutine

from hil.core.orders import OWNER_ACTIONS
from hil.wire import topics
from hil.wire.arming import Challenge
from hil.wire.codec import LARGEST_PACKET, BadPacket
from hil.wire.control_message import split
from hil.wire.local_socket import serve_requests, storing_arm_key
from hil.wire.operator_protocol import QUESTIONS, Reply, Request

Publish = Callable[[str, bytes], None]

_REMEMBERED_REQUESTS = 256
_SAFE_TO_REPEAT = (*QUESTIONS, "steer")  # These come so often that they would push the others out of the memory.


class RequestServer:
    def __init__(self, run: str, answer: Callable[[Request], Coroutine[None, None, Reply]]) -> None:
        self.has_displays_on_brokers = False
        self._run = run
        self._answer = answer
        self._answers: OrderedDict[str, asyncio.Task[Reply]] = OrderedDict()
        self._challenge: Challenge
        """Set by `serving`."""

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        async with serve_requests(self._run, self.ask):
            with storing_arm_key(self._run) as key:
                self._challenge = Challenge(key)
                yield

    def ask(self, request: Request) -> "asyncio.Task[Reply]":
        """For a request from the run's owner. One that is repeated gets the first one's reply."""
        if request.command in _SAFE_TO_REPEAT:
            return asyncio.create_task(self._answer(request))
        if request.id not in self._answers:
            self._answers[request.id] = asyncio.create_task(self._answer(request))
            if len(self._answers) > _REMEMBERED_REQUESTS:
                self._answers.popitem(last=False)
        return self._answers[request.id]

    def on_broker_request(self, topic: str, payload: bytes, publish: Publish) -> None:
        """Anybody on the broker can send these. Raises `BadPacket` for one that must be counted and dropped."""
        request = Request.decode(payload)
        if topic == topics.WATCHER_REQUEST and not request.is_open_to_watchers:
            raise BadPacket("a command that a watcher may not give")
        if request.command == "outcome":
            raise BadPacket("a request that only the local socket takes")
        if request.command == "scenario":
            self.has_displays_on_brokers = True
        needs_proof = request.command in OWNER_ACTIONS and request.id not in self._answers
        if needs_proof and not self._challenge.accept(request.proof, request.agent):
            remedy = "Arm it on its own machine, or give the run and this command the same HIL_ARM_KEY."
            refusal = f"only the run's owner may arm it. {remedy}"
            _publish_reply(request, Reply(id=request.id, error=refusal, challenge=self._challenge.text), publish)
            return

        def on_answered(answer: "asyncio.Task[Reply]") -> None:
            if not answer.cancelled():
                _publish_reply(request, answer.result(), publish)

        self.ask(request).add_done_callback(on_answered)


def _publish_reply(request: Request, reply: Reply, publish: Publish) -> None:
    topic = "/".join(filter(None, [topics.REPLIES, request.asker, request.id]))
    for piece in split(reply.encode(), LARGEST_PACKET):
        publish(topic, piece)
