"""A host that holds devices and does nothing else, so that no crowd and no display can delay a stop."""

import asyncio
import contextlib
import dataclasses
import functools
import time
from typing import Any

from hil.core.errors import Absent, HilError, InputError
from hil.core.faults import SILENCING
from hil.core.messages import COMMAND, Frame, Message, to_json
from hil.core.orders import Order
from hil.core.time import SECOND, to_seconds
from hil.hardware.driver import DeviceSettings, Packet, SerialSettings
from hil.hardware.drivers import find_driver
from hil.hardware.fakes.server import FakeServer
from hil.hardware.gate import UNCOMMANDED
from hil.hardware.links import Closed, LinkEvent, Opened, make_link
from hil.hardware.localizer import Placement, compose, invert
from hil.hardware.rack import Rack
from hil.hardware.rig import Rig
from hil.run.hosts.membership import Membership, Work
from hil.run.hosts.priority import come_first
from hil.run.hosts.stations import Station
from hil.run.hosts.timing import percentile_99
from hil.wire.broker import Broker
from hil.wire.codec import Garbage, Origin
from hil.wire.control import DeviceStatus

_TICK = 0.02
_READY_TIMEOUT = 10.0  # seconds; a board that is reset by the opening of its port needs two
_CENTER_TIMEOUT = 0.25
_NO_CENTER = "the center could not be heard"
_ARM_ORDER_LIFE_NS = SECOND // 2  # An order to arm that was held up for longer is not carried out.
_LOST_TIMEOUT = 15.0
_AFTERMATH = 1.0  # seconds after an injected fault in which trouble is still put down to it
_MOST_CALLS = 100  # in one record of the journal


class Devices(Work):
    def __init__(self, membership: Membership, broker: Broker) -> None:
        self._membership, self._broker = membership, broker
        self._rack = Rack(membership.assignment.scenario, self._write)
        self._stations: list[Station] = []
        self._journal: list[list[Any]] = []
        self._injured_at: dict[Rig, float] = {}
        self._is_excused: dict[Rig, bool] = {}
        """For each that has disarmed itself, whether that was for an injected fault."""
        self._resources = contextlib.ExitStack()
        self._loop = asyncio.get_running_loop()
        self._lateness: list[float] = []
        self._missed, self._busy = 0, 0.0
        self._is_open = True

    async def prepare(self) -> None:
        for name, stanzas in self._membership.assignment.devices.items():
            devices = [find_driver(stanza["driver"]).Settings.model_validate(stanza) for stanza in stanzas]
            for settings in devices:
                try:
                    await self._attach(name, settings, max(device.stale_after for device in devices))
                except InputError as error:
                    raise (Absent if isinstance(error, Absent) else InputError)(f"device '{name}': {error}") from None
        deadline = time.monotonic() + _READY_TIMEOUT
        while unready := [station for station in self._stations if station.slot.device.problem(time.monotonic())]:
            if time.monotonic() > deadline:
                raise _not_ready(unready[0])
            self._act()
            await asyncio.sleep(_TICK)

    async def run(self) -> None:
        come_first()
        membership, deadline = self._membership, time.monotonic()
        while (now_ns := self._now_ns()) < membership.schedule.end_ns:
            started = time.monotonic()
            self._act()
            if now_ns >= 0:
                self._watch(now_ns)
                membership.progress_ns = max(membership.progress_ns, now_ns)
                membership.report_timing(now_ns, self._measure)
            for station in self._stations:
                slot = station.slot
                if station.fake is not None and slot.rig.localizer.has_odometry:
                    station.fake.fake.carried_to(_as_seen_by(slot.device.settings, slot.rig.localizer.dead_reckoned))
            self._lateness.append(started - deadline)
            self._busy += time.monotonic() - started
            skipped = int((time.monotonic() - deadline) / _TICK)
            self._missed += skipped
            deadline += (skipped + 1) * _TICK
            await asyncio.sleep(deadline - time.monotonic())

    def finish(self, is_leaving: bool) -> None:
        for station in self._stations:
            station.is_unplugged = False
            with contextlib.suppress(Exception):  # One driver's failure must not leave the others moving.
                station.slot.device.shut_down(time.monotonic())
        self._is_open = False
        self._resources.close()
        self._log_journal()
        for rig in self._rack.rigs.values():
            is_intended = self._is_excused.get(rig) or any(device.gate.left_geofence for device in rig.actuators)
            if rig.fault and not is_intended:
                problem = f"'{rig.name}' was stopped because {rig.fault}, and was not armed again"
                self._membership.log("problem", self._now_ns(), to_json(problem))

    def on_data(self, stream: str, item: Frame | Message, origin: Origin) -> None:
        scenario, now = self._membership.assignment.scenario, time.monotonic()
        rig = self._rack.rigs.get(item.sender if isinstance(item, Message) else scenario.entries[item.entry].id)
        if rig is None:
            raise Garbage("a packet about another agent")
        if not self._is_open:
            return
        if isinstance(item, Frame):
            if len(item.agents):
                self._call("inform", rig.name, item.motion[0].tolist(), now)
        elif item.subject != COMMAND:
            rig.forward(item)
        elif (age := to_seconds(self._now_ns() - item.stamp_ns)) < -_CENTER_TIMEOUT:
            raise Garbage("a command from the future")
        else:
            try:
                self._call("offer", rig.name, item.json.decode(), now - max(age, 0.0))
            except ValueError:
                raise Garbage("an unreadable command") from None
            self._act(rig.name)

    def on_order(self, order: Order) -> None:
        age_ns = self._membership.clock.to_center(time.monotonic_ns()) - order.wall_ns
        if order.fault is not None:
            self._call("inject", dataclasses.asdict(order.fault))
        elif order.action != "arm" or not (self._hazard() or age_ns > _ARM_ORDER_LIFE_NS):
            for rig in self._rack.rigs.values():
                if order.first <= rig.entry.first < order.end:
                    self._call("obey", rig.name, order.action, time.monotonic())

    def on_beat(self) -> None:
        beat = self._membership.beat
        if beat is not None and (beat.halted or beat.orders or beat.phase == "ended"):
            self._act()

    def on_heartbeat(self) -> None:
        self._log_journal()

    def marker_fields(self) -> dict[str, Any]:
        return {"devices": tuple(map(self._status, self._stations))}

    def _call(self, method: str, *arguments: Any, unlogged: tuple[Any, ...] = ()) -> None:
        """Call the rack, note that in the journal, and send what comes of it. A rerun finds `unlogged` elsewhere."""
        items = getattr(self._rack, method)(*unlogged, *arguments)
        self._journal.append([method, *arguments])
        for item in items or ():
            self._membership.send(item)
        if len(self._journal) >= _MOST_CALLS:
            self._log_journal()

    def _log_journal(self) -> None:
        if calls := self._journal:
            self._journal = []
            self._membership.log("journal", self._now_ns(), to_json(calls))

    async def _attach(self, agent: str, settings: DeviceSettings, stale_after: float) -> None:
        rig, fake = self._rack.rig_for(agent, stale_after), None
        if self._membership.assignment.fake:
            # From here on the settings name only the fake, so the bench's own port or broker cannot be opened.
            fake = FakeServer(settings, self._broker, _as_seen_by(settings, rig.localizer.pose))
            for other in self._stations:
                if other.slot.rig is rig and other.fake is not None:
                    fake.fake.joins(other.fake.fake)
            settings = (await asyncio.to_thread(self._resources.enter_context, fake)).settings
        self._call("attach", agent, stale_after, unlogged=(settings,))
        slot = self._rack.slots[-1]
        station = Station(len(self._stations), slot, make_link(slot.device.driver, self._broker), fake)
        self._stations.append(station)
        await asyncio.to_thread(station.link.open, functools.partial(self._hand_over, station))
        self._resources.callback(station.link.close)

    def _hand_over(self, station: Station, event: LinkEvent, at: float) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has ended.
            self._loop.call_soon_threadsafe(self._on_link_event, station, event, at)

    def _on_link_event(self, station: Station, event: LinkEvent, at: float) -> None:
        if self._is_open and (let_in := station.let_in(event, self._rack.faults_on(station.slot.rig, self._now_ns()))):
            self._decode(station, let_in, at)

    def _decode(self, station: Station, event: LinkEvent, at: float) -> None:
        now, now_ns = time.monotonic(), self._now_ns()
        try:
            self._call("handle", station.number, at, now, now_ns, self._clock_runs(now_ns), unlogged=(event,))
        finally:  # Input that crashes a decoder is what its author will want most.
            self._membership.log("raw", now_ns, to_json(station.raw_record(event, at)))

    def _write(self, number: int, packet: Packet) -> None:
        if not (station := self._stations[number]).is_unplugged:
            station.link.write(packet)
            self._membership.log("raw", self._now_ns(), to_json(station.raw_record(packet, time.monotonic(), True)))

    def _clock_runs(self, now_ns: int) -> bool:
        """While it stands nothing is reported. The latest state goes out when it runs again."""
        return 0 <= now_ns != self._membership.schedule.until_ns

    def _act(self, agent: str | None = None) -> None:
        beat = self._membership.beat
        if self._is_open:
            is_paused = beat is None or beat.halted or beat.phase != "running"
            self._call("act", agent, time.monotonic(), self._hazard(), is_paused)

    def _hazard(self) -> str | None:
        return _NO_CENTER if self._membership.beat_age() > _CENTER_TIMEOUT else None

    def _watch(self, now_ns: int) -> None:
        now = time.monotonic()
        for station in self._stations:
            self._inflict_faults(station, now, now_ns)
        if self._clock_runs(now_ns):
            self._call("report", now, now_ns)
        for rig in self._rack.rigs.values():
            for level, text in rig.notices(now):
                self._membership.note(now_ns, level, text)
            injured_at = self._injured_at.get(rig, 0.0)
            if rig.fault is None:
                self._is_excused.pop(rig, None)
            else:  # Judged once, so that a later fault excuses nothing. None is ever injected into beats or commands.
                is_injected = now - injured_at < _AFTERMATH and rig.fault not in (_NO_CENTER, UNCOMMANDED)
                self._is_excused.setdefault(rig, is_injected)
            if rig.troubled_since is not None and now - max(rig.troubled_since, injured_at) > _LOST_TIMEOUT:
                raise HilError(f"device '{rig.name}' has been lost for {_LOST_TIMEOUT:g} s: {rig.problem(now)}")

    def _inflict_faults(self, station: Station, now: float, now_ns: int) -> None:
        slot = station.slot
        faults = [fault for fault in self._rack.faults_on(slot.rig, now_ns) if fault.sensor is None]
        if any(fault.type in SILENCING for fault in faults):
            self._injured_at[slot.rig] = now
        is_unplugged = any(fault.type == "unplug" for fault in faults)
        if is_unplugged and not station.is_unplugged:
            cause = "an injected fault unplugged it"
            self._call("act", slot.rig.name, now, cause, False)  # Not all stop by themselves.
            station.is_unplugged = True
            self._decode(station, Closed(cause), now)
        elif station.is_unplugged and not is_unplugged:
            station.is_unplugged = False
            self._decode(station, station.link_state, now)
            station.link.replugged()

    def _status(self, station: Station) -> DeviceStatus:
        rig, device, now = station.slot.rig, station.slot.device, time.monotonic()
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
            rate=round(station.rate, 1),
            connected=isinstance(station.link_state, Opened) and not station.is_unplugged,
            last_input=repr(device.last_input[:60])[2:-1],
            odometry=rig.localizer.has_odometry and not rig.localizer.has_fixes,
            skew=None if device.clock.offset is None else now - device.clock.offset - to_seconds(self._now_ns()),
        )

    def _measure(self, seconds: float) -> dict[str, Any]:
        fields = {"ticks": len(self._lateness), "missed_ticks": self._missed, "utilisation": self._busy / seconds}
        fields["lateness"] = percentile_99(self._lateness)
        self._lateness, self._missed, self._busy = [], 0, 0.0
        for station in self._stations:
            station.measure_rate(seconds)
        return fields | self.marker_fields()

    def _now_ns(self) -> int:
        membership = self._membership
        return membership.sim_at(time.monotonic_ns()) if membership.clock.is_set else -1


def _as_seen_by(device: DeviceSettings, body: Placement) -> Placement:
    """The pose that a device on this body should report."""
    return compose(invert(device.frame), compose(body, device.mount))


def _not_ready(station: Station) -> InputError:
    device, is_serial = station.slot.device, isinstance(station.slot.device.settings, SerialSettings)
    keys = "`port` and `baud`" if is_serial else "its broker and topics"
    # A serial device shows by its port that it is there. One on a broker can only be heard.
    is_there = is_serial or station.fake is not None or (device.last_input and device.driver.available)
    where = f"device '{station.slot.rig.name}' on {station.link.name} is not ready after {_READY_TIMEOUT:g} s"
    message = f"{where}: {device.problem(time.monotonic())}. Check that it is on, and check {keys}."
    return InputError(message) if is_there else Absent(message)
