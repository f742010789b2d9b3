"""Two base classes for common kinds of mind. Both put each stage of a decision into the recording."""

import math
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from hil.core.agent import Agent, Me
from hil.core.errors import suggest
from hil.core.settings import Duration


class StateMachine(Agent):
    """Each phase is a method `(self, state, me)` that acts, and returns the next phase or None to stay."""

    transitions: ClassVar[dict[str, tuple[str, ...]]]
    """For each phase, the phases that may follow it. The mind starts in the first phase."""

    @dataclass
    class State(Agent.State):
        phase: str = ""
        since: float = 0.0
        """When the mind entered the phase."""

    def validate(self) -> None:
        if not getattr(self, "transitions", None):
            raise ValueError("the class needs `transitions`: for each phase, the phases that may follow it.")
        if not issubclass(self.State, StateMachine.State):
            raise ValueError("the class needs a State that subclasses hil.StateMachine.State.")
        for phase, successors in self.transitions.items():
            if hasattr(StateMachine, phase) or not callable(getattr(self, phase, None)):
                raise ValueError(f"the class has no method of its own for the phase '{phase}'.")
            if unknown := [name for name in successors if name not in self.transitions]:
                hint = suggest(unknown[0], self.transitions)
                raise ValueError(f"`transitions` lets '{phase}' lead to '{unknown[0]}', which is not a phase. {hint}")

    def step(self, state: State, me: Me) -> None:
        if not state.phase:
            self._enter(next(iter(self.transitions)), state, me)
        following = getattr(self, state.phase)(state, me)
        if following in (None, state.phase):
            return
        allowed = self.transitions[state.phase]
        if following not in allowed:
            raise ValueError(f"'{state.phase}' cannot lead to {following!r}. {suggest(following, allowed)}")
        self._enter(following, state, me)

    def _enter(self, phase: str, state: State, me: Me) -> None:
        me.log("transition", before=state.phase or None, after=phase)
        state.phase = phase
        state.since = me.t


class UtilityMind(Agent):
    """Forecasts the outcome of each option, and acts on the most useful. Options and forecasts are plain data."""

    forecast_cost: Duration = 0.0
    """The seconds of the thinking budget that one forecast uses. Options beyond the budget are skipped."""

    @abstractmethod
    def options(self, state: Any, me: Me) -> Iterable[Any]:
        """The possible actions, the most promising first. Of two options with equal utility, the first wins."""

    @abstractmethod
    def forecast(self, state: Any, me: Me, option: Any) -> Any:
        """The expected result of an option."""

    @abstractmethod
    def utility(self, state: Any, me: Me, forecast: Any) -> float:
        """How good a forecast result would be. Higher is better."""

    @abstractmethod
    def act(self, state: Any, me: Me, option: Any) -> None:
        """Carry out the chosen option."""

    def step(self, state: Any, me: Me) -> None:
        options = list(self.options(state, me))
        me.log("options", options=options)
        forecasts: list[Any] = []
        for option in options:
            if forecasts and me.time_left < self.forecast_cost:
                break
            me.spend(self.forecast_cost)
            forecasts.append(self.forecast(state, me, option))
        if not forecasts:
            return
        me.log("forecast", forecasts=forecasts)
        utilities = [float(self.utility(state, me, forecast)) for forecast in forecasts]
        if not all(map(math.isfinite, utilities)):
            raise ValueError(
                f"utility() gave NaN or infinity: {utilities}. Return only possible options from options()"
            )
        me.log("utilities", utilities=utilities)
        best = utilities.index(max(utilities))
        me.log("choice", option=options[best], utility=utilities[best])
        self.act(state, me, options[best])
