"""Assigns the anonymous targets of a presence sensor to the members of an entry. Free of I/O."""

import math
from collections.abc import Sequence

from hil.hardware.localization.localizer import BodyState
from hil.hardware.localization.rates import Rate

_LONGEST_STRIDE = 1.0  # metres between two detections of one person
_NOISE = 0.1  # metres, until it has been measured
_ABSENT_AFTER = 0.5  # seconds for which a person who is no longer detected still counts as present


class TargetTracker:
    def __init__(self, members: int) -> None:
        self.positions: dict[int, tuple[float, float]] = {}
        """The position of each member that is present."""
        self.bodies: dict[int, BodyState] = {}
        self._velocities = [Rate(2, _NOISE) for _ in range(members)]
        self._seen_at = [-math.inf] * members
        self._updated_at = -math.inf
        self._free: list[int] = []
        """The members that are free for a new target, the longest absent first."""

    def update(self, points: Sequence[tuple[float, float]], now: float) -> None:
        """The nearest pairs are matched first.

        A member is absent for at least one instant before it represents another person, so that its path has a break.
        """
        is_new_instant = now > self._updated_at
        self._updated_at = now
        if is_new_instant:
            self._free = self._longest_unseen(set(range(len(self._seen_at))) - self.positions.keys())
        matched = self._match(points)
        new_targets = [index for index in range(len(points)) if index not in matched.values()]
        while new_targets and self._free:
            matched[self._free.pop(0)] = new_targets.pop(0)
        for member, index in matched.items():
            if member not in self.positions:
                self._velocities[member].restart()
            self.positions[member] = points[index]
            self._seen_at[member] = now
            velocity = self._velocities[member].add(now, complex(*points[index]))
            self.bodies[member] = BodyState(now, *points[index], velocity=velocity)
        if is_new_instant:
            for rank, member in enumerate(self._longest_unseen(self.positions.keys() - matched.keys())):
                is_needed = rank < len(new_targets)  # for a new target that found no free member
                if is_needed or now - self._seen_at[member] > _ABSENT_AFTER:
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
