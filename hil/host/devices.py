"""The paced loop of a host that holds devices. It does nothing else, so that no crowd or display can delay a stop.

This is the one part of the device path that reads the wall clock. It turns what happens into calls, and journals them.
"""

import asyncio
import time
from typing import Any

from hil.core.errors import DeviceAbsent, HilError, InputError
from hil.core.findings import Finding, Note, Problem
from hil.core.messages import COMMAND, DOOR, VX, VY, Frame, Message, Source, X, Y, Z, door_openness, to_json
from hil.core.orders import OWNER_ACTIONS, Order
from hil.core.time import SECOND, to_seconds
from hil.core.user_code.failures import USER_FAILURES, blaming_user_code, describe
from hil.hardware import calls
from hil.hardware.agent_devices import AgentDevices, Notice
from hil.hardware.device import Device
from hil.hardware.driver import DeviceSettings, Packet
from hil.hardware.drivers import find_driver
from hil.hardware.host_devices import HostDevices
from hil.hardware.links import LinkEvent
from hil.hardware.links.types import link_type
from hil.hardware.raw_records import raw_record
from hil.hardware.readings import parse_command
from hil.hardware.safety.obstacles import BodyPosition
from hil.host.connection import CenterConnection
from hil.host.device_links import DeviceLinks
from hil.host.priority import use_realtime_priority
from hil.host.timing import RateMeter, percentile_99
from hil.host.work import Work
from hil.wire.arming import Verifier
from hil.wire.broker import Broker
from hil.wire.codec import BadPacket, Origin
from hil.wire.host_protocol import DeviceStatus
from hil.wire.topics import Log, for_finding

_TICK = 0.02
_CENTER_TIMEOUT = 0.25
_DRIVER_FAILED = "a driver failed: "
_ORDER_TIMEOUT_NS = SECOND // 2  # An order to arm or to place that was held up for longer is not carried out.
_LONGEST_COAST = 1.5  # seconds
_MAX_CALLS = 100  # in one record of the journal
_SHOWN_BYTES = 60  # of a device's input, in a status or an error message


class PacedDevices(Work):
    def __init__(self, connection: CenterConnection, broker: Broker) -> None:
        self._connection = connection
        self._scenario = connection.assignment.scenario
        self._settings: dict[str, list[DeviceSettings]] = {}
        self._host = HostDevices(self._scenario, self._settings, self)
        self._links = DeviceLinks(broker, self._on_link_event)
        self._journal: list[list[Any]] = []
        self._verifier = Verifier(connection.assignment.arming)
        self._rates: list[RateMeter] = []
        self._lateness: list[float] = []
        self._missed_ticks = 0
        self._busy_seconds = 0.0
        self._is_open = True

    async def prepare(self) -> None:
        for name in self._connection.assignment.devices:
            try:
                with blaming_user_code(InputError):
                    await self._attach(name)
            except InputError as error:
                error_type = DeviceAbsent if isinstance(error, DeviceAbsent) else InputError
                raise error_type(f"device '{name}': {error}") from None
        began = time.monotonic()
        timeout = max(device.driver.startup_time for device in self._host.devices)
        while unready := [device for device in self._host.devices if device.hazard(time.monotonic())]:
            if time.monotonic() - began > timeout:
                raise self._not_ready(unready[0], timeout)
            self._decide()
            await asyncio.sleep(_TICK)
        await self._links.wait_for_guard()

    async def run(self) -> None:
        use_realtime_priority()
        connection = self._connection
        deadline = time.monotonic()
        connection.make_timing_report_due()  # However short the run, its judge must learn which poses are odometry.
        while (t_ns := self._t_ns()) < connection.schedule.end_ns:
            started = time.monotonic()
            self._decide()
            self._links.update_guard()
            if t_ns >= 0:
                self._tick()
                connection.progress_ns = max(connection.progress_ns, t_ns)
                connection.report_timing(t_ns, self._measure)
                self._links.drive_fakes(self._host, to_seconds(t_ns))
            self._lateness.append(started - deadline)
            self._busy_seconds += time.monotonic() - started
            skipped = int((time.monotonic() - deadline) / _TICK)
            self._missed_ticks += skipped
            deadline += (skipped + 1) * _TICK
            await asyncio.sleep(deadline - time.monotonic())
        await self._wait_for_standstill()

    def finish(self, is_leaving: bool) -> None:
        t_ns = max(self._t_ns(), 0)
        for number in range(len(self._links.links)):
            try:
                self._call(calls.ShutDown(number, time.monotonic()))
            except USER_FAILURES as error:  # One driver's failure must not leave the others moving.
                name = self._host.owners[number].name
                text = f"'{name}' MAY STILL BE MOVING, as its driver failed while shutting it down: {_cause(error)}"
                self._log_finding(Problem("crash", to_seconds(t_ns), text, name))
        self._is_open = False
        self._links.close()
        self._log_journal()
        for finding in self._host.findings(t_ns):
            self._log_finding(finding)

    def on_data(self, stream: str, item: Frame | Message, origin: Origin) -> None:
        if not self._is_open:
            return
        if isinstance(item, Frame):
            self._on_frame(item)
        elif item.subject == DOOR and item.sender not in self._host.agents:
            if self._host.obstacles.has_door_moved(item.sender, door_openness(item)):
                self._call(calls.UpdateDoor(item.sender, door_openness(item)))
        elif item.sender not in self._host.agents:
            raise BadPacket("a packet about another agent")
        elif item.subject == COMMAND:
            self._on_command(item)
        else:
            with blaming_user_code(HilError, _DRIVER_FAILED):
                self._host.agents[item.sender].forward(item)

    def is_genuine(self, order: Order) -> bool:
        """An order to arm or place an agent needs the center's proof, because anybody can publish a heartbeat."""
        if order.action not in OWNER_ACTIONS:
            return True
        return {agent.name for agent in self._addressees(order)} <= set(self._verifier.accept(order.proofs))

    def on_order(self, order: Order) -> None:
        now = time.monotonic()
        t_ns = self._t_ns()
        is_late = self._connection.clock.to_center(time.monotonic_ns()) - order.wall_ns > _ORDER_TIMEOUT_NS
        if order.fault is not None:
            self._call(calls.InjectFault(order.fault))
            return
        if not self._is_open:
            return
        if order.action in OWNER_ACTIONS and (is_late or self._hazard(now)):
            return
        for agent in self._addressees(order):
            if order.action == "place":
                self._place(agent.name, order)
            else:
                self._call(calls.ApplyOrder(agent.name, order.action, now, t_ns))
        if order.action == "arm":
            self._links.update_guard()

    def on_center_heartbeat(self) -> None:
        center = self._connection.center
        if center is not None and (center.halted or center.orders or center.phase == "ended"):
            self._decide()

    def before_heartbeat(self) -> None:
        self._log_journal()

    def heartbeat_fields(self) -> dict[str, Any]:
        linked = self._host.devices[: len(self._links.links)]
        return {"devices": tuple(map(self._status, linked))}

    def write(self, device: int, packet: Packet) -> None:
        self._links.links[device].write(packet)
        self._log_raw(device, packet, time.monotonic(), is_output=True)

    def replugged(self, device: int) -> None:
        self._links.links[device].replugged()

    async def _attach(self, name: str) -> None:
        assignment = self._connection.assignment
        settings = [find_driver(each["driver"]).Settings.model_validate(each) for each in assignment.devices[name]]
        if assignment.fake:
            entry = self._scenario.entry_of(self._scenario.select(name).start)
            settings = await self._links.serve_fakes(entry, settings)
        self._settings[name] = settings
        self._call(calls.Attach(name, time.time(), time.monotonic()))
        if name in assignment.starts:
            self._call(calls.Place(name, assignment.starts[name]))
        for device in self._host.agents[name].devices:
            self._rates.append(RateMeter())
            await self._links.open(device)

    async def _wait_for_standstill(self) -> None:
        """Odometry must count how far a robot coasts, because the next test starts where the robot stops."""
        deadline = time.monotonic() + (0.0 if self._links.fakes else _LONGEST_COAST)
        while (now := time.monotonic()) < deadline:
            if not any(agent.is_moving_on_odometry(now) for agent in self._host.agents.values()):
                return
            self._call(calls.Decide(None, now, self._t_ns(), None, is_paused=True))
            self._links.update_guard()
            await asyncio.sleep(_TICK)

    def _on_frame(self, frame: Frame) -> None:
        entry = self._scenario.entries[frame.entry]
        now = time.monotonic()
        if frame.source == Source.MEASURED and entry.id not in self._host.agents:
            rows = frame.motion[:, [X, Y, Z, VX, VY]].tolist()
            positions = {agent: BodyPosition(*row) for agent, row in zip(frame.agents.tolist(), rows, strict=True)}
            t = now - to_seconds(self._t_ns() - frame.stamp_ns)
            self._call(calls.UpdateBodies(frame.entry, positions, frame.gone.tolist(), t, to_seconds(frame.period_ns)))
        elif entry.id in self._host.agents and not entry.real and len(frame.agents):
            self._call(calls.UpdateController(entry.id, frame.motion[0].tolist(), now))

    def _on_command(self, message: Message) -> None:
        now = time.monotonic()
        age = to_seconds(self._t_ns() - message.stamp_ns)
        if age < -_CENTER_TIMEOUT:
            raise BadPacket("a command from the future")
        try:
            command = parse_command(message.json)
        except ValueError:
            raise BadPacket("an unreadable command") from None
        self._call(calls.SubmitCommand(message.sender, command, now - max(age, 0.0)))
        self._decide(message.sender)

    def _on_link_event(self, device: int, event: LinkEvent, at: float) -> None:
        if not self._is_open:
            return
        t_ns = self._t_ns()
        try:
            self._call(calls.Receive(device, at, time.monotonic(), t_ns, self._clock_runs(t_ns)), event)
        except Exception as error:
            what = repr(event.data[:_SHOWN_BYTES]) if isinstance(event, Packet) else "a change of its link"
            name = self._host.owners[device].name
            raise HilError(f"the driver of '{name}' crashed on {what}: {_cause(error)}") from error
        finally:  # The driver's author needs the input that crashed the decoder, so that is recorded too.
            self._log_raw(device, event, at)

    def _decide(self, agent: str | None = None) -> None:
        center = self._connection.center
        now = time.monotonic()
        if self._is_open:
            is_paused = center is None or center.halted or center.phase != "running"
            self._call(calls.Decide(agent, now, self._t_ns(), self._hazard(now), is_paused, self._links.congested(now)))

    def _tick(self) -> None:
        now = time.monotonic()
        t_ns = self._t_ns()
        self._call(calls.Tick(now, t_ns, self._clock_runs(t_ns)))
        if reason := self._host.lost_device(now):
            raise HilError(reason)

    def _place(self, agent: str, order: Order) -> None:
        x, y, heading = order.goal
        t = to_seconds(order.at_ns)
        was_lost = self._host.agents[agent].has_lost_its_pose
        self._call(calls.Place(agent, (x, y, heading)))
        text = f"an operator stated at {t:.2f} s that '{agent}' was at ({x:g}, {y:g})"
        if was_lost:
            self._log_finding(Note(t, text))
        else:
            self._log_finding(Problem("placed", t, f"{text}, which the checks cannot tell from driving there", agent))

    def _call(self, call: calls.Call, event: LinkEvent | None = None) -> None:
        """Write a call to the journal, make the call, and send its output."""
        self._journal.append(calls.journal_entry(call))
        try:
            outputs = self._host.call(call, event)
        except SystemExit as error:  # It would end the event loop before the devices are stopped.
            raise HilError(_DRIVER_FAILED + describe(error)) from error
        for output in outputs:
            if isinstance(output, Notice):
                self._connection.log_event(self._t_ns(), *output)
            else:
                self._connection.send(output)
        if len(self._journal) >= _MAX_CALLS:
            self._log_journal()

    def _log_journal(self) -> None:
        if entries := self._journal:
            self._journal = []
            self._connection.log(Log.JOURNAL, self._t_ns(), to_json(entries))

    def _log_raw(self, device: int, event: LinkEvent, at: float, is_output: bool = False) -> None:
        agent = self._host.owners[device].name
        driver = self._host.devices[device].settings.driver
        self._connection.log(Log.RAW, self._t_ns(), to_json(raw_record(agent, driver, event, at, is_output)))

    def _log_finding(self, finding: Finding) -> None:
        self._connection.log(for_finding(finding), self._t_ns(), to_json(finding))

    def _addressees(self, order: Order) -> list[AgentDevices]:
        return [agent for agent in self._host.agents.values() if order.first <= agent.entry.first < order.end]

    def _hazard(self, now: float) -> str | None:
        """A hazard for all devices of this host."""
        is_center_silent = self._connection.center_silence() > _CENTER_TIMEOUT
        return self._links.hazard(now) or ("the center could not be heard" if is_center_silent else None)

    def _clock_runs(self, t_ns: int) -> bool:
        """False before the start, and while the run is paused."""
        return t_ns >= 0 and t_ns != self._connection.schedule.until_ns

    def _t_ns(self) -> int:
        connection = self._connection
        return connection.sim_at(time.monotonic_ns()) if connection.clock.is_set else -1

    def _status(self, device: Device) -> DeviceStatus:
        agent = self._host.owners[device.number]
        localizer = agent.localizer
        offset = device.clock.offset
        now = time.monotonic()
        return DeviceStatus(
            agent=agent.name,
            driver=device.settings.driver,
            link=self._links.links[device.number].name,
            fake=bool(self._links.fakes),
            actuator=device.is_actuator,
            armed=device.gate.armed,
            problem=agent.hazard(now) or self._hazard(now),
            fault=device.gate.disarm_reason,
            readings=device.readings,
            errors=device.driver.errors,
            rate=round(self._rates[device.number].rate, 1),
            connected=device.is_connected,
            last_input=repr(device.last_input[:_SHOWN_BYTES])[2:-1],  # without b''
            odometry=localizer.has_odometry and not localizer.has_fixes,
            pose=None if localizer.body is None else localizer.pose,
            skew=None if offset is None else now - offset - to_seconds(self._t_ns()),
        )

    def _measure(self, seconds: float) -> dict[str, Any]:
        fields = {
            "ticks": len(self._lateness),
            "missed_ticks": self._missed_ticks,
            "utilisation": self._busy_seconds / seconds,
            "lateness": percentile_99(self._lateness),
        }
        self._lateness = []
        self._missed_ticks = 0
        self._busy_seconds = 0.0
        for device, meter in zip(self._host.devices, self._rates, strict=True):
            meter.count(device.readings, seconds)
        return fields | self.heartbeat_fields()

    def _not_ready(self, device: Device, waited: float) -> InputError:
        kind = link_type(device.settings)
        name = self._host.owners[device.number].name
        is_there = kind.shows_presence or self._links.fakes or (device.last_input and device.driver.available)
        where = f"device '{name}' on {self._links.links[device.number].name} is not ready after {waited:g} s"
        message = f"{where}: {device.hazard(time.monotonic())}. Check that it is on, and check {kind.keys_to_check}."
        return InputError(message) if is_there else DeviceAbsent(message)


def _cause(error: BaseException) -> str:
    return str(error) if isinstance(error, HilError) else describe(error)
