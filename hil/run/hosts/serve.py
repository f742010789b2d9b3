"""The life of a host, from joining to its last word."""

import asyncio
import contextlib
import time
from typing import Any

from hil.core.errors import Absent, HilError
from hil.core.plugins import describe
from hil.run.hosts.membership import Membership, Work
from hil.run.memory import collect_briefly
from hil.wire.broker import Broker
from hil.wire.bus import Bus

_LAST_WORD_TIMEOUT = 2.0


async def serve(name: str, bus: Bus, broker: Broker, leave: asyncio.Event) -> bool:
    """Take part in the run on `bus` until it ends or `leave` is set. Raises `HilError` if this host fails.

    Returns whether the run is being rewound, and wants its hosts again.
    """
    membership, loop = Membership(name, bus), asyncio.get_running_loop()
    crashed: asyncio.Future[None] = loop.create_future()

    def on_crash(_: object, context: dict[str, Any]) -> None:
        if "handle" in context or "handling" in context["message"]:  # in a callback, as opposed to a lost connection
            with contextlib.suppress(asyncio.InvalidStateError):
                crashed.set_exception(context["exception"])

    loop.set_exception_handler(on_crash)
    await membership.connect()
    in_touch, leaving = asyncio.create_task(membership.keep_in_touch()), asyncio.create_task(leave.wait())
    working = asyncio.create_task(_work(membership, broker))
    try:
        endings: list[asyncio.Future[Any]] = [in_touch, leaving, working, crashed]
        await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        working.cancel()
        await asyncio.wait([working])
        failure = next((task.exception() for task in (crashed, working) if task.done() and not task.cancelled()), None)
        if membership.phase != "joining":
            _sign_off(membership, failure, is_leaving=working.cancelled())
            # It stays to answer requests for packets that were lost.
            deadline = time.monotonic() + _LAST_WORD_TIMEOUT
            while not (in_touch.done() or membership.is_settled or (leave.is_set() and time.monotonic() > deadline)):
                await asyncio.sleep(0.01)
        if failure is not None:
            raise failure if isinstance(failure, HilError) else HilError(membership.problem) from failure
        if in_touch.done():
            in_touch.result()
        return membership.beat is not None and membership.beat.again and not leave.is_set()
    finally:
        in_touch.cancel()
        leaving.cancel()
        await bus.close()


async def _work(membership: Membership, broker: Broker) -> None:
    assignment = await membership.join()
    work: Work
    # Each kind of host imports only what it needs: one for devices starts without numba.
    if assignment.devices:
        from hil.run.hosts.devices import PacedDevices

        work = membership.work = PacedDevices(membership, broker)
    else:
        kind = await asyncio.to_thread(_import_simulation, assignment.clock)
        work = membership.work = kind(membership)
    await work.prepare()
    collect_briefly()
    await membership.start(work)
    membership.phase = "ready"
    membership.mark()
    await work.run()


def _import_simulation(clock: str) -> Any:
    from hil.run.hosts.lockstep import Lockstep
    from hil.run.hosts.paced import Paced

    return Lockstep if clock == "lockstep" else Paced


def _sign_off(membership: Membership, failure: BaseException | None, is_leaving: bool) -> None:
    membership.work.finish(
        is_leaving and failure is None and membership.assignment.clock == "paced" and membership.is_running
    )
    if failure is None:
        membership.sign_off("left" if is_leaving else "done")
    else:
        problem = (
            str(failure) if isinstance(failure, HilError) else f"host '{membership.name}' crashed: {describe(failure)}"
        )
        membership.sign_off("failed", problem, isinstance(failure, Absent))
