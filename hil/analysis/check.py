"""The interface of a check."""

import dataclasses
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Generic, Self, TypeVar

from hil.analysis.timeline import DataGap, Window
from hil.core.scenario import Scenario
from hil.core.settings import Settings


class CheckSettings(Settings):
    name: str | None = None

    def about(self) -> tuple[str, ...]:
        """The words that follow the check's type in its default name."""
        agent = getattr(self, "agent", None)
        return (agent,) if agent else ()


Config = TypeVar("Config", bound=CheckSettings)


@dataclass(frozen=True)
class Outcome:
    """What a check has found so far. A check that has had nothing to judge has not passed."""

    passed: bool | None
    """None if the check could not be judged."""
    value: float | None
    detail: str
    margin: float | None = None
    """How far the value is on the right side of its limit; negative on the wrong side."""
    t: float | None = None
    agents: tuple[str, ...] = ()
    pending: bool = False
    """True if the check has not passed, but still could."""
    note: str | None = None
    """Says what the check did not judge, or did not count as a failure."""
    odometry: tuple[str, ...] = ()
    """The agents that the check depends on and whose poses come from odometry alone. The judge fills this in."""
    began: float | None = None
    """When the breach began that was worst at `t`, or when the time limit ran out."""
    since: float | None = None
    """When the time limit began to run."""

    def timed(self, since: float, limit: float) -> "Outcome":
        """The outcome of something that had `limit` seconds from `since` on."""
        return self if self.passed else dataclasses.replace(self, since=since, began=since + limit)


def finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


class Check(ABC, Generic[Config]):
    Settings: ClassVar[type[CheckSettings]]
    needs_the_beginning: ClassVar[bool] = True
    """Whether it can be judged only from the run's start on, and so not in a clip that starts later."""

    def start_late(self) -> None:
        """The first window will not be the run's first."""

    @classmethod
    @abstractmethod
    def build(cls, settings: Config, scenario: Scenario) -> Self:
        """Raises `SettingError` for settings that cannot work in the scenario."""

    @abstractmethod
    def observe(self, window: Window) -> None:
        """Process the next window of the run."""

    @abstractmethod
    def outcome(self) -> Outcome:
        """The outcome so far. This is called while the run goes on, so it must be cheap."""

    @property
    def is_waiting(self) -> bool | None:
        """Whether the check still waits for something to happen. None for a check that must hold throughout."""
        return None

    @abstractmethod
    def is_affected_by(self, gap: DataGap) -> bool:
        """Whether the outcome could be different if the missing data were known."""
