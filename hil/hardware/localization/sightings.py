"""Gives the nameless targets of a presence sensor the identities of an entry's members. Free of I/O."""

import math
from collections.abc import Sequence

from hil.hardware.localization.localizer import BodyState
from hil.hardware.localization.rates import Rate

_LONGEST_STRIDE = 1.0  # metres between two sightings of one person
_NOISE = 0.1  # metres, until it has been measured
_PATIENCE = 0.5  # seconds for which a person is taken to be still there


class Sightings:
    def __init__(self, members: int) -> None:
        self.positions: dict[int, tuple[float, float]] = {}
        """Of the members that are present."""
        self.bodies: dict[int, BodyState] = {}
        self._velocities = [Rate(2, _NOISE) for _ in range(members)]
        self._seen_at = [-math.inf] * members
        self._updated_at = -math.inf
        self._spare: list[int] = []
        """The members that a newcomer can take, the longest absent first."""

    def update(self, points: Sequence[tuple[float, float]], now: float) -> None:
        """The nearest pairs are matched first.

        A member is absent for one instant at least before it stands for somebody else, so that its path is broken.
        """
        is_new_instant, self._updated_at = now > self._updated_at, now
        if is_new_instant:
            self._spare = self._longest_unseen(set(range(len(self._seen_at))) - self.positions.keys())
        matched = self._match(points)
        newcomers = [index for index in range(len(points)) if index not in matched.values()]
        while newcomers and self._spare:
            matched[self._spare.pop(0)] = newcomers.pop(0)
        for member, index in matched.items():
            if member not in self.positions:
                self._velocities[member].restart()
            self.positions[member], self._seen_at[member] = points[index], now
            velocity = self._velocities[member].add(now, complex(*points[index]))
            self.bodies[member] = BodyState(now, *points[index], velocity=velocity)
        if is_new_instant:
            for rank, member in enumerate(self._longest_unseen(self.positions.keys() - matched.keys())):
                if rank < len(newcomers) or now - self._seen_at[member] > _PATIENCE:
                    del self.positions[member], self.bodies[member]

    def _match(self, points: Sequence[tuple[float, float]]) -> dict[int, int]:
        """For each member that is seen again, the index of its point."""
        pairs = sorted(
            (math.dist(point, position), member, index)
            for member, position in self.positions.items()
            for index, point in enumerate(points)
        )
        matched: dict[int, int] = {}
        for distance, member, index in pairs:
            if distance <= _LONGEST_STRIDE and member not in matched and index not in matched.values():
                matched[member] = index
        return matched

    def _longest_unseen(self, members: set[int]) -> list[int]:
        return sorted(members, key=lambda member: (self._seen_at[member], member))
