"""Buses. The two kinds differ in where they go next, and in whether they wait for those who have booked.

Nobody has a body while aboard: a rider leaves the world on boarding, and another agent enters it at the far stop.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from hil.core.agent import Agent, Me
from hil.core.messages import ENTER
from hil.core.settings import Duration, Place, Positive, Settings
from hil.models.services.arrival import stands, stands_at
from hil.models.services.protocol import BusReport, Ride, is_time_to_repeat, read

_STARTING_TIME = 3.0  # seconds after it has stood, in which the measured speed is not yet typical
_LOWEST_SPEED_SHARE = 0.25  # of the average speed, so that a bus that gets no nearer has a forecast too


class Call(Settings):
    stop: Place
    departs: Duration = 0.0
    """The bus does not leave before this time."""


@dataclass
class Booking:
    rider: str
    origin: str
    destination: str
    alights_as: str | None
    status: str = "accepted"


@dataclass
class BusState:
    bookings: dict[str, Booking] = field(default_factory=dict)
    """By the ride's id, the oldest first."""
    stop: str | None = None
    """The stop at which the bus stands with its doors open."""
    arrived: float = 0.0
    calls_made: int = 0
    set_out: tuple[float, float, float] | None = None
    """The time, x and y at which the bus last stood."""

    def rides(self, status: str) -> dict[str, Booking]:
        return {ride: booking for ride, booking in self.bookings.items() if booking.status == status}


class Bus(Agent):
    hears = (Ride.subject,)
    State = BusState  # type: ignore[assignment]
    dwell: Duration = 4.0
    average_speed: Positive = 2.0
    reach: Positive = 1.0

    @abstractmethod
    def calls_ahead(self, state: BusState) -> list[Call]:
        """The stops that the bus has yet to make, in order. If it stands at a stop, that stop comes first."""

    @abstractmethod
    def serves(self, origin: str, destination: str, state: BusState) -> bool:
        """Whether the bus can still take a rider from `origin` to `destination`."""

    def comes_back_for(self, booking: Booking, state: BusState) -> bool:
        """Whether a booking stays valid after the bus has left without its rider."""
        return False

    def is_held(self, state: BusState, me: Me) -> bool:
        """Whether the bus stays at its stop, although it is time to leave."""
        return False

    def step(self, state: BusState, me: Me) -> None:
        for rider, update in read(me, Ride):
            self._answer(rider, update, state, me)
        stop = state.stop
        calls = self.calls_ahead(state)
        if calls and stop is None:
            self._approach(calls[0].stop, state, me)
        else:
            me.drive(0, 0)
            state.set_out = None
            if stop and me.t >= self._departure(calls[0], state.arrived) and not self.is_held(state, me):
                self._depart(state, me)
        if state.stop != stop or is_time_to_repeat(me):
            BusReport(stop=state.stop, arrivals=self._forecast(state, me)).send(me)
            self._let_out(state, me)

    def _answer(self, rider: str, update: Ride, state: BusState, me: Me) -> None:
        booking = state.bookings.get(update.id)
        origin, destination = update.origin, update.destination
        if booking is None:
            if update.status == "requested" and origin and destination and self.serves(origin, destination, state):
                booking = Booking(rider, origin, destination, update.alights_as)
                state.bookings[update.id] = booking
        elif booking.status == "accepted" and update.status == "cancelled":
            booking.status = "cancelled"
        elif booking.status == "accepted" and update.status == "boarding" and state.stop == booking.origin:
            booking.status = "aboard"
        Ride(id=update.id, status=booking.status if booking else "refused").send(me, rider)

    def _approach(self, stop: str, state: BusState, me: Me) -> None:
        me.go_to(stop)
        if state.set_out is None or stands(me):  # A bus that has been held up goes on at its old pace.
            state.set_out = (me.t, float(me.position[0]), float(me.position[1]))
        if stands_at(me, me.locate(stop), self.reach):
            me.log("arrival", stop=stop)
            state.stop = stop
            state.arrived = me.t
            for booking in state.rides("aboard").values():
                if booking.destination == stop:
                    booking.status = "alighting"

    def _departure(self, call: Call, arrival: float) -> float:
        return max(call.departs, arrival + self.dwell)

    def _depart(self, state: BusState, me: Me) -> None:
        me.log("departure", stop=state.stop)
        stop = state.stop
        state.stop = None
        state.calls_made += 1
        for ride, booking in state.rides("accepted").items():
            if booking.origin == stop and not self.comes_back_for(booking, state):
                booking.status = "missed"
                Ride(id=ride, status="missed").send(me, booking.rider)

    def _let_out(self, state: BusState, me: Me) -> None:
        """A ride is complete only once its passenger can be seen in the world."""
        for ride, booking in state.rides("alighting").items():
            if booking.alights_as and all(other.id != booking.alights_as for other in me.neighbours()):
                me.send(ENTER, {}, to=booking.alights_as)
            else:
                booking.status = "completed"
                Ride(id=ride, status="completed").send(me, booking.rider)

    def _forecast(self, state: BusState, me: Me) -> dict[str, float]:
        """The arrival time at each stop, by straight lines from the present position, so that a delay shows at once."""
        arrivals: dict[str, float] = {}
        t = me.t
        here = me.position
        speed = self._expected_speed(state, me)
        for number, call in enumerate(self.calls_ahead(state)):
            there = me.locate(call.stop)
            is_there_now = state.stop and number == 0
            t = state.arrived if is_there_now else t + math.dist(here, there) / speed
            arrivals.setdefault(call.stop, round(t, 1))
            t = max(self._departure(call, t), me.t)
            here = there
            speed = self.average_speed
        return arrivals

    def _expected_speed(self, state: BusState, me: Me) -> float:
        """The speed for the rest of this leg: the mean speed since it last stood, but at most `average_speed`."""
        if state.set_out is None:
            return self.average_speed
        elapsed = me.t - state.set_out[0]
        if elapsed < _STARTING_TIME:
            return self.average_speed
        so_far = math.dist(state.set_out[1:], me.position[:2]) / elapsed
        return min(max(so_far, _LOWEST_SPEED_SHARE * self.average_speed), self.average_speed)


class TimetabledBus(Bus):
    """Serves the stops of its timetable in order, and waits for nobody."""

    timetable: Annotated[tuple[Call, ...], Field(min_length=1)]

    def calls_ahead(self, state: BusState) -> list[Call]:
        return list(self.timetable[state.calls_made :])

    def serves(self, origin: str, destination: str, state: BusState) -> bool:
        stops = [call.stop for call in self.calls_ahead(state)]
        return origin in stops and destination in stops[stops.index(origin) + 1 :]

    def comes_back_for(self, booking: Booking, state: BusState) -> bool:
        return self.serves(booking.origin, booking.destination, state)


class OnDemandBus(Bus):
    """Drives to the next stop of its oldest booking. Other riders who booked from or to that stop get on or off too."""

    stops: Annotated[tuple[Place, ...], Field(min_length=2)]
    longest_wait: Duration = 30.0

    def calls_ahead(self, state: BusState) -> list[Call]:
        stops = [state.stop] if state.stop else []
        for booking in state.bookings.values():
            needed = {"accepted": [booking.origin, booking.destination], "aboard": [booking.destination]}
            stops += needed.get(booking.status, [])
        return [Call(stop=stop) for stop in dict.fromkeys(stops)]

    def serves(self, origin: str, destination: str, state: BusState) -> bool:
        return origin != destination and origin in self.stops and destination in self.stops

    def is_held(self, state: BusState, me: Me) -> bool:
        awaited = any(booking.origin == state.stop for booking in state.rides("accepted").values())
        return awaited and me.t - state.arrived < self.longest_wait
