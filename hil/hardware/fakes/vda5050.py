"""A VDA 5050 vehicle, and a fleet manager."""

import contextlib
import itertools
import math
from collections import deque

from pydantic import ValidationError

from hil.core.dynamics import clamp
from hil.core.scenario import Entry
from hil.core.world import World
from hil.hardware.driver import Fake, Packet, misbehaviour
from hil.hardware.drivers.vda5050.channel import Channel, Vda5050Settings
from hil.hardware.drivers.vda5050.messages import Action, NodePosition, State
from hil.hardware.drivers.vda5050.order_book import Task
from hil.hardware.drivers.vda5050.routes import new_order
from hil.hardware.drivers.vda5050.vehicle import Vda5050Vehicle, Vda5050VehicleSettings
from hil.hardware.fakes.stopwatch import Stopwatch
from hil.hardware.fakes.wheels import Wheels
from hil.hardware.localization.odometry import Odometry
from hil.hardware.readings import Drive, Pose

_TRIP_LENGTH = 1.0  # metres
_DELAY = 0.1  # seconds before the vehicle acts on a message
_GENTLE_BEND = 0.3  # radians. The vehicle stops before a sharper bend.


class _Onboard(Vda5050Vehicle):
    """The vehicle's own software. It has no model of the world, and gives its poses on the last map that it got."""

    precision = 0.005

    def __init__(self, settings: Vda5050Settings, body: Odometry) -> None:
        shared = {key: getattr(settings, key) for key in Vda5050Settings.model_fields}
        shared["maps"] = {floor: each.id for floor, each in settings.maps.items()}
        super().__init__(Vda5050VehicleSettings(**shared))
        self._body = body

    def place(self, pose: Pose, map_id: str) -> None:
        self._body.x, self._body.y, self._body.heading = pose.x, pose.y, pose.heading or 0.0
        self.book.map = self._maps.by_id[map_id]
        self._pose = pose

    def _run_instant_action(self, action: Action, now: float) -> None:
        match action.action_type, _parameters_of(action):
            case "initPosition", {"x": float(x), "y": float(y), "theta": float(theta), "mapId": str(map_id)} if (
                map_id in self._maps.by_id
            ):
                self.place(Pose(x, y, theta), map_id)
                self.book.add_task(Task(action, 0.0, "FINISHED"))
            case _:
                super()._run_instant_action(action, now)


def _parameters_of(action: Action) -> dict[str, object]:
    listed = action.action_parameters if isinstance(action.action_parameters, list) else []
    return {str(each.get("key")): each.get("value") for each in listed if isinstance(each, dict)}


class FakeVehicle(Fake[Vda5050Settings]):
    """A vehicle that turns on the spot, and then drives straight to the next node, within the bench's limits.

    Like a real vehicle, it acts on a message only after a delay, and takes time to start and to stop.
    """

    def __init__(self, settings: Vda5050Settings, pose: tuple[float, float, float] = (0, 0, 0)) -> None:
        super().__init__(settings, pose)
        self.body = Odometry(*pose)
        self.wheels = Wheels()
        """The wheels only give the speeds. The vehicle's control keeps it on its line, and stops it at its node."""
        self._onboard = _Onboard(settings, self.body)
        self._stopwatch = Stopwatch()
        self._speed = 0.0
        self._frozen: Pose | None = None
        self._inbox: deque[tuple[float, Packet]] = deque()

    def attach(self, entry: Entry, world: World) -> None:
        start = self.settings.known_maps().of_start(entry, world)
        self._onboard.place(start.from_device(Pose(*self.start)), start.id)

    def set_date(self, unix_time: float, now: float) -> None:
        super().set_date(unix_time, now)
        self._onboard.set_date(unix_time, now)

    def topics(self) -> list[str]:
        return [topic for topic in self._onboard.topics() if not topic.endswith("/state")]

    def will(self) -> Packet:
        return self._onboard.will()

    def opened(self, now: float) -> None:
        self._onboard.opened(now)
        self.tick(now)

    def received(self, packet: Packet, now: float) -> None:
        self._inbox.append((now + _DELAY, packet))

    @misbehaviour
    def frozen_pose(self, now: float) -> None:
        self._frozen = Pose(self.body.x, self.body.y, self.body.heading)

    def take_output(self) -> list[Packet]:
        return self._onboard.take_output()

    def tick(self, now: float) -> None:
        dt = self._stopwatch.lap(now)
        turn_rate = self._move(now, dt) if dt > 0 else 0.0
        pose = self._frozen or Pose(self.body.x, self.body.y, self.body.heading)
        self._onboard.inform(pose, self.wheels.speeds[0], turn_rate, now)
        while self._inbox and self._inbox[0][0] <= now:
            self._onboard.received(self._inbox.popleft()[1], now)
        self._onboard.tick(now)

    def _move(self, now: float, dt: float) -> float:
        """Returns the turn rate."""
        body = self.body
        limits = self.settings.limits
        target = self._onboard.book.target
        goal = self._onboard.goal
        away = math.inf
        bearing = body.heading
        if target is not None:
            away = math.dist(target.point, (body.x, body.y))
            if away > _Onboard.precision:
                bearing = math.atan2(target.y - body.y, target.x - body.x)
            elif target.theta is not None:
                bearing = target.theta
        error = math.remainder(bearing - body.heading, math.tau)
        is_aligned = abs(error) <= _GENTLE_BEND
        wanted = 0.0
        if goal.point is not None and is_aligned and away > _Onboard.precision:
            wanted = min(
                limits.speed, goal.speed or math.inf, math.sqrt(limits.acceleration * self._distance_to_stop())
            )
        self._speed += clamp(wanted - self._speed, limits.acceleration * dt)
        wanted_turn = clamp(error, limits.turn_rate * dt) if goal.point is not None else 0.0
        self.wheels.drive(Drive(self._speed, wanted_turn / dt, math.inf), now - dt)
        self.wheels.advance_to(now)
        speed, turn_rate = (self.wheels.dynamics.grip * each for each in self.wheels.speeds)
        distance = min(speed * dt, away)
        course = bearing if is_aligned else body.heading
        body.x += distance * math.cos(course)
        body.y += distance * math.sin(course)
        turn = clamp(error, abs(turn_rate) * dt)
        body.advance(0.0, turn)
        return turn / dt

    def _distance_to_stop(self) -> float:
        """The distance to the first node at which the vehicle must stop."""
        positions = [node.node_position for _, node in self._onboard.book.ahead if node.released]
        points = [(self.body.x, self.body.y), *(position.point for position in positions if position is not None)]
        distance = 0.0
        course = self.body.heading
        for a, b in itertools.pairwise(points):
            bearing = math.atan2(b[1] - a[1], b[0] - a[0])
            if abs(math.remainder(bearing - course, math.tau)) > _GENTLE_BEND:
                break
            distance += math.dist(a, b)
            course = bearing
        return distance


class FakeFleetManager(Fake[Vda5050Settings]):
    """Sends an idle vehicle to a point one metre ahead of where it started, and back."""

    def __init__(self, settings: Vda5050Settings, pose: tuple[float, float, float] = (0, 0, 0)) -> None:
        super().__init__(settings, pose)
        self.orders_finished = 0
        self._channel = Channel(self)
        self._home: tuple[float, float, float] | None = None

    def topics(self) -> list[str]:
        return [self._channel.topic("state")]

    def received(self, packet: Packet, now: float) -> None:
        with contextlib.suppress(ValidationError):
            state = State.model_validate_json(packet.data)
            position = state.agv_position
            if position is None or state.node_states or state.errors:
                return
            if state.order_id == f"shuttle-{self.orders_finished}":
                self.orders_finished += 1
            if self._home is None:
                self._home = (position.x, position.y, position.theta)
            x, y, heading = self._home
            far = (x + _TRIP_LENGTH * math.cos(heading), y + _TRIP_LENGTH * math.sin(heading))
            points = [(position.x, position.y), far, (x, y)]
            positions = [NodePosition(x=x, y=y, map_id=position.map_id) for x, y in points]
            order = new_order(f"shuttle-{self.orders_finished}", positions, self.settings.limits.speed)
            self._channel.send("order", order, now)
