"""Turns the mind's route into orders, pauses and cancels.

The protocol has no acknowledgements and no watchdog. So the dispatcher compares what the mind wants with the vehicle's
latest state, and sends again whatever has not taken effect. These rules hold:

- No node is released before the vehicle has shown that it reads instant actions, because a stop is an instant action.
- No node is released beyond the route, or beyond `release` metres. The vehicle drives that far if all else fails.
- An order becomes invalid after a stop, and when its end is no longer on the route. The dispatcher then pauses the
  vehicle and cancels the order. It ends the pause only if the vehicle's next node is on the route.
- A vehicle that does not pause is stopped by a cancel.
- Another master's order is not cancelled.
- An order is cancelled before the vehicle gets a new map, and is never continued on another map than its own.
"""

import math

from hil.hardware.drivers.vda5050.actions import (
    ANSWER_TIMEOUT,
    ID_PREFIX,
    NO_ACKNOWLEDGEMENT,
    RESEND_INTERVAL,
    ActionSender,
    RepeatedAction,
    type_of,
)
from hil.hardware.drivers.vda5050.channel import Channel
from hil.hardware.drivers.vda5050.messages import Order
from hil.hardware.drivers.vda5050.pause import Pause
from hil.hardware.drivers.vda5050.pose_check import PoseCheck
from hil.hardware.drivers.vda5050.reports import StateReport
from hil.hardware.drivers.vda5050.routes import (
    ANY_HEADING,
    ROUTE_TOLERANCE,
    Point,
    end_of,
    extended,
    is_on_path,
    new_order,
    node_position_at,
    node_positions_along,
    point_in_node_id,
    points_along,
    project,
)
from hil.hardware.readings import Drive, Pose

_ORDER_INTERVAL = 0.2  # seconds
_LONGEST_BRAKING = 3.0  # seconds
_CANCEL_WAIT = 1.0  # seconds that a paused vehicle gets to finish a cancel where it stands
_ACKNOWLEDGEMENT_TIMEOUT = 3.0  # seconds
_STALLED_AFTER = 5.0  # seconds
_STUCK_AFTER = 10.0  # seconds
_PROGRESS = 0.2  # metres that the vehicle must move so that it does not count as stalled
_SLOWEST_SPEED = 0.03  # m/s. If the mind asks for less, the vehicle waits until the mind asks for twice this speed.
_HEADING_TOLERANCE = 0.5  # radians. If the route is further from the heading, the mind may be waiting for a turn.

_STUCK = "it does not finish a cancelled order, and its next node is not on the route. Clear the order on the vehicle"


class Dispatcher:
    def __init__(self, release: float, channel: Channel, sender: ActionSender, check: PoseCheck) -> None:
        self.state: StateReport | None = None
        self.problem: str | None = None
        """Why the vehicle cannot be driven."""
        self._map_id = ""
        self._order_of_old_map: str | None = None
        self._release = release
        self._channel = channel
        self._sender = sender
        self._check = check
        self._pause = Pause(sender)
        self._order: Order | None = None
        """The latest order that was sent. None once that order is invalid or finished."""
        self._is_accepted = False
        self._is_in_flight = False
        """True if a new order has been sent, and the order id in the vehicle's states has not changed since."""
        self._ordered_at = self._order_sent_at = -math.inf
        self._cancel: RepeatedAction | None = None
        self._cancelled_id = ""
        self._test_action: RepeatedAction | None = None
        self._wants_to_move = False
        self._ignores_pause = False
        self._progress: tuple[Point, float] | None = None
        """Where and when the vehicle last made progress. None while the mind does not want it to move."""
        self._blocked_since = math.inf

    @property
    def is_under_way(self) -> bool:
        """True if the vehicle is moving, or is being prepared to move."""
        return self._pause.owner != "other" and (
            self._wants_to_move or (self._has_order and not self._pause.is_confirmed)
        )

    @property
    def says_it_drives(self) -> bool:
        """The state's `driving`, where it is meaningful. Isaac's client leaves it true after its order has ended."""
        state = self.state
        if state is None or not state.node_ids or state.field_violation or self._pause.owner:
            return False
        is_cancelled = any(type_of(action) == "cancelOrder" and action.has_ended for action in state.actions)
        has_our_order = self._order is not None and self._is_accepted
        return state.driving and (has_our_order or not is_cancelled)

    @property
    def _has_order(self) -> bool:
        """True if the vehicle has an order. Isaac's client still lists the nodes of a cancelled order."""
        state = self.state
        if state is None or not state.node_ids:
            return False
        if self._cancel is None or not self._cancel.has_ended or state.order_id != self._cancelled_id:
            return True
        # This run's cancel also fails if an earlier run's cancel is still running.
        return any(type_of(action) == "cancelOrder" and not action.has_ended for action in state.actions)

    def warnings(self, now: float) -> list[str]:
        if self._pause.owner == "other":
            return ["someone else has paused it, and must lift that pause"]
        if self._has_order and self._cancel is not None and now - self._cancel.began_at > _LONGEST_BRAKING:
            if self._pause.requested_for(now) > ANSWER_TIMEOUT and not self._pause.is_confirmed:
                return ["it has not confirmed a stop, and may drive on to its last released node"]
            if now - self._blocked_since > _LONGEST_BRAKING:
                return ["it finishes a cancel only at its next node, where it may not go now"]
        if self._progress is not None and now - self._progress[1] > _STALLED_AFTER:
            return ["it does not move, although the mind wants it to move"]
        return []

    def forget(self) -> None:
        """Forget the vehicle's state, because the vehicle has been unreachable and may have restarted."""
        self.state = None
        self.problem = None
        self._order = None
        self._cancel = None
        self._test_action = None
        self._pause.opened()

    def observe(self, state: StateReport, now: float) -> None:
        before = self.state
        self.state = state
        self._pause.observe(state, now)
        self._is_in_flight &= before is not None and state.order_id == before.order_id
        self._ignores_pause &= not self._pause.is_confirmed
        for request in filter(None, (self._cancel, self._test_action)):
            request.observe(state)
        if before is not None and state.last_node_id != before.last_node_id:
            is_last_node = not state.node_ids and state.order_id != self._cancelled_id
            self._check.passed(state.last_node_id, is_last_node, now)
        if state.order_id != self._cancelled_id:
            self._cancel = None
        if self._order is not None:
            is_shown = _shows_order(state, self._order)
            if (self._is_accepted and not is_shown) or (is_shown and not state.node_ids):
                self._order = None  # The vehicle has lost the order, or has finished it.
            self._is_accepted = is_shown
        if (self.problem == NO_ACKNOWLEDGEMENT and self._sender.is_acknowledged) or (
            self.problem == _STUCK and not self._has_order
        ):
            self.problem = None

    def use_map(self, map_id: str) -> None:
        """Poses and routes are on this map from now on."""
        if self._map_id not in ("", map_id):
            self._order = None
            self._order_of_old_map = None if self.state is None else self.state.order_id
            self._check.change_map()
        self._map_id = map_id

    def send_without_order(self, action: RepeatedAction, drive: Drive, pose: Pose, now: float) -> None:
        """Send an action that must wait until the vehicle has no order, and is not paused."""
        here = (pose.x, pose.y)
        self._order = None
        self._progress = None
        self._wants_to_move = False
        if not self._confirm_contact(now):
            return
        if self._has_order:
            self._clear_old_order([here, *(points_along([here, *drive.route], 0, self._release) or [here])], now)
        elif self._pause.owner is not None:
            self._pause.lift(now)  # A paused vehicle puts actions off. Without an order, it stands all the same.
        else:
            action.send_if_due(self._sender, now)

    def follow(self, drive: Drive, pose: Pose, is_crowded: bool, now: float) -> None:
        """`is_crowded` means that the vehicle's list of actions is long. Only a new order clears that list."""
        assert drive.top_speed is not None
        here = (pose.x, pose.y)
        path = [here, *points_along([here, *drive.route], 0, self._release + ROUTE_TOLERANCE)]
        slowest = min(_SLOWEST_SPEED, drive.top_speed / 10) * (1 if self._wants_to_move else 2)
        self._wants_to_move = len(path) > 1 and drive.v > slowest
        turn = None if self._wants_to_move else _wanted_heading(drive, pose, path)
        self._note_progress(path, now)
        if not self._confirm_contact(now):
            return
        if self._order is not None and not self._is_still_valid(self._order, path, turn):
            self._order = None
            if turn is None:
                self._pause.start(now)
        if not self._wants_to_move and turn is None:
            self._wait(pose, drive.top_speed, is_crowded, now)
        elif self._order is None and self._has_order:
            self._clear_old_order(path, now)
        elif self._pause.owner == "other":
            return
        elif self._order is None:
            self._start_order(pose, path, turn, drive.top_speed, now)
        elif not self._is_accepted:
            self._await_acceptance(self._order, now)
        else:
            self._pause.lift(now)
            if turn is None and not is_crowded:
                self._extend(self._order, path, drive.top_speed, now)

    def stop(self, now: float) -> None:
        self._order = None
        self._progress = None
        self._wants_to_move = False
        # Before the first state or order, someone else's pause could be mistaken for the answer to ours.
        if self.state is not None or self._ordered_at > -math.inf:
            self._pause_or_cancel(now)

    def close(self, now: float) -> None:
        has_ordered = self._ordered_at > -math.inf
        if self.state is not None and self._has_order:
            has_ordered = self.state.order_id.startswith(ID_PREFIX)
        if has_ordered:
            self._sender.send("cancelOrder", now)
        self._pause.send_again(now)

    def _confirm_contact(self, now: float) -> bool:
        """True if the vehicle's state is known and the vehicle reads instant actions. If not, send a test action."""
        state = self.state
        if state is not None and (self._sender.is_acknowledged or state.paused):
            self._test_action = None
            return True
        self._test_action = self._test_action or RepeatedAction("stateRequest", now)
        waited = now - self._test_action.began_at
        if state is None or waited <= RESEND_INTERVAL:
            self._test_action.send_if_due(self._sender, now)
        else:
            self._pause.start(now)  # Not every vehicle lists a stateRequest.
        if waited > _ACKNOWLEDGEMENT_TIMEOUT:
            self.problem = NO_ACKNOWLEDGEMENT
        return False

    def _note_progress(self, path: list[Point], now: float) -> None:
        here = path[0]
        if not self._wants_to_move or math.dist(here, path[-1]) < ROUTE_TOLERANCE:
            self._progress = None
        elif self._progress is None or math.dist(here, self._progress[0]) > _PROGRESS:
            self._progress = here, now

    def _is_still_valid(self, order: Order, path: list[Point], turn: float | None) -> bool:
        end = end_of(order)
        is_turn = end.theta_deviation != ANY_HEADING
        if turn is not None:
            return is_turn and abs(math.remainder((end.theta or 0.0) - turn, math.tau)) < _HEADING_TOLERANCE
        return is_turn or not self._wants_to_move or is_on_path(end.point, path)

    def _wait(self, pose: Pose, speed: float, is_crowded: bool, now: float) -> None:
        if self._order is not None or self._has_order:
            self._pause_or_cancel(now)
        if not is_crowded or self._pause.owner == "other":
            return
        if self._has_order:
            self._cancel_order(now)
        else:
            self._start_order(pose, [(pose.x, pose.y)], None, speed, now)

    def _pause_or_cancel(self, now: float) -> None:
        self._blocked_since = math.inf
        self._pause.start(now)
        waited = self._pause.requested_for(now)
        is_pause_ignored = not self._pause.is_confirmed and (self._ignores_pause or waited > RESEND_INTERVAL)
        if is_pause_ignored and self._is_in_flight and not self._has_order:
            self._is_in_flight = False
            self._order = None
            self._sender.send("cancelOrder", now)
        if self.state is None or not self._has_order:
            return
        if self._pause.owner == "other":
            must_cancel = self._order is None  # The end of that pause must not start an invalid order.
        elif self._pause.is_confirmed:
            must_cancel = self.state.driving and waited > _LONGEST_BRAKING
        else:
            self._ignores_pause = is_pause_ignored
            must_cancel = is_pause_ignored
        if must_cancel:
            self._cancel_order(now)

    def _cancel_order(self, now: float) -> None:
        assert self.state is not None
        if not self.state.order_id.startswith(ID_PREFIX):
            return
        self._order = None
        if self._cancel is None or self._cancelled_id != self.state.order_id:
            self._cancel = RepeatedAction("cancelOrder", now)
            self._cancelled_id = self.state.order_id
        if self._cancel.send_if_due(self._sender, now) and self._pause.owner == "other":
            self._pause.send_again(now)

    def _clear_old_order(self, path: list[Point], now: float) -> None:
        """Some vehicles finish a cancel only at the next node, and they cannot reach that node while paused."""
        assert self.state is not None
        if not self.state.order_id.startswith(ID_PREFIX):
            return
        next_node = point_in_node_id(self.state.node_ids[0])
        is_on_this_map = self.state.order_id != self._order_of_old_map
        may_continue = is_on_this_map and next_node is not None and is_on_path(next_node, path)
        if not may_continue:
            self._pause.start(now)
        self._cancel_order(now)
        assert self._cancel is not None
        if may_continue or self._pause.owner == "other":
            self._blocked_since = math.inf
            if now - self._cancel.began_at > _CANCEL_WAIT:
                self._pause.lift(now)
        else:
            self._blocked_since = min(self._blocked_since, now)
            if now - self._blocked_since > _STUCK_AFTER:
                self.problem = _STUCK

    def _start_order(self, pose: Pose, path: list[Point], turn: float | None, speed: float, now: float) -> None:
        self._blocked_since = math.inf
        if now - self._ordered_at < _ORDER_INTERVAL or self._check.awaits_position:
            return
        start = node_position_at(path[0], self._map_id, pose.heading or 0.0, deviation=ROUTE_TOLERANCE)
        if turn is None:
            ahead = node_positions_along(start, points_along(path, 0, self._release))
        else:
            ahead = [node_position_at(path[0], self._map_id, turn, theta_deviation=_HEADING_TOLERANCE / 2)]
        self._sender.sent_since_order = 0
        self._is_in_flight = True
        self._issue(new_order(self._sender.new_id(), [start, *ahead], speed), now)

    def _extend(self, order: Order, path: list[Point], speed: float, now: float) -> None:
        """Release more of the route once half of `release` or less is left."""
        end = end_of(order)
        _, released = project(end.point, path)
        if released > self._release / 2:
            return
        if points := points_along(path, released, self._release):
            self._issue(extended(order, node_positions_along(end, points), speed), now)

    def _issue(self, order: Order, now: float) -> None:
        self._order = order
        self._is_accepted = False
        self._ordered_at = now
        nodes = {node.node_id: node.node_position.point for node in order.nodes[1:] if node.node_position}
        self._check.released(nodes, is_new_order=order.order_update_id == 0)
        self._send(order, now)

    def _await_acceptance(self, order: Order, now: float) -> None:
        assert self.state is not None
        if self._has_order and self.state.order_id != order.order_id:
            self._order = None  # The vehicle has accepted an earlier order that became invalid on its way.
        elif self._has_order and now - self._order_sent_at <= RESEND_INTERVAL:
            self._pause.lift(now)  # The part of the order before this update is still valid.
        elif not self._has_order and now - self._ordered_at > ANSWER_TIMEOUT:
            self._order = None
        elif now - self._order_sent_at > RESEND_INTERVAL:
            self._send(order, now)

    def _send(self, order: Order, now: float) -> None:
        self._order_sent_at = now
        self._channel.send("order", order, now)
        self._sender.expect_state(now)


def _shows_order(state: StateReport, order: Order) -> bool:
    """Isaac's client leaves `orderUpdateId` at 0, so a state that names the order's last node also counts."""
    knows_end = order.nodes[-1].node_id in (state.last_node_id, *state.node_ids)
    return state.order_id == order.order_id and (state.order_update_id == order.order_update_id or knows_end)


def _wanted_heading(drive: Drive, pose: Pose, path: list[Point]) -> float | None:
    """The bearing of the route, if the mind is turning on the spot and the vehicle faces elsewhere."""
    if len(path) < 2 or drive.w == 0 or pose.heading is None:
        return None
    bearing = math.atan2(path[1][1] - pose.y, path[1][0] - pose.x)
    return bearing if abs(math.remainder(bearing - pose.heading, math.tau)) > _HEADING_TOLERANCE else None
