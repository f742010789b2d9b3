"""The interface of a check."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Generic, Self, TypeVar

from hil.analysis.timeline import Gap, Window
from hil.core.scenario import Scenario
from hil.core.settings import Settings


class CheckSettings(Settings):
    name: str | None = None

    def about(self) -> tuple[str, ...]:
        """What follows its type in a check's default name."""
        return (agent,) if (agent := getattr(self, "agent", None)) else ()


Config = TypeVar("Config", bound=CheckSettings)


@dataclass(frozen=True)
class Outcome:
    """What a check has found so far. One that has had nothing to judge has not passed."""

    passed: bool | None
    """None if it could not be judged."""
    value: float | None
    detail: str
    margin: float | None = None
    """How far the value is on the right side of its limit; negative on the wrong side."""
    t: float | None = None
    agents: tuple[str, ...] = ()
    pending: bool = False
    """It has not passed, but still could."""
    note: str | None = None
    """What it left unjudged."""
    odometry: tuple[str, ...] = ()
    """The agents that it depends on whose poses come from odometry alone. The judge fills this in."""


def finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


class Check(ABC, Generic[Config]):
    Settings: ClassVar[type[CheckSettings]]

    @classmethod
    @abstractmethod
    def build(cls, settings: Config, scenario: Scenario) -> Self:
        """Raises `Mistake` for settings that cannot work in the scenario."""

    @abstractmethod
    def observe(self, window: Window) -> None:
        """Look at the next stretch of the run."""

    @abstractmethod
    def outcome(self) -> Outcome:
        """It is asked for while the run goes on, so it must be cheap."""

    @property
    def is_waiting(self) -> bool | None:
        """Whether something that it waits for has yet to happen. None for a check that must hold throughout."""
        return None

    @abstractmethod
    def is_spoilt_by(self, gap: Gap) -> bool:
        """Whether the outcome could be different if the missing data were known."""
