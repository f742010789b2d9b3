"""Compares the measured motion of a body with its commands. Free of I/O; times are seconds.

No model of the user's robot is known, so the commands are applied to a range of models: from one that responds at once
to one with a delay and a first-order lag, each with a range of gains. Over each of several time windows that end at the
latest pose, the measured travel and turn must lie within the range of those models, plus a tolerance for the noise of
the poses. Short windows detect a pose that freezes. Long windows detect a pose that slowly falls behind the body.
"""

import bisect
import cmath
import math
from typing import NamedTuple

from hil.hardware.localization.localizer import BodyState
from hil.hardware.readings import Drive

_WINDOWS = (1.0, 1.5, 2.2, 3.3, 5.0, 7.5)
_SAMPLE_INTERVAL = 0.02  # between the samples of the commands that are kept

# The range of models.
_DELAY = 0.35  # of the slowest model, including the delay of the poses
_LAG = 0.7  # the time constant of the slowest model
_SPEED_GAINS = (0.65, 1.5)
_TURN_GAINS = (0.2, 2.5)  # Skid-steered bases turn far less than they are told to.
_TYPICAL_GAIN = 0.8
_SPEED_DEADBAND = 0.04  # m/s; below a deadband, friction may keep a base from moving at all
_TURN_DEADBAND = 0.25  # rad/s

# The tolerances.
_STALL_TIME = 0.15  # seconds of travel that may be missing, as at a door sill
_NOISE_TOLERANCE = 6.0  # times the noise of one pose; large, because a window has two ends and many windows are tested
_ACCURACY_TOLERANCE = 1.5  # times the accuracy of a pose
_TURN_TOLERANCE = 0.5  # radians
_TURN_TOLERANCE_PER_METRE = 0.5  # radians

_MAX_STRAIGHT_TURN = 1.0  # radians; up to this turn, the distance between the ends of a path is close to its length
_MAX_UNMEASURED_TIME = 2.0  # seconds of travel at the commanded speed
_FROZEN_AFTER = 0.4  # seconds without any change of the position
_FROZEN_CAUSE = "its pose is frozen, or its wheels are blocked"


class _ModelSample(NamedTuple):
    """How far each model has travelled or turned in total at time `t`, with a gain of 1."""

    t: float
    ideal: float = 0.0
    lagged: float = 0.0
    deadband: float = 0.0
    """Like `lagged`, but this model ignores the commands within the deadband."""


class _AxisModels:
    """The responses of the models to the commands for one axis: travel or turning."""

    def __init__(self, deadband: float) -> None:
        self.commanded_rate = 0.0
        self._deadband = deadband
        self._lagged_rate = 0.0
        self._deadband_rate = 0.0
        self._history: list[_ModelSample] = []

    def add_command(self, new_rate: float, now: float) -> None:
        """Advance the models to `now` under the previous command, and then change to the new command."""
        history = self._history
        last = history[-1] if history else _ModelSample(now)
        seconds = now - last.t
        share = -math.expm1(-seconds / _LAG)
        rate = self.commanded_rate
        rate_outside_deadband = rate if abs(rate) >= self._deadband else 0.0
        ideal = last.ideal + rate * seconds
        lagged, self._lagged_rate = _advance_lag(last.lagged, self._lagged_rate, rate, seconds, share)
        deadband, self._deadband_rate = _advance_lag(
            last.deadband, self._deadband_rate, rate_outside_deadband, seconds, share
        )
        self.commanded_rate = new_rate

        if len(history) > 1 and last.t - history[-2].t < _SAMPLE_INTERVAL:
            history.pop()
        history.append(_ModelSample(now, ideal, lagged, deadband))
        if history[0].t < now - 3 * _WINDOWS[-1]:
            del history[: bisect.bisect(history, (now - 2 * _WINDOWS[-1],))]

    def between(self, start: float, end: float) -> list[float]:
        """How far each model moved: the three models of `_ModelSample`, and then the same three with the delay."""
        amounts = []
        for delay in (0.0, _DELAY):
            first = self._at(start - delay)
            last = self._at(end - delay)
            amounts += [last.ideal - first.ideal, last.lagged - first.lagged, last.deadband - first.deadband]
        return amounts

    def _at(self, t: float) -> _ModelSample:
        history = self._history
        if not history:
            return _ModelSample(t)
        index = bisect.bisect(history, (t,))
        if index == 0:
            return history[0]
        if index == len(history):
            return history[-1]
        before, after = history[index - 1], history[index]
        share = (t - before.t) / (after.t - before.t)
        return _ModelSample(
            t,
            before.ideal + share * (after.ideal - before.ideal),
            before.lagged + share * (after.lagged - before.lagged),
            before.deadband + share * (after.deadband - before.deadband),
        )


class _PoseSample(NamedTuple):
    body: BodyState
    travel: float
    """The sum of the body's steps along its heading."""
    turn: float
    """The sum of the body's turns."""


class MotionCheck:
    def __init__(self) -> None:
        self.hazard: str | None = None
        """How the poses disagree with the commands, with the likely cause."""
        self.unmeasured_travel = 0.0
        """The metres by which the body may be ahead of its pose, if that pose is falling behind."""
        self._travel = _AxisModels(_SPEED_DEADBAND)
        self._turn = _AxisModels(_TURN_DEADBAND)
        self._poses: list[_PoseSample] = []
        self._told_to_move_at = -math.inf
        self._position_changed_at = -math.inf

    def restart(self) -> None:
        """Forget the poses so far, because anybody may move a robot that is disarmed."""
        self.hazard = None
        self.unmeasured_travel = 0.0
        self._poses.clear()

    def may_be_moving(self, t: float) -> bool:
        """True if the body was told to move after `t`, or so shortly before `t` that it may not have come to rest."""
        return self._told_to_move_at > t - _DELAY - _LAG

    def add_command(self, drive: Drive | None, now: float) -> None:
        """Call this with every decision of the gate. None is a stop."""
        v, w = (0.0, 0.0) if drive is None else (drive.v, drive.w)
        self._travel.add_command(v, now)
        self._turn.add_command(w, now)
        if v or w:
            self._told_to_move_at = now

    def add_pose(self, body: BodyState) -> None:
        """Update `hazard` and `unmeasured_travel`."""
        latest = self._store_pose(body)
        starts = self._window_starts(body.t)
        windows = [(start, self._travel.between(start.body.t, body.t)) for start in reversed(starts)]
        mismatches = (self._mismatch(start, latest, travels) for start, travels in windows)
        self.hazard = next(filter(None, mismatches), None)  # from the shortest window that has a mismatch
        self.unmeasured_travel = max(
            (self._missing_travel(start, latest, travels) for start, travels in windows), default=0.0
        )

    def _store_pose(self, body: BodyState) -> _PoseSample:
        poses = self._poses
        last = poses[-1] if poses else _PoseSample(body, 0.0, 0.0)
        if body.position != last.body.position:
            self._position_changed_at = body.t
        turn = math.remainder(body.heading - last.body.heading, math.tau)
        step = (body.position - last.body.position) * cmath.rect(1.0, -(last.body.heading + turn / 2))
        poses.append(_PoseSample(body, last.travel + step.real, last.turn + turn))
        while len(poses) > 2 and poses[1].body.t < body.t - _WINDOWS[-1]:
            del poses[0]
        return poses[-1]

    def _window_starts(self, end: float) -> list[_PoseSample]:
        """The last pose before each window, oldest first. A window that reaches back beyond all poses has none."""
        indices = {bisect.bisect(self._poses, end - window, key=lambda pose: pose.body.t) for window in _WINDOWS}
        return [self._poses[index - 1] for index in sorted(indices) if index > 0]

    def _mismatch(self, start: _PoseSample, end: _PoseSample, model_travels: list[float]) -> str | None:
        first, last = start.body, end.body
        seconds = last.t - first.t
        model_turns = self._turn.between(first.t, last.t)
        min_travel, max_travel = _bounds(model_travels, _SPEED_GAINS)
        min_turn, max_turn = _bounds(model_turns, _TURN_GAINS)
        knows_heading = first.knows_heading and last.knows_heading

        if knows_heading:
            travel = end.travel - start.travel
        elif max(-min_turn, max_turn) > _MAX_STRAIGHT_TURN * _TURN_GAINS[1]:
            return None  # Without headings, the length of a curved path is unknown.
        else:
            travel = math.copysign(abs(last.position - first.position), min_travel + max_travel)
        tolerance = _position_tolerance(first, last) + _STALL_TIME * min(abs(min_travel), abs(max_travel)) / seconds
        if not min_travel - tolerance <= travel <= max_travel + tolerance:
            is_frozen = last.t - self._position_changed_at > _FROZEN_AFTER
            return _describe_travel(model_travels[0], travel, seconds, is_frozen)

        turn = end.turn - start.turn
        tolerance = _TURN_TOLERANCE + _TURN_TOLERANCE_PER_METRE * max(-min_travel, max_travel)
        if knows_heading and not min_turn - tolerance <= turn <= max_turn + tolerance:
            return _describe_turn(model_turns[0], turn, seconds, is_frozen=first.heading == last.heading)
        return None

    def _missing_travel(self, start: _PoseSample, end: _PoseSample, model_travels: list[float]) -> float:
        """How much further a typical robot would have travelled than the poses show."""
        if not end.body.knows_heading:
            return 0.0
        ideal, lagged, *_ = model_travels
        expected = _TYPICAL_GAIN * min(abs(ideal), abs(lagged))
        missing = expected - abs(end.travel - start.travel) - _NOISE_TOLERANCE / 2 * end.body.noise
        return min(max(missing, 0.0), _MAX_UNMEASURED_TIME * abs(self._travel.commanded_rate))


def _advance_lag(total: float, rate: float, target: float, seconds: float, share: float) -> tuple[float, float]:
    """The new total and rate of a first-order lag, whose rate covers `share` of the way to `target` in `seconds`."""
    return total + target * seconds - (target - rate) * _LAG * share, rate + (target - rate) * share


def _bounds(amounts: list[float], gains: tuple[float, float]) -> tuple[float, float]:
    least, most = min(amounts), max(amounts)
    return min(gain * least for gain in gains), max(gain * most for gain in gains)


def _position_tolerance(first: BodyState, last: BodyState) -> float:
    if first.position == last.position:
        # A pose that is repeated exactly has no noise, but its source may count in steps as large as its accuracy.
        return last.accuracy
    return _NOISE_TOLERANCE * last.noise + _ACCURACY_TOLERANCE * last.accuracy


def _describe_travel(commanded: float, travel: float, seconds: float, is_frozen: bool) -> str:
    if is_frozen:
        cause = _FROZEN_CAUSE
    elif abs(travel) > abs(commanded) and (travel * commanded > 0 or abs(commanded) < abs(travel) / 2):
        cause = "something else moves it, or a scale such as `wheel_radius` or `ticks_per_rev` is wrong"
    elif travel * commanded < 0 and abs(travel) > abs(commanded) / 2:
        cause = "its motors or its encoders are wired backwards, or its heading is wrong"
    else:
        cause = "it is blocked, its poses fall behind, its heading or a scale is wrong, or `limits.speed` is too high"
    return f"it was told to go {commanded:.2f} m in {seconds:.1f} s, and went {travel:.2f} ({cause})"


def _describe_turn(commanded: float, turn: float, seconds: float, is_frozen: bool) -> str:
    if is_frozen:
        cause = _FROZEN_CAUSE
    else:
        cause = "check `track`, whether left and right are swapped, and whether one encoder is dead"
    return f"it was told to turn {commanded:.2f} rad in {seconds:.1f} s, and turned {turn:.2f} ({cause})"
