"""A host that holds devices and does nothing else, so that no crowd and no display can delay a stop."""

import asyncio
import contextlib
import dataclasses
import functools
import time
from typing import Any

from hil.core.errors import Absent, HilError, InputError
from hil.core.findings import Problem, subject_of
from hil.core.messages import COMMAND, Frame, Message, to_json
from hil.core.orders import Order
from hil.core.plugins import USER_FAILURES, blaming_user_code, describe
from hil.core.time import SECOND, to_seconds
from hil.hardware.driver import DeviceSettings, Packet, SerialSettings
from hil.hardware.drivers import find_driver
from hil.hardware.fakes.server import FakeServer
from hil.hardware.interference import Interference
from hil.hardware.links import Closed, LinkEvent, Opened, make_link
from hil.hardware.localizer import Placement, compose, invert
from hil.hardware.rack import Rack
from hil.hardware.readings import parse_command
from hil.hardware.rig import Rig
from hil.run.hosts.membership import Membership, Work
from hil.run.hosts.priority import come_first
from hil.run.hosts.stations import Station
from hil.run.hosts.supervision import Supervision
from hil.run.hosts.timing import percentile_99
from hil.wire.arming import Verifier
from hil.wire.broker import Broker
from hil.wire.codec import Garbage, Origin
from hil.wire.control import DeviceStatus

_TICK = 0.02
_CENTER_TIMEOUT = 0.25
_NO_CENTER = "the center could not be heard"
_DRIVER_FAILED = "a driver failed: "
_ARM_ORDER_LIFE_NS = SECOND // 2  # An order to arm that was held up for longer is not carried out.
_LOST_TIMEOUT = 15.0
_MOST_CALLS = 100  # in one record of the journal


class Devices(Work):
    def __init__(self, membership: Membership, broker: Broker) -> None:
        self._membership, self._broker = membership, broker
        self._rack = Rack(membership.assignment.scenario, self._write)
        self._stations: list[Station] = []
        self._journal: list[list[Any]] = []
        self._supervisions: dict[Rig, Supervision] = {}
        self._verifier = Verifier(membership.assignment.arming)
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
                    with blaming_user_code(InputError):
                        await self._attach(name, settings, max(device.stale_after for device in devices))
                except InputError as error:
                    raise (Absent if isinstance(error, Absent) else InputError)(f"device '{name}': {error}") from None
        deadline = time.monotonic() + max(station.slot.device.driver.startup_time for station in self._stations)
        while unready := [station for station in self._stations if station.slot.device.problem(time.monotonic())]:
            if time.monotonic() > deadline:
                raise _not_ready(unready[0])
            self._act()
            await asyncio.sleep(_TICK)

    async def run(self) -> None:
        come_first()
        membership, deadline = self._membership, time.monotonic()
        membership.report_at_once()  # However short the run, its judge must learn which poses are odometry.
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
            try:
                self._call("shut_down", station.number, time.monotonic())
            except USER_FAILURES as error:  # One driver's failure must not leave the others moving.
                self._report_failed_stop(station.slot.rig.name, error)
        self._is_open = False
        self._resources.close()
        self._log_journal()
        now_ns = max(self._now_ns(), 0)
        for supervision in self._supervisions.values():
            for finding in supervision.findings(to_seconds(now_ns)):
                self._membership.log(subject_of(finding), now_ns, to_json(finding))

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
            with blaming_user_code(HilError, _DRIVER_FAILED):
                rig.forward(item)
        elif (age := to_seconds(self._now_ns() - item.stamp_ns)) < -_CENTER_TIMEOUT:
            raise Garbage("a command from the future")
        else:
            try:
                parse_command(item.json)
            except ValueError:
                raise Garbage("an unreadable command") from None
            self._call("offer", rig.name, item.json.decode(), now - max(age, 0.0))
            self._act(rig.name)

    def admits(self, order: Order) -> bool:
        """An order to arm one of its agents must prove that it is the center's, since anybody can publish a beat."""
        if order.action != "arm":
            return True
        meant = {rig.name for rig in self._meant_by(order)}
        return meant <= set(self._verifier.accept(order.proofs))

    def on_order(self, order: Order) -> None:
        age_ns = self._membership.clock.to_center(time.monotonic_ns()) - order.wall_ns
        if order.fault is not None:
            self._call("inject", dataclasses.asdict(order.fault))
        elif self._is_open and (order.action != "arm" or not (self._hazard() or age_ns > _ARM_ORDER_LIFE_NS)):
            for rig in self._meant_by(order):
                self._call("obey", rig.name, order.action, time.monotonic())
            self._supervise()

    def on_beat(self) -> None:
        beat = self._membership.beat
        if beat is not None and (beat.halted or beat.orders or beat.phase == "ended"):
            self._act()

    def on_heartbeat(self) -> None:
        self._log_journal()

    def marker_fields(self) -> dict[str, Any]:
        return {"devices": tuple(map(self._status, self._stations))}

    def _report_failed_stop(self, agent: str, error: BaseException) -> None:
        now_ns, cause = max(self._now_ns(), 0), _cause(error)
        text = f"'{agent}' MAY STILL BE MOVING, as its driver failed while shutting it down: {cause}"
        self._membership.log("problem", now_ns, to_json(Problem("crash", to_seconds(now_ns), text, agent)))

    def _meant_by(self, order: Order) -> list[Rig]:
        return [rig for rig in self._rack.rigs.values() if order.first <= rig.entry.first < order.end]

    def _call(self, method: str, *arguments: Any, unlogged: tuple[Any, ...] = ()) -> None:
        """Note a call in the journal, make it, and send what comes of it. A rerun finds `unlogged` elsewhere."""
        self._journal.append([method, *arguments])
        try:
            items = getattr(self._rack, method)(*unlogged, *arguments)
        except SystemExit as error:  # It would end the event loop before the devices are stopped.
            raise HilError(_DRIVER_FAILED + describe(error)) from error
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
        link = make_link(slot.device.driver, self._broker)
        station = Station(len(self._stations), slot, link, fake, Interference(slot.device))
        self._stations.append(station)
        self._supervisions.setdefault(rig, Supervision(rig)).interferences.append(station.interference)
        await asyncio.to_thread(station.link.open, functools.partial(self._hand_over, station))
        self._resources.callback(station.link.close)

    def _hand_over(self, station: Station, event: LinkEvent, at: float) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has ended.
            self._loop.call_soon_threadsafe(self._on_link_event, station, event, at)

    def _on_link_event(self, station: Station, event: LinkEvent, at: float) -> None:
        faults = self._rack.faults_on(station.slot.rig, self._now_ns())
        if self._is_open and (let_in := station.let_in(event, faults, at)):
            self._decode(station, let_in, at)

    def _decode(self, station: Station, event: LinkEvent, at: float) -> None:
        now, now_ns, strikes = time.monotonic(), self._now_ns(), station.slot.sensor.strikes
        try:
            self._call("handle", station.number, at, now, now_ns, self._clock_runs(now_ns), unlogged=(event,))
        except Exception as error:
            what = repr(event.data[:60]) if isinstance(event, Packet) else "a change of its link"
            raise HilError(f"the driver of '{station.slot.rig.name}' crashed on {what}: {_cause(error)}") from error
        finally:  # Input that crashes a decoder is what its author will want most.
            self._membership.log("raw", now_ns, to_json(station.raw_record(event, at)))
        if station.slot.sensor.strikes != strikes:
            station.interference.strike(now)

    def _write(self, number: int, packet: Packet) -> None:
        (station := self._stations[number]).link.write(packet)
        self._membership.log("raw", self._now_ns(), to_json(station.raw_record(packet, time.monotonic(), True)))

    def _clock_runs(self, now_ns: int) -> bool:
        """While it stands nothing is reported. The latest state goes out when it runs again."""
        return 0 <= now_ns != self._membership.schedule.until_ns

    def _act(self, agent: str | None = None) -> None:
        beat = self._membership.beat
        if self._is_open:
            is_paused = beat is None or beat.halted or beat.phase != "running"
            self._call("act", agent, time.monotonic(), self._hazard(), is_paused)
            self._supervise()

    def _supervise(self) -> None:
        now, now_ns = time.monotonic(), max(self._now_ns(), 0)
        for station in self._stations:
            if station.slot.is_unplugged:
                station.interference.unplug(now)
            station.interference.update(now, isinstance(station.link_state, Opened))
        for rig, supervision in self._supervisions.items():
            is_frozen = any(fault.type == "freeze" and not fault.sensor for fault in self._rack.faults_on(rig, now_ns))
            supervision.update(now, to_seconds(now_ns), is_frozen)

    def _hazard(self) -> str | None:
        return _NO_CENTER if self._membership.beat_age() > _CENTER_TIMEOUT else None

    def _watch(self, now_ns: int) -> None:
        now = time.monotonic()
        for station in self._stations:
            self._inflict_faults(station, now, now_ns)
        self._supervise()
        if self._clock_runs(now_ns):
            self._call("report", now, self._now_ns())
        for rig in self._rack.rigs.values():
            for level, text in rig.notices(now):
                self._membership.note(now_ns, level, text)
            explained_at = self._supervisions[rig].explained_at
            if rig.troubled_since is not None and now - max(rig.troubled_since, explained_at) > _LOST_TIMEOUT:
                raise HilError(f"device '{rig.name}' has been lost for {_LOST_TIMEOUT:g} s: {rig.problem(now)}")

    def _inflict_faults(self, station: Station, now: float, now_ns: int) -> None:
        slot = station.slot
        is_unplugged = any(fault.type == "unplug" for fault in self._rack.faults_on(slot.rig, now_ns))
        if is_unplugged and not slot.is_unplugged:
            cause = "an injected fault unplugged it"
            self._call("act", slot.rig.name, now, cause, False)  # Not all stop by themselves.
            self._call("unplug", station.number, True)
            self._decode(station, Closed(cause), now)
        elif slot.is_unplugged and not is_unplugged:
            self._call("unplug", station.number, False)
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
            connected=isinstance(station.link_state, Opened) and not station.slot.is_unplugged,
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
    waited = device.driver.startup_time
    where = f"device '{station.slot.rig.name}' on {station.link.name} is not ready after {waited:g} s"
    message = f"{where}: {device.problem(time.monotonic())}. Check that it is on, and check {keys}."
    return InputError(message) if is_there else Absent(message)


def _cause(error: BaseException) -> str:
    return str(error) if isinstance(error, HilError) else describe(error)
