"""The I/O of a host's devices: their links, their fakes under --fake, and the guard process."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Callable

from hil.core.scenario import Entry
from hil.core.world import World
from hil.hardware.device import Device
from hil.hardware.driver import Packet
from hil.hardware.host_devices import HostDevices
from hil.hardware.links import Link, LinkEvent
from hil.hardware.links.fake_end import AgentFakes
from hil.hardware.links.fake_server import FakeServer
from hil.hardware.links.types import link_type
from hil.hardware.settings import DeviceSettings
from hil.host import guard
from hil.wire.broker import Broker

_LONGEST_STALL = guard.TIMEOUT - 0.01  # After a longer stall of the host, the guard may have stopped the devices.


class DeviceLinks:
    """Devices are named by their numbers. Events are passed to `listener` on the event loop."""

    def __init__(self, broker: Broker, links: list[Link], listener: Callable[[int, LinkEvent, float], None]) -> None:
        """Each link is added to `links` as it is opened."""
        self._links = links
        self._fakes: dict[str, AgentFakes] = {}
        self._servers: list[FakeServer] = []
        self._broker = broker
        self._listener = listener
        self._loop = asyncio.get_running_loop()
        self._resources = contextlib.ExitStack()
        self._guard: guard.Guard | None = None
        self._guarded: list[Device] = []
        self._guard_updated_at: float | None = None

    async def serve_fake(self, entry: Entry, world: World, settings: DeviceSettings) -> DeviceSettings:
        """Returns settings that name only the fake, so that the bench's own port or broker cannot be opened."""
        fakes = self._fakes.setdefault(entry.id, AgentFakes(entry, world))
        server = FakeServer(settings, self._broker, fakes.start_pose(settings))
        fakes.add(server)
        self._servers.append(await asyncio.to_thread(self._resources.enter_context, server))
        return server.settings

    def raise_failure_of_fakes(self) -> None:
        for server in self._servers:
            server.raise_failure()

    def drive_fakes(self, host: HostDevices, t: float) -> None:
        self.raise_failure_of_fakes()
        for name, fakes in self._fakes.items():
            fakes.update(host.agents[name], t, time.monotonic())

    async def open(self, device: Device) -> None:
        if device.emergency_stop and not self._fakes:  # A fake dies with its host.
            self._guarded.append(device)
            if self._guard is None:
                self._guard = self._resources.enter_context(contextlib.closing(guard.Guard()))
        link = link_type(device.settings, self._broker).link(device.driver)
        self._links.append(link)
        await asyncio.to_thread(link.open, functools.partial(self._pass_to_event_loop, device))
        self._resources.callback(link.close)
        link.monitor_congestion()

    async def wait_for_guard(self) -> None:
        if self._guard is not None:
            await asyncio.to_thread(self._guard.wait_until_ready)

    def update_guard(self, checked_at: float) -> None:
        """Call this after the gates have decided, and before a device that has been armed can move.

        `checked_at` is no later than the last look at `hazard`, so that a stall since that look is still noticed.
        """
        if self._guard is not None:
            self._guard_updated_at = checked_at
            self._guard.watch([device.number for device in self._guarded if device.may_be_moving])

    def hazard(self, now: float) -> str | None:
        if self._guard is not None and self._guard.has_failed:
            return "the guard process of its host has ended"
        if self._guard_updated_at is not None and now - self._guard_updated_at > _LONGEST_STALL:
            return f"its host stalled for {now - self._guard_updated_at:.2f} s"
        return None

    def congested(self, now: float) -> tuple[int, ...]:
        return tuple(number for number, link in enumerate(self._links) if link.is_congested(now))

    def close(self) -> None:
        self.update_guard(time.monotonic())
        self._resources.close()
        self._guard = None

    def _pass_to_event_loop(self, device: Device, event: LinkEvent, at: float) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has ended.
            self._loop.call_soon_threadsafe(self._on_event, device, event, at)

    def _on_event(self, device: Device, event: LinkEvent, at: float) -> None:
        link = self._links[device.number]
        if self._guard is not None and not isinstance(event, Packet) and device in self._guarded:
            stop = [(packet.topic, packet.data) for packet in device.emergency_stop]
            self._guard.set_route(device.number, link.stop_route(), stop)
        self._listener(device.number, event, at)
