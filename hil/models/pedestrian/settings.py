"""A pedestrian's keys in the scenario."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hil.core.settings import Duration, Fraction, NonNegative, Period, Positive, Whole
from hil.models.navigation.navigator import TravelSettings
from hil.models.pedestrian.attitudes import Shares
from hil.models.pedestrian.itinerary import Stop
from hil.models.pedestrian.triggers import Trigger

_PROFILES: dict[str, dict[str, float]] = {
    "child": {"radius": 0.13, "height": 1.2, "speed": 1.1, "speed_spread": 0.25, "reaction_time": 0.7},
    "slow": {"speed": 0.7, "reaction_time": 0.7, "max_acceleration": 1.5},
}


class PedestrianSettings(TravelSettings):
    profile: Literal["adult", "child", "slow"] = "adult"
    radius: Annotated[Positive, Field(le=0.5)] = 0.16
    height: Positive = 1.75
    speed: Annotated[Positive, Field(le=10)] = 1.34
    speed_spread: NonNegative = 0.15
    max_acceleration: Annotated[Positive, Field(ge=0.5)] = 2.8
    field_of_view: Annotated[Positive, Field(le=6.2832)] = math.radians(200)
    reaction_time: Annotated[Duration, Field(le=10)] = 0.48
    personal_space: Annotated[NonNegative, Field(le=2)] = 0.08
    robot_distance: Annotated[Positive, Field(le=3)] = 0.2
    distracted: Fraction = 0.0
    attitude: Shares = {"ordinary": 1.0}  # noqa: RUF012 (pydantic copies it)
    group_size: Annotated[Whole, Field(ge=1, le=12)] = 1
    triggers: tuple[Trigger, ...] = ()
    movement: Literal["collision-free-speed", "social-force"] = "collision-free-speed"
    itinerary: tuple[Stop, ...] = ()
    patience: Period | None = None

    @model_validator(mode="after")
    def _apply_profile(self) -> Self:
        for key, value in _PROFILES.get(self.profile, {}).items():
            if key not in self.model_fields_set:
                object.__setattr__(self, key, value)  # Settings are frozen for everyone else.
        return self

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        if self.itinerary and (self.mind or self.goal == "random"):
            raise ValueError(
                f"give either an `itinerary` or {'a `mind`' if self.mind else '`goal: random`'}, not both."
            )
        if self.patience and not self.itinerary:
            raise ValueError(
                "`patience` is for the stops of an `itinerary`. Add one, as in `itinerary: [{at: [1, 2]}]`."
            )
        if self.group_size > (self.count or 1):
            raise ValueError(f"a group of {self.group_size} needs a `count` of at least {self.group_size}.")
        if self.group_size > 1 and self.at:
            raise ValueError("a group cannot start at one point. Give an `area` instead of `at`.")
        if self.group_size > 1 and self.perceives is not None and "pedestrian" not in self.perceives:
            raise ValueError("a group cannot stay together unless its members perceive `pedestrian`.")
        if self.mind and any(trigger.go_to is not None for trigger in self.triggers):
            raise ValueError("a `mind` says where a person goes, so a trigger cannot have `go_to`.")
        return self

    def keys_of_each_agent(self) -> frozenset[str]:
        """Shares are met within each entry, so merging would change who has which trait."""
        has_shares = len(self.attitude) > 1 or 0 < self.distracted < 1
        return frozenset() if has_shares else super().keys_of_each_agent()

    def may_change_floor(self) -> bool:
        return super().may_change_floor() or any(stop.floor or isinstance(stop.at, str) for stop in self.itinerary)

    def start_together(self) -> int:
        return self.group_size
