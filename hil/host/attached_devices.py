"""A host's devices with their links, under either clock. It turns what happens into calls, and journals them."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from hil.core.beams import is_measured
from hil.core.errors import DeviceAbsent, HilError, InputError
from hil.core.findings import Finding, Note, Problem
from hil.core.messages import COMMAND, DOOR, Frame, Message, Source, door_openness, to_json
from hil.core.orders import Order
from hil.core.time import to_seconds
from hil.core.user_code.failures import USER_FAILURES, blaming_user_code, describe
from hil.hardware import calls
from hil.hardware.agent_devices import AgentDevices, Notice
from hil.hardware.device import Device
from hil.hardware.driver import Packet
from hil.hardware.drivers import find_driver
from hil.hardware.host_devices import HostDevices
from hil.hardware.links import Link, LinkEvent
from hil.hardware.links.types import link_type
from hil.hardware.raw_records import raw_record
from hil.hardware.readings import parse_command
from hil.hardware.settings import DeviceSettings
from hil.host.connection import CenterConnection
from hil.host.timing import RateMeter
from hil.models.lift import LIFT
from hil.wire.codec import BadPacket
from hil.wire.host_protocol import DeviceStatus
from hil.wire.topics import Log, for_finding

DEVICE_TICK = 0.02  # seconds

_DRIVER_FAILED = "a driver failed: "
_LONGEST_LEAD = 0.25  # seconds by which a command's stamp may be ahead of this host's clock
_MAX_CALLS = 100  # in one record of the journal
_SHOWN_BYTES = 60  # of a device's input, in a status or an error message


class DeviceLoop(Protocol):
    """What drives the devices."""

    def now(self) -> float:
        """Seconds on the devices' monotonic clock."""

    def t_ns(self) -> int:
        """The run's time, which is negative before the start."""

    def decide(self, agent: str | None = None) -> None: ...

    def send(self, output: Frame | Message | Notice) -> None: ...

    def on_written(self, device: int, packet: Packet) -> None:
        """A driver's packet has been given to its link."""


class AttachedDevices:
    def __init__(self, connection: CenterConnection, loop: DeviceLoop) -> None:
        self._connection = connection
        self._assignment = connection.assignment
        self._loop = loop
        self._settings: dict[str, list[DeviceSettings]] = {}
        self.host = HostDevices(self._assignment.scenario, self._settings, self)
        self.links: list[Link] = []
        """By the devices' numbers. The loop adds each device's link."""
        self._journal: list[list[Any]] = []
        self._rates: list[RateMeter] = []
        self._logged_drives: dict[str, tuple[float, float]] = {}

    def settings_of(self, name: str) -> list[DeviceSettings]:
        return [find_driver(each["driver"]).Settings.model_validate(each) for each in self._assignment.devices[name]]

    def is_faked(self, settings: DeviceSettings) -> bool:
        return self._assignment.fake and not settings.is_program()

    def attach(self, name: str, settings: list[DeviceSettings], unix_time: float) -> AgentDevices:
        self._settings[name] = settings
        self._rates += [RateMeter() for _ in settings]
        self.call(calls.Attach(name, unix_time, self._loop.now()))
        if name in self._assignment.starts:
            self.call(calls.Place(name, self._assignment.starts[name]))
        return self.host.agents[name]

    def are_ready(self, waited: float) -> bool:
        """Raises `InputError` if a device has taken too long."""
        now = self._loop.now()
        times = (device.driver.startup_time for device in self.host.devices)
        timeout = max(self._assignment.timeouts.first_answer if each == math.inf else each for each in times)
        unready = next((device for device in self.host.devices if device.hazard(now)), None)
        if unready is not None and waited > timeout:
            raise self._not_ready(unready, timeout)
        return unready is None

    def call(self, call: calls.Call, event: LinkEvent | None = None) -> None:
        """Write a call to the journal, make the call, and send its output."""
        if self._assignment.is_recorded:
            self._journal.append(calls.journal_entry(call))
        try:
            outputs = self.host.call(call, event)
        except SystemExit as error:  # It would end the event loop before the devices are stopped.
            raise HilError(_DRIVER_FAILED + describe(error)) from error
        for output in outputs:
            self._loop.send(output)
        if isinstance(call, calls.Decide) and self._assignment.is_recorded:
            self._log_drives(self.host.agents if call.agent is None else [call.agent])
        if len(self._journal) >= _MAX_CALLS:
            self.log_journal()

    def receive(self, call: calls.Receive, event: LinkEvent) -> None:
        try:
            self.call(call, event)
        except Exception as error:
            what = repr(event.data[:_SHOWN_BYTES]) if isinstance(event, Packet) else "a change of its link"
            name = self.host.owners[call.device].name
            raise HilError(f"the driver of '{name}' crashed on {what}: {_cause(error)}") from error
        finally:  # The driver's author needs the input that crashed the decoder, so that is recorded too.
            self._log_raw(call.device, event, call.at)

    def tick(self, call: calls.Tick) -> None:
        self.call(call)
        if reason := self.host.lost_device(call.now):
            raise HilError(reason)

    def wants(self, item: Frame | Message) -> bool:
        """Whether an item concerns these devices. A paced host's subscriptions make the same choice."""
        if isinstance(item, Frame):
            return self._is_controlled(item) or self.host.watches(item)
        if item.subject == LIFT and item.sender in self.host.obstacles.cars.by_name:
            return True
        if (agent := self.host.agents.get(item.sender)) is None:
            return item.subject == DOOR
        return item.subject == COMMAND or agent.forwards(item.subject)

    def add_item(self, item: Frame | Message) -> None:
        """Pass on a frame or a message of the run. Raises `BadPacket`."""
        if isinstance(item, Frame):
            self._add_frame(item)
        elif item.subject == DOOR and item.sender not in self.host.agents:
            if self.host.obstacles.has_door_moved(item.sender, door_openness(item)):
                self.call(calls.UpdateDoor(item.sender, door_openness(item)))
        elif update := self.host.car_update(item):
            self.call(update)
        elif item.sender not in self.host.agents:
            raise BadPacket("a packet about another agent")
        elif item.subject == COMMAND:
            self._add_command(item)
        elif not is_measured(item.json):
            with blaming_user_code(HilError, _DRIVER_FAILED):
                self.call(calls.Forward(item.sender, item.subject), Packet(item.json))

    def addressees(self, order: Order) -> list[AgentDevices]:
        return [agent for agent in self.host.agents.values() if order.first <= agent.entry.first < order.end]

    def obey(self, order: Order) -> Iterator[Finding]:
        """Carry out an order, and yield what the verdict must know of it."""
        if order.fault is not None:
            self.call(calls.InjectFault(order.fault))
            return
        for agent in self.addressees(order):
            if order.action == "place":
                yield self._place(agent, order)
            else:
                self.call(calls.ApplyOrder(agent.name, order.action, self._loop.now(), self._loop.t_ns()))

    def shut_down(self) -> None:
        for number in range(len(self.links)):
            try:
                self.call(calls.ShutDown(number, self._loop.now()))
            except USER_FAILURES as error:  # One driver's failure must not leave the others moving.
                name = self.host.owners[number].name
                text = f"'{name}' MAY STILL BE MOVING, as its driver failed while shutting it down: {_cause(error)}"
                self.log_finding(Problem("crash", to_seconds(max(self._loop.t_ns(), 0)), text, name))

    def log_journal(self) -> None:
        if entries := self._journal:
            self._journal = []
            self._log(Log.JOURNAL, entries)

    def log_finding(self, finding: Finding) -> None:
        self._log(for_finding(finding), finding)

    def count_readings(self, seconds: float) -> None:
        """Update the devices' rates. `seconds` have passed on their clock since the last call."""
        for device, meter in zip(self.host.devices, self._rates, strict=True):
            meter.count(device.readings, seconds)

    def statuses(self, hazard: str | None = None) -> tuple[DeviceStatus, ...]:
        """`hazard` is one for all devices of this host."""
        return tuple(self._status(device, hazard) for device in self.host.devices[: len(self.links)])

    def write(self, device: int, packet: Packet) -> None:
        self.links[device].write(packet)
        self._loop.on_written(device, packet)
        self._log_raw(device, packet, self._loop.now(), is_output=True)

    def replugged(self, device: int) -> None:
        self.links[device].replugged()

    def _is_controlled(self, frame: Frame) -> bool:
        agent = self.host.agents.get(self._assignment.scenario.entries[frame.entry].id)
        return agent is not None and bool(agent.controllers and len(frame.agents)) and frame.source != Source.MEASURED

    def _add_frame(self, frame: Frame) -> None:
        entry = self._assignment.scenario.entries[frame.entry]
        now = self._loop.now()
        if update := self.host.body_update(frame, now, self._loop.t_ns()):
            self.call(update)
        if self._is_controlled(frame):
            self.call(calls.UpdateController(entry.id, frame.motion[0].tolist(), now, frame.stamp_ns))

    def _add_command(self, message: Message) -> None:
        age = to_seconds(self._loop.t_ns() - message.stamp_ns)
        if age < -_LONGEST_LEAD:
            raise BadPacket("a command from the future")
        try:
            command = parse_command(message.json)
        except ValueError:
            raise BadPacket("an unreadable command") from None
        self.call(calls.SubmitCommand(message.sender, command, self._loop.now() - max(age, 0.0)))
        self._loop.decide(message.sender)

    def _place(self, agent: AgentDevices, order: Order) -> Finding:
        x, y, heading = order.goal
        t = to_seconds(order.at_ns)
        was_lost = agent.has_lost_its_pose
        self.call(calls.Place(agent.name, (x, y, heading)))
        text = f"an operator stated at {t:.2f} s that '{agent.name}' was at ({x:g}, {y:g})"
        if was_lost:
            return Note(t, text)
        return Problem("placed", t, f"{text}, which the checks cannot tell from driving there", agent.name)

    def _log_drives(self, names: Iterable[str]) -> None:
        """Record each change of the speed and the turn rate that leave an agent's gate."""
        for name in names:
            drive = self.host.agents[name].drive
            v, w = (0.0, 0.0) if drive is None else (drive.v, drive.w)
            if (v, w) != self._logged_drives.get(name, (0.0, 0.0)):
                self._logged_drives[name] = (v, w)
                self._log(Log.GATE, {"agent": name, "v": v, "w": w})

    def _log_raw(self, device: int, event: LinkEvent, at: float, is_output: bool = False) -> None:
        if self._assignment.is_recorded:
            agent = self.host.owners[device].name
            self._log(Log.RAW, raw_record(agent, self.host.devices[device].settings.driver, event, at, is_output))

    def _log(self, stream: Log, body: object) -> None:
        self._connection.log(stream, max(self._loop.t_ns(), self._assignment.start_ns), to_json(body))

    def _status(self, device: Device, hazard: str | None) -> DeviceStatus:
        agent = self.host.owners[device.number]
        localizer = agent.localizer
        offset = device.clock.offset
        now = self._loop.now()
        return DeviceStatus(
            agent=agent.name,
            driver=device.settings.driver,
            link=self.links[device.number].name,
            fake=self.is_faked(device.settings),
            actuator=device.is_actuator,
            armed=device.gate.armed,
            problem=agent.hazard(now) or hazard,
            fault=device.gate.disarm_reason,
            readings=device.readings,
            errors=device.driver.errors,
            rate=round(self._rates[device.number].rate, 1),
            connected=device.is_connected,
            last_input=repr(device.last_input[:_SHOWN_BYTES])[2:-1],  # without b''
            odometry=localizer.has_odometry and not localizer.has_fixes,
            pose=None if localizer.body is None else localizer.pose,
            skew=None if offset is None else now - offset - to_seconds(self._loop.t_ns()),
        )

    def _not_ready(self, device: Device, waited: float) -> InputError:
        kind = link_type(device.settings)
        name = self.host.owners[device.number].name
        is_heard = device.last_input and device.driver.available
        is_there = kind.shows_presence or self.is_faked(device.settings) or is_heard
        where = f"device '{name}' on {self.links[device.number].name} is not ready after {waited:g} s"
        to_check = f"that it is on, and check {kind.keys_to_check}"
        if self.is_faked(device.settings):
            to_check = "what its firmware sends" if device.settings.emulation() else "what its fake sends"
        message = f"{where}: {device.hazard(self._loop.now())}. Check {to_check}."
        return InputError(message) if is_there else DeviceAbsent(message)


def _cause(error: BaseException) -> str:
    return str(error) if isinstance(error, HilError) else describe(error)
