"""Every request of a service is completed in time, by a body that has been where the request says.

A request is identified by the `id` in its messages. It begins with the first message whose `status` is `requested`, and
ends with the first later message whose `status` is `completed`. So repeating either message changes nothing.
"""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from hil.analysis.check import Check, CheckSettings, Outcome
from hil.analysis.timeline import DataGap, Window
from hil.analysis.visits import Itinerary, Place, Visits
from hil.core.messages import Message
from hil.core.scenario import Scenario
from hil.core.settings import Duration, Name, Positive
from hil.core.time import to_ns, to_seconds

_PLACE_KEYS = ("pickup", "origin", "place", "dropoff", "destination")  # in the order in which they must be visited


class ServiceCheckSettings(CheckSettings):
    subject: Name
    within: Duration
    tolerance: Positive = 1.0


@dataclass
class _Request:
    name: str
    sender: str
    made_ns: int
    itinerary: Itinerary
    status: str = "requested"
    parties: dict[str, None] = field(default_factory=dict)
    """All who have sent or been sent a message about it, as an ordered set."""

    def __str__(self) -> str:
        return f"{self.name!r}, requested at {to_seconds(self.made_ns):.2f} s,"


class Service(Check[ServiceCheckSettings]):
    Settings = ServiceCheckSettings
    needs_the_beginning = False

    def __init__(self, settings: ServiceCheckSettings, scenario: Scenario) -> None:
        self.settings = settings
        self._scenario = scenario
        entries = scenario.entries
        may_serve = np.array(
            [e.moves and (e.kind == "robot" or e.real or settings.subject in e.hears) for e in entries]
        )
        self._servers = np.flatnonzero(may_serve[scenario.entry_numbers])
        """The bodies that can carry out a request."""
        self._known: set[str | int] = set()
        self._open: dict[str | int, _Request] = {}
        self._slowest: tuple[int, _Request] | None = None
        self._false_report: Outcome | None = None
        self._names_places = False
        self._note: str | None = None
        self._end = 0.0

    @classmethod
    def build(cls, settings: ServiceCheckSettings, scenario: Scenario) -> Self:
        return cls(settings, scenario)

    @property
    def is_waiting(self) -> bool | None:
        """Never False. The check cannot know that the last request has been made, so it never ends a run early."""
        return True if not self._known or self._open else None

    def is_affected_by(self, gap: DataGap) -> bool:
        return self._names_places and gap.agent in self._servers

    def observe(self, window: Window) -> None:
        self._end = window.end
        visits = Visits(window, self._servers, self._scenario.radii + self.settings.tolerance)
        for message in window.messages:
            if message.subject != self.settings.subject:
                continue
            match message.body:
                case {"id": str(key) | int(key), "status": "requested", **body}:
                    self._begin(key, body, message)
                case {"id": str(key) | int(key), "status": str(status)} if key in self._open:
                    self._update(key, status, message, visits)
        for request in self._open.values():
            request.itinerary.add_visits(visits, window.end)

    def outcome(self) -> Outcome:
        limit = self.settings.within
        if self._false_report is not None:
            return self._false_report
        is_in_time = self._slowest is None or self._slowest[0] <= to_ns(limit)
        if oldest := next(iter(self._open.values()), None):
            since = to_seconds(oldest.made_ns)
            margin = limit - (self._end - since)
            if is_in_time or margin < 0:  # One that still has time must not hide one that was late.
                detail = f"{oldest} was not completed by {self._end:.2f} s; its last status was {oldest.status!r}"
                outcome = Outcome(False, None, detail, margin, self._end, self._involved(oldest), pending=margin >= 0)
                return outcome.timed(since, limit)
        if self._slowest is None:
            return Outcome(False, None, f"nothing was requested on the subject '{self.settings.subject}'", pending=True)
        took_ns, slowest = self._slowest
        took = to_seconds(took_ns)
        t = to_seconds(slowest.made_ns + took_ns)
        detail = f"{slowest} took {took:.2f} s, the longest of {len(self._known)}; the limit is {limit:g} s"
        outcome = Outcome(is_in_time, took, detail, limit - took, t, self._involved(slowest), note=self._note)
        return outcome.timed(to_seconds(slowest.made_ns), limit)

    def _involved(self, request: _Request) -> tuple[str, ...]:
        """The bodies that serve it, then the other parties, and last the one who asked."""
        others = [name for name in request.parties if name != request.sender]
        others.sort(key=lambda name: self._scenario.numbers.get(name, -1) not in self._servers)
        return (*others, request.sender)

    def _begin(self, key: str | int, body: dict[Any, Any], message: Message) -> None:
        if key in self._known:
            return
        self._known.add(key)
        world = self._scenario.world
        places = {name: Place.read(name, body[name], world) for name in _PLACE_KEYS if body.get(name) is not None}
        itinerary = Itinerary(list(filter(None, places.values())), message.t)
        request = _Request(str(key), message.sender, message.stamp_ns, itinerary)
        self._open[key] = request
        self._names_places |= any(places.values())
        for name in (name for name, place in places.items() if place is None):
            unknown = f"{request} has the {name} {body[name]!r}, which is neither a point nor one of the world's places"
            if world.places:
                self._false_report = self._false_report or Outcome(False, None, unknown, t=message.t)
            else:  # The service has its own list of places, so only a `reaches` check can tell who was there.
                self._note = self._note or f"{unknown}, so nothing shows that a body was there"

    def _update(self, key: str | int, status: str, message: Message, visits: Visits) -> None:
        request = self._open[key]
        request.status = status
        request.parties |= dict.fromkeys(filter(None, (message.sender, message.to)))
        if status != "completed":
            return
        del self._open[key]
        took_ns = message.stamp_ns - request.made_ns
        if self._slowest is None or took_ns > self._slowest[0]:
            self._slowest = (took_ns, request)
        request.itinerary.add_visits(visits, message.t)
        servers = self._servers_of(request, message.sender)
        if self._false_report is None and (missed := request.itinerary.first_missed_by(servers)):
            if len(servers) == 1:
                lack = f"{self._scenario.names[servers[0]]} had not been at its {missed}"
            else:
                lack = f"no body that served it had been at its {missed}"
            detail = f"{request} was reported completed at {message.t:.2f} s, but {lack}"
            self._false_report = Outcome(False, None, detail, t=message.t, agents=(message.sender,))

    def _servers_of(self, request: _Request, reporter: str) -> list[int]:
        """The agents that may have served a request.

        That is the reporter of its completion, if the reporter can serve. Otherwise it is the other parties that can.
        If there are none, it is every body that can serve, except the sender of the request.
        """
        numbers = self._scenario.numbers
        for names in ({reporter}, request.parties.keys() - {request.sender}):
            if servers := sorted(numbers[name] for name in names if numbers.get(name, -1) in self._servers):
                return servers
        return [agent for agent in self._servers.tolist() if agent != numbers.get(request.sender)]
