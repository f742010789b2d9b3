"""A robot meets a passenger at a stop with a parcel. The robot leaves by the bus's forecast, not by the timetable."""

from dataclasses import dataclass
from typing import ClassVar

from hil.core.agent import Agent, Me
from hil.core.settings import Duration, Name, Place, Positive
from hil.models.minds import StateMachine
from hil.models.services.arrival import is_near
from hil.models.services.protocol import BusReport, Handover, Location, is_time_to_repeat, read

_ARRIVED = 0.5  # metres


class Greeter(StateMachine):
    """Sets out `lead_time` before the bus is expected, and goes home once its guest has the parcel."""

    hears = (BusReport.subject, Handover.subject)
    transitions: ClassVar = {"waiting": ("meeting",), "meeting": ("returning",), "returning": ()}
    bus: Name
    stop: Place
    guest: Name
    meets_at: Place
    lead_time: Duration
    reach: Positive = 1.5

    @dataclass
    class State(StateMachine.State):
        home: Location = (0.0, 0.0, 0.0)
        expected: float | None = None

    def waiting(self, state: State, me: Me) -> str | None:
        state.home = tuple(me.position.tolist())
        for sender, report in read(me, BusReport):
            if sender == self.bus:
                state.expected = report.arrivals.get(self.stop)
        is_due = state.expected is not None and me.t >= state.expected - self.lead_time
        return "meeting" if is_due or self._requests(me) else None

    def meeting(self, state: State, me: Me) -> str | None:
        me.go_to(self.meets_at)
        if self._requests(me) and any(other.id == self.guest for other in me.neighbours(self.reach)):
            self._confirm(me)
            return "returning"
        return None

    def returning(self, state: State, me: Me) -> None:
        me.go_to(state.home)
        self._confirm(me)

    def _requests(self, me: Me) -> list[str]:
        return [
            update.id for sender, update in read(me, Handover) if (sender, update.status) == (self.guest, "requested")
        ]

    def _confirm(self, me: Me) -> None:
        for request in self._requests(me):
            Handover(id=request, status="completed").send(me, self.guest)


class Guest(Agent):
    """Stands and asks for its parcel as soon as it enters. With the parcel, it walks to `destination` and leaves."""

    hears = (Handover.subject,)
    greeter: Name
    destination: Place

    @dataclass
    class State:
        has_asked: bool = False
        has_parcel: bool = False

    def step(self, state: State, me: Me) -> None:
        destination = me.locate(self.destination)
        for sender, update in read(me, Handover):
            state.has_parcel |= (sender, update.id, update.status) == (self.greeter, me.id, "completed")
        if state.has_parcel:
            me.go_to(destination)
            if is_near(me, destination, _ARRIVED):
                me.leave()
        elif not state.has_asked or is_time_to_repeat(me):
            state.has_asked = True
            Handover(id=me.id, status="requested").send(me, self.greeter)
