"""The movement streams that a host needs as its agents move between zones. Free of I/O."""

from collections.abc import Iterable

from hil.core.population import Population
from hil.wire import topics
from hil.wire.host_protocol import Assignment


class ZoneSubscriptions:
    def __init__(self, assignment: Assignment) -> None:
        self.streams = assignment.zone_streams
        """Those of the assignment's `zone_streams` that are needed now. A host begins with all of them."""
        self._assignment = assignment
        self._out_of_sight: dict[Population, frozenset[int]] = {}

    def update(self, stepped: Population, populations: Iterable[Population]) -> bool:
        """Call it after each step. Returns whether `streams` has changed."""
        out_of_sight = stepped.perception.known.out_of_sight
        if out_of_sight == self._out_of_sight.get(stepped):
            return False
        self._out_of_sight[stepped] = out_of_sight
        needed: set[str] = set()
        for each in populations:
            needed |= topics.zone_streams(each.entry, self._assignment.scenario, each.perception.known.out_of_sight)
        before = self.streams
        self.streams = self._assignment.zone_streams & needed
        return self.streams != before
