"""The Unix socket on which a run takes commands from its own machine, and the key that is kept beside it.

Only the run's user can open either. The socket works on any bus, and needs no broker to be up.
"""

import asyncio
import contextlib
import os
import secrets
import socket
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any

from hil.core.errors import InputError
from hil.wire.codec import LARGEST_PACKET
from hil.wire.operator_protocol import Reply, Request

_KEY_VARIABLE = "HIL_ARM_KEY"
_SHORTEST_KEY = 16


def socket_path(run: str) -> Path:
    return _folder() / f"{run}.sock"


def live_runs(run: str | None = None) -> list[str]:
    """The ids of this user's live runs on this machine. With `run`, only that one is tried."""
    paths = _folder().glob("*.sock")
    return sorted(path.stem for path in paths if run in (None, path.stem) and _is_live(path))


@contextlib.asynccontextmanager
async def serve_requests(run: str, answer: Callable[[Request], Awaitable[Reply]]) -> AsyncIterator[None]:
    """Each connection carries one request and its reply, as one line each."""
    open_requests: set[asyncio.Task[Any]] = set()

    async def on_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.current_task()
        assert task is not None
        open_requests.add(task)
        with contextlib.closing(writer), contextlib.suppress(OSError, ValueError):
            reply = await answer(Request.decode(await reader.readline()))
            writer.write(reply.encode() + b"\n")
            await writer.drain()
        open_requests.discard(task)

    path = socket_path(run)
    if _is_live(path):
        raise InputError("another run on this machine has the same id. Choose another --run-id.")
    server = await asyncio.start_unix_server(on_connection, path, limit=LARGEST_PACKET)
    try:
        yield
    finally:
        server.close()
        path.unlink(missing_ok=True)
        if open_requests:  # The operator who stopped the run is waiting for the confirmation.
            await asyncio.wait(open_requests, timeout=0.2)


@contextlib.contextmanager
def storing_arm_key(run: str) -> Iterator[str]:
    """Yields the key that arms the run over its broker. Until the run ends, `find_arm_key` finds that key."""
    key = os.environ.get(_KEY_VARIABLE) or secrets.token_hex(32)
    path = _key_path(run)
    if len(key) < _SHORTEST_KEY:
        raise InputError(f"{_KEY_VARIABLE} needs {_SHORTEST_KEY} characters or more, or it could be guessed.")
    path.write_text(key)
    try:
        yield key
    finally:
        path.unlink(missing_ok=True)


def find_arm_key(run: str) -> str | None:
    path = _key_path(run)
    return path.read_text() if path.exists() else os.environ.get(_KEY_VARIABLE)


def _key_path(run: str) -> Path:
    return _folder() / f"{run}.key"


def _folder() -> Path:
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")  # After `su` or a logout, this user may not be able to write there.
    folder = Path(runtime if os.access(runtime, os.W_OK) else tempfile.gettempdir(), f"hil-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid() or folder.lstat().st_mode & 0o077:
        raise InputError(f"{folder} is open to other users, who could control your runs through it. Remove it.")
    return folder


def _is_live(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0
