"""The simulated vehicle's orders: which orders it accepts, the nodes that remain, and the actions at those nodes."""

import math
from collections import deque
from dataclasses import dataclass

from hil.hardware.drivers.vda5050.maps import Maps
from hil.hardware.drivers.vda5050.messages import (
    ENDED_STATUSES,
    MOST_NODES,
    Action,
    ActionState,
    Edge,
    Node,
    NodePosition,
    Order,
)
from hil.hardware.readings import Pose

_START_RANGE = 0.5  # metres from its first node at which an order may begin, unless that node says otherwise
_HEADING_TOLERANCE = 0.05  # radians
_MOST_ACTIONS = 1000
_ENDED_ACTIONS_KEPT = 100


class OrderRejected(Exception):
    """The vehicle rejects an order. The arguments are the `errorType` and the description."""


@dataclass
class Task:
    """An action, and the seconds that it still needs."""

    action: Action
    seconds_left: float
    status: str = "WAITING"

    @property
    def has_ended(self) -> bool:
        return self.status in ENDED_STATUSES

    def state(self) -> ActionState:
        action = self.action
        return ActionState(action_id=action.action_id, action_type=action.action_type, action_status=self.status)


class OrderBook:
    def __init__(self, maps: Maps, durations: dict[str, float], precision: float) -> None:
        """The body is sure to come within `precision` metres of a point."""
        self.map = maps.first
        """The map that the vehicle is on. Poses are given on it."""
        self.order_id = ""
        self.update_id = 0
        self.last_node: Node | None = None
        self.ahead: deque[tuple[Edge, Node]] = deque()
        """Each node that is still to come, with the edge that leads to it."""
        self.tasks: dict[str, Task] = {}
        """By the action's id."""
        self._queue: deque[Task] = deque()
        """The tasks whose node has been reached. They run one after another."""
        self._maps = maps
        self._durations = durations
        self._precision = precision
        self._is_cancelled = False
        self.ignores_theta = False
        """If true, the next node is passed with any heading."""

    @property
    def is_active(self) -> bool:
        return bool(self.ahead or self._queue)

    @property
    def target(self) -> NodePosition | None:
        """Where the vehicle should be driving."""
        if not self.ahead or self._is_cancelled or any(task.action.blocking_type != "NONE" for task in self._queue):
            return None
        _, node = self.ahead[0]
        return node.node_position if node.released else None

    @property
    def next_on_another_map(self) -> NodePosition | None:
        """The first released node that is not on the vehicle's map."""
        positions = (node.node_position for _, node in self.ahead if node.released)
        return next((position for position in positions if position and position.map_id != self.map.id), None)

    @property
    def top_speed(self) -> float | None:
        """The speed limit of the next edge. Fleet managers that are built on ROS messages send 0 for no limit."""
        speed = self.ahead[0][0].max_speed if self.ahead else None
        return speed if speed is not None and speed > 0 else None

    def accept(self, order: Order, pose: Pose) -> bool:
        """Accept an order or an update, or raise `OrderRejected`. Returns False if the book has it already."""
        is_update = order.order_id == self.order_id and self.last_node is not None
        if is_update and order.order_update_id == self.update_id:
            return False
        self._check_supported(order)
        if is_update:
            self._check_update(order)
            self._drop_horizon()
        else:
            self._check_start(order.nodes[0], pose)
            self.tasks = {}
            self._is_cancelled = False
        self.order_id = order.order_id
        self.update_id = order.order_update_id
        new_nodes = order.nodes[1:] if is_update else order.nodes  # An update begins at a node that is known already.
        for node in new_nodes:
            for action in node.actions:
                self.add_task(Task(action, self._durations[action.action_type]))
        self.ahead += zip(order.edges, order.nodes[1:], strict=True)
        if not is_update:
            self._reach(order.nodes[0])
        return True

    def cancel(self) -> None:
        """Stop the vehicle and fail the order's actions. The nodes stay listed until the body stands still."""
        waiting = [task for _, node in self.ahead for task in self._tasks_at(node)]
        for task in [*self._queue, *waiting]:
            task.status = "FAILED"
        self._queue.clear()
        self._is_cancelled = True

    def add_task(self, task: Task) -> None:
        self.tasks[task.action.action_id] = task
        ended = [action_id for action_id, known in self.tasks.items() if known.has_ended]
        for action_id in ended[:-_ENDED_ACTIONS_KEPT]:
            del self.tasks[action_id]

    def run_actions(self, seconds: float) -> bool:
        """Run the first queued action for this long. Returns True if its status changed."""
        if not self._queue:
            return False
        task = self._queue[0]
        before = task.status
        task.seconds_left -= seconds
        task.status = "RUNNING" if task.seconds_left > 0 else "FINISHED"
        if task.has_ended:
            self._queue.popleft()
        return task.status != before

    def pass_node(self, pose: Pose) -> bool:
        """Pass the next node if the body is there and faces as the node asks. Returns True if it was passed."""
        target = self.target
        if target is None or not self.is_at(target, pose):
            return False
        if target.theta is not None and pose.heading is not None and not self.ignores_theta:
            error = math.remainder(target.theta - pose.heading, math.tau)
            if abs(error) > max(abs(target.theta_deviation or 0.0), _HEADING_TOLERANCE):
                return False
        self.reach_next_node()
        return True

    def reach_next_node(self) -> None:
        self._reach(self.ahead.popleft()[1])

    def _reach(self, node: Node) -> None:
        self.last_node = node
        self.ignores_theta = False
        self._queue += self._tasks_at(node)

    def _tasks_at(self, node: Node) -> list[Task]:
        return [self.tasks[action.action_id] for action in node.actions if action.action_id in self.tasks]

    def is_at(self, position: NodePosition, pose: Pose) -> bool:
        is_near = math.dist(position.point, (pose.x, pose.y)) <= max(position.deviation or 0, self._precision)
        return is_near and position.map_id == self.map.id

    def _drop_horizon(self) -> None:
        while self.ahead and not self.ahead[-1][1].released:
            for action in self.ahead.pop()[1].actions:
                self.tasks.pop(action.action_id, None)

    def _check_supported(self, order: Order) -> None:
        actions = [action for node in order.nodes for action in node.actions]
        if len(self.ahead) + len(order.nodes) > 2 * MOST_NODES or len(self._queue) + len(actions) > _MOST_ACTIONS:
            raise OrderRejected("orderError", "too many nodes or actions are waiting")
        if unknown := [action.action_type for action in actions if action.action_type not in self._durations]:
            raise OrderRejected("orderError", f"the action {unknown[0]} is not among the `actions` of the bench")
        if any(edge.actions for edge in order.edges):
            raise OrderRejected("orderError", "actions on edges are not supported")
        if any(node.node_position is None for node in order.nodes[1:]):
            raise OrderRejected("orderError", "every node after the first needs a nodePosition")
        for position in (node.node_position for node in order.nodes):
            if position and position.map_id not in self._maps.by_id:
                maps = f"the order has the mapId {position.map_id[:80]!r}, and the vehicle's {self._maps.describe()}"
                raise OrderRejected("noRouteError", maps)

    def _check_update(self, order: Order) -> None:
        if order.order_update_id < self.update_id or self._is_cancelled:
            raise OrderRejected("orderUpdateError", "the update is out of date")
        end = next((node for _, node in reversed(self.ahead) if node.released), self.last_node)
        assert end is not None
        if (order.nodes[0].node_id, order.nodes[0].sequence_id) != (end.node_id, end.sequence_id):
            raise OrderRejected(
                "orderUpdateError", f"an update must begin at node {end.node_id}, number {end.sequence_id}"
            )

    def _check_start(self, first: Node, pose: Pose) -> None:
        if self.is_active:
            raise OrderRejected("orderError", f"order {self.order_id} is not finished")
        position = first.node_position
        if position is not None:
            if position.map_id != self.map.id:
                problem = f"the first node is on the map {position.map_id!r}, and the vehicle on {self.map.id!r}"
                raise OrderRejected("noRouteError", problem)
            distance = math.dist(position.point, (pose.x, pose.y))
            if distance > max(position.deviation or _START_RANGE, self._precision):
                raise OrderRejected("noRouteError", f"the first node is {distance:.2f} m away")
