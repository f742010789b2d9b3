"""Compares how a body is measured to move with how it was told to. Free of I/O; times are seconds.

No model of the user's robot is known, so the commands are played to a range of them: from one that obeys at once to
one that is late and sluggish, each with a range of gains. Over each of several windows that end at the latest pose,
the measured travel and turn must lie within what those models did, give or take the noise of the poses. Short windows
catch a pose that freezes, and long ones a pose that falls behind bit by bit.
"""

import bisect
import cmath
import math
from typing import NamedTuple

from hil.hardware.localization.localizer import BodyState
from hil.hardware.readings import Drive

_WINDOWS = (1.0, 1.5, 2.2, 3.3, 5.0, 7.5)
_DELAY, _LAG = 0.35, 0.7  # of the slowest model; the delay includes that of the poses
_SPEED_GAINS, _TURN_GAINS = (0.65, 1.5), (0.2, 2.5)  # Skid-steered bases turn far less than they are told to.
_USUAL_GAIN = 0.8
_LEAST_SPEED, _LEAST_TURN_RATE = 0.04, 0.25  # Below these, friction may keep a base from moving at all.
_HESITATION = 0.15  # seconds of travel that may be missing, as at a door sill
_NOISE_SLACK = 6.0  # times the noise of one pose; a window has two ends, and many are tried
_ACCURACY_SLACK = 1.5
_TURN_SLACK = 0.5  # radians
_VEER = 0.5  # radians for each metre
_STRAIGHT = 1.0  # radians of turning, up to which the ends of a path tell its length
_INTERVAL = 0.02  # between the samples that are kept
_MOST_UNEXPLAINED = 2.0  # seconds of travel
_FROZEN = 0.4  # seconds without any change of the position
_FROZEN_CAUSE = "its pose is frozen, or its wheels are blocked"


class _Told(NamedTuple):
    """The sums, up to one time, of what a quick and a sluggish body made of the commands."""

    t: float
    quick: float = 0.0
    sluggish: float = 0.0
    sure: float = 0.0
    """As `sluggish`, without the commands that are too small to be sure of."""


class _Axis:
    """The commands for travel, or for turning."""

    def __init__(self, least_rate: float) -> None:
        self.rate = 0.0
        self._least_rate = least_rate
        self._sluggish_rate = self._sure_rate = 0.0
        self._history: list[_Told] = []

    def tell(self, rate: float, now: float) -> None:
        history = self._history
        last = history[-1] if history else _Told(now)
        seconds = now - last.t
        share = -math.expm1(-seconds / _LAG)
        sure_rate = self.rate if abs(self.rate) >= self._least_rate else 0.0
        sluggish = last.sluggish + self.rate * seconds - (self.rate - self._sluggish_rate) * _LAG * share
        sure = last.sure + sure_rate * seconds - (sure_rate - self._sure_rate) * _LAG * share
        self._sluggish_rate += (self.rate - self._sluggish_rate) * share
        self._sure_rate += (sure_rate - self._sure_rate) * share
        if len(history) > 1 and last.t - history[-2].t < _INTERVAL:
            history.pop()
        history.append(_Told(now, last.quick + self.rate * seconds, sluggish, sure))
        self.rate = rate
        if history[0].t < now - 3 * _WINDOWS[-1]:
            del history[: bisect.bisect(history, (now - 2 * _WINDOWS[-1],))]

    def between(self, start: float, end: float) -> list[float]:
        """How far each model went with a gain of 1: those of `_Told`, and then the same with the delay."""
        ends = [(self._at(start - delay), self._at(end - delay)) for delay in (0.0, _DELAY)]
        return [after - before for first, last in ends for before, after in zip(first[1:], last[1:], strict=True)]

    def _at(self, t: float) -> tuple[float, ...]:
        history = self._history
        index = bisect.bisect(history, (t,))
        if not 0 < index < len(history):
            return history[min(index, len(history) - 1)] if history else _Told(t)
        before, after = history[index - 1], history[index]
        share = (t - before.t) / (after.t - before.t)
        return tuple(early + share * (late - early) for early, late in zip(before, after, strict=True))


class _Measured(NamedTuple):
    body: BodyState
    travel: float
    """The sum of its steps along its heading."""
    turn: float


class MotionCheck:
    def __init__(self) -> None:
        self.problem: str | None = None
        """How the poses disagree with the commands, with the likely cause."""
        self.unexplained = 0.0
        """The metres by which the body may be ahead of its pose, if that pose is falling behind."""
        self._travel = _Axis(_LEAST_SPEED)
        self._turn = _Axis(_LEAST_TURN_RATE)
        self._measured: list[_Measured] = []
        self._moving_at = self._changed_at = -math.inf

    def restart(self) -> None:
        """Forget the poses so far: anybody may move a robot that is disarmed."""
        self.problem, self.unexplained = None, 0.0
        self._measured.clear()

    def may_be_moving(self, t: float) -> bool:
        """Whether it was told to move after `t`, or so shortly before that it need not have come to rest."""
        return self._moving_at > t - _DELAY - _LAG

    def told(self, drive: Drive | None, now: float) -> None:
        """Call it with every decision of the gate."""
        v, w = (0.0, 0.0) if drive is None else (drive.v, drive.w)
        self._travel.tell(v, now)
        self._turn.tell(w, now)
        if v or w:
            self._moving_at = now

    def measured(self, body: BodyState) -> None:
        history = self._measured
        last = history[-1] if history else _Measured(body, 0.0, 0.0)
        if body.position != last.body.position:
            self._changed_at = body.t
        turn = math.remainder(body.heading - last.body.heading, math.tau)
        step = (body.position - last.body.position) * cmath.rect(1.0, -(last.body.heading + turn / 2))
        latest = _Measured(body, last.travel + step.real, last.turn + turn)
        history.append(latest)
        while len(history) > 2 and history[1].body.t < body.t - _WINDOWS[-1]:
            del history[0]
        ends = (bisect.bisect(history, body.t - window, key=lambda each: each.body.t) for window in _WINDOWS)
        starts = [history[index - 1] for index in sorted(set(ends)) if index]
        self.problem = next(filter(None, (self._disagreement(start, latest) for start in reversed(starts))), None)
        self.unexplained = max((self._shortfall(start, latest) for start in starts), default=0.0)

    def _disagreement(self, start: _Measured, end: _Measured) -> str | None:
        first, last = start.body, end.body
        travels, turns = self._travel.between(first.t, last.t), self._turn.between(first.t, last.t)
        lowest, highest = _bounds(travels, _SPEED_GAINS)
        least_turn, most_turn = _bounds(turns, _TURN_GAINS)
        seconds = last.t - first.t
        is_frozen = last.t - self._changed_at > _FROZEN
        # A pose that is repeated exactly has no noise, but its source may count in steps as large as its accuracy.
        is_repeated = first.position == last.position
        slack = last.accuracy if is_repeated else _NOISE_SLACK * last.noise + _ACCURACY_SLACK * last.accuracy
        slack += _HESITATION * min(abs(lowest), abs(highest)) / seconds
        travel = end.travel - start.travel
        if not (first.knows_heading and last.knows_heading):
            if max(-least_turn, most_turn) > _STRAIGHT * _TURN_GAINS[1]:
                return None
            travel = math.copysign(abs(last.position - first.position), lowest + highest)
        if not lowest - slack <= travel <= highest + slack:
            return _about_travel(travels[0], travel, seconds, is_frozen)
        turn, turn_slack = end.turn - start.turn, _TURN_SLACK + _VEER * max(-lowest, highest)
        if first.knows_heading and last.knows_heading and not least_turn - turn_slack <= turn <= most_turn + turn_slack:
            cause = "check `track`, whether left and right are swapped, and whether one encoder is dead"
            if first.heading == last.heading:
                cause = _FROZEN_CAUSE
            return f"it was told to turn {turns[0]:.2f} rad in {seconds:.1f} s, and turned {turn:.2f} ({cause})"
        return None

    def _shortfall(self, start: _Measured, end: _Measured) -> float:
        quick, sluggish, *_ = self._travel.between(start.body.t, end.body.t)
        told = min(abs(quick), abs(sluggish))
        missing = _USUAL_GAIN * told - abs(end.travel - start.travel) - _NOISE_SLACK / 2 * end.body.noise
        return min(max(missing, 0.0), _MOST_UNEXPLAINED * abs(self._travel.rate)) if end.body.knows_heading else 0.0


def _bounds(amounts: list[float], gains: tuple[float, float]) -> tuple[float, float]:
    least, most = min(amounts), max(amounts)
    return min(gain * least for gain in gains), max(gain * most for gain in gains)


def _about_travel(told: float, travel: float, seconds: float, is_frozen: bool) -> str:
    if is_frozen:
        cause = _FROZEN_CAUSE
    elif abs(travel) > abs(told) and (travel * told > 0 or abs(told) < abs(travel) / 2):
        cause = "something else moves it, or a scale such as `wheel_radius` or `ticks_per_rev` is wrong"
    elif travel * told < 0 and abs(travel) > abs(told) / 2:
        cause = "its motors or its encoders are wired backwards, or its heading is wrong"
    else:
        cause = "it is blocked, its poses fall behind, its heading or a scale is wrong, or `limits.speed` is too high"
    return f"it was told to go {told:.2f} m in {seconds:.1f} s, and went {travel:.2f} ({cause})"
