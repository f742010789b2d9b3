"""A host that holds devices and does nothing else, so that no crowd and no display can delay a stop."""

import asyncio
import base64
import contextlib
import functools
import time
from dataclasses import dataclass
from typing import Any

from hil.core.errors import InputError
from hil.core.messages import Frame, Message, to_json
from hil.core.orders import Order
from hil.core.time import SECOND, to_ns, to_seconds
from hil.hardware.body import RealBody
from hil.hardware.device import Device
from hil.hardware.driver import DeviceSettings, Packet, SerialSettings
from hil.hardware.drivers import find_driver
from hil.hardware.fakes.server import FakeServer
from hil.hardware.links import Closed, Link, LinkEvent, make_link
from hil.hardware.readings import Command, parse_command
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
    """One device of one agent, with its link."""

    body: RealBody
    device: Device
    link: Link
    is_paused: bool = False
    is_stopped: bool = False
    troubled_since: float | None = None
    reported_fault: str | None = None


class Devices(Work):
    def __init__(self, membership: Membership, broker: Broker) -> None:
        self._membership, self._broker = membership, broker
        self._stations: list[_Station] = []
        self._resources = contextlib.ExitStack()
        self._loop = asyncio.get_running_loop()
        self._lateness: list[float] = []
        self._missed, self._busy = 0, 0.0
        self._is_open = True

    async def prepare(self) -> None:
        assignment = self._membership.assignment
        for name, stanzas in assignment.devices.items():
            devices = [find_driver(stanza["driver"]).Settings.model_validate(stanza) for stanza in stanzas]
            body = RealBody(assignment.scenario, assignment.scenario.numbers[name], max(d.stale_after for d in devices))
            for settings in devices:
                try:
                    await self._attach(body, settings)
                except InputError as error:
                    raise InputError(f"device '{name}': {error}") from None
        deadline = time.monotonic() + _READY_TIMEOUT
        while unready := [station for station in self._stations if station.device.problem(time.monotonic())]:
            if time.monotonic() > deadline:
                station, problem = unready[0], unready[0].device.problem(time.monotonic())
                keys = (
                    "`port` and `baud`"
                    if isinstance(station.device.settings, SerialSettings)
                    else "its broker and topics"
                )
                where = f"device '{station.body.name}' on {station.link.name} is not ready after {_READY_TIMEOUT:g} s"
                raise InputError(f"{where}: {problem}. Check that it is switched on, and check {keys}.")
            self._act_on_all()
            await asyncio.sleep(_TICK)

    async def run(self) -> None:
        membership, deadline = self._membership, time.monotonic()
        while (now_ns := self._now_ns()) < membership.schedule.end_ns:
            started = time.monotonic()
            self._act_on_all()
            if now_ns >= 0:
                for station in self._stations:
                    self._watch(station, now_ns)
                membership.progress_ns = max(membership.progress_ns, now_ns)
                membership.report_timing(now_ns, self._measure)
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
        for station in self._stations:
            if (fault := station.device.gate.fault) and not station.device.gate.left_geofence:
                problem = f"'{station.body.name}' was stopped because {fault}, and was not armed again"
                self._membership.log("problem", self._now_ns(), to_json(problem))

    def on_data(self, stream: str, item: Frame | Message, origin: Origin) -> None:
        assert isinstance(item, Message)
        try:
            command: Command = parse_command(item.json)
        except ValueError:
            raise Garbage("an unreadable command") from None
        age = to_seconds(self._now_ns() - item.stamp_ns)
        if age < -_CENTER_TIMEOUT:
            raise Garbage("a command from the future")
        for station in self._stations:
            if station.body.name == item.sender and type(command) is station.device.driver.accepts:
                station.device.gate.offer(command, time.monotonic() - max(age, 0.0))
                self._act(station)

    def on_order(self, order: Order) -> None:
        for station in self._stations:
            if not order.first <= station.body.agent < order.end:
                continue
            if order.action in ("pause", "resume"):
                station.is_paused = order.action == "pause"
            elif order.action in ("disarm", "stop"):
                station.is_stopped |= order.action == "stop"
                station.device.gate.disarm()
            elif (
                order.action == "arm"
                and self._now_ns() - order.at_ns < _ARM_ORDER_LIFE_NS
                and not self._hazard(station)
            ):
                station.device.gate.arm()

    def on_beat(self) -> None:
        beat = self._membership.beat
        if beat is not None and (beat.halted or beat.orders or beat.phase == "ended"):
            self._act_on_all()

    def marker_fields(self) -> dict[str, Any]:
        return {"devices": tuple(map(self._status, self._stations))}

    async def _attach(self, body: RealBody, settings: DeviceSettings) -> None:
        if self._membership.assignment.fake:
            # From here on the settings name only the fake, so the bench's own port or broker cannot be opened.
            server = FakeServer(settings, self._broker, body.start)
            settings = (await asyncio.to_thread(self._resources.enter_context, server)).settings
        device = Device(settings, body.entry.radius, lambda packet: self._write(station, packet))
        link = make_link(device.driver, self._broker)
        station = _Station(body, device, link)
        await asyncio.to_thread(link.open, functools.partial(self._hand_over, station))
        self._resources.callback(link.close)
        self._stations.append(station)

    def _hand_over(self, station: _Station, event: LinkEvent, at: float) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has ended.
            self._loop.call_soon_threadsafe(self._on_link_event, station, event, at)

    def _on_link_event(self, station: _Station, event: LinkEvent, at: float) -> None:
        if not self._is_open:
            return
        for reading, taken_at in station.device.handle(event, at):
            if station.body.update(reading, taken_at) and self._now_ns() >= 0:
                self._report(station.body, self._membership.sim_at(to_ns(taken_at)))
        if isinstance(event, Packet):
            self._log_raw(station, "in", at, event)
        else:
            self._log_raw(station, "closed" if isinstance(event, Closed) else "opened", at, Packet(b""))

    def _write(self, station: _Station, packet: Packet) -> None:
        station.link.write(packet)
        self._log_raw(station, "out", time.monotonic(), packet)

    def _log_raw(self, station: _Station, what: str, at: float, packet: Packet) -> None:
        record = {
            "agent": station.body.name,
            "driver": station.device.settings.driver,
            "what": what,
            "at": at,
            "topic": packet.topic,
            "retained": packet.retained,
            "base64": base64.b64encode(packet.data[:_LARGEST_RAW_RECORD]).decode(),
        }
        self._membership.log("raw", self._now_ns(), to_json(record))

    def _report(self, body: RealBody, stamp_ns: int) -> None:
        for item in body.report(max(stamp_ns, 0)):
            self._membership.send(item)

    def _act_on_all(self) -> None:
        for station in self._stations:
            self._act(station)

    def _act(self, station: _Station) -> None:
        if not self._is_open:
            return
        beat, body, now = self._membership.beat, station.body, time.monotonic()
        is_paused = station.is_paused or beat is None or beat.halted or beat.phase != "running"
        measured = None if body.pose is None else (body.pose, now - body.measured_at)
        station.device.act(now, self._hazard(station), is_paused, measured)

    def _hazard(self, station: _Station) -> str | None:
        if station.is_stopped:
            return "it was stopped for the rest of the run"
        if self._membership.beat_age() > _CENTER_TIMEOUT:
            return "the center could not be heard"
        now = time.monotonic()
        return next(filter(None, (s.device.problem(now) for s in self._stations if s.body is station.body)), None)

    def _watch(self, station: _Station, now_ns: int) -> None:
        """Tell the others, and the operator, what has become of a device."""
        body, now, note = station.body, time.monotonic(), functools.partial(self._membership.note, now_ns)
        problem, fault = station.device.problem(now), station.device.gate.fault
        if (problem is not None and body.lose()) or (problem is None and body.is_due(now_ns)):
            self._report(body, now_ns)
        if problem is not None and station.troubled_since is None:
            station.troubled_since = now
            note("warning", f"'{body.name}' is stale: {problem}")
        elif problem is None and station.troubled_since is not None:
            station.troubled_since = None
            note("info", f"'{body.name}' is back")
        elif station.troubled_since is not None and now - station.troubled_since > _LOST_TIMEOUT:
            raise InputError(f"device '{body.name}' has been lost for {_LOST_TIMEOUT:g} s: {problem}")
        if fault is not None and fault != station.reported_fault:
            note("warning", f"'{body.name}' is stopped and disarmed because {fault}. `hil ctl arm` lets it move again.")
        station.reported_fault = fault

    def _status(self, station: _Station) -> DeviceStatus:
        device, now = station.device, time.monotonic()
        return DeviceStatus(
            agent=station.body.name,
            driver=device.settings.driver,
            link=station.link.name,
            fake=self._membership.assignment.fake,
            armed=device.gate.armed,
            problem=self._hazard(station),
            fault=device.gate.fault,
            readings=device.readings,
            errors=device.driver.errors,
            last_input=repr(device.last_input[:60])[2:-1],
            odometry=station.body.is_dead_reckoned,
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
