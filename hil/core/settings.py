"""The types of value that users write in files, and the keys that all agents share."""

import functools
import json
import os
import re
import unicodedata
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

from hil.core import scenario, world
from hil.core.arrays import Floats
from hil.core.errors import suggest
from hil.core.geometry.shape import LARGEST_RADIUS, Corners, Shape, check_footprint, outer_radius
from hil.core.time import parse_duration

PLACEMENT_KEYS = frozenset({"id", "at", "heading", "enters"})
MOST_AGENTS = 1_000_000
FARTHEST = 1e7  # metres from the origin
SHORTEST_PERIOD = 0.001


def _number(value: object) -> object:
    if isinstance(value, str) and re.fullmatch(r"[-+]?\d+,\d+", value):
        raise ValueError(f"'{value}' is not a number. Write decimals with a point, and no thousands separator.")
    if isinstance(value, str) and re.fullmatch(r"[-+]?[\d.]+\s*[^\d\s.][^\d]*", value):
        raise ValueError(f"'{value}' has a unit. Write a plain number of metres, seconds or radians.")
    return value


@functools.lru_cache(maxsize=4096)  # Every message that is sent has its subject checked.
def check_name(name: str) -> str:
    """Names become levels of MQTT topics, so a name must have no character that is special or forbidden in a topic."""
    name = unicodedata.normalize("NFC", name)
    if not 0 < len(name) <= 100 or name != name.strip():
        raise ValueError(f"{name!r} must have 1 to 100 characters, and no space at either end.")
    if bad := [character for character in name if character in "/+#" or not character.isprintable()]:
        usable = "".join("-" if character in bad else character for character in name)
        raise ValueError(
            f"{name!r} cannot hold {bad[0]!r}, as it becomes part of MQTT topics. Did you mean '{usable}'?"
        )
    return name


def _rectangle(corners: world.Rectangle) -> world.Rectangle:
    (x1, y1), (x2, y2) = corners
    left, right = sorted((x1, x2))
    bottom, top = sorted((y1, y2))
    if left == right or bottom == top:
        raise ValueError("this rectangle has no area. Give two opposite corners, as [[x1, y1], [x2, y2]].")
    return (left, bottom), (right, top)


def _period(seconds: float) -> float:
    if seconds < SHORTEST_PERIOD:
        raise ValueError("must be 1ms or more.")
    return seconds


def relative_to_document(file: str, info: ValidationInfo) -> str:
    folder = (info.context or {}).get("folder")
    return str(folder / os.path.expanduser(file)) if folder else file  # noqa: PTH111 (pathlib raises for ~typo)


def _known_place(name: str, info: ValidationInfo) -> str:
    places = (info.context or {}).get("places")
    if places is not None and name not in places:
        raise ValueError(f"there is no place '{name}'. {suggest(name, places)}")
    return name


def _corners_from_text(value: object) -> object:
    """Nav2's parameter files hold the list of corners as text."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except ValueError:
        raise ValueError("a footprint is a list of corners, as in [[0.4, 0.3], [-0.4, 0.3], [0, -0.3]].") from None


def _time_or_request(value: object) -> object:
    return value if value == "on_request" else parse_duration(value)


Number = Annotated[float, BeforeValidator(_number)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Fraction = Annotated[NonNegative, Field(le=1)]
Whole = Annotated[int, BeforeValidator(_number)]
Coordinate = Annotated[Number, Field(ge=-FARTHEST, le=FARTHEST)]
Point = tuple[Coordinate, Coordinate]
Rectangle = Annotated[tuple[Point, Point], AfterValidator(_rectangle)]
Footprint = Annotated[
    tuple[Point, ...],
    BeforeValidator(_corners_from_text, json_schema_input_type=tuple[tuple[float, float], ...] | str),
    AfterValidator(check_footprint),
]
Duration = Annotated[float, BeforeValidator(parse_duration, json_schema_input_type=float | str)]
Period = Annotated[Duration, AfterValidator(_period)]
Name = Annotated[str, AfterValidator(check_name)]
Place = Annotated[Name, AfterValidator(_known_place)]
"""As the type of a mind's parameter: the name of one of the world's `places`."""
LocalFile = Annotated[str, AfterValidator(relative_to_document)]


@functools.lru_cache(maxsize=256)  # A shape computes its parts once, and placing a crowd asks for it for each member.
def _shape(radius: float, footprint: Corners | None) -> Shape:
    return Shape(outer_radius(footprint), footprint) if footprint else Shape(radius)


class Settings(BaseModel):
    """The base of all that is read from a file: no unknown keys, no NaN, no later changes."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )


class AgentSettings(Settings):
    """The keys of every entry. A model subclasses this to add its own keys and to change defaults."""

    id: Name
    kind: str
    count: Annotated[Whole, Field(ge=1, le=MOST_AGENTS)] | None = None
    period: Period = 0.1
    heartbeat: Period | None = None
    at: Point | None = None
    area: Rectangle | None = None
    floor: Name | None = None
    z: Annotated[NonNegative, Field(le=FARTHEST)] = 0.0
    heading: Number = 0.0
    enters: Annotated[float | Literal["on_request"], BeforeValidator(_time_or_request)] = 0.0
    every: Duration = 0.0
    stays: Period | None = None
    perceives: tuple[Name, ...] | None = None
    zones: tuple[Name, ...] | None = None
    estimator: scenario.Estimator | None = None
    hears: tuple[Name, ...] = ()
    mind: str | None = None
    params: dict[str, Any] = Field(default_factory=dict)
    sensors: tuple[dict[str, Any], ...] = ()
    json_state: bool = False

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.at and self.area:
            raise ValueError("give either `at` or `area`, not both.")
        if self.params and not self.mind:
            raise ValueError("`params` are for a mind. Name one with `mind: module:Class`.")
        return self

    def names(self) -> tuple[str, ...]:
        return (self.id,) if self.count is None else tuple(f"{self.id}-{index}" for index in range(self.count))

    def place(self) -> world.Point | None:
        """Where the agents start, unless they are spread over `area`."""
        return self.at

    def agents_from_data(self) -> tuple[tuple[str, ...], Floats, Floats] | None:
        """For an entry whose agents come from data: their names, starts [n, 4], and the seconds at which they enter."""
        return None

    def keys_of_each_agent(self) -> frozenset[str]:
        """Many entries that differ only in these keys are merged into one. If it is empty, this one never is."""
        return frozenset()

    def start_together(self) -> int:
        """How many consecutive agents start side by side, and enter at the same time."""
        return 1

    def may_change_floor(self) -> bool:
        """If true, the agents hear the lifts and perceive every floor, and not only the floor that they start on."""
        return self.mind is not None

    def fixed_range(self) -> float | None:
        """How far a fixed agent perceives, or None for no limit. The zones that the agent needs follow from this."""
        return None


class BodySettings(AgentSettings):
    """The keys of an entry whose agents move: each is an upright cylinder, or a prism on its `footprint`."""

    tangible: ClassVar[bool] = True
    """If false, the agent has no collision shape and is invisible."""

    radius: Annotated[Positive, Field(le=LARGEST_RADIUS)] = 0.25
    footprint: Footprint | None = None
    height: Positive = 1.0
    sight: Positive | None = None

    def body_shape(self) -> Shape:
        """As in Nav2, a footprint takes the place of the radius."""
        return _shape(self.radius, self.footprint)

    @model_validator(mode="after")
    def _has_a_place(self) -> Self:
        """A subclass that positions its agents in another way overrides this validator by name."""
        if not self.at and not self.area:
            raise ValueError("say where the agent starts, with `at: [x, y]` or `area: [[x1, y1], [x2, y2]]`.")
        if self.at and (self.count or 1) > 1 and not self.every:
            raise ValueError(f"{self.count} agents cannot start at one point. Give an `area` instead of `at`.")
        return self
