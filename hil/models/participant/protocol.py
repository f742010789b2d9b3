"""The messages between a person and their participant. The center and the displays import this: it loads no kernel."""

from collections.abc import Iterable, Iterator
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from hil.core.messages import Message
from hil.core.scenario import Scenario
from hil.core.settings import Coordinate
from hil.models import KINDS

STEER = "steer"  # the person's input, and the run's speed, as the center forwards them
PARTICIPANT = "participant"  # what the body sees, and whether it is suspended
APP = "app"  # what a mind shows the person
PERSON = "outside"  # the sender on `STEER`

EYE_LEVEL = 0.93  # of the body's height
INPUT_LIFETIME = 0.5  # seconds
NOTICE_LIFETIME = 2.0  # seconds of wall time for which a `SpeedNotice` holds

Deflection = Annotated[float, Field(ge=-1, le=1)]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Stride(_Body):
    """The forward speed, the speed to the left and the rate of turning left, each as a share of its maximum."""

    walk: Deflection = 0.0
    sidestep: Deflection = 0.0
    turn: Deflection = 0.0


class Pose(_Body):
    model_config = ConfigDict(extra="ignore")  # A headset sends more fields than a body uses.

    x: Coordinate
    y: Coordinate
    heading: Coordinate | None = None


class Answer(_Body):
    answer: Annotated[str, Field(max_length=1000)]


class SpeedNotice(_Body):
    speed: float


Input = Stride | Pose | Answer
INPUT: TypeAdapter[Input] = TypeAdapter(Input, config=ConfigDict(defer_build=True))
_STEERING: TypeAdapter[Input | SpeedNotice] = TypeAdapter(Input | SpeedNotice, config=ConfigDict(defer_build=True))


def steering(inbox: Iterable[Message]) -> Iterator[tuple[float, Input | SpeedNotice]]:
    """The time and the content of each message that the center has forwarded. No agent can steer a participant."""
    for message in inbox:
        if (message.subject, message.sender) == (STEER, PERSON):
            yield message.t, _STEERING.validate_json(message.json)


def why_suspended(speed: float | None) -> str | None:
    """`speed` is None in lockstep."""
    if speed == 1:
        return None
    return f"the run is {'in lockstep' if speed is None else f'at speed {speed:g}'}, and a person needs speed 1"


def participants(scenario: Scenario) -> list[str]:
    entries = [entry for entry in scenario.entries if entry.body.model == KINDS["participant"]]
    return [name for entry in entries for name in entry.names]
