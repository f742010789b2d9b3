"""A robot's keys in the scenario, and the limits that follow from them."""

import math
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from hil.core.dynamics import Dynamics
from hil.core.settings import Name, NonNegative, Period, Positive
from hil.models.navigation.navigator import TravelSettings

REACTION = 0.5  # seconds of travel kept free, beyond the braking distance
_SHORTEST_LOOK_AHEAD = 1.5  # metres


class Limits(NamedTuple):
    """The settings as kernels take them."""

    radius: float
    """Half of the body's width."""
    reach: float
    """The radius of its outer circle."""
    overhang: float
    """By how much its front is further from its origin than `radius`."""
    height: float
    margin: float
    speed: float
    acceleration: float
    turn_rate: float
    turning_radius: float
    """0 for a body that turns on the spot."""
    look_ahead: float
    """How far beyond its margin the robot reacts to obstacles."""


class RobotSettings(TravelSettings):
    period: Period = 0.02
    body: Literal["differential", "omnidirectional", "car", "drone"] = "differential"
    height: Positive = 0.6
    max_speed: Annotated[Positive, Field(le=100)] = 0.5
    max_acceleration: Positive = 1.0
    max_turn_rate: Positive = 1.5
    margin: Annotated[NonNegative, Field(le=100)] = 0.15
    wheelbase: Annotated[Positive, Field(le=20)] = 0.4
    max_steering: Annotated[Positive, Field(ge=0.05, le=1.5)] = 0.6
    dynamics: Dynamics | None = None
    plans_from: tuple[Name, ...] = ()
    reports_to: Name | None = None
    status_period: Period = 0.5
    arrival_tolerance: Annotated[Positive, Field(ge=0.05, le=10)] = 0.3

    @model_validator(mode="after")
    def _reports_if_it_has_keys_for_that(self) -> Self:
        keys = {"status_period", "arrival_tolerance"} & self.model_fields_set
        if keys and self.reports_to is None:
            raise ValueError(f"`{min(keys)}` is for a robot with a back end. Add `reports_to`, or leave the key out.")
        return self

    @model_validator(mode="after")
    def _keys_suit_the_body(self) -> Self:
        car_keys = {"wheelbase", "max_steering"} & self.model_fields_set
        if car_keys and self.body != "car":
            raise ValueError(f"`{min(car_keys)}` is for a car. Add `body: car`, or leave the key out.")
        return self

    @model_validator(mode="after")
    def _can_overcome_its_dead_band(self) -> Self:
        dynamics = self.dynamics or Dynamics()
        axes = (("speed", dynamics.speed, self.max_speed), ("turn", dynamics.turn, self.max_turn_rate))
        for axis, response, fastest in axes:
            if response.dead_band >= fastest:
                problem = f"the `dead_band` of `dynamics.{axis}` is {response.dead_band:g}"
                raise ValueError(f"{problem}, and no command is above {fastest:g}. The body could never move.")
        return self

    def may_change_floor(self) -> bool:
        return super().may_change_floor() or self.reports_to is not None

    def knows_of_others(self) -> bool:
        return not self.plans_from

    def limits(self) -> Limits:
        turning_radius = self.wheelbase / math.tan(self.max_steering) if self.body == "car" else 0.0
        stopping = self.max_speed * REACTION + self.max_speed**2 / (2 * self.max_acceleration)
        # Two robots that meet head on must both be able to stop.
        look_ahead = max(_SHORTEST_LOOK_AHEAD, 2 * stopping, 2 * turning_radius)
        motors = (self.max_speed, self.max_acceleration, self.max_turn_rate)
        shape = self.body_shape()
        overhang = max(shape.nose - shape.half_width, 0.0)
        return Limits(
            shape.half_width, shape.radius, overhang, self.height, self.margin, *motors, turning_radius, look_ahead
        )
