"""The life of a host: it joins a run, does its work, and sends its final message."""

import asyncio
import contextlib
import functools
from collections.abc import Callable
from typing import Any

from hil.core.errors import HilError
from hil.core.user_code.failures import describe
from hil.host.connection import CenterConnection
from hil.host.memory import prepare_memory_for_steps
from hil.host.work import Work
from hil.wire.broker import Broker
from hil.wire.bus import Bus, failure_in_callback
from hil.wire.host_protocol import Clock

_FINAL_MESSAGE_TIMEOUT = 2.0


async def serve(name: str, bus: Bus, broker: Broker, leave: asyncio.Event) -> bool:
    """Take part in the run on `bus` until the run ends or `leave` is set. Raises `HilError` if this host fails.

    `broker` is that of the devices and programs that name none.

    Returns true if the run is being rewound, and needs its hosts again.
    """
    connection = CenterConnection(name, bus)
    crashed = _watch_for_crashes()
    await connection.open()
    keeping_alive = asyncio.create_task(connection.keep_alive())
    leaving = asyncio.create_task(leave.wait())
    working = asyncio.create_task(_work(connection, broker))
    try:
        await _first_of(keeping_alive, leaving, working, crashed)
        working.cancel()
        await asyncio.wait([working])
        failure = _failure_of(name, crashed, working)
        if connection.phase != "joining":
            connection.finish(failure, is_leaving=working.cancelled())
            await _stay_for_resends(connection, keeping_alive, leave)
        if failure is not None:
            raise failure
        if keeping_alive.done():
            keeping_alive.result()
        return connection.center is not None and connection.center.is_rewinding and not leave.is_set()
    finally:
        keeping_alive.cancel()
        leaving.cancel()
        await bus.close()


async def _work(connection: CenterConnection, broker: Broker) -> None:
    assignment = await connection.join()
    work: Work
    # Each kind of host imports only what it needs. A device host then starts without numba.
    if assignment.devices and assignment.clock == "paced":
        from hil.host.paced_devices import PacedDevices

        work = PacedDevices(connection, broker)
    else:
        simulation = await asyncio.to_thread(_import_simulation, assignment.clock, broker)
        work = simulation(connection)
    await connection.prepare(work)
    prepare_memory_for_steps()
    await connection.become_ready()
    await work.run()


def _import_simulation(clock: Clock, broker: Broker) -> Callable[[CenterConnection], Work]:
    from hil.host.lockstep import Lockstep
    from hil.host.paced import Paced

    return functools.partial(Lockstep, broker=broker) if clock == "lockstep" else Paced


async def _stay_for_resends(
    connection: CenterConnection, keeping_alive: "asyncio.Task[None]", leave: asyncio.Event
) -> None:
    """The center may still ask for packets that were lost. A host that is told to leave stays only briefly."""

    async def told_to_leave() -> None:
        await asyncio.sleep(_FINAL_MESSAGE_TIMEOUT)
        await leave.wait()

    endings = [asyncio.create_task(connection.wait_until_released()), asyncio.create_task(told_to_leave())]
    await _first_of(keeping_alive, *endings)
    for ending in endings:
        ending.cancel()


def _watch_for_crashes() -> "asyncio.Future[None]":
    """The future fails if a callback on the event loop raises."""
    loop = asyncio.get_running_loop()
    crashed: asyncio.Future[None] = loop.create_future()

    def on_exception(_: object, context: dict[str, Any]) -> None:
        if (error := failure_in_callback(context)) is not None:
            with contextlib.suppress(asyncio.InvalidStateError):  # The first failure counts.
                crashed.set_exception(error)

    loop.set_exception_handler(on_exception)
    return crashed


def _failure_of(host: str, *futures: "asyncio.Future[None]") -> HilError | None:
    """What the first of them that is done has raised."""
    error = next((future.exception() for future in futures if future.done() and not future.cancelled()), None)
    if error is None or isinstance(error, HilError):
        return error
    failure = HilError(f"host '{host}' crashed: {describe(error)}")
    failure.__cause__ = error
    return failure


async def _first_of(*futures: "asyncio.Future[Any]") -> None:
    await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)
