"""A simulated robot as a vehicle of someone else's fleet manager.

A driver can return readings only when it receives input, but the goal also changes when the body passes a node.
Passing a node always publishes a state. So the driver subscribes to its own states, and returns the new goal when a
state comes back.
"""

import contextlib
import functools
import itertools
import math
from collections import deque
from typing import Any

import numpy as np
from pydantic import Field, ValidationError

from hil.core.scenario import Entry
from hil.core.settings import Duration
from hil.core.world import Shaft, World
from hil.hardware.driver import Driver, Packet
from hil.hardware.drivers.vda5050 import messages
from hil.hardware.drivers.vda5050.channel import Channel, Vda5050Settings, subject_of
from hil.hardware.drivers.vda5050.messages import Action, Connection, Error, InstantActions, Order, OrderName
from hil.hardware.drivers.vda5050.order_book import OrderBook, OrderRejected, Task
from hil.hardware.localization.placement import compose
from hil.hardware.readings import Goal, Pose, Reading

_STATE_INTERVAL = 1.0  # seconds
_VISUALIZATION_INTERVAL = 0.1  # seconds
_STILL = 0.01  # m/s and rad/s
_LONGEST_STEP = 0.5  # seconds. The limit keeps actions from running on while the run is paused.
_TURN_TIMEOUT = 3.0  # seconds that the body may stand at a node without turning, before the node's theta is ignored


class Vda5050VehicleSettings(Vda5050Settings):
    actions: dict[str, Duration] = Field(default_factory=dict)
    """The types of action that the vehicle accepts at nodes, and how long each takes."""
    factsheet: dict[str, Any] | None = None


class Vda5050Vehicle(Driver[Vda5050VehicleSettings]):
    Settings = Vda5050VehicleSettings
    fake = "hil.hardware.fakes.vda5050:FakeFleetManager"
    kinds = ("robot",)
    role = "controller"
    streams = False
    quiet = True
    precision = 0.1
    """The body is sure to come within this distance of a point, in metres."""

    def __init__(self, settings: Vda5050VehicleSettings) -> None:
        super().__init__(settings)
        self._channel = Channel(self)
        self._maps = settings.known_maps()
        self.book = OrderBook(self._maps, settings.actions, self.precision)
        self._shafts: tuple[Shaft, ...] = ()
        self._radius = 0.0
        self._pose: Pose | None = None
        """On the book's map."""
        self._velocity = messages.Velocity()
        self._is_paused = False
        self._is_driving = False
        self._cancelling: Task | None = None
        self._errors: deque[Error] = deque(maxlen=10)
        self._goal: Goal | None = None
        self._informed_at = self._state_sent_at = self._visualization_sent_at = -math.inf
        self._stood_for = 0.0

    @property
    def goal(self) -> Goal:
        target = self.book.target
        if self._is_paused or target is None:
            return Goal(None, floor=self.book.map.floor)
        if self._is_where_it_boards(target):  # The robot calls a lift only for a goal on another floor.
            target = self.book.next_on_another_map or target
        goal = self._in_device_coordinates(target)
        return Goal((goal.x, goal.y), self.book.top_speed, goal.heading, self._maps.by_id[target.map_id].floor)

    def check_scenario(self, entry: Entry, world: World) -> None:
        self._maps.check_scenario(entry, world)

    def attach(self, entry: Entry, world: World) -> None:
        self.book.map = self._maps.of_start(entry, world)
        self._shafts = world.shafts
        self._radius = entry.radius

    def topics(self) -> list[str]:
        return [self._channel.topic(name) for name in ("order", "instantActions", "state")]

    def will(self) -> Packet:
        return self._will

    @functools.cached_property
    def _will(self) -> Packet:
        """The broker gets the will when the link opens, so its timestamp is the date of the start."""
        broken = Connection(connection_state="CONNECTIONBROKEN")
        return self._channel.packet("connection", broken, self.start_date)

    def opened(self, now: float) -> None:
        self._goal = None
        if self._pose is not None:
            self._announce(now)

    def closing(self, now: float) -> None:
        self._channel.send("connection", Connection(connection_state="OFFLINE"), now)

    def tick(self, now: float) -> None:
        if self._pose is not None and now - self._state_sent_at >= _STATE_INTERVAL:
            self._send_state(now)

    def received(self, packet: Packet, now: float) -> list[Reading]:
        subject = subject_of(packet)
        if subject != "state":
            if packet.retained:
                return self.reject(f"a retained {subject}, of unknown age")
            self._handle(subject, packet.data, now)
            self._send_state(now)
        before = self._goal
        self._goal = self.goal
        return [] if self._goal == before else [self._goal]

    def inform(self, state: Pose, speed: float, turn_rate: float, now: float) -> None:
        is_first = self._pose is None
        was_driving = self._is_driving
        map_before = self.book.map
        self.book.map = self._maps.of_floor(self.floor_status.floor) or map_before
        pose = self._pose = self.book.map.from_device(state)
        self._velocity = messages.Velocity(vx=speed, vy=0.0, omega=turn_rate)
        self._is_driving = max(abs(speed), abs(turn_rate)) > _STILL
        elapsed = min(now - self._informed_at, _LONGEST_STEP)
        self._informed_at = now
        has_changed = self.book.map != map_before
        if not self._is_paused:
            has_changed |= self.book.run_actions(elapsed)
            self._check_turn_timeout(pose, elapsed)
        has_changed |= self.book.pass_node(pose) or self._pass_node_in_car(state)
        if self._cancelling and not self._is_driving:
            self.book.ahead.clear()
            self._cancelling.status = "FINISHED"
            self._cancelling = None
            has_changed = True
        if is_first:
            self._announce(now)
        elif has_changed or self._is_driving != was_driving:
            self._send_state(now)
        if now - self._visualization_sent_at >= _VISUALIZATION_INTERVAL:
            self._visualization_sent_at = now
            visualization = messages.Visualization(agv_position=self._position(), velocity=self._velocity)
            self._channel.send("visualization", visualization, now)

    def _announce(self, now: float) -> None:
        """A fleet manager may answer with an order at once, so call this only when the body has a pose."""
        self._channel.send("connection", Connection(connection_state="ONLINE"), now)
        self._send_state(now)

    def _in_device_coordinates(self, position: messages.NodePosition) -> Pose:
        return self._maps.by_id[position.map_id].to_device(Pose(position.x, position.y, position.theta))

    def _is_in_a_car(self, pose: Pose, depth: float = 0.0) -> bool:
        """Whether a pose in the device's coordinates lies at least `depth` metres inside a lift's shaft."""
        point = np.array(compose(self.settings.frame, (pose.x, pose.y, 0.0)))
        return any(shaft.holds(point, -depth) for shaft in self._shafts)

    def _is_where_it_boards(self, position: messages.NodePosition) -> bool:
        """True for a node in a lift, from which the order goes on to another map."""
        if position.map_id != self.book.map.id or self.book.next_on_another_map is None:
            return False
        return self._is_in_a_car(self._in_device_coordinates(position))

    def _pass_node_in_car(self, pose: Pose) -> bool:
        """The robot chooses for itself where to stand in the car, so it passes such a node once it is inside."""
        target = self.book.target
        is_there = target is not None and self._is_where_it_boards(target) and self._is_in_a_car(pose, self._radius)
        if is_there:
            self.book.reach_next_node()
        return is_there

    def _check_turn_timeout(self, pose: Pose, elapsed: float) -> None:
        """A car cannot turn on the spot, and would wait at a node with a theta for ever."""
        target = self.book.target
        stands_there = target is not None and not self._is_driving and self.book.is_at(target, pose)
        self._stood_for = self._stood_for + elapsed if stands_there else 0.0
        if self._stood_for > _TURN_TIMEOUT:
            self._stood_for = 0.0
            self.book.ignores_theta = True
            self._report_error("orientationError", "the body cannot turn to the node's theta", topic="order")

    def _handle(self, subject: str, data: bytes, now: float) -> None:
        try:
            if subject == "order":
                self._accept_order(Order.model_validate_json(data))
            else:
                for action in InstantActions.model_validate_json(data).actions:
                    self._run_instant_action(action, now)
        except ValidationError as error:
            description = messages.describe_first_error(error)
            self._report_error("validationError", description, topic=subject, **_order_references(data))
        except OrderRejected as rejection:
            self._report_error(*rejection.args, topic=subject, **_order_references(data))

    def _accept_order(self, order: Order) -> None:
        if self._cancelling:
            raise OrderRejected("orderError", "the vehicle is stopping")
        if self._pose is None:
            raise OrderRejected("orderError", "the run has not started")
        self._check_rides(order)
        if self.book.accept(order, self._pose):
            self._errors.clear()

    def _check_rides(self, order: Order) -> None:
        """The book refuses unknown maps."""
        ids = (node.node_position.map_id for node in order.nodes if node.node_position)
        for start, end in itertools.pairwise(filter(None, map(self._maps.by_id.get, ids))):
            if start != end and not any({start.floor, end.floor} <= shaft.doors.keys() for shaft in self._shafts):
                raise OrderRejected("noRouteError", f"no lift goes from {start.id!r} to {end.id!r}")

    def _run_instant_action(self, action: Action, now: float) -> None:
        if action.action_id in self.book.tasks:
            return  # The fleet manager has repeated the action.
        task = Task(action, 0.0, "FINISHED")
        failure = None
        match action.action_type:
            case "startPause" | "stopPause":
                self._is_paused = action.action_type == "startPause"
            case "cancelOrder" if self.book.is_active and not self._cancelling:
                self.book.cancel()
                task.status = "RUNNING"
                self._cancelling = task
            case "cancelOrder":
                failure = "noOrderToCancel", "there is no order to cancel"
            case "factsheetRequest" if self.settings.factsheet is not None:
                self._channel.send("factsheet", self.settings.factsheet, now)
            case other if other != "stateRequest":
                failure = "instantActionError", f"the instant action {other} is not supported"
        if failure:
            task.status = "FAILED"
            self._report_error(*failure, topic="instantActions", actionId=action.action_id)
        self.book.add_task(task)

    def _report_error(self, kind: str, description: str, **details: str) -> None:
        self.reject(f"{kind}: {description}")
        references = [messages.Reference(reference_key=key, reference_value=value) for key, value in details.items()]
        error = Error(
            error_type=kind, error_level="WARNING", error_description=description, error_references=references
        )
        if error not in self._errors:
            self._errors.append(error)

    def _position(self) -> messages.Position | None:
        pose = self._pose
        if pose is None:
            return None
        theta = math.remainder(pose.heading or 0.0, math.tau)
        return messages.Position(x=pose.x, y=pose.y, theta=theta, map_id=self.book.map.id, position_initialized=True)

    def _send_state(self, now: float) -> None:
        book = self.book
        self._state_sent_at = now
        state = messages.State(
            order_id=book.order_id,
            order_update_id=book.update_id,
            last_node_id=book.last_node.node_id if book.last_node else "",
            last_node_sequence_id=book.last_node.sequence_id if book.last_node else 0,
            node_states=[node for _, node in book.ahead],
            edge_states=[edge for edge, _ in book.ahead],
            action_states=[task.state() for task in book.tasks.values()],
            errors=list(self._errors),
            driving=self._is_driving,
            paused=self._is_paused,
            agv_position=self._position(),
            velocity=self._velocity,
            operating_mode="AUTOMATIC",
            battery_state=messages.Battery(battery_charge=100.0, charging=False),
            safety_state=messages.Safety(e_stop="NONE", field_violation=False),
        )
        self._channel.send("state", state, now)


def _order_references(data: bytes) -> dict[str, str]:
    """The error references that tell a fleet manager which of its orders was rejected."""
    with contextlib.suppress(ValidationError):
        order = OrderName.model_validate_json(data)
        return {"orderId": order.order_id, "orderUpdateId": str(order.order_update_id)}
    return {}
