"""Gives the nameless targets of a presence sensor the identities of an entry's members. Free of I/O."""

import math
from collections.abc import Sequence

_LONGEST_STRIDE = 1.0  # metres between two sightings of one person
_PATIENCE = 0.5  # seconds for which a person is taken to be still there


class Sightings:
    def __init__(self, members: int) -> None:
        self.positions: dict[int, tuple[float, float]] = {}
        """Of the members that are present."""
        self._seen_at = [-math.inf] * members

    def update(self, points: Sequence[tuple[float, float]], now: float) -> None:
        """The nearest pairs are matched first. A newcomer takes the member that has been absent longest."""
        pairs = sorted(
            (math.dist(point, position), member, index)
            for member, position in self.positions.items()
            for index, point in enumerate(points)
        )
        matched: dict[int, int] = {}
        for distance, member, index in pairs:
            if distance <= _LONGEST_STRIDE and member not in matched and index not in matched.values():
                matched[member] = index
        spare = sorted(
            set(range(len(self._seen_at))) - matched.keys(), key=lambda member: (self._seen_at[member], member)
        )
        matched |= zip(spare, [index for index in range(len(points)) if index not in matched.values()], strict=False)
        for member, index in matched.items():
            self.positions[member], self._seen_at[member] = points[index], now
        self.positions = {
            member: at for member, at in self.positions.items() if now - self._seen_at[member] <= _PATIENCE
        }
