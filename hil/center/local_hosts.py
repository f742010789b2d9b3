"""Hosts on the center's own machine: a child process or, if no user code must be kept apart, a thread."""

import asyncio
import contextlib
import os
import socket
import sys
import threading
from collections.abc import AsyncIterator, Callable, Sequence

from hil.core.errors import HilError
from hil.core.user_code.hangs import line_in_thread
from hil.host.child_process import ChildProcess
from hil.host.serve import serve
from hil.wire import topics
from hil.wire.broker import Broker
from hil.wire.bus import MemoryBroker, MemoryBus
from hil.wire.relay import relay

LineFinder = Callable[[], str]
"""Gives the user's line that a host is running, as `users_line` does."""

_EXIT_TIMEOUT = 0.7


@contextlib.asynccontextmanager
async def child_host(
    name: str,
    run: str,
    broker: Broker,
    device_broker: Broker,
    on_exit: Callable[[str], None],
    folders: Sequence[str] = (),
    memory: MemoryBroker | None = None,
) -> AsyncIterator[LineFinder]:
    """`folders` are those of the user's code. With `memory`, the host is joined to that in-memory bus."""
    with contextlib.closing(ChildProcess("hil.host.process", name)) as child:
        with contextlib.suppress(ConnectionError):  # `on_exit` reports a child that has died already.
            child.connection.send((sys.path, folders, run, broker, device_broker))

        async def report_exit() -> None:
            on_exit(await asyncio.wrap_future(child.exited))

        reporting = asyncio.create_task(report_exit())
        relaying = None
        if memory is not None:
            to_child = socket.socket(fileno=os.dup(child.connection.fileno()))
            relaying = asyncio.create_task(relay(memory, to_child))
        try:
            yield child.users_line
        finally:
            reporting.cancel()
            child.ask_to_exit()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(asyncio.wrap_future(child.exited), _EXIT_TIMEOUT)
            child.kill()
            if relaying is not None:
                await relaying


@contextlib.asynccontextmanager
async def thread_host(name: str, run: str, memory: MemoryBroker, device_broker: Broker) -> AsyncIterator[LineFinder]:
    """The host has a thread of its own, so that the center can notice a mind that never returns."""
    leave = asyncio.Event()
    loop = asyncio.new_event_loop()

    def work() -> None:
        # A host that fails has told the center why.
        with contextlib.suppress(HilError), asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(serve(name, MemoryBus(memory, topics.prefix(run)), device_broker, leave))

    thread = threading.Thread(target=work, name=f"host {name}", daemon=True)
    thread.start()
    try:
        yield lambda: line_in_thread(thread)
    finally:
        with contextlib.suppress(RuntimeError):  # The loop has ended.
            loop.call_soon_threadsafe(leave.set)
        await asyncio.to_thread(thread.join, _EXIT_TIMEOUT)
