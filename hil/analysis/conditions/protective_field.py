"""Whether a robot brakes for people in the area that it needs to stop, as a safety scanner would make it.

The field is the robot's footprint, widened by `margin`, and swept along its present arc for the distance that it covers
in `reaction` and in braking at `deceleration`. The value is the time that the robot has in hand, in seconds.
"""

import math
from dataclasses import dataclass

import numpy as np

from hil.analysis.approach import Approaches
from hil.analysis.check import CheckSettings
from hil.analysis.condition import Condition, Sample, Trace
from hil.analysis.encounters import WIDEST, Encounters, find_encounters
from hil.analysis.timeline import DataGap, Window
from hil.core.arrays import Flags, Floats, Ints
from hil.core.errors import SettingError
from hil.core.geometry.footprints import closest_to_shape, corners_of, nearest_to_point
from hil.core.geometry.primitives import along_arc
from hil.core.geometry.shape import Footprints
from hil.core.kernel import kernel
from hil.core.messages import HEADING, TURN
from hil.core.scenario import Scenario
from hil.core.settings import Duration, Name, NonNegative, Positive
from hil.core.time import to_seconds
from hil.models.robot.settings import RobotSettings

_REACTION = 0.3  # seconds, to which the default adds the robot's period
_MARGIN_TIME = 0.2  # seconds. The default margin is the way that the robot makes in this time, within these limits:
_MARGIN_LIMITS = (0.05, 0.3)  # metres
_BRAKING = 0.5  # the share of `deceleration` from which slowing down counts as braking
_RANGE = 2.0  # metres beyond the field within which a person is always found
_ALONG_THE_HEADING = 0.1  # the sine of an angle. A body that moves further across its heading is not on an arc.
_CHORD_ANGLE = 0.05  # radians of an arc that are treated as straight
_APPROACH = 0.01  # metres


class ProtectiveFieldSettings(CheckSettings):
    agent: Name
    reaction: Duration | None = None
    deceleration: Positive | None = None
    margin: NonNegative | None = None


@dataclass
class _Intrusion:
    """One person's stay in one robot's field."""

    since: float
    until: float
    stands_by: float = 0.0
    """The seconds after `since` by which a robot that brakes in time and hard enough would stand."""


class ProtectiveField(Condition[ProtectiveFieldSettings]):
    Settings = ProtectiveFieldSettings

    def __init__(self, settings: ProtectiveFieldSettings, scenario: Scenario) -> None:
        super().__init__(settings, scenario)
        self.subjects = self.select_bodies(settings.agent)
        if not np.delete(scenario.is_person, self.subjects).any():
            raise SettingError("the scenario has no people, so this check could never fail.")
        entry = scenario.entry_of(self.subjects[0])
        acceleration = entry.body.settings.get(
            "max_acceleration", RobotSettings.model_fields["max_acceleration"].default
        )
        self._reaction = _REACTION + to_seconds(entry.period_ns) if settings.reaction is None else settings.reaction
        self._deceleration = settings.deceleration or acceleration
        self._swing = entry.radius if entry.footprint else 0.0
        self._approaches = Approaches(scenario)
        self._intrusions: dict[tuple[int, int], _Intrusion] = {}
        self.requirement = f"braking within {self._reaction:g} s"

    def trace(self, window: Window) -> Trace:
        legs = window.legs(self.subjects)
        speeds = np.zeros(len(window.times))
        speeds[legs] = self._speeds(window, legs)
        reach = _RANGE + (self.settings.margin or 0.0)
        near = find_encounters(
            window, self.scenario, self.subjects, self._length(speeds[legs]).max(initial=0) + reach, WIDEST
        )
        near = near.take(np.flatnonzero(self.scenario.is_person[near.others]))
        gaps = self._gaps_to_field(window, near)
        is_moving = speeds[near.legs] > window.standing_speeds[near.agents]
        seconds = np.where(is_moving, self._reaction + gaps / np.maximum(speeds[near.legs], 1e-9), math.inf)
        stays = np.full(len(seconds), math.nan)
        for row in np.flatnonzero(gaps <= 0).tolist():
            stays[row], in_hand = self._time_in_hand(window, near, row, speeds[near.legs[row]])
            seconds[row] = in_hand if is_moving[row] else math.inf
        values = np.full(len(window.times), math.inf)
        times = window.since.copy()
        extras = np.full(len(window.times), None)
        rows = near.least_on_each_leg(seconds)
        values[near.legs[rows]] = seconds[rows]
        times[near.legs[rows]] = near.since[rows]
        details = (near.others[rows], gaps[rows], stays[rows], speeds[near.legs[rows]])
        extras[near.legs[rows]] = np.fromiter(zip(*(each.tolist() for each in details), strict=True), object, len(rows))
        self._intrusions = {pair: each for pair, each in self._intrusions.items() if each.until >= window.start}
        return Trace(window.owners[legs], times[legs], values[legs], extras[legs])

    def describe(self, sample: Sample) -> str:
        name, *other = self.involved(sample)
        if not other:
            return f"{name} moved towards nobody"
        _, gap, stay, speed = sample.extra
        if gap > 0:
            return f"{other[0]} was {gap:.2f} m outside the field of {name}"
        return f"{name} drove {speed:.2f} m/s when {other[0]} had been in its field for {stay:.2f} s"

    def involved(self, sample: Sample) -> tuple[str, ...]:
        return tuple(self.scenario.names[agent] for agent in (sample.agent, *(sample.extra or ())[:1]))

    def why_no_samples(self) -> str:
        return f"{self.settings.agent} was never in the world"

    def is_affected_by(self, gap: DataGap) -> bool:
        return bool(self.scenario.is_person[gap.agent]) or gap.agent in self.subjects

    def _length(self, speed: Floats) -> Floats:
        return speed * self._reaction + speed * speed / (2 * self._deceleration)

    def _speeds(self, window: Window, legs: Ints) -> Floats:
        """A body with a footprint also moves when it only turns. Then the speed is that of its farthest corner."""
        speeds: Floats = np.hypot(*window.velocities(legs).T)
        return np.maximum(speeds, self._swing * np.abs(window.motion[legs, TURN])) if self._swing else speeds

    def _gaps_to_field(self, window: Window, near: Encounters) -> Floats:
        """Each person's distance from the field, which ends at the robot's middle as braking helps nobody behind."""
        vx, vy = window.velocities(near.legs).T
        headings = window.motion[near.legs, HEADING]
        ways = np.where((vx != 0) | (vy != 0), np.arctan2(vy, vx), headings)
        is_on_an_arc = np.abs(np.sin(ways - headings)) < _ALONG_THE_HEADING
        speeds = self._speeds(window, near.legs)
        find_distances = self._distances_to_swept_footprint if self._swing else self._distances_to_swept_disc
        distances = find_distances(window, near, ways, is_on_an_arc, speeds)
        margin = (
            np.clip(_MARGIN_TIME * speeds, *_MARGIN_LIMITS) if self.settings.margin is None else self.settings.margin
        )
        gaps: Floats = distances - self.scenario.radii[near.others] - margin
        if len(rows := np.flatnonzero(gaps <= 0)):
            is_hidden = self._approaches.are_separated(window, near.legs[rows], near.starts[rows], near.since[rows])
            gaps[rows[is_hidden]] = math.inf
        return gaps

    def _distances_to_swept_footprint(
        self, window: Window, near: Encounters, ways: Floats, is_on_an_arc: Flags, speeds: Floats
    ) -> Floats:
        seconds = self._reaction + speeds / (2 * self._deceleration)
        lengths = np.hypot(*window.velocities(near.legs).T) * seconds
        turns = np.clip(window.motion[near.legs, TURN] * seconds, -math.tau, math.tau)
        is_driving = lengths > window.standing_speeds[near.agents] * seconds
        sweeps = np.column_stack([window.motion[near.legs, HEADING], ways, lengths, turns, turns * is_on_an_arc])
        distances = np.empty(len(sweeps))
        assert self.scenario.footprints is not None
        _sweep(self.scenario.footprints, int(self.subjects[0]), sweeps, is_driving, near.starts.copy(), distances)
        return distances

    def _distances_to_swept_disc(
        self, window: Window, near: Encounters, ways: Floats, is_on_an_arc: Flags, speeds: Floats
    ) -> Floats:
        curvatures = np.where(is_on_an_arc, window.motion[near.legs, TURN] / np.maximum(speeds, 1e-9), 0.0)
        dx, dy = near.starts.T
        ahead = dx * np.cos(ways) + dy * np.sin(ways)
        inwards = (dy * np.cos(ways) - dx * np.sin(ways)) * np.where(curvatures < 0, -1, 1)
        radii = 1 / np.clip(np.abs(curvatures), 1e-6, 1e6)
        sweeps = self._length(speeds) / radii
        angles = np.minimum(np.arctan2(ahead, radii - inwards) % math.tau, sweeps)
        distances = np.hypot(ahead - radii * np.sin(angles), inwards - radii * (1 - np.cos(angles)))
        return np.where((ahead < 0) & (sweeps < math.pi), math.inf, distances - self.scenario.radii[near.agents])

    def _time_in_hand(self, window: Window, near: Encounters, row: int, speed: float) -> tuple[float, float]:
        """How long the person has been in the field, and how long the robot may still keep its speed."""
        pair = (int(near.agents[row]), int(near.others[row]))
        since = float(near.since[row])
        intrusion = self._intrusions.get(pair)
        if intrusion is None or since > intrusion.until + 1e-9:
            intrusion = self._intrusions[pair] = _Intrusion(since, since)
        intrusion.until = float(near.until[row])
        # A robot's speed is known once for each leg, so it is judged at the start of that leg.
        stay = max(float(window.times[near.legs[row]]) - intrusion.since, 0.0)
        braking = _BRAKING * self._deceleration
        noise = window.standing_speeds[pair[0]] if window.is_measured[pair[0]] else 0.0
        # The robot would stand at this time if it braked from now on.
        stands_at = stay + speed / braking
        if stay <= self._reaction + 1e-9:
            intrusion.stands_by = max(intrusion.stands_by, self._reaction + (speed + noise) / braking)
        else:  # A robot that has braked harder may ease off, but not for longer than its reaction.
            intrusion.stands_by = min(intrusion.stands_by, stands_at + self._reaction + noise / braking)
        return stay, intrusion.stands_by - stands_at


@kernel
def _sweep(
    footprints: Footprints, agent: int, sweeps: Floats, is_driving: Flags, people: Floats, distances: Floats
) -> None:
    """A row of `sweeps` is the heading, the direction of travel, its length, and by how much those two angles change.

    A person behind the robot's middle counts only if the footprint swings towards them.
    """
    centre = corners_of(footprints, 0)
    for row in range(len(sweeps)):
        heading, way, length, turn, bend = (
            sweeps[row, 0],
            sweeps[row, 1],
            sweeps[row, 2],
            sweeps[row, 3],
            sweeps[row, 4],
        )
        person = (people[row, 0], people[row, 1], 0.0)
        pose = (0.0, 0.0, heading)
        at_first = least = nearest_to_point(footprints, agent, pose, person[0], person[1])[0]
        chords = int(abs(turn) / _CHORD_ANGLE) + 1
        for chord in range(1, chords + 1):
            x, y, _ = along_arc((0.0, 0.0, way), length * chord / chords, bend * chord / chords)
            leg = (pose, (x, y, heading + turn * chord / chords))
            least = min(least, closest_to_shape(footprints, agent, leg, centre, (person, person), 0.0, least)[0])
            pose = leg[1]
        is_ahead = is_driving[row] and person[0] * math.cos(way) + person[1] * math.sin(way) >= 0
        distances[row] = least if is_ahead or least < at_first - _APPROACH else math.inf
