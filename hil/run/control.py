"""Commands to a live run, from Python or from `hil ctl`.

A run on this machine is reached through a socket that only its user can open, which works on any bus and needs no
broker to be up. Any other is reached through its broker.
"""

import asyncio
import concurrent.futures
import contextlib
import os
import secrets
import socket
import tempfile
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from hil.center.requests import Reply, Request, Speed, Status
from hil.center.watchers import is_open_to_watchers
from hil.core.errors import HilError, InputError
from hil.run.discovery import as_broker, find_run
from hil.wire import topics
from hil.wire.arming import sign
from hil.wire.broker import Broker
from hil.wire.codec import LARGEST_PACKET, Garbage
from hil.wire.control import Beat
from hil.wire.mqtt import MqttBus

_TIMEOUT = 10.0
_LONG_TIMEOUT = 3600.0  # for the commands that take as long as the steps that they call for
_LOOK_TIMEOUT = 1.5
_REPEAT_INTERVAL = 0.5
_SHORTEST_KEY = 16


class Ended(HilError):
    """The run came to its end in order, as opposed to being lost."""


class Controls(ABC):
    """Each command returns once every host has confirmed it, with the simulation time at which it takes effect.

    One that is refused raises `HilError`. `agent` names one agent or an entry; without it, the whole run is meant.
    """

    def status(self) -> Status:
        status = self.request("status").status
        assert status is not None
        return status

    def pause(self, agent: str | None = None) -> float:
        return self._command("pause", agent=agent)

    def resume(self, agent: str | None = None) -> float:
        return self._command("resume", agent=agent)

    def step(self, agent: str | None = None) -> float:
        """Let a paused run, or a paused agent, take one step."""
        return self._command("step", agent=agent)

    def advance(self, duration: float | str) -> float:
        """Let a paused run go on for this long, and pause again."""
        return self._command("advance", time=duration)

    def rewind(self, to: float | str) -> float:
        """Take a run without hardware back to an earlier time, at which it is then paused."""
        return self._command("rewind", time=to)

    def stop(self, agent: str | None = None) -> float:
        """End the run, whose verdict is then invalid; or take an agent out of it."""
        return self._command("stop", agent=agent)

    def set_speed(self, speed: Speed) -> float:
        return self._command("speed", speed=speed)

    def set_period(self, agent: str, period: float | str) -> float:
        return self._command("period", agent=agent, period=period)

    def arm(self, agent: str | None = None) -> float:
        return self._command("arm", agent=agent)

    def disarm(self, agent: str | None = None) -> float:
        return self._command("disarm", agent=agent)

    def place(self, agent: str, x: float, y: float, heading: float) -> float:
        """State where a real robot stands, after its odometry has lost count. It must be disarmed."""
        return self._command("place", agent=agent, goal=(x, y, heading))

    def go_to(self, agent: str, goal: Sequence[float] | str) -> float:
        """Send an agent to a point or a named place, as its mind could."""
        return self._command("go_to", agent=agent, goal=goal if isinstance(goal, str) else tuple(goal))

    def send(self, subject: str, body: object = None, *, to: str | None = None) -> float:
        """Send a service message, from `center`, to all who hear the subject or to one agent or entry among them."""
        return self._command("send", subject=subject, body=body, agent=to)

    def steer(self, participant: str, walk: float = 0.0, turn: float = 0.0, sidestep: float = 0.0) -> float:
        """Each is a share from -1 to 1, positive ahead or to the left. It holds for 0.5 s, and is not confirmed."""
        return self._command("steer", agent=participant, body={"walk": walk, "turn": turn, "sidestep": sidestep})

    def answer(self, participant: str, prompt: str) -> float:
        """Choose one of the prompts that a participant is shown."""
        return self._command("steer", agent=participant, body={"answer": prompt})

    def inject(self, fault: Mapping[str, object] | str) -> float:
        """Start a fault, written as an item of a scenario's `faults`."""
        return self._command("inject", fault=fault if isinstance(fault, str) else to_json(fault).decode())

    def request(self, command: str, **arguments: Any) -> Reply:
        try:
            request = Request.model_validate({"id": secrets.token_hex(8), "command": command, **arguments})
        except ValidationError as error:
            finding = error.errors()[0]
            raise InputError(f"{finding['loc'][0]}: {finding['msg'].removeprefix('Value error, ')}") from None
        reply = self._exchange(request)
        if reply.error is not None:
            raise InputError(reply.error)
        return reply

    def _command(self, command: str, **arguments: Any) -> float:
        return self.request(command, **arguments).at or 0.0

    @abstractmethod
    def _exchange(self, request: Request) -> Reply: ...


class LocalControls(Controls):
    def __init__(self, path: Path) -> None:
        self._path = path

    def _exchange(self, request: Request) -> Reply:
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(_timeout(request))
                connection.connect(str(self._path))
                connection.sendall(request.encode() + b"\n")
                with connection.makefile("rb") as answer:
                    return Reply.decode(answer.readline())
        except (OSError, Garbage):
            if not self._path.exists():
                raise Ended(f"the run '{self._path.stem}' has ended.") from None
            raise HilError(f"the run '{self._path.stem}' does not answer. It may have ended.") from None


class BrokerControls(Controls):
    """Keeps one connection, on a thread of its own, for as long as it is in use."""

    def __init__(self, broker: Broker, run: str) -> None:
        self._run, self._line, self._loop = run, _Line(broker, run), asyncio.new_event_loop()
        opened = concurrent.futures.Future[None]()
        holding = self._loop.create_task(self._line.hold(opened))
        threading.Thread(target=_run_out, args=(self._loop, holding), name=f"controls {run}", daemon=True).start()
        opened.result()
        weakref.finalize(self, lambda: holding.get_loop().call_soon_threadsafe(holding.cancel))

    def _exchange(self, request: Request) -> Reply:
        reply = self._ask(request)
        if reply.challenge is not None and (key := _key_of(self._run)):
            proof = sign(key, reply.challenge, request.agent)
            reply = self._ask(request.model_copy(update={"id": secrets.token_hex(8), "proof": proof}))
        return reply

    def _ask(self, request: Request) -> Reply:
        return asyncio.run_coroutine_threadsafe(self._line.ask(request), self._loop).result()


class _Line:
    def __init__(self, broker: Broker, run: str) -> None:
        self._url, self._run, self._bus = broker.url, run, MqttBus(broker, topics.prefix(run), is_watcher=True)
        self._id = secrets.token_hex(8)
        self._waiting: dict[str, asyncio.Queue[bytes]] = {}
        self._has_ended = False
        self._may_steer = False

    async def hold(self, opened: "concurrent.futures.Future[None]") -> None:
        try:
            await self._bus.open(self._hear)
        except Exception as error:
            opened.set_exception(error)
            return
        try:
            await self._bus.subscribe([f"{topics.REPLIES}/{self._id}/+", topics.BEAT])
            opened.set_result(None)
            await asyncio.Event().wait()
        finally:
            await self._bus.close()

    async def ask(self, request: Request) -> Reply:
        topic = topics.WATCHER_REQUEST if is_open_to_watchers(request) else topics.REQUEST
        if topic == topics.REQUEST and not self._may_steer:
            await self._check_account()
        pieces = self._waiting[request.id] = asyncio.Queue()
        payload = request.model_copy(update={"asker": self._id}).encode()
        had_ended = self._has_ended
        try:
            for _ in range(round(_timeout(request) / _REPEAT_INTERVAL)):
                if had_ended:
                    break
                had_ended = self._has_ended  # One more round, as the answer to a stop follows the last beat.
                self._bus.publish(topic, payload)
                with contextlib.suppress(TimeoutError, Garbage):
                    whole = [await asyncio.wait_for(pieces.get(), _REPEAT_INTERVAL)]
                    while len(whole[-1]) == LARGEST_PACKET:
                        whole.append(await asyncio.wait_for(pieces.get(), _TIMEOUT))
                    return Reply.decode(b"".join(whole))
        finally:
            del self._waiting[request.id]
        if self._has_ended:
            raise Ended(f"the run '{self._run}' has ended.")
        if not self._bus.reachable:
            raise HilError(f"the broker at {self._url} cannot be reached.")
        raise HilError(f"the run '{self._run}' does not answer. It may have ended, or this account may not control it.")

    async def _check_account(self) -> None:
        """A broker drops a forbidden message in silence. It keeps order, so the answer to a later one shows that."""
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

    def _hear(self, topic: str, payload: bytes, retained: bool) -> None:
        if topic == topics.BEAT and not retained:
            with contextlib.suppress(Garbage):
                self._has_ended = (beat := Beat.decode(payload)).phase == "ended" and not beat.again
        elif (pieces := self._waiting.get(topic.rpartition("/")[2])) is not None:
            pieces.put_nowait(payload)


def _run_out(loop: asyncio.AbstractEventLoop, task: "asyncio.Task[None]") -> None:
    with contextlib.closing(loop):
        loop.run_until_complete(asyncio.wait([task]))


def connect(run_id: str | None = None, broker: str | None = None) -> Controls:
    """The controls of the live run with this id, or of the only one, on this machine or else on `broker`."""
    if broker is not None:
        address = as_broker(broker)
        return BrokerControls(address, asyncio.run(find_run(address, run_id)))
    live = sorted(
        path.stem for path in _socket_folder().glob("*.sock") if run_id in (None, path.stem) and _is_live(path)
    )
    if len(live) > 1:
        raise InputError(f"several runs are live: {', '.join(live)}. Choose one with --run-id.")
    if not live:
        raise InputError(
            f"no run{f' {run_id!r}' if run_id else ''} is live on this machine. For one elsewhere, give --broker."
        )
    return LocalControls(_socket_folder() / f"{live[0]}.sock")


@contextlib.asynccontextmanager
async def serve_locally(run: str, ask: Callable[[Request], Awaitable[Reply]]) -> AsyncIterator[None]:
    answering: set[asyncio.Task[Any]] = set()

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answering.add(task := asyncio.current_task())  # type: ignore[arg-type]
        with contextlib.closing(writer), contextlib.suppress(OSError, ValueError):
            reply = await ask(Request.decode(await reader.readline()))
            writer.write(reply.encode() + b"\n")
            await writer.drain()
        answering.discard(task)

    path = _socket_folder() / f"{run}.sock"
    if _is_live(path):
        raise InputError("another run on this machine has the same id. Choose another --run-id.")
    server = await asyncio.start_unix_server(answer, path, limit=LARGEST_PACKET)
    try:
        yield
    finally:
        server.close()
        path.unlink(missing_ok=True)
        if answering:  # Whoever stopped the run is waiting to hear that it has.
            await asyncio.wait(answering, timeout=0.2)


@contextlib.contextmanager
def owners_key(run: str) -> Iterator[str]:
    """The key that arms a run over its broker. While the run lasts, its owner finds it beside its socket."""
    key, path = os.environ.get("HIL_ARM_KEY") or secrets.token_hex(32), _socket_folder() / f"{run}.key"
    if len(key) < _SHORTEST_KEY:
        raise InputError(f"HIL_ARM_KEY needs {_SHORTEST_KEY} characters or more, or it could be guessed.")
    path.write_text(key)
    try:
        yield key
    finally:
        path.unlink(missing_ok=True)


def _key_of(run: str) -> str | None:
    path = _socket_folder() / f"{run}.key"
    return path.read_text() if path.exists() else os.environ.get("HIL_ARM_KEY")


def _timeout(request: Request) -> float:
    return {"advance": _LONG_TIMEOUT, "rewind": _LONG_TIMEOUT, "look": _LOOK_TIMEOUT}.get(request.command, _TIMEOUT)


def _socket_folder() -> Path:
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")  # After `su` or a logout, it names a folder that is of no use.
    folder = Path(runtime if os.access(runtime, os.W_OK) else tempfile.gettempdir(), f"hil-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid() or folder.lstat().st_mode & 0o077:
        raise InputError(f"{folder} is open to other users, who could control your runs through it. Remove it.")
    return folder


def _is_live(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0
