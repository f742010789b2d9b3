"""The back end of a bus line. To a rider's app it is one bus. It books each rider on the first bus that takes them."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from hil.core.agent import Agent, Me
from hil.core.settings import Duration, Name, Place, Settings
from hil.models.services.protocol import BusReport, Delay, Ride, is_time_to_repeat, read

_UNDER_WAY = ("requested", "accepted", "aboard")


class Departure(Settings):
    bus: Name
    arrives: dict[Place, Duration]
    """The published time at each stop."""


@dataclass
class Trip:
    rider: str
    destination: str | None
    departure: int = 0
    """The number of the bus that it is booked on."""
    status: str = "requested"
    cause: str | None = None
    """Why it is delayed, once it is."""


class BusService(Agent):
    """Tells another back end each second of every rider who is late, or who has missed a bus."""

    hears = (Ride.subject, BusReport.subject)
    departures: Annotated[tuple[Departure, ...], Field(min_length=1)]
    tells: Name | None = None
    late_after: Duration = 3.0

    @dataclass
    class State:
        trips: dict[str, Trip] = field(default_factory=dict)
        forecasts: dict[str, dict[str, float]] = field(default_factory=dict)
        """By bus and stop."""

    def step(self, state: State, me: Me) -> None:
        buses = [departure.bus for departure in self.departures]
        for sender, update in read(me, Ride):
            if sender not in buses:
                self._pass_to_bus(update, state.trips.setdefault(update.id, Trip(sender, update.destination)), me)
            elif (trip := state.trips.get(update.id)) and sender == buses[trip.departure]:
                self._pass_to_rider(update, trip, me)
        for bus, report in read(me, BusReport):
            if bus in buses:
                state.forecasts.setdefault(bus, {}).update(report.arrivals)
            for trip in state.trips.values():
                if bus == buses[trip.departure] and trip.status in _UNDER_WAY:
                    report.send(me, trip.rider)
        if self.tells is not None and is_time_to_repeat(me):
            for trip in state.trips.values():
                self._tell_of_delay(trip, state, me)

    def _pass_to_bus(self, update: Ride, trip: Trip, me: Me) -> None:
        """A rider does not know of a new booking, so the next bus is asked in their name."""
        if trip.status == "requested" and update.status != "cancelled":
            update = update.model_copy(update={"status": "requested"})
        update.send(me, self.departures[trip.departure].bus)

    def _pass_to_rider(self, update: Ride, trip: Trip, me: Me) -> None:
        is_left_behind = update.status in ("missed", "refused")
        if is_left_behind:
            trip.cause = "missed"
        if is_left_behind and trip.departure + 1 < len(self.departures):
            trip.departure += 1
            trip.status = "requested"
            me.log("rebooking", rider=trip.rider, bus=self.departures[trip.departure].bus)
        else:
            trip.status = update.status
            update.send(me, trip.rider)

    def _tell_of_delay(self, trip: Trip, state: State, me: Me) -> None:
        if trip.status in ("missed", "refused"):
            Delay(passenger=trip.rider, cause="missed").send(me, self.tells)
        departure = self.departures[trip.departure]
        published = departure.arrives.get(trip.destination or "")
        if trip.status not in _UNDER_WAY or published is None:
            return
        expected = max(published, state.forecasts.get(departure.bus, {}).get(trip.destination or "", published))
        if expected > published + self.late_after:
            trip.cause = trip.cause or "late"
        if trip.cause is not None:
            Delay(passenger=trip.rider, cause=trip.cause, expected=expected).send(me, self.tells)  # type: ignore[arg-type]
