"""The state that a door or a lift reports."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from hil.analysis.check import CheckSettings
from hil.analysis.condition import Condition, Sample, Trace
from hil.analysis.timeline import Window
from hil.core.arrays import Floats
from hil.core.errors import SettingError, suggest
from hil.core.messages import DOOR, door_openness
from hil.core.scenario import Scenario
from hil.core.settings import Name
from hil.models.lift import LIFT

_STATES = {
    DOOR: ("closed", "opening", "open", "closing", "stopped", "unknown"),
    LIFT: ("up", "down", "stopped", "open", "closed"),
}


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


class StateSettings(CheckSettings):
    agent: Name
    states: Annotated[tuple[str, ...], BeforeValidator(_listed), Field(alias="is")]
    floor: Name | None = None


class State(Condition[StateSettings]):
    """A sample's value is how far a door is open, or the height of a lift's car.

    Its `extra` is the state in words, and whether the condition holds.
    """

    Settings = StateSettings

    def __init__(self, settings: StateSettings, scenario: Scenario) -> None:
        super().__init__(settings, scenario)
        self.subjects = self.select(settings.agent)
        self._numbers = {scenario.names[agent]: agent for agent in self.subjects.tolist()}
        self._kind = kind = scenario.entry_of(self.subjects[0]).kind
        if kind not in _STATES:
            raise SettingError(f"'{settings.agent}' is a {kind}. Only a door or a lift has a state.", "agent")
        for state in settings.states or [""]:
            if state not in _STATES[kind]:
                raise SettingError(f"a {kind} has no state '{state}'. {suggest(state, _STATES[kind])}", "is")
        self.requirement = " or ".join(settings.states)
        if settings.floor is not None:
            shafts = [shaft for shaft in scenario.world.shafts if shaft.name == settings.agent]
            served = [floor for shaft in shafts for floor in shaft.doors]
            if settings.floor not in served:
                hint = suggest(settings.floor, served) if served else "`floor` is for a lift."
                raise SettingError(f"'{settings.agent}' serves no floor '{settings.floor}'. {hint}", "floor")
            self.requirement += f" at {settings.floor}"

    def trace(self, window: Window) -> Trace:
        samples = []
        for message in window.messages:
            if message.subject == self._kind and message.sender in self._numbers:
                body = message.body
                if not isinstance(body, dict):
                    body = {}
                if self._kind == DOOR:
                    value = door_openness(message)
                    words, holds = self._door(body)
                else:
                    value, words, holds = self._car(body)
                t = max(message.t, window.start)  # A clip begins with the states that held before it.
                samples.append(Sample(self._numbers[message.sender], t, value, (words, holds)))
        return Trace.of(samples)

    def describe(self, sample: Sample) -> str:
        return f"{self.scenario.names[sample.agent]} was {sample.extra[0]}"

    def why_no_samples(self) -> str:
        return f"{self.settings.agent} never reported its state"

    def _margins(self, trace: Trace) -> Floats:
        assert trace.extras is not None
        return np.array([math.inf if holds else -math.inf for _, holds in trace.extras])

    def _door(self, body: dict[str, Any]) -> tuple[str, bool]:
        state = str(body.get("state", "unknown"))
        return state, state in self.settings.states

    def _car(self, body: dict[str, Any]) -> tuple[float, str, bool]:
        motion, doors, floor = (str(body.get(key)) for key in ("motion_state", "door_state", "current_floor"))
        holds = not {motion, doors}.isdisjoint(self.settings.states) and self.settings.floor in (None, floor)
        where = f"stopped at {floor}" if motion == "stopped" else f"going {motion} from {floor}"
        z = body.get("z")
        return z if isinstance(z, int | float) else math.inf, f"{where}, its doors {doors},", holds
