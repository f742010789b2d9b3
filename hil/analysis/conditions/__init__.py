"""The conditions, by their key in a scenario."""

from typing import Any, Self

from pydantic import model_validator

from hil.analysis.check import CheckSettings
from hil.analysis.condition import AmountLimits, Condition
from hil.analysis.conditions.clearance import Clearance, ClearanceSettings, NoOverlap, NoOverlapSettings
from hil.analysis.conditions.collision import NoCollision, NoCollisionSettings
from hil.analysis.conditions.decided import Decided, DecidedSettings
from hil.analysis.conditions.density import Density, DensitySettings
from hil.analysis.conditions.measure import Measure, MeasureSettings
from hil.analysis.conditions.missed_ticks import MissedTicks
from hil.analysis.conditions.position import Inside, Outside, Reaches, ReachesSettings, SideSettings
from hil.analysis.conditions.protective_field import ProtectiveField, ProtectiveFieldSettings
from hil.analysis.conditions.python import Python, PythonSettings
from hil.analysis.conditions.reading_age import ReadingAge, ReadingAgeSettings
from hil.analysis.conditions.speed import Speed, SpeedSettings
from hil.analysis.conditions.state import State, StateSettings
from hil.analysis.conditions.time_to_collision import TimeToCollision, TimeToCollisionSettings
from hil.analysis.conditions.timing import Delay, SurplusTime, TimingSettings
from hil.core.errors import SettingError
from hil.core.scenario import Scenario
from hil.core.settings import Settings

CONDITIONS: dict[str, type[Condition[Any]]] = {
    "reaches": Reaches,
    "inside": Inside,
    "outside": Outside,
    "clearance": Clearance,
    "no_overlap": NoOverlap,
    "no_collision": NoCollision,
    "protective_field": ProtectiveField,
    "time_to_collision": TimeToCollision,
    "speed": Speed,
    "density": Density,
    "state": State,
    "decided": Decided,
    "reading_age": ReadingAge,
    "missed_ticks": MissedTicks,
    "surplus_time": SurplusTime,
    "delay": Delay,
    "measure": Measure,
    "python": Python,
}


class Clause(Settings):
    """Exactly one of these keys is given."""

    reaches: ReachesSettings | None = None
    inside: SideSettings | None = None
    outside: SideSettings | None = None
    clearance: ClearanceSettings | None = None
    no_overlap: NoOverlapSettings | None = None
    no_collision: NoCollisionSettings | None = None
    protective_field: ProtectiveFieldSettings | None = None
    time_to_collision: TimeToCollisionSettings | None = None
    speed: SpeedSettings | None = None
    density: DensitySettings | None = None
    state: StateSettings | None = None
    decided: DecidedSettings | None = None
    reading_age: ReadingAgeSettings | None = None
    missed_ticks: AmountLimits | None = None
    surplus_time: TimingSettings | None = None
    delay: TimingSettings | None = None
    measure: MeasureSettings | None = None
    python: PythonSettings | None = None

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        given = self._given()
        if len(given) != 1:
            found = f", not {' and '.join(given)}" if given else ""
            raise ValueError(f"give one condition with its keys{found}, as in `speed: {{agent: ID, at_most: 1}}`.")
        [(kind, settings)] = given.items()
        if misplaced := {"name", "within"} & settings.model_fields_set:
            raise ValueError(f"`{min(misplaced)}` belongs to the whole check. Move it out of `{kind}`.")
        return self

    def about(self) -> tuple[str, ...]:
        [(kind, settings)] = self._given().items()
        return kind, *settings.about()

    def build(self, scenario: Scenario, *path: str) -> Condition[Any]:
        """`path` holds the keys that lead from the check to this clause, for error messages."""
        [(kind, settings)] = self._given().items()
        try:
            return CONDITIONS[kind](settings, scenario)
        except SettingError as error:
            raise error.under(*path, kind) from None

    def _given(self) -> dict[str, CheckSettings]:
        return {kind: settings for kind in CONDITIONS if (settings := getattr(self, kind)) is not None}
