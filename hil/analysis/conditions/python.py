"""A user-defined quantity, which the user's class computes from the scene."""

import inspect
import math
import numbers
from abc import ABC, abstractmethod
from collections import deque
from typing import Annotated, Any

import numpy as np
import pydantic

from hil.analysis.condition import THE_RUN, Condition, Limits, Sample, Trace
from hil.analysis.timeline import DataGap, Window
from hil.core.agent import parameters_of
from hil.core.arrays import Floats
from hil.core.errors import InputError, SettingError, StepError, suggest
from hil.core.messages import AX, COLUMNS, Message, Source
from hil.core.scenario import Scenario
from hil.core.scene import Scene, SceneBuilder
from hil.core.settings import Name, Period
from hil.core.time import to_ns
from hil.core.user_code.classes import load_class
from hil.core.user_code.failures import USER_FAILURES, describe


class Quantity(ABC):
    """The base of a check of your own. Annotated class attributes are its parameters, which `params` sets."""

    def hear(self, message: Message) -> None:  # noqa: B027 (it is optional)
        """Receive a service message. It comes before the first scene whose time is at or after its stamp."""

    @abstractmethod
    def value(self, scene: Scene, agent: Any) -> float | bool | None:
        """Return a number if the check has limits, and otherwise True if all is well. None means nothing to judge.

        This is called once for each agent that the check's `agent` selects, with that agent's id. If the check has no
        such key, `agent` is None.
        """


class PythonSettings(Limits):
    needs_a_limit = False

    reference: Annotated[str, pydantic.Field(alias="class")]
    params: dict[str, Any] = pydantic.Field(default_factory=dict)
    agent: Name | None = None
    period: Period = 0.1

    def about(self) -> tuple[str, ...]:
        return self.reference.partition(":")[2], *super().about()


class Python(Condition[PythonSettings]):
    Settings = PythonSettings

    def __init__(self, settings: PythonSettings, scenario: Scenario) -> None:
        super().__init__(settings, scenario)
        self.requirement = settings.in_words() or "true"
        if settings.agent is not None:
            self.subjects = self.select(settings.agent)
        self._quantity = _instantiate(settings)
        self._scene_builder = SceneBuilder(scenario)
        """Gets only messages and no frames, because the poses that it would keep include estimates."""
        self._unheard = deque[Message]()

    def trace(self, window: Window) -> Trace:
        self._unheard += window.messages
        samples = []
        for t in window.ticks(to_ns(self.settings.period)):
            try:
                samples += self._sample(window, t)
            except USER_FAILURES as error:
                raise StepError(f"failed at {t:g} s: {describe(error)}") from error
        return Trace.of(samples)

    def describe(self, sample: Sample) -> str:
        value = f"{sample.value:g}" if self.settings.has_a_limit else str(bool(sample.value)).lower()
        return f"{' of '.join((type(self._quantity).__name__, *self.involved(sample)))} was {value}"

    def why_no_samples(self) -> str:
        return f"{type(self._quantity).__name__} gave no value"

    def is_affected_by(self, gap: DataGap) -> bool:
        return True

    def _margins(self, trace: Trace) -> Floats:
        if self.settings.has_a_limit:
            return super()._margins(trace)
        return (trace.values - 0.5) * math.inf  # +inf for True, and -inf for False

    def _sample(self, window: Window, t: float) -> list[Sample]:
        while self._unheard and self._unheard[0].stamp_ns <= to_ns(t):
            message = self._unheard.popleft()
            self._scene_builder.add(message)
            self._quantity.hear(message)
        scene = self._scene(window, t)
        subjects = self.subjects
        if self.settings.agent is not None and self.scenario.entry_of(subjects[0]).moves:
            subjects = np.intersect1d(subjects, scene.agents)
        return [Sample(agent, t, self._value(scene, agent), None) for agent in subjects.tolist()]

    def _scene(self, window: Window, t: float) -> Scene:
        rows, motion = window.at(t, window.rows(np.arange(len(self.scenario.names))))
        agents = window.owners[rows]
        heard = self._scene_builder.scene(to_ns(t))
        sources = np.where(window.is_measured[agents], Source.MEASURED, Source.SIMULATED)
        motion = np.pad(motion, ((0, 0), (0, COLUMNS - AX)))
        ages = t - window.times[rows]
        return Scene(t, agents, motion, sources, ages, {}, heard.doors, heard.latched, self.scenario)

    def _value(self, scene: Scene, agent: int) -> float:
        value = self._quantity.value(scene, None if agent == THE_RUN else self.scenario.names[agent])
        if value is None:
            return math.nan
        if not self.settings.has_a_limit and not isinstance(value, bool | np.bool_):
            raise TypeError(f"value() gave {value!r}. Return True or False, or give the check `at_least` or `at_most`")
        if not isinstance(value, numbers.Real | np.bool_) or math.isnan(value):
            raise TypeError(f"value() gave {value!r}, which is not a number")
        return float(value)


def _instantiate(settings: PythonSettings) -> Quantity:
    try:
        found = load_class(settings.reference, Quantity)  # type: ignore[type-abstract]
    except InputError as error:
        raise SettingError(str(error), "class") from None
    if inspect.isabstract(found):
        raise SettingError(f"{found.__name__} has no value(self, scene, agent) method.", "class")
    parameters = parameters_of(found)
    for key in settings.params:
        if key not in parameters.model_fields:
            raise SettingError(f"unknown key '{key}'. {suggest(key, parameters.model_fields)}", "params", key)
    try:
        given = parameters.model_validate(settings.params)
    except pydantic.ValidationError as error:
        first_error = error.errors()[0]
        raise SettingError(f"{first_error['msg']}.", "params", first_error["loc"][0]) from None
    try:
        quantity = found()
    except USER_FAILURES as error:
        raise SettingError(f"cannot make a {found.__name__}: {describe(error)}", "class") from None
    vars(quantity).update(given)
    return quantity
