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
from hil.models.services.moving import stands_at
from hil.models.services.protocol import BusReport, Ride, is_time_to_repeat, read

_PULLING_AWAY = 3.0  # seconds of a leg that say nothing about its pace
_SLOWEST_PACE = 0.25  # of the average speed, so that a bus that stands still has a forecast too


class Call(Settings):
    stop: Place
    departs: Duration = 0.0
    """It does not leave before this time."""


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
    """Where it stands with its doors open."""
    arrived: float = 0.0
    calls_made: int = 0
    set_out: tuple[float, float, float] | None = None
    """The time, x and y at which the leg that it is driving began."""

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
        """Where it has yet to stop, in order. The stop at which it stands comes first."""

    @abstractmethod
    def serves(self, origin: str, destination: str, state: BusState) -> bool:
        """Whether it can still take somebody from the one stop to the other."""

    def comes_back_for(self, booking: Booking, state: BusState) -> bool:
        """Whether a booking stands after the bus has left without its rider."""
        return False

    def is_held(self, state: BusState, me: Me) -> bool:
        """Whether it stays at its stop, although it is time to leave."""
        return False

    def step(self, state: BusState, me: Me) -> None:
        for rider, news in read(me, Ride):
            self._answer(rider, news, state, me)
        stop, calls = state.stop, self.calls_ahead(state)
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

    def _answer(self, rider: str, news: Ride, state: BusState, me: Me) -> None:
        booking, origin, destination = state.bookings.get(news.id), news.origin, news.destination
        if booking is None:
            if news.status == "requested" and origin and destination and self.serves(origin, destination, state):
                booking = state.bookings[news.id] = Booking(rider, origin, destination, news.alights_as)
        elif booking.status == "accepted" and news.status == "cancelled":
            booking.status = "cancelled"
        elif booking.status == "accepted" and news.status == "boarding" and state.stop == booking.origin:
            booking.status = "aboard"
        Ride(id=news.id, status=booking.status if booking else "refused").send(me, rider)

    def _approach(self, stop: str, state: BusState, me: Me) -> None:
        me.go_to(stop)
        state.set_out = state.set_out or (me.t, float(me.position[0]), float(me.position[1]))
        if stands_at(me, me.locate(stop), self.reach):
            me.log("arrival", stop=stop)
            state.stop, state.arrived = stop, me.t
            for booking in state.rides("aboard").values():
                if booking.destination == stop:
                    booking.status = "alighting"

    def _departure(self, call: Call, arrival: float) -> float:
        return max(call.departs, arrival + self.dwell)

    def _depart(self, state: BusState, me: Me) -> None:
        me.log("departure", stop=state.stop)
        stop, state.stop, state.calls_made = state.stop, None, state.calls_made + 1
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
        """Reckoned in straight lines from where it is now, so that a hold-up shows as it happens."""
        arrivals: dict[str, float] = {}
        t, here, speed = me.t, me.position, self._pace(state, me)
        for number, call in enumerate(self.calls_ahead(state)):
            there = me.locate(call.stop)
            t = state.arrived if state.stop and not number else t + math.dist(here, there) / speed
            arrivals.setdefault(call.stop, round(t, 1))
            t, here, speed = max(self._departure(call, t), me.t), there, self.average_speed
        return arrivals

    def _pace(self, state: BusState, me: Me) -> float:
        """The speed to reckon with for the rest of this leg: what it has made so far, if that is below average."""
        if state.set_out is None or (elapsed := me.t - state.set_out[0]) < _PULLING_AWAY:
            return self.average_speed
        made = math.dist(state.set_out[1:], me.position[:2]) / elapsed
        return min(max(made, _SLOWEST_PACE * self.average_speed), self.average_speed)


class TimetabledBus(Bus):
    """Makes each call of its timetable in turn, and waits for nobody."""

    timetable: Annotated[tuple[Call, ...], Field(min_length=1)]

    def calls_ahead(self, state: BusState) -> list[Call]:
        return list(self.timetable[state.calls_made :])

    def serves(self, origin: str, destination: str, state: BusState) -> bool:
        stops = [call.stop for call in self.calls_ahead(state)]
        return origin in stops and destination in stops[stops.index(origin) + 1 :]

    def comes_back_for(self, booking: Booking, state: BusState) -> bool:
        return self.serves(booking.origin, booking.destination, state)


class OnDemandBus(Bus):
    """Goes where its oldest booking needs it. Whoever else has booked from or to a stop gets on or off there too."""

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
