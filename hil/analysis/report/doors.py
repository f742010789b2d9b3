"""The outcomes of the requests to each door."""

from hil.analysis.door_outcomes import RequestTotals, RequestTracker
from hil.core.messages import Message
from hil.core.scenario import Scenario


class Doors:
    def __init__(self, scenario: Scenario) -> None:
        names = [doorway.name for doorway in scenario.world.doorways if doorway.lift is None]
        self._trackers = {name: RequestTracker(scenario, name) for name in names}
        self._totals = {name: RequestTotals() for name in names}

    def add(self, message: Message) -> None:
        if tracker := self._trackers.get(message.sender):
            for request in tracker.add(message):
                self._totals[message.sender].add(request)

    def totals(self, end: float) -> dict[str, RequestTotals]:
        """The totals of each door that was asked to open."""
        totals = {name: self._totals[name].including(door.latest(end)) for name, door in self._trackers.items()}
        return {name: each for name, each in totals.items() if each.counts}
