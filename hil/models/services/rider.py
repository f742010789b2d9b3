"""A pedestrian with the bus company's app."""

from dataclasses import dataclass
from typing import ClassVar

from hil.core.agent import Me
from hil.core.settings import Duration, Name, Place, Positive
from hil.models.minds import StateMachine
from hil.models.services.arrival import is_near
from hil.models.services.protocol import BusReport, Ride, is_time_to_repeat, read


class Rider(StateMachine):
    """Books a ride, walks to the stop, and boards. It has no body while aboard, so it then leaves the world."""

    hears: ClassVar[tuple[str, ...]] = (Ride.subject, BusReport.subject)
    transitions: ClassVar = {
        "ordering": ("waiting", "cancelling", "stranded"),
        "waiting": ("cancelling", "stranded"),
        "cancelling": ("stranded",),
        "stranded": (),
    }
    bus: Name
    origin: Place
    destination: Place
    waits_at: Place | None = None
    alights_as: Name | None = None
    patience: Duration = 600.0
    reach: Positive = 3.0

    @dataclass
    class State(StateMachine.State):
        status: str | None = None
        """The status of the ride, as the app last showed it."""
        bus_stop: str | None = None
        gives_up: float | None = None

    def step(self, state: State, me: Me) -> None:  # type: ignore[override]
        if state.gives_up is None:
            state.gives_up = me.t + self.patience
        for sender, update in read(me, Ride):
            if (sender, update.id) == (self.bus, me.id):
                state.status = update.status
        for sender, report in read(me, BusReport):
            if sender == self.bus:
                state.bus_stop = report.stop
        if state.status in ("aboard", "alighting", "completed"):
            me.leave()
        else:
            super().step(state, me)

    def ordering(self, state: State, me: Me) -> str | None:
        if state.status == "accepted":
            return "waiting"
        self._ask("requested", me)
        return self._phase_after_failure(state, me)

    def waiting(self, state: State, me: Me) -> str | None:
        if self.waits_at:
            me.go_to(self.waits_at)
        # By repeating its request while it waits, the rider learns of a boarding or a miss whose message was lost.
        self._ask("boarding" if self.boards(state, me) else "waiting", me)
        return self._phase_after_failure(state, me)

    def cancelling(self, state: State, me: Me) -> str | None:
        self._ask("cancelled", me)
        return None if state.status == "accepted" or state.status is None else "stranded"

    def stranded(self, state: State, me: Me) -> None:
        """The rider stays where it is, and its ride is never completed."""

    def boards(self, state: State, me: Me) -> bool:
        return state.bus_stop == self.origin and is_near(me, me.locate(self.origin), self.reach)

    def _phase_after_failure(self, state: State, me: Me) -> str | None:
        """The next phase if the ride was refused or missed, or if the rider has waited too long. Otherwise None."""
        if state.status in ("refused", "missed"):
            return "stranded"
        return "cancelling" if state.gives_up is not None and me.t >= state.gives_up else None

    def _ask(self, status: str, me: Me) -> None:
        if is_time_to_repeat(me):
            Ride(
                id=me.id, status=status, origin=self.origin, destination=self.destination, alights_as=self.alights_as
            ).send(me, self.bus)
