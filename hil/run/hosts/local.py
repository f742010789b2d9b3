"""Hosts on the center's own machine: child processes or, if no user code needs keeping apart, a thread."""

import asyncio
import contextlib
import faulthandler
import json
import os
import selectors
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable, Sequence

from hil.core.errors import HilError
from hil.run.hangs import StackDump, line_in_thread
from hil.run.hosts.membership import ORPHAN_TIMEOUT
from hil.run.hosts.serve import serve
from hil.run.memory import collect_seldom
from hil.run.project import Project
from hil.run.signals import ending_signals
from hil.wire import topics
from hil.wire.broker import MEMORY, Broker
from hil.wire.bus import Bus, MemoryBroker, MemoryBus
from hil.wire.mqtt import MqttBus
from hil.wire.relay import relay

Locator = Callable[[], str]
"""Gives the user's line at which a host stands, as `users_line` does."""

_EXIT_TIMEOUT = 0.7
CHILD_ENVIRONMENT = {
    "PYTHONHASHSEED": "0",  # Or a set of strings in the user's code has another order in each run.
    "OPENBLAS_NUM_THREADS": "1",  # Its idle threads spin.
    # Or malloc hands a crowd's arrays back to the system after each step, and the next pays for every page anew.
    "MALLOC_MMAP_THRESHOLD_": "32000000",
    "MALLOC_TRIM_THRESHOLD_": "64000000",
}


@contextlib.asynccontextmanager
async def child_host(
    name: str,
    run: str,
    broker: Broker,
    on_exit: Callable[[str], None],
    folders: Sequence[str] = (),
    memory: MemoryBroker | None = None,
) -> AsyncIterator[Locator]:
    """A host in a process of its own. It leaves when its standard input closes, so it cannot outlive the center.

    `folders` are those of its project. With `memory`, it is joined to that in-memory bus.
    """
    dump, (ours, theirs) = StackDump(), socket.socketpair()
    with theirs:
        descriptors = {"dump": dump.fileno(), "relay": theirs.fileno()}
        # Its own session keeps Ctrl-C from it: the center ends the run in order. Minds' prints stay out of --json.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, name],
            stdin=subprocess.PIPE,
            stdout=2,
            pass_fds=list(descriptors.values()),
            start_new_session=True,
            env=CHILD_ENVIRONMENT | dict(os.environ),
        )
    assert process.stdin is not None
    task = {"run": run, "broker": broker.model_dump(), "path": sys.path, "folders": list(folders), **descriptors}
    process.stdin.write(json.dumps(task).encode() + b"\n")
    process.stdin.flush()

    async def wait() -> int:
        while process.poll() is None:
            await asyncio.sleep(0.02)
        return process.returncode

    async def watch() -> None:
        on_exit(describe_exit(await wait()))

    watcher = asyncio.create_task(watch())
    relaying = None if memory is None else asyncio.create_task(relay(memory, ours))
    try:
        yield lambda: dump.line_in(process)
    finally:
        watcher.cancel()
        with contextlib.suppress(BrokenPipeError):
            process.stdin.close()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(wait(), _EXIT_TIMEOUT)
        process.kill()
        process.wait()
        dump.close()
        if relaying is not None:
            await relaying
        ours.close()


def describe_exit(code: int) -> str:
    return f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"


@contextlib.asynccontextmanager
async def thread_host(name: str, run: str, broker: MemoryBroker) -> AsyncIterator[Locator]:
    """A host on a thread, so that the center notices a mind that never returns."""
    leave, loop = asyncio.Event(), asyncio.new_event_loop()

    def work() -> None:
        with (
            contextlib.suppress(HilError),
            asyncio.Runner(loop_factory=lambda: loop) as runner,
        ):  # The center has been told.
            runner.run(serve(name, MemoryBus(broker, topics.prefix(run)), Broker(url=MEMORY), leave))

    thread = threading.Thread(target=work, name=f"host {name}", daemon=True)
    thread.start()
    try:
        yield lambda: line_in_thread(thread)
    finally:
        with contextlib.suppress(RuntimeError):
            loop.call_soon_threadsafe(leave.set)
        await asyncio.to_thread(thread.join, _EXIT_TIMEOUT)


def be_host(name: str, run: str, broker: Broker, lifeline: int | None = None, center: int | None = None) -> None:
    """Ctrl-C, a termination, or the closing of the file descriptor `lifeline` makes it leave in order.

    On the in-memory bus, `center` is the descriptor of a socket to the center's process.
    """
    # The default selector rounds every wait up to a millisecond. This one does not, and a host has few sockets.
    with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(selectors.SelectSelector())) as runner:
        runner.run(_serve_until_signalled(name, run, broker, lifeline, center))


async def _serve_until_signalled(name: str, run: str, broker: Broker, lifeline: int | None, center: int | None) -> None:
    leave, loop, prefix = asyncio.Event(), asyncio.get_running_loop(), topics.prefix(run)
    threading.Thread(target=_exit_if_stuck, args=(name, loop), daemon=True).start()
    if lifeline is not None:
        threading.Thread(target=_leave_with_parent, args=(lifeline, loop, leave), daemon=True).start()
    memory = MemoryBroker()

    def bus() -> Bus:
        return MqttBus(broker, prefix) if center is None else MemoryBus(memory, prefix)

    with contextlib.ExitStack() as stack:
        stack.enter_context(ending_signals(lambda: loop.call_soon_threadsafe(leave.set)))
        if center is not None:
            stack.callback(asyncio.create_task(relay(memory, socket.socket(fileno=center))).cancel)
        while await serve(name, bus(), broker, leave) and lifeline is None:
            pass  # The center starts its own children anew.


def _exit_if_stuck(name: str, loop: asyncio.AbstractEventLoop) -> None:
    """A mind that never returns blocks the loop, and with it the timeout for the center."""
    answered = threading.Event()
    with contextlib.suppress(RuntimeError):  # The loop has ended.
        while True:
            # A mind that keeps the GIL stops this thread too. The fault handler's own thread needs none.
            faulthandler.dump_traceback_later(ORPHAN_TIMEOUT + 5.0, file=2, exit=True)
            loop.call_soon_threadsafe(answered.set)
            if not answered.wait(ORPHAN_TIMEOUT) and not loop.is_closed():
                stuck = f"has been stuck in one step for {ORPHAN_TIMEOUT:g} s{line_in_thread(threading.main_thread())}"
                print(f"error: host '{name}' {stuck}.", file=sys.stderr)
                os._exit(3)
            answered.clear()
            time.sleep(1.0)
    faulthandler.cancel_dump_traceback_later()


def _leave_with_parent(lifeline: int, loop: asyncio.AbstractEventLoop, leave: asyncio.Event) -> None:
    os.read(lifeline, 1)
    with contextlib.suppress(RuntimeError):
        loop.call_soon_threadsafe(leave.set)
    threading.Event().wait(5.0)
    os._exit(3)  # A mind is stuck, and nobody is left to end this process.


def _main() -> int:
    collect_seldom()
    task = json.loads(sys.stdin.readline())
    sys.path[:] = task["path"]
    StackDump.offer(task["dump"])
    broker = Broker(**task["broker"])
    try:
        with Project(*task["folders"]):
            be_host(
                sys.argv[1], task["run"], broker, sys.stdin.fileno(), task["relay"] if broker.url == MEMORY else None
            )
    except HilError:
        return 3
    return 0


if __name__ == "__main__":
    sys.exit(_main())
