"""A host that holds devices and does nothing else, so that no crowd and no display can delay a stop."""

import asyncio
import base64
import contextlib
import functools
import time
from dataclasses import dataclass
from typing import Any

from hil.core.errors import Absent, HilError, InputError
from hil.core.messages import COMMAND, Frame, Message, to_json
from hil.core.orders import Order
from hil.core.time import SECOND, to_ns, to_seconds
from hil.hardware.device import Device
from hil.hardware.driver import DeviceSettings, Packet, SerialSettings
from hil.hardware.drivers import find_driver
from hil.hardware.fakes.server import FakeServer
from hil.hardware.links import Closed, Link, LinkEvent, make_link
from hil.hardware.localizer import Placement, compose, invert
from hil.hardware.readings import parse_command
from hil.hardware.rig import Rig
from hil.run.hosts.membership import Membership, Work
from hil.run.hosts.timing import percentile_99
from hil.wire.broker import Broker
from hil.wire.codec import Garbage, Origin
from hil.wire.control import DeviceStatus

_TICK = 0.02
_READY_TIMEOUT = 10.0  # seconds; a board that is reset by the opening of its port needs two
_CENTER_TIMEOUT = 0.25
_ARM_ORDER_LIFE_NS = SECOND // 2  # An order to arm that was held up for longer is not carried out.
_LOST_TIMEOUT = 15.0
_LARGEST_RAW_RECORD = 100_000


@dataclass
class _Station:
    """One device with its link and, under --fake, the fake at the other end."""

    rig: Rig
    device: Device
    link: Link
    fake: FakeServer | None


class Devices(Work):
    def __init__(self, membership: Membership, broker: Broker) -> None:
        self._membership, self._broker = membership, broker
        self._rigs: dict[str, Rig] = {}
        self._stations: list[_Station] = []
        self._resources = contextlib.ExitStack()
        self._loop = asyncio.get_running_loop()
        self._lateness: list[float] = []
        self._missed, self._busy = 0, 0.0
        self._is_open = True

    async def prepare(self) -> None:
        scenario = self._membership.assignment.scenario
        for name, stanzas in self._membership.assignment.devices.items():
            devices = [find_driver(stanza["driver"]).Settings.model_validate(stanza) for stanza in stanzas]
            entry = scenario.entry_of(scenario.select(name).start)
            self._rigs[name] = rig = Rig(scenario.world, entry, max(device.stale_after for device in devices))
            for settings in devices:
                try:
                    await self._attach(rig, settings)
                except InputError as error:
                    raise (Absent if isinstance(error, Absent) else InputError)(f"device '{name}': {error}") from None
        deadline = time.monotonic() + _READY_TIMEOUT
        while unready := [station for station in self._stations if station.device.problem(time.monotonic())]:
            if time.monotonic() > deadline:
                raise _not_ready(unready[0])
            self._act()
            await asyncio.sleep(_TICK)

    async def run(self) -> None:
        membership, deadline = self._membership, time.monotonic()
        while (now_ns := self._now_ns()) < membership.schedule.end_ns:
            started = time.monotonic()
            self._act()
            if now_ns >= 0:
                for rig in self._rigs.values():
                    self._watch(rig, now_ns)
                membership.progress_ns = max(membership.progress_ns, now_ns)
                membership.report_timing(now_ns, self._measure)
            for station in self._stations:
                if station.fake is not None and station.rig.localizer.has_odometry:
                    station.fake.fake.carried_to(
                        _as_seen_by(station.device.settings, station.rig.localizer.dead_reckoned)
                    )
            self._lateness.append(started - deadline)
            self._busy += time.monotonic() - started
            skipped = int((time.monotonic() - deadline) / _TICK)
            self._missed += skipped
            deadline += (skipped + 1) * _TICK
            await asyncio.sleep(deadline - time.monotonic())

    def finish(self, is_leaving: bool) -> None:
        for station in self._stations:
            with contextlib.suppress(Exception):  # One driver's failure must not leave the others moving.
                station.device.shut_down(time.monotonic())
        self._is_open = False
        self._resources.close()
        for rig in self._rigs.values():
            gates = [device.gate for device in rig.actuators]
            if (fault := next((gate.fault for gate in gates if gate.fault), None)) and not any(
                g.left_geofence for g in gates
            ):
                problem = f"'{rig.name}' was stopped because {fault}, and was not armed again"
                self._membership.log("problem", self._now_ns(), to_json(problem))

    def on_data(self, stream: str, item: Frame | Message, origin: Origin) -> None:
        scenario, now = self._membership.assignment.scenario, time.monotonic()
        rig = self._rigs.get(item.sender if isinstance(item, Message) else scenario.entries[item.entry].id)
        if rig is None:
            raise Garbage("a packet about another agent")
        if not self._is_open:
            return
        if isinstance(item, Frame) or item.subject != COMMAND:
            rig.hear(item, now)
            return
        try:
            command = parse_command(item.json)
        except ValueError:
            raise Garbage("an unreadable command") from None
        if (age := to_seconds(self._now_ns() - item.stamp_ns)) < -_CENTER_TIMEOUT:
            raise Garbage("a command from the future")
        rig.offer(command, now - max(age, 0.0))
        self._act(rig)

    def on_order(self, order: Order) -> None:
        age_ns = self._membership.clock.to_center(time.monotonic_ns()) - order.wall_ns
        if order.action == "arm" and (self._hazard() or age_ns > _ARM_ORDER_LIFE_NS):
            return
        for rig in self._rigs.values():
            if order.first <= rig.entry.first < order.end:
                rig.obey(order.action, time.monotonic())

    def on_beat(self) -> None:
        beat = self._membership.beat
        if beat is not None and (beat.halted or beat.orders or beat.phase == "ended"):
            self._act()

    def marker_fields(self) -> dict[str, Any]:
        return {"devices": tuple(map(self._status, self._stations))}

    async def _attach(self, rig: Rig, settings: DeviceSettings) -> None:
        fake = None
        if self._membership.assignment.fake:
            # From here on the settings name only the fake, so the bench's own port or broker cannot be opened.
            fake = FakeServer(settings, self._broker, _as_seen_by(settings, rig.localizer.pose))
            for other in self._stations:
                if other.rig is rig and other.fake is not None:
                    fake.fake.joins(other.fake.fake)
            settings = (await asyncio.to_thread(self._resources.enter_context, fake)).settings
        device = Device(settings, rig.entry.radius, lambda packet: self._write(station, packet))
        station = _Station(rig, device, make_link(device.driver, self._broker), fake)
        await asyncio.to_thread(station.link.open, functools.partial(self._hand_over, station))
        self._resources.callback(station.link.close)
        self._stations.append(station)
        rig.devices.append(device)

    def _hand_over(self, station: _Station, event: LinkEvent, at: float) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has ended.
            self._loop.call_soon_threadsafe(self._on_link_event, station, event, at)

    def _on_link_event(self, station: _Station, event: LinkEvent, at: float) -> None:
        if not self._is_open:
            return
        for reading, taken_at in station.device.handle(event, at):
            station.rig.take(reading, taken_at, station.device.settings)
            if self._now_ns() >= 0:
                self._report(station.rig, self._membership.sim_at(to_ns(taken_at)))
        if isinstance(event, Packet):
            self._log_raw(station, "in", at, event)
        else:
            self._log_raw(station, "closed" if isinstance(event, Closed) else "opened", at, Packet(b""))

    def _write(self, station: _Station, packet: Packet) -> None:
        station.link.write(packet)
        self._log_raw(station, "out", time.monotonic(), packet)

    def _log_raw(self, station: _Station, what: str, at: float, packet: Packet) -> None:
        record = {
            "agent": station.rig.name,
            "driver": station.device.settings.driver,
            "what": what,
            "at": at,
            "topic": packet.topic,
            "retained": packet.retained,
            "base64": base64.b64encode(packet.data[:_LARGEST_RAW_RECORD]).decode(),
        }
        self._membership.log("raw", self._now_ns(), to_json(record))

    def _report(self, rig: Rig, stamp_ns: int) -> None:
        if self._now_ns() == self._membership.schedule.until_ns:
            return  # The clock stands. The latest state goes out when it runs again.
        for item in rig.report(max(stamp_ns, 0), time.monotonic()):
            self._membership.send(item)

    def _act(self, only: Rig | None = None) -> None:
        beat = self._membership.beat
        is_paused = beat is None or beat.halted or beat.phase != "running"
        for rig in [] if not self._is_open else [only] if only else self._rigs.values():
            rig.act(time.monotonic(), self._hazard(), is_paused)

    def _hazard(self) -> str | None:
        return "the center could not be heard" if self._membership.beat_age() > _CENTER_TIMEOUT else None

    def _watch(self, rig: Rig, now_ns: int) -> None:
        now = time.monotonic()
        for level, text in rig.notices(now):
            self._membership.note(now_ns, level, text)
        self._report(rig, now_ns)
        if rig.troubled_since is not None and now - rig.troubled_since > _LOST_TIMEOUT:
            raise HilError(f"device '{rig.name}' has been lost for {_LOST_TIMEOUT:g} s: {rig.problem(now)}")

    def _status(self, station: _Station) -> DeviceStatus:
        rig, device, now = station.rig, station.device, time.monotonic()
        return DeviceStatus(
            agent=rig.name,
            driver=device.settings.driver,
            link=station.link.name,
            fake=station.fake is not None,
            actuator=device.is_actuator,
            armed=device.gate.armed,
            problem=rig.hazard(now) or self._hazard(),
            fault=device.gate.fault,
            readings=device.readings,
            errors=device.driver.errors,
            last_input=repr(device.last_input[:60])[2:-1],
            odometry=rig.localizer.has_odometry and not rig.localizer.has_fixes,
            skew=None if device.clock.offset is None else now - device.clock.offset - to_seconds(self._now_ns()),
        )

    def _measure(self, seconds: float) -> dict[str, Any]:
        fields = {"ticks": len(self._lateness), "missed_ticks": self._missed, "utilisation": self._busy / seconds}
        fields["lateness"] = percentile_99(self._lateness)
        self._lateness, self._missed, self._busy = [], 0, 0.0
        return fields

    def _now_ns(self) -> int:
        membership = self._membership
        return membership.sim_at(time.monotonic_ns()) if membership.clock.is_set else -1


def _as_seen_by(device: DeviceSettings, body: Placement) -> Placement:
    """The pose that a device on this body should report."""
    return compose(invert(device.frame), compose(body, device.mount))


def _not_ready(station: _Station) -> InputError:
    device, is_serial = station.device, isinstance(station.device.settings, SerialSettings)
    keys = "`port` and `baud`" if is_serial else "its broker and topics"
    # A serial device shows by its port that it is there. One on a broker can only be heard.
    is_there = is_serial or station.fake is not None or (device.last_input and device.driver.available)
    where = f"device '{station.rig.name}' on {station.link.name} is not ready after {_READY_TIMEOUT:g} s"
    message = f"{where}: {device.problem(time.monotonic())}. Check that it is on, and check {keys}."
    return InputError(message) if is_there else Absent(message)
