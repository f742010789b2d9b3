"""`hil.connect`: the controls of a run in another process, through its local socket or through its broker."""

import asyncio
import concurrent.futures
import contextlib
import secrets
import socket
import threading
import weakref
from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path

from hil.core.errors import HilError, InputError
from hil.run.controls import Controls, RunEnded
from hil.wire import topics
from hil.wire.arming import sign
from hil.wire.broker import Broker
from hil.wire.codec import LARGEST_PACKET, BadPacket
from hil.wire.discovery import as_broker, find_run
from hil.wire.host_protocol import CenterHeartbeat
from hil.wire.local_socket import find_arm_key, live_runs, socket_path
from hil.wire.mqtt import MqttBus
from hil.wire.operator_protocol import Outcome, Reply, Request

# All in seconds.
_TIMEOUT = 10.0
_LONG_TIMEOUT = 3600.0  # for the commands that wait for steps to be taken
_DISPLAY_TIMEOUT = 1.5
_REPEAT_INTERVAL = 0.5


class RemoteControls(Controls):
    @abstractmethod
    def expect_outcome(self) -> Callable[[], Outcome | None]:
        """A function that never waits, and gives the run's outcome once that has come. It works after the run's end."""


def connect(run_id: str | None = None, broker: str | None = None) -> RemoteControls:
    """The controls of the live run with this id, or of the only one, on this machine or else on `broker`."""
    if broker is not None:
        address = as_broker(broker)
        return BrokerControls(address, asyncio.run(find_run(address, run_id)))
    live = live_runs(run_id)
    if len(live) > 1:
        raise InputError(f"several runs are live: {', '.join(live)}. Choose one with --run-id.")
    if not live:
        which = f"no run {run_id!r}" if run_id else "no run"
        raise InputError(f"{which} is live on this machine. For one elsewhere, give --broker.")
    return LocalControls(live[0])


class LocalControls(RemoteControls):
    def __init__(self, run: str) -> None:
        self._run = run
        self._path = socket_path(run)

    def expect_outcome(self) -> Callable[[], Outcome | None]:
        return _PendingOutcome(self._path).read

    def _exchange(self, request: Request) -> Reply:
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(_timeout(request))
                connection.connect(str(self._path))
                connection.sendall(request.encode() + b"\n")
                with connection.makefile("rb") as answer:
                    return Reply.decode(answer.readline())
        except (OSError, BadPacket):
            if not self._path.exists():
                raise RunEnded(f"the run '{self._run}' has ended.") from None
            raise HilError(f"the run '{self._run}' does not answer. It may have ended.") from None


class _PendingOutcome:
    """A request that stays open until the run is over. The socket keeps the reply until it is read."""

    def __init__(self, path: Path) -> None:
        self._received = b""
        self._connection = socket.socket(socket.AF_UNIX)
        weakref.finalize(self, self._connection.close)
        self._connection.settimeout(_DISPLAY_TIMEOUT)
        with contextlib.suppress(OSError):  # The run has just ended, and no outcome will come.
            self._connection.connect(str(path))
            self._connection.sendall(Request(id=secrets.token_hex(8), command="outcome").encode() + b"\n")
        self._connection.setblocking(False)

    def read(self) -> Outcome | None:
        with contextlib.suppress(OSError):  # Nothing more has come.
            while piece := self._connection.recv(LARGEST_PACKET):
                self._received += piece
        try:
            return Reply.decode(self._received).outcome
        except BadPacket:
            return None


class BrokerControls(RemoteControls):
    """Keeps one connection to the broker, on a thread of its own, for as long as the object is in use."""

    def __init__(self, broker: Broker, run: str) -> None:
        self._run = run
        self._client = _RequestClient(broker, run)
        self._loop = asyncio.new_event_loop()
        opened = concurrent.futures.Future[None]()
        task = self._loop.create_task(self._client.stay_connected(opened))
        threading.Thread(target=_run_until_done, args=(self._loop, task), name=f"controls {run}", daemon=True).start()
        opened.result()
        weakref.finalize(self, lambda: task.get_loop().call_soon_threadsafe(task.cancel))

    def expect_outcome(self) -> Callable[[], Outcome | None]:
        return lambda: self._client.outcome

    def _exchange(self, request: Request) -> Reply:
        reply = self._ask(request)
        if reply.challenge is not None and (key := find_arm_key(self._run)):
            proof = sign(key, reply.challenge, request.agent)
            reply = self._ask(request.model_copy(update={"id": secrets.token_hex(8), "proof": proof}))
        return reply

    def _ask(self, request: Request) -> Reply:
        return asyncio.run_coroutine_threadsafe(self._client.ask(request), self._loop).result()


class _RequestClient:
    """Sends a request over the broker, and repeats it until the reply comes."""

    def __init__(self, broker: Broker, run: str) -> None:
        self.outcome: Outcome | None = None
        """Of the latest run with this id that has ended."""
        self._url = broker.url
        self._run = run
        self._bus = MqttBus(broker, topics.prefix(run), is_watcher=True)
        self._id = secrets.token_hex(8)
        self._waiting: dict[str, asyncio.Queue[bytes]] = {}
        """By the id of each open request, the pieces of its reply."""
        self._has_ended = False
        self._may_steer = False

    async def stay_connected(self, opened: "concurrent.futures.Future[None]") -> None:
        try:
            await self._bus.open(self._on_packet)
        except Exception as error:
            opened.set_exception(error)
            return
        try:
            await self._bus.subscribe([f"{topics.REPLIES}/{self._id}/+", topics.CENTER_HEARTBEAT, topics.OUTCOME])
            opened.set_result(None)
            await asyncio.Event().wait()
        finally:
            await self._bus.close()

    async def ask(self, request: Request) -> Reply:
        topic = topics.WATCHER_REQUEST if request.is_open_to_watchers else topics.REQUEST
        if topic == topics.REQUEST and not self._may_steer:
            await self._check_account()
        pieces = self._waiting[request.id] = asyncio.Queue()
        payload = request.model_copy(update={"asker": self._id}).encode()
        had_ended = self._has_ended
        try:
            for _ in range(round(_timeout(request) / _REPEAT_INTERVAL)):
                if had_ended:
                    break
                had_ended = self._has_ended  # The reply to a stop follows the last heartbeat, so wait one more round.
                self._bus.publish(topic, payload)
                with contextlib.suppress(TimeoutError, BadPacket):
                    return await _read_reply(pieces)
        finally:
            del self._waiting[request.id]
        if self._has_ended:
            raise RunEnded(f"the run '{self._run}' has ended.")
        if not self._bus.reachable:
            raise HilError(f"the broker at {self._url} cannot be reached.")
        raise HilError(f"the run '{self._run}' does not answer. It may have ended, or this account may not control it.")

    async def _check_account(self) -> None:
        """A broker drops a forbidden message in silence. But it keeps order, so a later request's reply shows that."""
        for _ in range(2):  # The first can also be lost while the connection is being made again.
            probe = Request(id=secrets.token_hex(8), asker=self._id, command="status")
            answers = self._waiting[probe.id] = asyncio.Queue()
            self._bus.publish(topics.REQUEST, probe.encode())
            try:
                await self.ask(Request(id=secrets.token_hex(8), command="status"))
            finally:
                del self._waiting[probe.id]
            if not answers.empty():
                self._may_steer = True
                return
        raise InputError(f"this account may only watch, disarm and stop. To steer, use another than {self._url}.")

    def _on_packet(self, topic: str, payload: bytes, retained: bool) -> None:
        if topic == topics.CENTER_HEARTBEAT and not retained:
            with contextlib.suppress(BadPacket):
                heartbeat = CenterHeartbeat.decode(payload)
                self._has_ended = heartbeat.phase == "ended" and not heartbeat.is_rewinding
        elif topic == topics.OUTCOME:
            with contextlib.suppress(BadPacket):
                self.outcome = Outcome.decode(payload)
        elif (pieces := self._waiting.get(topic.rpartition("/")[2])) is not None:
            pieces.put_nowait(payload)


async def _read_reply(pieces: "asyncio.Queue[bytes]") -> Reply:
    """The last piece is shorter than the others."""
    received = [await asyncio.wait_for(pieces.get(), _REPEAT_INTERVAL)]
    while len(received[-1]) == LARGEST_PACKET:
        received.append(await asyncio.wait_for(pieces.get(), _TIMEOUT))
    return Reply.decode(b"".join(received))


def _run_until_done(loop: asyncio.AbstractEventLoop, task: "asyncio.Task[None]") -> None:
    with contextlib.closing(loop):
        loop.run_until_complete(asyncio.wait([task]))


def _timeout(request: Request) -> float:
    if request.command in ("advance", "rewind"):
        return _LONG_TIMEOUT
    return _DISPLAY_TIMEOUT if request.command == "look" else _TIMEOUT
