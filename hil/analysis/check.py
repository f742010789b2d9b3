"""The interface of a check."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from hil.analysis.timeline import Gap, Window
from hil.core.errors import InputError, Mistake
from hil.core.scenario import Scenario
from hil.core.settings import Settings


class CheckSettings(Settings):
    name: str | None = None


Config = TypeVar("Config", bound=CheckSettings)


@dataclass(frozen=True)
class Outcome:
    """What a check has found so far. One that has had nothing to judge has not passed."""

    passed: bool
    value: float | None
    detail: str
    margin: float | None = None
    """How far the value is on the right side of its limit; negative on the wrong side."""
    t: float | None = None
    agents: tuple[str, ...] = ()


class Check(ABC, Generic[Config]):
    """Its constructor raises `Mistake` for settings that cannot work in the scenario."""

    Settings: ClassVar[type[CheckSettings]]

    def __init__(self, settings: Config, scenario: Scenario) -> None:
        self.settings = settings
        self.scenario = scenario

    @abstractmethod
    def observe(self, window: Window) -> None:
        """Look at the next stretch of the run."""

    @abstractmethod
    def outcome(self) -> Outcome: ...

    @property
    def is_waiting(self) -> bool | None:
        """Whether something that it waits for has yet to happen. None for a check that must hold throughout."""
        return None

    def is_spoilt_by(self, gap: Gap) -> bool:
        """Whether the outcome could be different if the missing data were known."""
        return True

    def moving_agents(self, name: str, key: str = "agent") -> range:
        """The agents that the setting `key` names, which must have bodies."""
        try:
            agents = self.scenario.select(name)
        except InputError as error:
            raise Mistake(str(error), key) from None
        if not (entry := self.scenario.entry_of(agents.start)).moves:
            raise Mistake(f"'{name}' is a {entry.kind}, which has no moving body to check.", key)
        return agents
