"""The interface of a feed."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hil.core.messages import Frame, Message
from hil.core.scenario import Scenario
from hil.core.scene import Scene
from hil.record.reader import LoggedDecision, as_decision
from hil.wire.operator_protocol import Event, Outcome, PoseFigures, Status, Trend


@dataclass(frozen=True)
class Snapshot:
    status: Status
    scene: Scene
    events: list[Event]
    """The recent events, oldest first."""
    trends: dict[str, Trend]
    """By host."""
    figures: dict[str, PoseFigures]
    """By agent, for the agents in `listed`."""
    messages: list[Message]
    """The latest message on each subject from or to the agents in `focus`, oldest first.

    Where a real sensor has a simulated twin, it has the latest reading of each.
    """
    decisions: list[LoggedDecision]
    """The latest decision at each stage of the agents in `focus`, oldest first."""
    is_fake: bool = False
    """Whether fakes stand in for the devices."""
    outcome: Outcome | None = None
    """The outcome of a live run. It arrives shortly after the run has ended, and never if the run is killed."""
    lost: str | None = None
    """If set, the reason why the feed has no new data. The other fields then keep their last values."""

    def decisions_of(self, agent: str | None) -> list[LoggedDecision]:
        """Newest first."""
        return sorted((each for each in self.decisions if each.agent == agent), key=lambda each: -each.t)


class Feed(ABC):
    """A feed may be used from any thread."""

    scenario: Scenario

    @abstractmethod
    def snapshot(self, focus: Sequence[str] = (), listed: Sequence[str] = ()) -> Snapshot:
        """The run's current state. If a live run does not answer, this can block for 1.5 s."""


def as_decisions(records: Iterable[Frame | Message]) -> list[LoggedDecision]:
    return list(filter(None, map(as_decision, records)))


def by_time(*events: Iterable[Event]) -> list[Event]:
    return sorted((event for each in events for event in each), key=lambda event: event.t)
