"""One robot's path, arrival and clearance in a run, and how two such trips differ."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator

from hil.analysis.conditions.clearance import Clearance, ClearanceSettings
from hil.analysis.figures import Figures
from hil.analysis.timeline import DataGap, Timeline, Window
from hil.core.arrays import Floats
from hil.core.errors import InputError
from hil.core.messages import Z
from hil.core.scenario import Scenario
from hil.core.settings import NonNegative, Settings
from hil.core.time import parse_duration, to_ns, to_seconds
from hil.record.reader import Recording
from hil.wire.topics import MOVE, SERVICE

FARTHEST_CLEARANCE = 2.0  # metres; a larger gap counts as this

_SLACK = 1.0  # seconds by which a run's last pose may come before its end
_LEAST_TRIP = 0.2  # metres from its start that a robot must get, unless the tolerance is smaller


def _time_or_share(value: object) -> object:
    if not (isinstance(value, str) and value.strip().endswith("%")):
        return parse_duration(value)
    try:
        percent = float(value.strip()[:-1])
    except ValueError:
        percent = math.nan
    if not 0 <= percent < math.inf:
        raise ValueError(f"'{value}' is not a share. Write one such as 3%, or a time such as 0.5s.")
    return f"{percent:g}%"


class Tolerances(Settings):
    """By how much two trips may differ."""

    path: NonNegative = 0.2
    """Metres between the two positions, at any time."""
    arrival: Annotated[float | str, BeforeValidator(_time_or_share, json_schema_input_type=float | str)] = "3%"
    """Seconds, or a share of the recorded trip's time."""
    clearance: NonNegative = 0.03
    """Metres between the two least clearances."""

    def arrival_seconds(self, trip_time: float) -> float:
        return float(self.arrival[:-1]) / 100 * trip_time if isinstance(self.arrival, str) else self.arrival


@dataclass(frozen=True)
class Trip:
    path: Floats
    """[n, 3]: the time, x and y."""
    clearances: Floats
    """[k, 2]: the time, and the gap to the nearest body, wall or door leaf."""
    arrival: float | None
    """The time at which it first reached its goal, if it has one and did."""
    has_goal: bool = False

    @classmethod
    def recorded(cls, recording: Recording, agent: str) -> Self:
        """Refuses a recording that lacks a part of the trip. A gap after the arrival only ends the trip there.

        This imports none of the code that the recording names.
        """
        if recording.damage:
            raise InputError(f"{recording.damage} A comparison needs a whole recording.")
        if recording.header.clip is not None:
            raise InputError(f"{recording.path} is a clip. A comparison needs a whole recording.")
        scenario = recording.scenario
        observer = TripObserver(scenario, agent)
        timeline = Timeline(scenario)
        for item in recording.items(MOVE, SERVICE):
            for window in timeline.add(item):
                observer.observe(window)
        observer.observe(timeline.finish(to_ns(recording.duration)))
        trip = observer.trip()
        if len(trip.path) < 2:
            raise InputError(f"{recording.path} holds no path of '{agent}'.")
        until = math.inf
        if gap := _first_gap(recording, agent, trip, timeline):
            if trip.arrival is None or gap.start < trip.arrival:
                name = scenario.names[gap.agent]
                problem = f"{recording.path} has no poses of '{name}' from {gap.start:.2f} s to {gap.end:.2f} s"
                raise InputError(f"{problem}, so the trip of '{agent}' cannot be compared. Record the run again.")
            until = gap.start
        path, clearances = (rows[rows[:, 0] <= until] for rows in (trip.path, trip.clearances))
        return cls(path, clearances, trip.arrival, trip.has_goal)

    @property
    def end(self) -> float:
        return float(self.path[-1, 0])

    def least_clearance(self, until: float) -> float:
        times, gaps = self.clearances.T
        return float(gaps[times <= until].min(initial=FARTHEST_CLEARANCE))


def _first_gap(recording: Recording, agent: str, trip: Trip, timeline: Timeline) -> DataGap | None:
    """The first gap in the data of the robot, or of another body that is needed for the robot's clearance."""
    scenario = recording.scenario
    gaps = [gap for gap in timeline.gaps if scenario.radii[gap.agent]]
    number = scenario.select(agent).start
    entry = scenario.entry_of(number)
    # The timeline finds a gap at the end only for a device, and a simulated robot's host can fail too.
    silence = max(_SLACK, 2 * to_seconds(entry.heartbeat_ns or entry.period_ns))
    if not entry.real and recording.duration - trip.end > silence:
        gaps.append(DataGap(number, trip.end, recording.duration))
    return min(gaps, key=lambda gap: gap.start, default=None)


class TripObserver:
    def __init__(self, scenario: Scenario, agent: str) -> None:
        agents = scenario.select(agent)
        if len(agents) > 1 or not scenario.is_robot[agents.start]:
            raise InputError(f"'{agent}' is not one robot.")
        self._agents = np.array(agents)
        self._figures = Figures(scenario, self._agents)
        self._clearance = Clearance(ClearanceSettings(agent=agent, at_least=FARTHEST_CLEARANCE), scenario)
        self._path = [np.empty((0, 3))]
        self._clearances = [np.empty((0, 2))]

    def observe(self, window: Window) -> None:
        self._figures.observe(window)
        rows = window.samples(self._agents)
        rows = rows[(window.times[rows] < window.end) | window.is_last]
        self._path.append(np.column_stack([window.times[rows], window.motion[rows, :Z]]))
        trace = self._clearance.trace(window)
        self._clearances.append(np.column_stack([trace.times, np.fmin(trace.values, FARTHEST_CLEARANCE)]))

    def trip(self) -> Trip:
        path = np.vstack(self._path)
        trip_time = float(self._figures.values("time")[0])
        arrival = None if math.isnan(trip_time) else trip_time + float(path[0, 0])
        return Trip(path, np.vstack(self._clearances), arrival, self._figures.has_goals)


@dataclass(frozen=True)
class Difference:
    """One way in which a trip differs from a recorded one. Values are metres or seconds."""

    recorded: float | None
    now: float | None
    difference: float | None
    tolerance: float | None
    passed: bool | None
    """None if there is nothing to compare, as for the arrival of a robot without a goal."""
    detail: str
    unknown: bool = dataclasses.field(default=False, kw_only=True)
    """True if it does not pass only because the recording holds too little to tell."""


@dataclass(frozen=True)
class PathDifference(Difference):
    """`recorded` and `now` are the lengths of the paths, and `difference` is the largest distance at one time."""

    t: float
    rms: float
    """The RMS of the distance, until both robots have arrived."""


@dataclass(frozen=True)
class Differences:
    path: PathDifference
    arrival: Difference
    clearance: Difference

    @classmethod
    def between(cls, recorded: Trip, now: Trip, tolerances: Tolerances) -> Self:
        """Paths and clearances are compared for as long as both runs last."""
        trips = (recorded, now)
        return cls(_paths(*trips, tolerances), _arrivals(*trips, tolerances), _clearances(*trips, tolerances))

    def by_name(self) -> dict[str, Difference]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @property
    def passed(self) -> bool:
        return not self.not_passed

    @property
    def not_passed(self) -> list[Difference]:
        """The differences that have not passed. The known ones come before the unknown ones."""
        return sorted((each for each in self.by_name().values() if each.passed is False), key=lambda each: each.unknown)

    @property
    def verdict(self) -> Literal["pass", "fail", "unknown"]:
        if self.passed:
            return "pass"
        return "unknown" if self.not_passed[0].unknown else "fail"


def distances(recorded: Trip, now: Trip) -> tuple[Floats, Floats]:
    """The times of the recorded poses that both runs cover, and how far apart the robots are at each."""
    times, x, y = recorded.path[: max(int(recorded.path[:, 0].searchsorted(now.end, side="right")), 1)].T
    now_x, now_y = (np.interp(times, now.path[:, 0], now.path[:, column]) for column in (1, 2))
    return times, np.hypot(now_x - x, now_y - y)


def covers(recorded: Trip, now: Trip) -> bool:
    """Whether the run has lasted until the recorded robot arrived or, if it did not, as long as the recording."""
    return now.arrival is not None or now.end >= (recorded.arrival or recorded.end) - _SLACK


def _paths(recorded: Trip, now: Trip, tolerances: Tolerances) -> PathDifference:
    times, apart = distances(recorded, now)
    largest = float(apart.max())
    t = float(times[apart.argmax()])
    under_way = apart[times <= max(recorded.arrival or math.inf, now.arrival or math.inf, times[0])]
    lengths = [_length(trip, times[-1]) for trip in (recorded, now)]
    detail = f"the paths are up to {largest:.3f} m apart, at {t:.2f} s"
    passed = largest <= tolerances.path
    if not covers(recorded, now):
        detail = f"the run covers only {now.end:.1f} s of the recorded trip's {recorded.arrival or recorded.end:.1f} s"
        passed = False
    reach = float(np.hypot(*(recorded.path[:, 1:] - recorded.path[0, 1:]).T).max())
    is_unknown = passed and reach <= min(tolerances.path, _LEAST_TRIP)
    if is_unknown:
        detail = f"the recorded robot got only {reach:.2f} m from its start, so a body that stands would agree too"
        passed = False
    rms = math.sqrt(np.mean(under_way**2))
    return PathDifference(lengths[0], lengths[1], largest, tolerances.path, passed, detail, t, rms, unknown=is_unknown)


def _length(trip: Trip, until: float) -> float:
    return float(np.hypot(*np.diff(trip.path[trip.path[:, 0] <= until, 1:], axis=0).T).sum())


def _arrivals(recorded: Trip, now: Trip, tolerances: Tolerances) -> Difference:
    before, after = recorded.arrival, now.arrival
    first = after if before is None else before
    too_short = f"the recording ends at {recorded.end:.2f} s, before its robot reached the goal"
    if first is None:
        if not (recorded.has_goal or now.has_goal):
            return Difference(None, None, None, None, None, "there is no goal to arrive at")
        if now.end > recorded.end + _SLACK:
            return Difference(None, None, None, None, False, too_short, unknown=True)
        return Difference(None, None, None, None, None, f"neither has reached the goal by {now.end:.2f} s")
    tolerance = tolerances.arrival_seconds(first - float(recorded.path[0, 0]))
    if before is None:
        is_unknown = first + tolerance > recorded.end
        detail = f"it arrives at {first:.2f} s, and the recorded robot had not by {recorded.end:.2f} s"
        return Difference(None, after, None, tolerance, False, too_short if is_unknown else detail, unknown=is_unknown)
    if after is None:
        detail = f"it has not arrived by {now.end:.2f} s, and the recorded robot did at {before:.2f} s"
        return Difference(before, None, None, tolerance, False, detail)
    detail = f"it arrives at {after:.2f} s, and the recorded robot did at {before:.2f} s"
    return Difference(before, after, after - before, tolerance, abs(after - before) <= tolerance, detail)


def _clearances(recorded: Trip, now: Trip, tolerances: Tolerances) -> Difference:
    until = min(recorded.end, now.end)
    before, after = (trip.least_clearance(until) for trip in (recorded, now))
    if min(before, after) >= FARTHEST_CLEARANCE:
        return Difference(
            None, None, None, tolerances.clearance, True, f"nothing comes within {FARTHEST_CLEARANCE:g} m"
        )
    detail = f"its least clearance is {after:.3f} m, and the recorded robot's was {before:.3f} m"
    passed = abs(after - before) <= tolerances.clearance
    return Difference(before, after, after - before, tolerances.clearance, passed, detail)
