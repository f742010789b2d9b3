"""Starts the hosts of a segment, wherever its plan puts them, and makes the center's buses to reach them."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Callable

from hil.center.cluster import cluster_hosts
from hil.center.host_plans import MINDS_HOST
from hil.center.host_table import HostPlan
from hil.center.local_hosts import LineFinder, child_host, thread_host
from hil.center.run_plan import RunPlan
from hil.config.bench import MAIN_SUBNET
from hil.core.errors import InputError
from hil.core.model import classes_of
from hil.core.user_code.classes import is_built_in
from hil.core.user_code.modules import pack_modules
from hil.wire import topics
from hil.wire.broker import MEMORY, Broker
from hil.wire.bus import Bus, MemoryBroker, MemoryBus
from hil.wire.host_protocol import HEARTBEAT_INTERVAL
from hil.wire.mqtt import MqttBus

# A host's next heartbeat wakes the center anyway, and no data can be passed on before that.
_BATCH_SECONDS = 10 * HEARTBEAT_INTERVAL

OnExit = Callable[[str, str], None]
"""Takes a host's name, and how its process ended."""


class HostLauncher:
    def __init__(self, plan: RunPlan, run: str) -> None:
        self._plan = plan
        self._run = run
        self._memory = MemoryBroker()
        self._line_finders: dict[str, LineFinder] = {}
        classes = classes_of(plan.scenario)
        drivers = [device.driver for devices in plan.bench.devices.values() for device in devices]
        drivers = [driver for driver in drivers if ":" in driver] if plan.clock == "lockstep" else []
        self._isolates_user_code = plan.source.project.can_isolate(classes) or plan.bench.project.can_isolate(drivers)
        self.steps_user_code_here = not self._isolates_user_code and not all(map(is_built_in, [*classes, *drivers]))
        """True if the user's minds, models or drivers may run in this process."""

    def buses(self, brokers: dict[str, Broker]) -> dict[str, Bus]:
        """The center's own connection to each subnet, not yet open."""
        prefix = topics.prefix(self._run)
        return {
            subnet: MemoryBus(self._memory, prefix, _BATCH_SECONDS) if broker.url == MEMORY else MqttBus(broker, prefix)
            for subnet, broker in brokers.items()
        }

    async def broker_warnings(self) -> list[str]:
        """What is wrong with the lab's own brokers. A managed one needs no test."""
        warnings = []
        for broker in self._plan.shared_brokers:
            from hil.hardware.links.broker_probe import NAGLE_REMEDY, probe_broker  # Other runs need no paho.

            with contextlib.suppress(InputError):  # If the run cannot use the broker either, it will say why.
                if (await asyncio.to_thread(probe_broker, broker, self._run)).uses_nagle:
                    warnings.append(f"{broker.url} holds small packets back for 40 ms. {NAGLE_REMEDY}")
        return warnings

    def remote_hosts(self, brokers: dict[str, Broker]) -> list[tuple[str, Broker]]:
        """The hosts that somebody must start with `hil host`, each with its broker."""
        return [(host.name, brokers[host.subnet]) for host in self._plan.hosts if host.remote]

    def users_line(self, host: str) -> str:
        """The user's line at which a local host is stuck or has crashed. Empty if it is not known."""
        return self._line_finders[host]() if host in self._line_finders else ""

    @contextlib.asynccontextmanager
    async def running(self, brokers: dict[str, Broker], program_broker: Broker, on_exit: OnExit) -> AsyncIterator[None]:
        """Starts every host that is not remote. At the end, all are ended at the same time."""
        hosts = [host for host in self._plan.hosts if not host.remote]
        on_cluster = [host.name for host in hosts if self._runs_on_cluster(host)]
        stacks: list[contextlib.AsyncExitStack] = []
        try:
            if on_cluster:
                stacks.append(contextlib.AsyncExitStack())
                await stacks[-1].enter_async_context(self._cluster_hosts(on_cluster, brokers[MAIN_SUBNET], on_exit))
            for host in hosts:
                if host.name not in on_cluster:
                    stacks.append(contextlib.AsyncExitStack())
                    local_host = self._local_host(host, brokers[host.subnet], program_broker, on_exit)
                    self._line_finders[host.name] = await stacks[-1].enter_async_context(local_host)
            yield
        finally:
            await asyncio.gather(*(stack.aclose() for stack in stacks))

    def _runs_on_cluster(self, host: HostPlan) -> bool:
        is_placed_by_bench = (
            bool(host.assignment.devices or host.assignment.outside) or host.name in self._plan.bench.file.hosts
        )
        return self._plan.cluster is not None and not is_placed_by_bench and host.name != MINDS_HOST

    def _cluster_hosts(
        self, names: list[str], broker: Broker, on_exit: OnExit
    ) -> contextlib.AbstractAsyncContextManager[None]:
        assert self._plan.cluster is not None
        source = self._plan.source
        modules = pack_modules(source.path.resolve().parent, source.text)
        return cluster_hosts(self._plan.cluster, names, self._run, broker, modules, on_exit)

    def _local_host(
        self, host: HostPlan, broker: Broker, program_broker: Broker, on_exit: OnExit
    ) -> contextlib.AbstractAsyncContextManager[LineFinder]:
        memory = self._memory if broker.url == MEMORY else None
        device_broker = program_broker if self._plan.fake or self._plan.clock == "lockstep" else broker
        if memory is not None and not self._isolates_user_code:
            return thread_host(host.name, self._run, memory, device_broker)
        folders = self._plan.source.project.folders
        if host.assignment.devices:
            folders = (*self._plan.bench.project.folders, *folders)
        return child_host(
            host.name, self._run, broker, device_broker, functools.partial(on_exit, host.name), folders, memory
        )
