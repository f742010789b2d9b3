"""Turns encoder counts that carry neither a checksum nor a time into odometry.

Counts that fit what the wheels were doing, or were told to do, are used at once. Other counts are suspect. They wait
for the next counts, which show whether the cause was corrupt data, a sudden movement or a restart. So a true movement
is delayed but never lost.
"""

from collections.abc import Callable
from typing import NamedTuple

from hil.hardware.localization.odometry import Odometry, count_step
from hil.hardware.readings import Reading, Restarted

Pair = tuple[float, float]
"""Left and right."""

_SHORTEST_INTERVAL = 0.03  # seconds; counts that arrive closer together were held up on the way
_SILENCE = 0.2  # seconds without counts, in which a board can restart
_COMMAND_TIMEOUT = 2.5  # seconds for which wheels keep their speed without a command
_FASTEST_WHEEL = 5.0  # m/s
_SPEED_MARGIN = 1.5
_COUNTER_BITS = 32
_TOLERANCE = 0.01  # metres
_LONGEST_COAST = 0.5  # metres that a wheel may roll between a restart and the first counts
_FIRST_TURN = 0.05  # metres by which the wheels' first steps may differ without being suspect


class _Sample(NamedTuple):
    counts: tuple[int, int]
    at: float


class WheelCounts:
    def __init__(self, metres_per_tick: float, track: float, reject: Callable[[str], object]) -> None:
        self.commanded: Pair = (0.0, 0.0)
        """The latest speeds that the wheels were told to keep, in m/s."""
        self._metres_per_tick = metres_per_tick
        self._tolerance = max(_TOLERANCE, 2 * metres_per_tick)
        self._track = track
        self._reject = reject
        self._odometry = Odometry()
        self.forget()

    def forget(self) -> None:
        """The next counts are only a baseline."""
        self._last: _Sample | None = None
        self._suspect: _Sample | None = None
        self._speeds: Pair | None = None

    def add(self, counts: tuple[int, int], now: float) -> list[Reading]:
        new = _Sample(counts, now)
        last = self._last
        suspect = self._suspect
        if last is None:
            return self._set_baseline(new)
        if now - last.at > _SILENCE and self._has_restarted(last, new):
            return [Restarted(), *self._set_baseline(new)]
        if self._fits(last, new):
            if suspect and self._travel_error(last, suspect, self._speeds_between(last, new)) > self._tolerance:
                self._drop(suspect)
            return self._accept(last, new)
        if suspect and (readings := self._confirm(last, suspect, new)):
            return readings
        if suspect:
            self._drop(suspect)
        self._suspect = new
        return []

    def _confirm(self, last: _Sample, suspect: _Sample, new: _Sample) -> list[Reading]:
        """The readings of both samples, if the new sample confirms the suspect one."""
        jump = self._speeds_between(last, suspect)
        is_possible = max(map(abs, jump)) <= _FASTEST_WHEEL
        if self._travel_error(suspect, new) <= self._tolerance:  # The counts jumped once, and went on as before.
            if self._has_restarted(last, suspect):
                return [Restarted(), *self._set_baseline(suspect), *self._accept(suspect, new)]
            if self._speeds is None or not is_possible:  # The baseline was wrong.
                self._drop(last)
                return self._set_baseline(suspect) + self._accept(suspect, new)
        if is_possible and self._travel_error(suspect, new, jump) <= self._tolerance:
            return self._accept(last, suspect) + self._accept(suspect, new)
        return []

    def _fits(self, last: _Sample, new: _Sample) -> bool:
        if self._travel_error(last, new) <= self._tolerance:
            return True
        # The base may be moving when it is first heard. Corrupt data seldom changes both counts alike.
        left, right = self._travel(last, new)
        is_possible = max(map(abs, self._speeds_between(last, new))) <= _FASTEST_WHEEL
        return self._speeds is None and is_possible and abs(left - right) <= _FIRST_TURN

    def _has_restarted(self, last: _Sample, new: _Sample) -> bool:
        """True if the counts are nearer to zero than to anywhere that the wheels should be."""
        from_zero = max(map(abs, new.counts)) * self._metres_per_tick
        if from_zero == 0:
            return max(map(abs, self._travel(last, new))) > self._tolerance
        return from_zero <= _LONGEST_COAST and self._travel_error(last, new) > max(from_zero, self._tolerance)

    def _travel_error(self, old: _Sample, new: _Sample, other_speeds: Pair = (0.0, 0.0)) -> float:
        """How many metres a wheel is outside the range between a standstill and its measured or commanded speed."""
        seconds = _SPEED_MARGIN * min(_interval(old, new), _COMMAND_TIMEOUT)
        wheels = zip(self._travel(old, new), self._speeds or (0.0, 0.0), self.commanded, other_speeds, strict=True)
        return max(
            max(min(0.0, *speeds) * seconds - travel, travel - max(0.0, *speeds) * seconds)
            for travel, *speeds in wheels
        )

    def _travel(self, old: _Sample, new: _Sample) -> Pair:
        left, right = (
            count_step(after, before, _COUNTER_BITS) for before, after in zip(old.counts, new.counts, strict=True)
        )
        return left * self._metres_per_tick, right * self._metres_per_tick

    def _speeds_between(self, old: _Sample, new: _Sample) -> Pair:
        left, right = self._travel(old, new)
        return left / _interval(old, new), right / _interval(old, new)

    def _set_baseline(self, new: _Sample) -> list[Reading]:
        self.forget()
        self._last = new
        return [self._odometry.pose()]

    def _accept(self, old: _Sample, new: _Sample) -> list[Reading]:
        self._odometry.roll(*self._travel(old, new), self._track)
        self._speeds = self._speeds_between(old, new)
        self._last = new
        self._suspect = None
        return [self._odometry.pose()]

    def _drop(self, sample: _Sample) -> None:
        self._reject(f"the counts {sample.counts[0]} {sample.counts[1]} do not fit those next to them")


def _interval(old: _Sample, new: _Sample) -> float:
    return max(new.at - old.at, _SHORTEST_INTERVAL)
