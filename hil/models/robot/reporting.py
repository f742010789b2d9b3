"""A robot that reports to a back end: it sends its status, and obeys that back end's orders.

It is stepped before the body, to which it gives goals as a mind would. So it works with any body, simulated or real.

- An order that has been seen changes nothing, and neither does one that a later order has overtaken.
- A refused order leaves the one in force alone.
- An order is `arrived` only while the body stands at its target, after it has passed the points of its route.
"""

import functools
import math
import zlib
from typing import Any

from hil.core.arrays import Floats
from hil.core.errors import SettingError, suggest
from hil.core.geometry.terrain import Terrain
from hil.core.messages import CONTROL, DEVICE_HEALTH, HEADING, ROBOT_ORDER, ROBOT_STATUS, Message, X, Z, to_json
from hil.core.model import Model
from hil.core.random import Random
from hil.core.scenario import Entry, Scenario
from hil.core.settings import Settings as NoSettings
from hil.core.step import Intent, Step
from hil.core.time import next_multiple, to_ns
from hil.core.user_code.classes import reference_to
from hil.models.attached import GoalSender, Tracked
from hil.models.navigation.lift_trips import Stage
from hil.models.navigation.routes import Routes
from hil.models.robot.health import STALE, Health
from hil.models.robot.mind import RobotState
from hil.models.robot.orders import Duty, OrderId, Reach, Refusal, RobotOrder, id_of
from hil.models.robot.settings import RobotSettings
from hil.models.robot.status import Status

_PASSING = 0.5  # metres from a point of a route at which the robot heads for the next
_LIFT_ROOM = 0.5  # metres that a cancelled robot leaves to the lift that it has come out of
_REMEMBERED = 1000  # orders


class Reporting(Model[NoSettings, list[Duty]]):
    Settings = NoSettings
    hears = (ROBOT_ORDER, DEVICE_HEALTH)
    obeys = ("goal",)  # so that an operator's goal passes through here
    range_of_sight = 0.0

    def __init__(self, settings: NoSettings, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self._robot = RobotSettings.model_validate(entry.body.settings)
        self._back_end = self._robot.reports_to
        self._finds_its_own_way = _has_part(entry, GoalSender)
        self._reach = Reach(self._robot, entry, terrain, rides_lifts=not self._finds_its_own_way)
        self._health = Health(entry)
        self._status = Status(entry, scenario.world, self._health, self._robot.arrival_tolerance)
        self._why_no_orders = self._find_why_no_orders()

    def validate(self) -> None:
        entries = self.scenario.entries_by_id
        back_end = entries.get(self._back_end or "")
        if back_end is None or back_end.names != (back_end.id,) or back_end.id == self.entry.id:
            others = [name for name, each in entries.items() if each.names == (name,) and name != self.entry.id]
            hint = suggest(self._back_end or "", others)
            raise SettingError(f"'{self._back_end}' is not another single agent. {hint}", "reports_to")

    def start(self, motion: Floats, random: Random) -> list[Duty]:
        if self._why_no_orders is None:
            self._reach.warm_up(self.entry.starts[0])
        return [Duty() for _ in motion]

    def step(self, state: list[Duty], step: Step) -> None:
        intent = step.intent = step.intent or Intent.none(len(state))
        for row, duty in enumerate(state):
            before = (duty.order, duty.state, duty.refusal)
            if not math.isnan(intent.goal[row, X]):  # An operator has sent it somewhere.
                duty.state = "cancelled" if duty.stops else duty.state
                duty.stops = []
                duty.must_stop = False
            for message in step.inbox_of(row):
                if message.subject == ROBOT_ORDER and self._may_order(message.sender):
                    self._receive(message, duty, step.motion[row])
            if duty.stops:
                self._follow(duty, row, step, intent)
            elif duty.must_stop and not duty.is_in_a_lift:
                self._stop(duty, row, step, intent)
            if before != (duty.order, duty.state, duty.refusal):
                duty.due_ns = step.t_ns
                self._log(duty, before[-1], row, step)
        step.reviews.append(functools.partial(self._report, state, step))

    def _may_order(self, sender: str) -> bool:
        """A sender that is no agent is an operator."""
        return sender == self._back_end or sender not in self.scenario.numbers

    def _find_why_no_orders(self) -> str | None:
        robot = self._robot
        if robot.mind:
            return "this robot has a mind of its own"
        if robot.exit or robot.goal == "random":
            return "this robot has an `exit` or random goals"
        is_driven_by_others = CONTROL in self.entry.hears or _has_part(self.entry, Tracked)
        return "no device of this robot takes goals" if is_driven_by_others and not self._finds_its_own_way else None

    def _receive(self, message: Message, duty: Duty, pose: Floats) -> None:
        rank = (message.stamp_ns, message.sequence)
        body = message.body
        try:
            order = RobotOrder.read(body)
            if self._why_no_orders is not None:
                raise Refusal(self._why_no_orders)
            if order.cancels:
                self._cancel(order.id, duty, rank)
            else:
                self._begin(order, duty, rank, pose)
        except Refusal as refusal:
            if rank > duty.latest:
                duty.refusal = (id_of(body), str(refusal))
        while len(duty.seen) > _REMEMBERED:
            del duty.seen[next(name for name in duty.seen if name != duty.order)]

    def _begin(self, order: RobotOrder, duty: Duty, rank: tuple[int, int], pose: Floats) -> None:
        assert order.id is not None
        checksum = zlib.crc32(to_json(_canonical(order.points)))
        if duty.seen.get(order.id) not in (None, checksum):
            raise Refusal("an earlier order had this id, and another target or route")
        if order.id in duty.seen or rank < duty.latest:
            return
        duty.stops = self._reach.stops_of(order, pose)
        duty.order = order.id
        duty.state = "active"
        duty.refusal = (None, None)
        duty.seen[order.id] = checksum
        duty.latest = rank
        duty.must_stop = False

    def _cancel(self, name: OrderId | None, duty: Duty, rank: tuple[int, int]) -> None:
        if name is not None:
            duty.seen.setdefault(name, None)
        elif rank > duty.latest:
            duty.latest = rank
            name = duty.order
        if name == duty.order and duty.state == "active":
            duty.state = "cancelled"
            duty.stops = []
            duty.must_stop = True
            duty.is_braking = False

    def _follow(self, duty: Duty, row: int, step: Step, intent: Intent) -> None:
        if self._health.of_pose(row, step) not in (STALE, "frozen"):
            pose = step.motion[row].copy()
            pose[:Z] -= self._health.pose_error(row, step)
            tolerance = self._robot.arrival_tolerance
            while len(duty.stops) > 1 and self._reach.is_at(pose, duty.stops[0], max(tolerance, _PASSING)):
                del duty.stops[0]
            is_there = len(duty.stops) == 1 and self._reach.is_at(pose, duty.stops[0], tolerance)
            has_stood = duty.state == "arrived" or self._status.stands(pose)
            duty.state = "arrived" if is_there and has_stood else "active"
        intent.goal[row] = duty.stops[0]

    def _stop(self, duty: Duty, row: int, step: Step, intent: Intent) -> None:
        """Its goal becomes the point at which it comes to stand, so that it does not turn back."""
        has_stopped = self._status.stands(step.motion[row]) and not step.pose_is_stale
        if has_stopped or not duty.is_braking:
            intent.goal[row] = step.motion[row, :HEADING]
        intent.drive[row] = 0.0
        duty.is_braking = True
        duty.must_stop = not has_stopped

    def _log(self, duty: Duty, earlier_refusal: tuple[OrderId | None, str | None], row: int, step: Step) -> None:
        if not self._robot.logs_decisions():
            return
        if duty.order is not None:
            step.log_change(row, "order", id=duty.order, state=duty.state)
        if duty.refusal not in (earlier_refusal, (None, None)):
            step.log(row, "refusal", id=duty.refusal[0], reason=duty.refusal[1])

    def _report(self, duties: list[Duty], step: Step, states: list[Any]) -> None:
        """`states` are those of all the entry's models, once the body has moved."""
        routes = states[-1].routes if isinstance(states[-1], RobotState) and not self._finds_its_own_way else None
        for row, duty in enumerate(duties):
            if routes is not None and self.scenario.world.shafts:
                duty.is_in_a_lift = self._is_in_a_lift(duty, routes, row, step.motion[row])
            if duty.due_ns <= step.t_ns:
                duty.due_ns = next_multiple(step.t_ns + 1, to_ns(self._robot.status_period))
                step.send(row, ROBOT_STATUS, self._status.body(duty, routes, states, row, step), to=self._back_end)

    def _is_in_a_lift(self, duty: Duty, routes: Routes, row: int, pose: Floats) -> bool:
        """From boarding until it is clear of the door again. A robot that stopped there would block the lift."""
        if routes.trips.stages[row] >= Stage.BOARDING:
            return True
        if not duty.is_in_a_lift or self._status.is_at_its_goal(routes, row, pose):
            return False
        return any(shaft.holds(pose, self.entry.radius + _LIFT_ROOM) for shaft in self.scenario.world.shafts)


def robots_reporting_to(back_end: str, scenario: Scenario) -> list[Entry]:
    reporting = (entry for entry in scenario.entries if _has_part(entry, Reporting))
    return [entry for entry in reporting if entry.body.settings["reports_to"] == back_end]


def _has_part(entry: Entry, model: type) -> bool:
    return any(part.model == reference_to(model) for part in entry.parts)


def _canonical(value: Any) -> Any:
    """A repeat may write 2 as 2.0, and its keys in another order."""
    if isinstance(value, dict):
        return {key: _canonical(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return list(map(_canonical, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value
