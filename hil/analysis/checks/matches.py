"""A robot's path, arrival and clearance are those of a recording, within tolerances."""

import functools
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter, ValidationInfo, field_validator

from hil.analysis.check import Check, CheckSettings, Outcome
from hil.analysis.timeline import DataGap, Window
from hil.analysis.trip import Differences, Tolerances, Trip, TripObserver
from hil.core.errors import InputError, SettingError
from hil.core.scenario import Scenario
from hil.core.settings import LocalFile, Name
from hil.record.reader import Recording


class MatchesSettings(Tolerances, CheckSettings):
    agent: Name
    recording: Trip
    """Users write a path. Validation replaces it with the trip, so that the run's own recording needs no other file."""

    @field_validator("recording", mode="before", json_schema_input_type=str)
    @classmethod
    def _read(cls, value: object, info: ValidationInfo) -> object:
        if info.context is None:
            return value
        if "agent" not in info.data:
            raise ValueError("give the `agent` whose trip is to be read from it.")
        path = Path(TypeAdapter(LocalFile).validate_python(str(value), context=info.context))
        try:
            status = path.stat()
            return _recorded_trip(path, (status.st_mtime_ns, status.st_size), info.data["agent"])
        except OSError as error:
            raise ValueError(
                f"cannot read {path}: {error.strerror}. Record the run first, without this check."
            ) from None
        except InputError as error:
            raise ValueError(str(error)) from None


@functools.lru_cache(maxsize=8)  # A sweep loads its scenario again for each run.
def _recorded_trip(path: Path, version: tuple[int, int], agent: str) -> Trip:
    recording = Recording(path)
    if agent not in recording.scenario.numbers:
        raise InputError(f"{path} has no agent '{agent}'.")
    return Trip.recorded(recording, agent)


class Matches(Check[MatchesSettings]):
    Settings = MatchesSettings

    def __init__(self, settings: MatchesSettings, scenario: Scenario) -> None:
        self._settings = settings
        self._scenario = scenario
        self._observer = TripObserver(scenario, settings.agent)
        self._end = 0.0
        self._outcome: Outcome | None = None

    @classmethod
    def build(cls, settings: MatchesSettings, scenario: Scenario) -> Self:
        try:
            return cls(settings, scenario)
        except InputError as error:
            raise SettingError(str(error), "agent") from None

    @property
    def is_waiting(self) -> bool | None:
        """Keeps `end_early` from ending a run before the recorded trip is over. This check never asks for an end."""
        recorded = self._settings.recording
        return self._end < (recorded.arrival or recorded.end) or None

    def observe(self, window: Window) -> None:
        self._observer.observe(window)
        self._end = window.end
        self._outcome = None

    def outcome(self) -> Outcome:
        self._outcome = self._outcome or self._compare()
        return self._outcome

    def _compare(self) -> Outcome:
        """The value and the margin are those of the path, unless only the arrival or the clearance fails."""
        settings = self._settings
        trip = self._observer.trip()
        if not len(trip.path):
            return Outcome(False, None, f"{settings.agent} was never in the world", pending=True)
        differences = Differences.between(settings.recording, trip, settings)
        shown = differences.not_passed or list(differences.by_name().values())
        first = shown[0]
        value = None if first.difference is None else abs(first.difference)
        margin = None if value is None or first.tolerance is None else first.tolerance - value
        if not first.passed and (margin or 0.0) > 0:  # The run or the recorded trip is too short.
            margin = None
        detail = f"{settings.agent}: {'; '.join(each.detail for each in shown)}"
        t = differences.path.t if first is differences.path else None
        is_pending = not differences.passed and self._could_still_pass(trip, differences)
        return Outcome(differences.passed, value, detail, margin, t, (settings.agent,), is_pending)

    def _could_still_pass(self, trip: Trip, differences: Differences) -> bool:
        recorded = self._settings.recording
        has_parted = (differences.path.difference or 0.0) > self._settings.path
        if has_parted or trip.arrival is not None:
            return False
        return self._end < (recorded.arrival or recorded.end) + (differences.arrival.tolerance or 0.0)

    def is_affected_by(self, gap: DataGap) -> bool:
        return bool(self._scenario.radii[gap.agent])
