"""The main function of a host's process, whether the center or `hil host` starts it."""

import asyncio
import contextlib
import faulthandler
import os
import selectors
import socket
import sys
import threading
import time

from hil.core.errors import HilError
from hil.core.user_code.hangs import line_in_thread
from hil.core.user_code.project import Project
from hil.host.child_process import Parent, connect_to_parent, kill_own_group, on_parent_exit
from hil.host.connection import ORPHAN_TIMEOUT
from hil.host.memory import collect_rarely
from hil.host.serve import serve
from hil.host.signals import ending_signals
from hil.wire import topics
from hil.wire.broker import MEMORY, Broker
from hil.wire.bus import Bus, MemoryBroker, MemoryBus
from hil.wire.mqtt import MqttBus
from hil.wire.relay import relay

_FAILED = 3  # the exit status
_TIME_TO_LEAVE = 5.0  # seconds after the center's exit


def run_host(
    name: str, run: str, broker: Broker, device_broker: Broker | None = None, parent: Parent | None = None
) -> None:
    """Take part in a run. Ctrl-C, a termination or the parent's exit makes the host leave in order."""
    # The default selector rounds every wait up to a millisecond. This one does not, and a host has few sockets.
    with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(selectors.SelectSelector())) as runner:
        runner.run(_serve_until_signalled(name, run, broker, device_broker or broker, parent))


async def _serve_until_signalled(
    name: str, run: str, broker: Broker, device_broker: Broker, parent: Parent | None
) -> None:
    loop = asyncio.get_running_loop()
    leave = asyncio.Event()
    memory = MemoryBroker()

    def leave_with_the_parent() -> None:
        with contextlib.suppress(RuntimeError):  # The loop has ended.
            loop.call_soon_threadsafe(leave.set)
        time.sleep(_TIME_TO_LEAVE)
        kill_own_group()  # A mind is stuck, and nobody is left to end this process.

    def new_bus() -> Bus:
        prefix = topics.prefix(run)
        return MemoryBus(memory, prefix) if broker.url == MEMORY else MqttBus(broker, prefix)

    threading.Thread(target=_exit_if_stuck, args=(name, loop), daemon=True).start()
    with contextlib.ExitStack() as stack:
        stack.enter_context(ending_signals(lambda: loop.call_soon_threadsafe(leave.set)))
        if parent is not None:
            on_parent_exit(parent.lifeline, leave_with_the_parent)
            if broker.url == MEMORY:
                to_center = socket.socket(fileno=os.dup(parent.connection.fileno()))
                # The relay has a thread, so that it passes heartbeats on during a long step.
                threading.Thread(target=asyncio.run, args=(relay(memory, to_center),), daemon=True).start()
        # After a rewind the center starts new children, but a host from `hil host` must join again by itself.
        while await serve(name, new_bus(), device_broker, leave) and parent is None:
            pass


def _exit_if_stuck(name: str, loop: asyncio.AbstractEventLoop) -> None:
    """A mind that never returns blocks the event loop, so the host's own timeout for the center cannot fire."""
    answered = threading.Event()
    with contextlib.suppress(RuntimeError):  # The loop has ended.
        while True:
            # A mind that holds the GIL stops this thread too. The fault handler's own thread does not need the GIL.
            faulthandler.dump_traceback_later(ORPHAN_TIMEOUT + 5.0, file=2, exit=True)
            loop.call_soon_threadsafe(answered.set)
            if not answered.wait(ORPHAN_TIMEOUT) and not loop.is_closed():
                stuck = f"has been stuck in one step for {ORPHAN_TIMEOUT:g} s{line_in_thread(threading.main_thread())}"
                print(f"error: host '{name}' {stuck}.", file=sys.stderr)
                os._exit(_FAILED)
            answered.clear()
            time.sleep(1.0)
    faulthandler.cancel_dump_traceback_later()


def _main(name: str) -> int:
    collect_rarely()
    parent = connect_to_parent()
    sys.path[:], folders, run, broker, device_broker = parent.connection.recv()
    try:
        with Project(*folders):
            run_host(name, run, broker, device_broker, parent)
    except HilError:
        return _FAILED  # The center has been told why.
    return 0


if __name__ == "__main__":
    sys.exit(_main(sys.argv[1]))
