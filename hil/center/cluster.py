"""A Dask cluster, and the hosts of a run on its workers. Dask only starts them: their messages go by the broker."""

import asyncio
import contextlib
import importlib.metadata
import itertools
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from hil.center.local_hosts import child_host
from hil.core.errors import InputError
from hil.core.extras import require_extra
from hil.core.user_code.modules import Modules, unpack_modules
from hil.core.versions import software_version
from hil.wire import topics
from hil.wire.broker import Broker
from hil.wire.mqtt import MqttBus

_CONNECT_TIMEOUT = 10.0
_WORKER_TIMEOUT = 60.0


@contextlib.contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client of the scheduler at this address, once it has a worker and each has this version of hil."""
    require_extra("cluster", "distributed", "--cluster")
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--cluster: cannot reach a Dask scheduler at '{address}': {error}") from None
    with client:
        try:  # The scheduler unpickles each task, so it needs hil too.
            version = client.run_on_scheduler(importlib.metadata.version, "hil")
        except ImportError:
            version = None
        _require_our_version(f"the scheduler at {address}", version)
        try:
            client.wait_for_workers(1, _WORKER_TIMEOUT)
        except TimeoutError:
            raise InputError(f"--cluster: no worker came to {address} within {_WORKER_TIMEOUT:g} s.") from None
        for worker, version in client.run(importlib.metadata.version, "hil", on_error="return").items():
            _require_our_version(f"the worker {worker}", version)
        yield client


def _require_our_version(who: str, version: object) -> None:
    if version != software_version():
        found = f"version {version}" if isinstance(version, str) else "none"
        raise InputError(f"--cluster: {who} needs hil {software_version()}, and has {found}.")


@contextlib.asynccontextmanager
async def cluster_hosts(
    address: str, names: list[str], run: str, broker: Broker, modules: Modules, on_exit: Callable[[str, str], None]
) -> AsyncIterator[None]:
    """Spreads the hosts over the workers. Each is pinned to its worker, because Dask would restart a lost one."""

    async def watch(name: str, worker: str) -> None:
        executor = client.get_executor(workers=[worker], pure=False)
        try:
            on_exit(name, await asyncio.wrap_future(executor.submit(_run_host, name, run, broker, modules)))
        except Exception as error:
            on_exit(name, f"failed on the worker {worker} ({error})")

    with contextlib.ExitStack() as stack:
        client = await asyncio.to_thread(stack.enter_context, connected(address))
        trials = await asyncio.to_thread(client.run, _try_broker, run, broker)
        for worker, problem in trials.items():
            if problem:
                remedy = "Give --broker the URL of one that every worker can reach."
                raise InputError(f"--cluster: the worker {worker} cannot use the run's broker. {remedy}\n{problem}")
        watchers = [asyncio.create_task(watch(*pair)) for pair in zip(names, itertools.cycle(sorted(trials)))]
        try:
            yield
        finally:
            for watcher in watchers:
                watcher.cancel()


async def _try_broker(run: str, broker: Broker) -> str | None:
    bus = MqttBus(broker, topics.prefix(run))
    try:
        await bus.open(lambda *_: None)
    except InputError as error:
        return str(error)
    await bus.close()
    return None


def _run_host(name: str, run: str, broker: Broker, modules: Modules) -> str:
    """Returns how its process ended, which it does by itself when the run ends or the center falls silent."""
    from distributed import secede

    async def host(folder: str) -> str:
        ended: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        async with child_host(name, run, broker, broker, ended.set_result, [folder]):
            return await ended

    secede()  # The hosts wait for each other, so none may wait for a free thread.
    with unpack_modules(modules) as folder:
        return asyncio.run(host(folder))
