"""The interface of a feed."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hil.core.messages import Frame, Message
from hil.core.scenario import Scenario
from hil.core.scene import Scene
from hil.record.reader import Decided, as_decision
from hil.wire.operator_protocol import Event, PoseFigures, Status, Trend


@dataclass(frozen=True)
class Snapshot:
    status: Status
    scene: Scene
    events: list[Event]
    """The recent ones, oldest first."""
    trends: dict[str, Trend]
    """By host."""
    figures: dict[str, PoseFigures]
    """By agent, for those that were listed."""
    messages: list[Message]
    """The latest on each subject from and to the agents in focus, oldest first."""
    decisions: list[Decided]
    """The latest at each stage of the agents in focus, oldest first."""
    lost: str | None = None
    """If set, why nothing new can be had. All else is then as it was last seen."""


class Feed(ABC):
    """Any thread may use it."""

    scenario: Scenario

    @abstractmethod
    def look(self, focus: Sequence[str] = (), listed: Sequence[str] = ()) -> Snapshot:
        """The run now. It can take a second and a half to find that a run does not answer."""


def as_decisions(records: Iterable[Frame | Message]) -> list[Decided]:
    return list(filter(None, map(as_decision, records)))


def by_time(*events: Iterable[Event]) -> list[Event]:
    return sorted((event for each in events for event in each), key=lambda event: event.t)
