"""Hosts on the center's own machine: child processes or, on the in-memory bus, a thread."""

import asyncio
import contextlib
import json
import os
import selectors
import signal
import subprocess
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable, Sequence

from hil.core.errors import HilError
from hil.run.hosts.membership import ORPHAN_TIMEOUT
from hil.run.hosts.serve import serve
from hil.run.memory import collect_seldom
from hil.wire import topics
from hil.wire.broker import MEMORY, Broker
from hil.wire.bus import MemoryBroker, MemoryBus
from hil.wire.mqtt import MqttBus

_EXIT_TIMEOUT = 0.7
_TUNING = {
    "OPENBLAS_NUM_THREADS": "1",  # Its idle threads spin.
    # Or malloc hands a crowd's arrays back to the system after each step, and the next pays for every page anew.
    "MALLOC_MMAP_THRESHOLD_": "32000000",
    "MALLOC_TRIM_THRESHOLD_": "64000000",
}


@contextlib.asynccontextmanager
async def child_host(
    name: str, run: str, broker: Broker, on_exit: Callable[[str], None], folders: Sequence[str] = ()
) -> AsyncIterator[None]:
    """A host in a process of its own. It leaves when its standard input closes, so it cannot outlive the center.

    It looks for modules in `folders` first.
    """
    # Its own session keeps Ctrl-C from it: the center ends the run in order. Minds' prints stay out of --json.
    command = [sys.executable, "-P", "-m", __name__, name]
    environment = _TUNING | dict(os.environ)
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=2, start_new_session=True, env=environment)
    assert process.stdin is not None
    task = {"run": run, "broker": broker.model_dump(), "path": [*folders, *sys.path]}
    process.stdin.write(json.dumps(task).encode() + b"\n")
    process.stdin.flush()

    async def wait() -> int:
        while process.poll() is None:
            await asyncio.sleep(0.02)
        return process.returncode

    async def watch() -> None:
        on_exit(describe_exit(await wait()))

    watcher = asyncio.create_task(watch())
    try:
        yield
    finally:
        watcher.cancel()
        with contextlib.suppress(BrokenPipeError):
            process.stdin.close()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(wait(), _EXIT_TIMEOUT)
        process.kill()
        process.wait()


def describe_exit(code: int) -> str:
    return f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"


@contextlib.asynccontextmanager
async def thread_host(name: str, run: str, broker: MemoryBroker) -> AsyncIterator[None]:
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
        yield
    finally:
        with contextlib.suppress(RuntimeError):
            loop.call_soon_threadsafe(leave.set)
        await asyncio.to_thread(thread.join, _EXIT_TIMEOUT)


def ending_signals() -> list[signal.Signals]:
    """Ctrl-C, a termination and, except under `nohup`, a closed terminal."""
    is_under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *[signal.SIGHUP] * (not is_under_nohup)]


def be_host(name: str, run: str, broker: Broker, lifeline: int | None = None) -> None:
    """Ctrl-C, a termination, or the closing of the file descriptor `lifeline` makes it leave in order."""
    # The default selector rounds every wait up to a millisecond. This one does not, and a host has few sockets.
    with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(selectors.SelectSelector())) as runner:
        runner.run(_serve_until_signalled(name, run, broker, lifeline))


async def _serve_until_signalled(name: str, run: str, broker: Broker, lifeline: int | None) -> None:
    leave, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in ending_signals():
        loop.add_signal_handler(number, leave.set)
    threading.Thread(target=_exit_if_stuck, args=(name, loop), daemon=True).start()
    if lifeline is not None:
        threading.Thread(target=_leave_with_parent, args=(lifeline, loop, leave), daemon=True).start()
    while await serve(name, MqttBus(broker, topics.prefix(run)), broker, leave) and lifeline is None:
        pass  # The center starts its own children anew.


def _exit_if_stuck(name: str, loop: asyncio.AbstractEventLoop) -> None:
    """A mind that never returns blocks the loop, and with it the signals and the timeout for the center."""
    answered = threading.Event()
    with contextlib.suppress(RuntimeError):  # The loop has ended.
        while True:
            loop.call_soon_threadsafe(answered.set)
            if not answered.wait(ORPHAN_TIMEOUT) and not loop.is_closed():
                print(f"error: host '{name}' has been stuck in one step for {ORPHAN_TIMEOUT:g} s.", file=sys.stderr)
                os._exit(3)
            answered.clear()
            time.sleep(1.0)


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
    try:
        be_host(sys.argv[1], task["run"], Broker(**task["broker"]), sys.stdin.fileno())
    except HilError:
        return 3
    return 0


if __name__ == "__main__":
    sys.exit(_main())
