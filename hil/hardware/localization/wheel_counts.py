"""Turns encoder counts that carry neither a checksum nor a time into odometry.

Counts that fit what the wheels were doing, or were told to do, are used at once. Any others wait for the next counts,
which show whether they were damage, a sudden movement or a restart. So a true movement is delayed but never lost.
"""

from collections.abc import Callable
from typing import NamedTuple

from hil.hardware.localization.odometry import Odometry, count_step
from hil.hardware.readings import Reading, Restarted

Pair = tuple[float, float]
"""Left and right."""

_SHORTEST_INTERVAL = 0.03  # seconds; counts that arrive closer together were held up on the way
_SILENCE = 0.2  # seconds without counts, in which a board can restart
_LONGEST_RUN = 2.5  # seconds for which wheels keep their speed without a command
_FASTEST_WHEEL = 5.0  # m/s
_SPEED_MARGIN = 1.5
_SLACK = 0.01  # metres
_LONGEST_COAST = 0.5  # metres that a wheel may roll between a restart and the first counts
_FIRST_TURN = 0.05  # metres by which the wheels' first steps may differ without a second look


class _Sample(NamedTuple):
    counts: tuple[int, int]
    at: float


class WheelCounts:
    def __init__(self, metres_per_tick: float, track: float, reject: Callable[[str], object]) -> None:
        self.commanded: Pair = (0.0, 0.0)
        """The latest speeds that the wheels were told to keep, in m/s."""
        self._metres_per_tick = metres_per_tick
        self._slack = max(_SLACK, 2 * metres_per_tick)
        self._track = track
        self._reject = reject
        self._odometry = Odometry()
        self.forget()

    def forget(self) -> None:
        """The next counts are only a baseline."""
        self._last: _Sample | None = None
        self._doubted: _Sample | None = None
        self._speeds: Pair | None = None

    def add(self, counts: tuple[int, int], now: float) -> list[Reading]:
        new, last, doubted = _Sample(counts, now), self._last, self._doubted
        if last is None:
            return self._begin(new)
        if now - last.at > _SILENCE and self._has_restarted(last, new):
            return [Restarted(), *self._begin(new)]
        if self._fits(last, new):
            if doubted and self._miss(last, doubted, self._speeds_between(last, new)) > self._slack:
                self._drop(doubted)
            return self._roll(last, new)
        if doubted and (readings := self._confirm(last, doubted, new)):
            return readings
        if doubted:
            self._drop(doubted)
        self._doubted = new
        return []

    def _confirm(self, last: _Sample, doubted: _Sample, new: _Sample) -> list[Reading]:
        """The readings of both samples, if the new one bears out the doubted one."""
        jump = self._speeds_between(last, doubted)
        is_possible = max(map(abs, jump)) <= _FASTEST_WHEEL
        if self._miss(doubted, new) <= self._slack:  # The counts jumped once, and went on as before.
            if self._has_restarted(last, doubted):
                return [Restarted(), *self._begin(doubted), *self._roll(doubted, new)]
            if self._speeds is None or not is_possible:  # It is the baseline that was wrong.
                self._drop(last)
                return self._begin(doubted) + self._roll(doubted, new)
        if is_possible and self._miss(doubted, new, jump) <= self._slack:
            return self._roll(last, doubted) + self._roll(doubted, new)
        return []

    def _fits(self, last: _Sample, new: _Sample) -> bool:
        if self._miss(last, new) <= self._slack:
            return True
        # The base may be moving when it is first heard. Damage seldom moves both counts alike.
        left, right = self._travel(last, new)
        is_possible = max(map(abs, self._speeds_between(last, new))) <= _FASTEST_WHEEL
        return self._speeds is None and is_possible and abs(left - right) <= _FIRST_TURN

    def _has_restarted(self, last: _Sample, new: _Sample) -> bool:
        """Whether the counts are nearer to zero than to anywhere that the wheels should be."""
        from_zero = max(map(abs, new.counts)) * self._metres_per_tick
        if from_zero == 0:
            return max(map(abs, self._travel(last, new))) > self._slack
        return from_zero <= _LONGEST_COAST and self._miss(last, new) > max(from_zero, self._slack)

    def _miss(self, old: _Sample, new: _Sample, other_speeds: Pair = (0.0, 0.0)) -> float:
        """How many metres a wheel is outside the range between a standstill and its measured or commanded speed."""
        seconds = _SPEED_MARGIN * min(_interval(old, new), _LONGEST_RUN)
        wheels = zip(self._travel(old, new), self._speeds or (0.0, 0.0), self.commanded, other_speeds, strict=True)
        return max(
            max(min(0.0, *speeds) * seconds - travel, travel - max(0.0, *speeds) * seconds)
            for travel, *speeds in wheels
        )

    def _travel(self, old: _Sample, new: _Sample) -> Pair:
        left, right = (count_step(b, a, 32) for a, b in zip(old.counts, new.counts, strict=True))
        return left * self._metres_per_tick, right * self._metres_per_tick

    def _speeds_between(self, old: _Sample, new: _Sample) -> Pair:
        left, right = self._travel(old, new)
        return left / _interval(old, new), right / _interval(old, new)

    def _begin(self, new: _Sample) -> list[Reading]:
        self.forget()
        self._last = new
        return [self._odometry.pose()]

    def _roll(self, old: _Sample, new: _Sample) -> list[Reading]:
        self._odometry.roll(*self._travel(old, new), self._track)
        self._speeds = self._speeds_between(old, new)
        self._last = new
        self._doubted = None
        return [self._odometry.pose()]

    def _drop(self, sample: _Sample) -> None:
        self._reject(f"the counts {sample.counts[0]} {sample.counts[1]} do not fit those next to them")


def _interval(old: _Sample, new: _Sample) -> float:
    return max(new.at - old.at, _SHORTEST_INTERVAL)
