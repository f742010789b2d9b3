"""A value that a scenario gives either as a number, or as a distribution to draw it from."""

import math
from typing import Generic, Self, TypeVar

from pydantic import model_validator

from hil.core.random import Random
from hil.core.settings import Settings

Value = TypeVar("Value", bound=float)


class Distribution(Settings, Generic[Value]):
    uniform: tuple[Value, Value] | None = None
    """The least and the greatest."""
    normal: tuple[Value, Value] | None = None
    """The mean and the standard deviation."""
    exponential: Value | None = None
    """The mean."""

    @model_validator(mode="before")
    @classmethod
    def _accept_a_number(cls, value: object) -> object:
        return value if isinstance(value, dict | Distribution) else {"uniform": (value, value)}

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if [self.uniform, self.normal, self.exponential].count(None) != 2:
            choices = "{uniform: [least, greatest]}, {normal: [mean, deviation]} or {exponential: mean}"
            raise ValueError(f"give a number, or one of {choices}.")
        return self

    def draw(self, random: Random, purpose: str) -> float:
        """One value from a single agent's stream. It is never negative."""
        if self.uniform is not None:
            low, high = self.uniform
            return low if low == high else low + (high - low) * float(random.uniform(purpose)[0])
        if self.normal is not None:
            return max(0.0, self.normal[0] + self.normal[1] * float(random.normal(purpose)[0]))
        assert self.exponential is not None
        return -self.exponential * math.log1p(-random.uniform(purpose)[0])
