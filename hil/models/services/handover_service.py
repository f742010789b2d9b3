"""A delivery back end that has a robot meet a passenger. It knows of buses only what the bus service tells it."""

from dataclasses import dataclass

from hil.core.agent import Agent, Me
from hil.core.settings import Duration, Name, Place
from hil.models.services.protocol import Delay, GoTo, Handover, RobotStatus, read


class HandoverService(Agent):
    """Keeps its robot at the meeting place from `lead_time` before the passenger is due until `patience` after."""

    hears = (Delay.subject, Handover.subject, RobotStatus.subject)
    robot: Name
    home: Place
    passenger: Name
    meets_at: Place
    due: Duration
    lead_time: Duration
    patience: Duration = 5.0

    @dataclass
    class State:
        delay: float | None = 0.0
        """By how much the passenger is later than `due`. None if they will not come."""
        request: tuple[str, str] | None = None
        """Who has asked for the parcel, and the id of that request."""
        is_done: bool = False
        is_out: bool = False
        orders: int = 0

    def step(self, state: State, me: Me) -> None:
        for _, delay in read(me, Delay):
            if delay.passenger == self.passenger:
                state.delay = None if delay.expected is None else delay.expected - self.due
        for guest, update in read(me, Handover):
            if update.status == "requested":
                state.request = state.request or (guest, update.id)
            if state.is_done and state.request == (guest, update.id):
                Handover(id=update.id, status="completed").send(me, guest)
        for robot, status in read(me, RobotStatus):
            if robot == self.robot and state.orders:
                self._follow(status, state, me)
        if self._is_needed(state, me) != state.is_out:
            state.is_out = not state.is_out
            state.orders += 1
            me.log("dispatch", to=self._order(state, me).target, delay=state.delay)
            self._order(state, me).send(me, self.robot)

    def _follow(self, status: RobotStatus, state: State, me: Me) -> None:
        order = self._order(state, me)
        order.send_unless_known(me, self.robot, status)
        if state.is_out and state.request is not None and status.has_arrived(order.id):
            guest, request = state.request
            state.is_done = True
            Handover(id=request, status="completed").send(me, guest)

    def _is_needed(self, state: State, me: Me) -> bool:
        if state.request is not None or state.delay is None:
            return state.request is not None and not state.is_done
        # A robot that is out already stays for a short delay, so that a changing forecast does not send it to and fro.
        lead_time = self.lead_time + (self.patience if state.is_out else 0.0)
        return -lead_time <= me.t - self.due - state.delay <= self.patience

    def _order(self, state: State, me: Me) -> GoTo:
        return GoTo(id=f"{me.id}/{state.orders}", target=self.meets_at if state.is_out else self.home)
