"""The outcomes of the requests to each door."""

from hil.analysis.door_outcomes import DoorFollower, Totals
from hil.core.messages import Message
from hil.core.scenario import Scenario


class Doors:
    def __init__(self, scenario: Scenario) -> None:
        names = [doorway.name for doorway in scenario.world.doorways if doorway.lift is None]
        self._followers = {name: DoorFollower(scenario, name) for name in names}
        self._totals = {name: Totals() for name in names}

    def add(self, message: Message) -> None:
        if follower := self._followers.get(message.sender):
            for request in follower.add(message):
                self._totals[message.sender].add(request)

    def totals(self, end: float) -> dict[str, Totals]:
        """Of the doors that were asked to open."""
        totals = {name: self._totals[name].including(door.latest(end)) for name, door in self._followers.items()}
        return {name: each for name, each in totals.items() if each.counts}
