"""The testbed as the master control of a real vehicle. It reads the vehicle's messages and decides its availability.

Until the first command the driver only listens, because the vehicle may be working for another master.
"""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from hil.core.random import hash_text
from hil.core.scenario import Entry
from hil.core.settings import Number
from hil.core.world import World
from hil.hardware.driver import Driver, Packet
from hil.hardware.drivers.vda5050 import reports
from hil.hardware.drivers.vda5050.actions import ID_PREFIX, ActionSender, instant_actions
from hil.hardware.drivers.vda5050.channel import Channel, Spelling, Vda5050Settings, subject_of
from hil.hardware.drivers.vda5050.dispatcher import Dispatcher
from hil.hardware.drivers.vda5050.map_change import MapChange
from hil.hardware.drivers.vda5050.polling import LONGEST_SILENCE, Polling
from hil.hardware.drivers.vda5050.pose_check import PoseCheck
from hil.hardware.drivers.vda5050.reports import StateReport, Unreadable
from hil.hardware.readings import Command, Drive, Pose, Reading

_EMERGENCY_STOP = "its emergency stop is active"
_MOST_NEW_ALERTS = 5  # at one time


class Vda5050MasterSettings(Vda5050Settings):
    release: Annotated[Number, Field(ge=0.2, le=50)] = 1.0
    spelling: tuple[Spelling, ...] = ()
    """The keys that the vehicle expects in place of the standard keys."""


class Vda5050Master(Driver[Vda5050MasterSettings]):
    Settings = Vda5050MasterSettings
    fake = "hil.hardware.fakes.vda5050:FakeVehicle"
    kinds = ("robot",)
    accepts = Drive
    steers_itself = True
    startup_time = LONGEST_SILENCE + 3

    def __init__(self, settings: Vda5050MasterSettings) -> None:
        super().__init__(settings)
        self._channel = Channel(self, settings.spelling)
        self._sender = ActionSender(self._channel)
        self._polling = Polling(self._sender, settings.stale_after)
        self._check = PoseCheck()
        self._dispatcher = Dispatcher(settings.release, self._channel, self._sender, self._check)
        self._maps = settings.known_maps()
        self._map_change = MapChange(self._maps)
        self._pose: Pose | None = None
        """On the vehicle's present map."""
        self._is_online = True
        self._is_localized = True
        self._has_commanded = False
        self._is_stopped = False
        self._hazards: list[str] = []
        self._warnings: list[str] = []
        self._alerted: set[str] = set()

    def check_scenario(self, entry: Entry, world: World) -> None:
        self._maps.check_scenario(entry, world)

    def attach(self, entry: Entry, world: World) -> None:
        self._map_change.start_on(self._maps.of_start(entry, world))

    def topics(self) -> list[str]:
        return [self._channel.topic(name) for name in ("state", "visualization", "connection")]

    def emergency_stop(self) -> list[Packet]:
        """A pause, and a cancel for vehicles that cannot pause.

        A vehicle skips an action whose id it knows. So the ids are made from the date, and differ between runs.
        """
        run_id = f"{hash_text(repr(self.start_date)) % 2**48:012x}"
        message = instant_actions(f"{ID_PREFIX}{run_id}", "startPause", "cancelOrder")
        channel = Channel(self, self.settings.spelling)  # A separate channel leaves no gap in the `headerId` numbers.
        return [channel.packet("instantActions", message, self.start_date)]

    def command_topics(self) -> set[str]:
        return {self._channel.topic(name) for name in ("order", "instantActions")}

    def opened(self, now: float) -> None:
        self._pose = None
        self._sender.opened(self.unix_time(now))
        self._polling.opened(now)
        self._dispatcher.forget()
        self._update_availability(now)

    def tick(self, now: float) -> None:
        if self._is_stopped:
            self._dispatcher.stop(now)
        if self._is_online and self._has_commanded:
            self._polling.ask_if_needed(self._dispatcher.is_under_way, now)
        elif self._is_online and self.settings.commanded:
            self._polling.ask_for_first_position(now)
        self._update_availability(now)

    def received(self, packet: Packet, now: float) -> list[Reading]:
        subject = subject_of(packet)
        if packet.retained and subject != "connection":
            return self.reject(f"a retained {subject}, of unknown age")
        try:
            readings = self._read(subject, reports.read_object(packet.data), now)
        except Unreadable as error:
            readings = self.reject(f"an unreadable {subject} ({error})")
            if subject == "state":
                self._polling.unreadable(str(error), now)
                if reports.mentions_emergency_stop(packet.data):
                    self._hazards = [_EMERGENCY_STOP]
        self._update_availability(now)
        return readings

    def command(self, command: Command, now: float) -> None:
        assert isinstance(command, Drive)
        self._has_commanded = True
        self._is_stopped = False
        if self._pose is None or not self.available:
            self._dispatcher.stop(now)
            return
        top_speed = min(command.top_speed or self.settings.limits.speed, self.settings.limits.speed)
        corners = (self._map_change.current.from_device(Pose(*point)) for point in command.route)
        drive = replace(command, top_speed=top_speed, route=tuple((corner.x, corner.y) for corner in corners))
        if self._map_change.is_right(self.floor_status):
            self._dispatcher.follow(drive, self._pose, self._polling.is_crowded, now)
        elif request := self._map_change.request(self._pose, self.floor_status, bool(drive.route), now):
            self._dispatcher.send_without_order(request, drive, self._pose, now)
        else:
            self._dispatcher.stop(now)

    def stop(self, now: float) -> None:
        if self._has_commanded:
            self._is_stopped = True
            self._dispatcher.stop(now)

    def closing(self, now: float) -> None:
        if self._has_commanded:
            self._dispatcher.close(now)

    def _read(self, subject: str, body: dict[str, Any], now: float) -> list[Reading]:
        if subject == "connection":
            was_online = self._is_online
            self._is_online = reports.read_is_online(body)
            if self._is_online != was_online:
                self.opened(now)
            return []
        if subject == "state":
            state = reports.read_state(body)
            self._sender.observe(state)
            self._polling.observe(state, now)
            self._dispatcher.observe(state, now)
            self._map_change.observe(state)
            self._hazards = _hazards(state)
            self._warnings = _warnings(state)
        return self._read_pose(subject, body, now)

    def _read_pose(self, subject: str, body: dict[str, Any], now: float) -> list[Reading]:
        if (position := reports.read_position(body)) is None:
            is_expected = self._pose is None or "agvposition" in body
            return self.reject(f"a {subject} without a usable agvPosition") if is_expected else []
        if position.is_initialized is not None:
            self._is_localized = position.is_initialized
        if not self._is_localized:
            self._pose = None
            return self.reject("the vehicle does not know where it is")
        if (its_map := self._map_change.read(position.map_id, self.floor_status)) is None:
            self._pose = None
            return self.reject(self._map_change.contradiction(position.map_id, self.floor_status))
        self._dispatcher.use_map(its_map.id)
        self._polling.located(now)
        self._check.add(position, subject, self._dispatcher.says_it_drives, now)
        state = self._dispatcher.state
        velocity = self._check.velocity(position, is_driving=state is None or state.driving)
        self._pose = Pose(position.x, position.y, position.theta, stamp=position.stamp, velocity=velocity)
        return [] if self._polling.problem(now) or self._check.problem else [its_map.to_device(self._pose)]

    def _update_availability(self, now: float) -> None:
        """Set `available`, and add an alert for each new warning."""
        problems = [
            *self._hazards,
            self._check.problem,
            self._polling.problem(now),
            self._dispatcher.problem,
            self._map_change.problem,
        ]
        reasons = list(filter(None, problems)) if self._is_online else []
        self.available = self._is_online and not reasons
        self.unavailable_because = reasons[0] if reasons else "it is not online"
        warnings = {*self._hazards, *self._warnings, *self._dispatcher.warnings(now)}
        self.alerts += sorted(warnings - self._alerted)[:_MOST_NEW_ALERTS]
        self._alerted = warnings


def _hazards(state: StateReport) -> list[str]:
    """The reasons why the vehicle cannot accept orders."""
    found = [_EMERGENCY_STOP] if state.emergency_stop else []
    found += [f"it has the fatal error {error.type}" for error in state.errors if error.is_fatal]
    if state.mode not in ("AUTOMATIC", "SEMIAUTOMATIC", ""):
        found.append(f"it is in {state.mode} mode")
    return found


def _warnings(state: StateReport) -> list[str]:
    found = [
        f"it reports {error.type}: {error.description[:200]}".removesuffix(": ")
        for error in state.errors
        if not error.is_about_an_action  # A repeated pause or cancel causes such an error.
    ]
    if state.field_violation:
        found.append("something is in its protective field")
    if state.node_ids and not state.order_id.startswith(ID_PREFIX):
        found.append("it is working on an order from another master")
    return found
