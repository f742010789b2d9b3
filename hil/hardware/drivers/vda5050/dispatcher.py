"""Turns the mind's route into orders, pauses and cancels.

The protocol has no acknowledgements and no watchdog. So what the mind wants is compared with the vehicle's latest
state, and whatever has not taken effect is said again. These rules hold:

- Nothing is released before the vehicle has shown that it reads instant actions, for a stop is one.
- Nothing is released beyond the route, or beyond `release` metres. That is how far the vehicle goes if all else dies.
- An order is void after a stop, and when its end is no longer on the route. The vehicle is paused, and the order
  cancelled. The pause is lifted only if the vehicle's next node is on the route.
- A vehicle that does not pause is stopped by a cancel.
- Another master's order is not cancelled.
"""

import math

from hil.hardware.drivers.vda5050.channel import Channel
from hil.hardware.drivers.vda5050.messages import Order
from hil.hardware.drivers.vda5050.pause import Pause
from hil.hardware.drivers.vda5050.pose_check import PoseCheck
from hil.hardware.drivers.vda5050.reports import StateReport
from hil.hardware.drivers.vda5050.requests import ANSWER_TIMEOUT, DEAF, OURS, RESEND, Request, Sender, type_of
from hil.hardware.drivers.vda5050.routes import (
    ANY_HEADING,
    ASTRAY,
    Point,
    end_of,
    extended,
    is_on,
    new_order,
    place_of,
    places_along,
    point_named,
    project,
    stretch,
)
from hil.hardware.readings import Drive, Pose

_ORDER_INTERVAL = 0.2  # seconds
_LONGEST_BRAKING = 3.0
_CANCEL_PATIENCE = 1.0  # seconds that a paused vehicle gets to finish a cancel where it stands
_HEARD_WITHIN = 3.0
_STALLED_AFTER = 5.0
_STUCK_AFTER = 10.0
_PROGRESS = 0.2  # metres
_CRAWL = 0.03  # m/s; a mind that asks for less wants to hold, until it asks for twice as much
_FACING = 0.5  # radians between the heading and the route, beyond which a mind may be waiting for a turn

_STUCK = "it does not finish a cancelled order, and its next node is not on the route. Clear the order on the vehicle"


class Dispatcher:
    def __init__(self, map_id: str, release: float, channel: Channel, sender: Sender, check: PoseCheck) -> None:
        self.state: StateReport | None = None
        self.problem: str | None = None
        """Why the vehicle cannot be driven."""
        self._map_id = map_id
        self._release = release
        self._channel = channel
        self._sender = sender
        self._check = check
        self._pause = Pause(sender)
        self._order: Order | None = None
        """The latest that was sent, unless it is void or done."""
        self._is_taken = False
        self._is_in_flight = False
        """A new order has been sent, and no state has shown a new one since."""
        self._ordered_at = self._order_sent_at = -math.inf
        self._cancel: Request | None = None
        self._cancelled_id = ""
        self._greeting: Request | None = None
        self._is_going = False
        self._ignores_pause = False
        self._progress: tuple[Point, float] | None = None
        """Where and when the vehicle last got on, while the mind wants it to."""
        self._blocked_since = math.inf

    @property
    def is_under_way(self) -> bool:
        """Whether it moves, or is being made ready to."""
        return self._pause.owner != "other" and (self._is_going or (self._is_busy and not self._pause.is_confirmed))

    @property
    def says_it_drives(self) -> bool:
        """Isaac's client goes on saying so after its order has ended, which means nothing."""
        if (state := self.state) is None or not state.node_ids or state.field_violation or self._pause.owner:
            return False
        is_cancelled = any(type_of(action) == "cancelOrder" and action.has_ended for action in state.actions)
        return state.driving and ((self._order is not None and self._is_taken) or not is_cancelled)

    @property
    def _is_busy(self) -> bool:
        """Whether the vehicle has an order. Isaac's client goes on listing the nodes of a cancelled one."""
        if (state := self.state) is None or not state.node_ids:
            return False
        if self._cancel is None or not self._cancel.has_ended or state.order_id != self._cancelled_id:
            return True
        # This run's cancel also fails if an earlier run's is still at work.
        return any(type_of(action) == "cancelOrder" and not action.has_ended for action in state.actions)

    def complaints(self, now: float) -> list[str]:
        if self._pause.owner == "other":
            return ["someone else has paused it, and must lift that pause"]
        if self._is_busy and self._cancel is not None and now - self._cancel.began_at > _LONGEST_BRAKING:
            if self._pause.held_for(now) > ANSWER_TIMEOUT and not self._pause.is_confirmed:
                return ["it has not confirmed a stop, and may drive on to its last released node"]
            if now - self._blocked_since > _LONGEST_BRAKING:
                return ["it finishes a cancel only at its next node, where it may not go now"]
        if self._progress is not None and now - self._progress[1] > _STALLED_AFTER:
            return ["it does not move, although it is wanted to"]
        return []

    def forget(self) -> None:
        """The vehicle has been out of reach, and may have restarted."""
        self.state = self._order = self._cancel = self._greeting = self.problem = None
        self._pause.opened()

    def observe(self, state: StateReport, now: float) -> None:
        before, self.state = self.state, state
        self._pause.observe(state, now)
        self._is_in_flight &= before is not None and state.order_id == before.order_id
        self._ignores_pause &= not self._pause.is_confirmed
        for request in filter(None, (self._cancel, self._greeting)):
            request.observe(state)
        if before is not None and state.last_node_id != before.last_node_id:
            self._check.passed(state.last_node_id, not state.node_ids and state.order_id != self._cancelled_id, now)
        if state.order_id != self._cancelled_id:
            self._cancel = None
        if self._order is not None:
            is_held = _holds(state, self._order)
            if (self._is_taken and not is_held) or (is_held and not state.node_ids):
                self._order = None  # The vehicle has lost it, or it is done.
            self._is_taken = is_held
        if (self.problem == DEAF and self._sender.is_heard) or (self.problem == _STUCK and not self._is_busy):
            self.problem = None

    def follow(self, drive: Drive, pose: Pose, is_crowded: bool, now: float) -> None:
        """`is_crowded` asks for a new order soon, because only that clears the vehicle's list of actions."""
        assert drive.top_speed is not None
        here = (pose.x, pose.y)
        path = [here, *stretch([here, *drive.route], 0, self._release + ASTRAY)]
        crawl = min(_CRAWL, drive.top_speed / 10) * (1 if self._is_going else 2)
        self._is_going = len(path) > 1 and drive.v > crawl
        turn = None if self._is_going else _turn_awaited(drive, pose, path)
        self._note_progress(path, now)
        if not self._is_acquainted(now):
            return
        if self._order is not None and not self._fits(self._order, path, turn):
            self._order = None
            if turn is None:
                self._pause.hold(now)
        if not self._is_going and turn is None:
            self._wait(pose, drive.top_speed, is_crowded, now)
        elif self._order is None and self._is_busy:
            self._get_rid_of_order(path, now)
        elif self._pause.owner == "other":
            return
        elif self._order is None:
            self._begin(pose, path, turn, drive.top_speed, now)
        elif not self._is_taken:
            self._insist(self._order, now)
        else:
            self._pause.lift(now)
            if turn is None and not is_crowded:
                self._extend(self._order, path, drive.top_speed, now)

    def stop(self, now: float) -> None:
        self._order = self._progress = None
        self._is_going = False
        if self.state is not None or self._ordered_at > -math.inf:  # Sooner, it might claim someone else's pause.
            self._hold(now)

    def close(self, now: float) -> None:
        has_ordered = self._ordered_at > -math.inf
        if self.state is not None and self._is_busy:
            has_ordered = self.state.order_id.startswith(OURS)
        if has_ordered:
            self._sender.send("cancelOrder", now)
        self._pause.restate(now)

    def _is_acquainted(self, now: float) -> bool:
        """Whether the vehicle's state is known, and it reads instant actions. If not, find out."""
        state = self.state
        if state is not None and (self._sender.is_heard or state.paused):
            self._greeting = None
            return True
        self._greeting = self._greeting or Request("stateRequest", now)
        waited = now - self._greeting.began_at
        if state is None or waited <= RESEND:
            self._greeting.insist(self._sender, now)
        else:
            self._pause.hold(now)  # Not every vehicle lists a stateRequest.
        if waited > _HEARD_WITHIN:
            self.problem = DEAF
        return False

    def _note_progress(self, path: list[Point], now: float) -> None:
        here = path[0]
        if not self._is_going or math.dist(here, path[-1]) < ASTRAY:
            self._progress = None
        elif self._progress is None or math.dist(here, self._progress[0]) > _PROGRESS:
            self._progress = here, now

    def _fits(self, order: Order, path: list[Point], turn: float | None) -> bool:
        end = end_of(order)
        is_turn = end.theta_deviation != ANY_HEADING
        if turn is not None:
            return is_turn and abs(math.remainder((end.theta or 0.0) - turn, math.tau)) < _FACING
        return is_turn or not self._is_going or is_on(end.point, path)

    def _wait(self, pose: Pose, speed: float, is_crowded: bool, now: float) -> None:
        if self._order is not None or self._is_busy:
            self._hold(now)
        if not is_crowded or self._pause.owner == "other":
            return
        if self._is_busy:
            self._cancel_order(now)
        else:
            self._begin(pose, [(pose.x, pose.y)], None, speed, now)

    def _hold(self, now: float) -> None:
        self._blocked_since = math.inf
        self._pause.hold(now)
        waited = self._pause.held_for(now)
        is_unheeded = not self._pause.is_confirmed and (self._ignores_pause or waited > RESEND)
        if is_unheeded and self._is_in_flight and not self._is_busy:
            self._is_in_flight = False
            self._order = None
            self._sender.send("cancelOrder", now)
        if self.state is None or not self._is_busy:
            return
        if self._pause.owner == "other":
            must_cancel = self._order is None  # Whoever lifts that pause must not set off a void order.
        elif self._pause.is_confirmed:
            must_cancel = self.state.driving and waited > _LONGEST_BRAKING
        else:
            must_cancel = self._ignores_pause = is_unheeded
        if must_cancel:
            self._cancel_order(now)

    def _cancel_order(self, now: float) -> None:
        assert self.state is not None
        if not self.state.order_id.startswith(OURS):
            return
        self._order = None
        if self._cancel is None or self._cancelled_id != self.state.order_id:
            self._cancel = Request("cancelOrder", now)
            self._cancelled_id = self.state.order_id
        if self._cancel.insist(self._sender, now) and self._pause.owner == "other":
            self._pause.restate(now)

    def _get_rid_of_order(self, path: list[Point], now: float) -> None:
        """A vehicle may finish a cancel only at its next node, which it does not reach while it is paused."""
        assert self.state is not None
        if not self.state.order_id.startswith(OURS):
            return
        next_node = point_named(self.state.node_ids[0])
        may_go_on = next_node is not None and is_on(next_node, path)
        if not may_go_on:
            self._pause.hold(now)
        self._cancel_order(now)
        assert self._cancel is not None
        if may_go_on or self._pause.owner == "other":
            self._blocked_since = math.inf
            if now - self._cancel.began_at > _CANCEL_PATIENCE:
                self._pause.lift(now)
        else:
            self._blocked_since = min(self._blocked_since, now)
            if now - self._blocked_since > _STUCK_AFTER:
                self.problem = _STUCK

    def _begin(self, pose: Pose, path: list[Point], turn: float | None, speed: float, now: float) -> None:
        self._blocked_since = math.inf
        if now - self._ordered_at < _ORDER_INTERVAL or self._check.awaits_position:
            return
        start = place_of(path[0], self._map_id, pose.heading or 0.0, deviation=ASTRAY)
        if turn is None:
            ahead = places_along(start, stretch(path, 0, self._release))
        else:
            ahead = [place_of(path[0], self._map_id, turn, theta_deviation=_FACING / 2)]
        self._sender.sent_since_order = 0
        self._is_in_flight = True
        self._issue(new_order(self._sender.new_id(), [start, *ahead], speed), now)

    def _extend(self, order: Order, path: list[Point], speed: float, now: float) -> None:
        """Release more when half is used up."""
        end = end_of(order)
        _, released = project(end.point, path)
        if released <= self._release / 2 and (points := stretch(path, released, self._release)):
            self._issue(extended(order, places_along(end, points), speed), now)

    def _issue(self, order: Order, now: float) -> None:
        self._order = order
        self._is_taken = False
        self._ordered_at = now
        nodes = {node.node_id: node.node_position.point for node in order.nodes[1:] if node.node_position}
        self._check.released(nodes, is_new_order=order.order_update_id == 0)
        self._send(order, now)

    def _insist(self, order: Order, now: float) -> None:
        assert self.state is not None
        if self._is_busy and self.state.order_id != order.order_id:
            self._order = None  # An earlier order was still on its way when it became void.
        elif self._is_busy and now - self._order_sent_at <= RESEND:
            self._pause.lift(now)  # The part before this update is still good.
        elif not self._is_busy and now - self._ordered_at > ANSWER_TIMEOUT:
            self._order = None
        elif now - self._order_sent_at > RESEND:
            self._send(order, now)

    def _send(self, order: Order, now: float) -> None:
        self._order_sent_at = now
        self._channel.send("order", order, now)
        self._sender.expect_state(now)


def _holds(state: StateReport, order: Order) -> bool:
    """Isaac's client leaves `orderUpdateId` at 0, so the last node counts too."""
    knows_end = order.nodes[-1].node_id in (state.last_node_id, *state.node_ids)
    return state.order_id == order.order_id and (state.order_update_id == order.order_update_id or knows_end)


def _turn_awaited(drive: Drive, pose: Pose, path: list[Point]) -> float | None:
    """The bearing of the route, if the mind is turning on the spot and the vehicle faces elsewhere."""
    if len(path) < 2 or drive.w == 0 or pose.heading is None:
        return None
    bearing = math.atan2(path[1][1] - pose.y, path[1][0] - pose.x)
    return bearing if abs(math.remainder(bearing - pose.heading, math.tau)) > _FACING else None
