"""The testbed as the master control of a real vehicle.

The protocol has no acknowledgements and no watchdog. So the driver compares what the mind wants with the vehicle's
latest state, and says again whatever has not taken effect. These rules hold:

- No more than `release` metres are ever released, for that is how far the vehicle goes if all else dies.
- A stop pauses the vehicle and voids its order. The pause is lifted only once the vehicle holds a newer one.
- It neither cancels someone else's order nor lifts a pause that someone else began while it was driving.
"""

import contextlib
import itertools
import math
from datetime import datetime
from typing import Annotated

from pydantic import Field, ValidationError

from hil.core.random import hash_text
from hil.core.settings import Number
from hil.hardware.driver import Driver, Packet
from hil.hardware.drivers.vda5050.channel import Channel, Vda5050Settings, subject_of, without_timestamp
from hil.hardware.drivers.vda5050.messages import (
    Action,
    Connection,
    InstantActions,
    NodePosition,
    Order,
    State,
    Visualization,
    first_fault,
)
from hil.hardware.drivers.vda5050.routes import Point, extended, new_order, project, stretch
from hil.hardware.readings import Command, Drive, Pose, Reading

_OURS = "hil-"  # begins the id of every order, in this run or an earlier one
_RESEND = 0.5  # seconds
_ANSWER_TIMEOUT = 2.0
_POLL_INTERVAL = 0.25
_ORDER_INTERVAL = 0.2
_CRAWL = 0.03  # m/s; a mind that asks for less wants to hold, until it asks for twice as much
_ASTRAY = 0.3  # metres between the released path and the mind's route
_FACING = 0.5  # radians between the heading and the route, beyond which a mind may be waiting for a turn


class Vda5050MasterSettings(Vda5050Settings):
    release: Annotated[Number, Field(ge=0.2, le=50)] = 1.0


class Vda5050Master(Driver[Vda5050MasterSettings]):
    Settings = Vda5050MasterSettings
    fake = "hil.hardware.fakes.vda5050:FakeVehicle"
    kinds = ("robot",)
    accepts = Drive
    steers_itself = True

    def __init__(self, settings: Vda5050MasterSettings) -> None:
        super().__init__(settings)
        self._channel = Channel(settings, self.write)
        self._series, self._numbers = "", itertools.count(1)
        self._state: State | None = None
        self._pose: Pose | None = None
        self._is_online = True
        self._complaints: set[str] = set()
        self._polled_at = -math.inf
        self._order: Order | None = None
        """The latest that was sent, unless it is void."""
        self._is_taken = False
        self._ordered_at = self._order_sent_at = -math.inf
        self._asked, self._asked_at = "", -math.inf
        self._is_in_charge = self._is_stopped = self._is_going = self._wants_pause = False
        self._may_resume = True  # An earlier run leaves the vehicle paused.

    def topics(self) -> list[str]:
        return [self._channel.topic(name) for name in ("state", "visualization", "connection")]

    def without_wall_clock(self, data: bytes) -> bytes:
        return without_timestamp(data)

    def opened(self, now: float) -> None:
        # The time sets this run's ids apart from an earlier run's. Unlike a random number, it is the same in a rerun.
        self._series = self._series or f"{hash_text(repr(now)) % 2**32:08x}"
        self._state = self._pose = self._order = None
        self._asked_at = -math.inf

    def tick(self, now: float) -> None:
        if self._is_stopped:
            self._pause(now)
        if self._is_online and now - self._polled_at > _POLL_INTERVAL:
            self._polled_at = now
            self._send_action("stateRequest")

    def received(self, packet: Packet, now: float) -> list[Reading]:
        subject = subject_of(packet)
        try:
            if subject == "connection":
                self._is_online = Connection.model_validate_json(packet.data).connection_state == "ONLINE"
                self._take_state(self._state if self._is_online else None)
                return []
            if packet.retained:
                return self.reject(f"a retained {subject}, of unknown age")
            report = (State if subject == "state" else Visualization).model_validate_json(packet.data)
        except ValidationError as error:
            return self.reject(f"an unreadable {subject} ({first_fault(error)})")
        if isinstance(report, State):
            self._take_state(report)
        return self._locate(report, now)

    def command(self, command: Command, now: float) -> None:
        assert isinstance(command, Drive)
        self._is_in_charge, self._is_stopped = True, False
        if (state := self._state) is None or (pose := self._pose) is None:
            self._pause(now)
            return
        path = [(pose.x, pose.y), *stretch([(pose.x, pose.y), *command.route], 0, self.settings.release + _ASTRAY)]
        crawl = min(_CRAWL, self.settings.limits.speed / 10) * (1 if self._is_going else 2)
        self._is_going = len(path) > 1 and command.v > crawl
        turn = None if self._is_going else _turn_awaited(command, pose, path)
        if not self._is_going and turn is None:
            if self._order is not None or state.node_states:
                self._pause(now)
        elif self._order is not None and not self._is_taken:
            self._insist(self._order, now)
        elif not state.node_states:
            self._begin(path, turn, now)
        elif self._order is not None and self._carry_on(self._order, path, turn, now):
            self._resume(now)
        elif state.order_id.startswith(_OURS):
            self._order = None
            self._ask("cancelOrder", now)

    def stop(self, now: float) -> None:
        if self._is_in_charge:  # Until then it only watches, and the vehicle may be working for someone else.
            self._order, self._is_going, self._is_stopped, self._may_resume = None, False, True, True
            self._pause(now)

    def closing(self, now: float) -> None:
        if self._is_in_charge and (self._state is None or self._state.order_id.startswith(_OURS)):
            self._send_action("cancelOrder")

    def _take_state(self, state: State | None) -> None:
        self._state = state
        if self._order is not None:
            is_held = state is not None and state.name == self._order.name
            if self._is_taken and not (is_held and state and state.node_states):
                self._order = None  # It is done, or the vehicle has lost it.
            self._is_taken = is_held
        obstacles = [] if state is None else _obstacles(state)
        self.available = self._is_online and not obstacles
        complaints = {*obstacles, *(() if state is None else _warnings(state))}
        if state is not None and state.paused and not self._may_resume:
            complaints.add("someone else has paused it")
        self.alerts += sorted(complaints - self._complaints)[:5]
        self._complaints = complaints

    def _locate(self, report: Visualization, now: float) -> list[Reading]:
        if (position := report.agv_position) is None:
            return self.reject("a state without agvPosition") if self._pose is None else []
        if not position.position_initialized:
            self._pose = None
            return self.reject("the vehicle does not know where it is")
        if position.map_id != self.settings.map_id:
            self._pose = None
            return self.reject(f"the vehicle is on the map {position.map_id!r}; `map_id` is {self.settings.map_id!r}")
        if self._state is not None:
            self._polled_at = now  # A vehicle that reports often enough by itself is not asked.
        self._pose = Pose(position.x, position.y, math.remainder(position.theta, math.tau), stamp=_stamp(report))
        return [self._pose]

    def _begin(self, path: list[Point], turn: float | None, now: float) -> None:
        if now - self._ordered_at >= _ORDER_INTERVAL:
            here = self._place(path[0], deviation=_ASTRAY)
            ahead = [self._place(point) for point in stretch(path, 0, self.settings.release)]
            places = [here, *ahead] if turn is None else [here, self._place(path[0], theta=turn)]
            self._issue(new_order(self._new_id(), places, self.settings.limits.speed), now)

    def _carry_on(self, order: Order, path: list[Point], turn: float | None, now: float) -> bool:
        """Release more when half is used up. Returns whether the order still fits what the mind wants."""
        end, release = order.nodes[-1].node_position, self.settings.release
        assert end is not None
        if turn is not None:
            return end.theta is not None and abs(math.remainder(end.theta - turn, math.tau)) < _FACING
        aside, released = project(end.point, path)
        if aside > _ASTRAY:
            return False
        if released <= release / 2 and (points := stretch(path, released, release)):
            self._issue(extended(order, [self._place(point) for point in points], self.settings.limits.speed), now)
        return True

    def _place(self, point: Point, theta: float | None = None, deviation: float | None = None) -> NodePosition:
        x, y = round(point[0], 3), round(point[1], 3)
        return NodePosition(x=x, y=y, map_id=self.settings.map_id, theta=theta, deviation=deviation)

    def _issue(self, order: Order, now: float) -> None:
        self._order, self._is_taken, self._ordered_at, self._order_sent_at = order, False, now, now
        self._channel.send("order", order)

    def _insist(self, order: Order, now: float) -> None:
        if now - self._ordered_at > _ANSWER_TIMEOUT:
            self._order = None
            self.reject(f"order {order.order_id} was not accepted")
        elif now - self._order_sent_at > _RESEND:
            self._order_sent_at = now
            self._channel.send("order", order)

    def _is_paused(self) -> bool:
        if self._state is None:
            return False
        return self._wants_pause if self._state.paused is None else self._state.paused  # The key is optional.

    def _pause(self, now: float) -> None:
        is_resuming = self._asked == "stopPause" and now - self._asked_at < _ANSWER_TIMEOUT
        drives_on = self._state is not None and self._state.paused is None and self._state.driving
        if is_resuming or drives_on or not self._is_paused():
            self._wants_pause = self._may_resume = True
            self._ask("startPause", now)

    def _resume(self, now: float) -> None:
        if not self._is_paused():
            self._may_resume &= now - self._asked_at < _ANSWER_TIMEOUT  # A pause of its own may be on the way.
        elif self._may_resume:
            self._ask("stopPause", now)
        self._wants_pause = False

    def _ask(self, action: str, now: float) -> None:
        if action != self._asked or now - self._asked_at > _RESEND:
            self._asked, self._asked_at = action, now
            self._send_action(action)

    def _new_id(self) -> str:
        return f"{_OURS}{self._series}-{next(self._numbers)}"

    def _send_action(self, action: str) -> None:
        actions = [Action(action_type=action, action_id=self._new_id(), blocking_type="NONE")]
        self._channel.send("instantActions", InstantActions(actions=actions))


def _turn_awaited(drive: Drive, pose: Pose, path: list[Point]) -> float | None:
    """The bearing of the route, if the mind is turning on the spot and the vehicle faces elsewhere."""
    if len(path) < 2 or drive.w == 0 or pose.heading is None:
        return None
    bearing = math.atan2(path[1][1] - pose.y, path[1][0] - pose.x)
    return bearing if abs(math.remainder(bearing - pose.heading, math.tau)) > _FACING else None


def _obstacles(state: State) -> list[str]:
    """Why the vehicle cannot take orders."""
    found = [f"it has the fatal error {error.error_type}" for error in state.errors if error.error_level == "FATAL"]
    if state.safety_state.e_stop != "NONE":
        found.append("its emergency stop is active")
    if state.operating_mode not in ("AUTOMATIC", "SEMIAUTOMATIC"):
        found.append(f"it is in {state.operating_mode} mode")
    return found


def _warnings(state: State) -> list[str]:
    found = [
        f"it reports {error.error_type}: {error.error_description[:200]}"
        for error in state.errors
        if all(reference.reference_key != "actionId" for reference in error.error_references)  # as a repeat earns
    ]
    if state.node_states and not state.order_id.startswith(_OURS):
        found.append("it is working on an order from another master")
    return found


def _stamp(report: Visualization) -> float | None:
    """A stamp in whole seconds says less than the time of arrival does."""
    with contextlib.suppress(ValueError, OverflowError):
        if "." in report.timestamp:
            return datetime.fromisoformat(report.timestamp).timestamp()
    return None
