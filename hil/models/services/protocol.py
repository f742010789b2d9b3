"""The messages of the shipped services.

A paced run can lose any message. So a request is repeated each second until it is answered, and a request that arrives
twice gets the same answer twice.
"""

from collections.abc import Iterator
from typing import ClassVar, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from hil.core.agent import Me
from hil.core.messages import ROBOT_ORDER, ROBOT_STATUS
from hil.core.settings import Coordinate, Name
from hil.core.time import SECOND, to_ns

Location = tuple[Coordinate, Coordinate, Coordinate]


class Body(BaseModel):
    """Unknown keys are ignored, because a real server may send more than these minds need."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    subject: ClassVar[str]

    def send(self, me: Me, to: str | None = None) -> None:
        me.send(self.subject, self.model_dump(exclude_none=True), to=to)


class Request(Body):
    """An update on one request. The status begins as `requested` and, if all goes well, ends as `completed`."""

    id: str
    status: str


class Delivery(Request):
    subject = "delivery"

    pickup: Location | None = None
    dropoff: Location | None = None


class Ride(Request):
    subject = "ride"

    origin: Name | None = None
    destination: Name | None = None
    alights_as: Name | None = None


class Handover(Request):
    subject = "handover"


class CourierReport(Body):
    subject = "courier"

    free: bool


class BusReport(Body):
    subject = "bus"

    stop: Name | None = None
    """The stop at which the bus stands with its doors open."""
    arrivals: dict[Name, float]
    """When the bus expects to be at each stop ahead, in the run's time."""


class Delay(Body):
    subject = "delay"

    passenger: Name
    cause: Literal["late", "missed"]
    expected: float | None = None
    """When the passenger will now arrive, in the run's time. None if no bus is left."""


class RobotPose(BaseModel):
    x: Coordinate
    y: Coordinate


class OrderReport(BaseModel):
    id: str | int | None
    state: str | None = None


class RobotStatus(Body):
    subject = ROBOT_STATUS

    pose: RobotPose
    activity: str
    order: OrderReport
    refused: OrderReport

    def has_arrived(self, order: str) -> bool:
        return (self.order.id, self.order.state) == (order, "arrived")


class GoTo(Body):
    subject = ROBOT_ORDER

    id: str
    target: Location | Name

    def send_unless_known(self, me: Me, robot: str, status: RobotStatus) -> None:
        """Call it for each status, so that a lost order is sent again."""
        if self.id not in (status.order.id, status.refused.id):
            self.send(me, robot)


class Sighting(BaseModel):
    id: str
    x: Coordinate
    y: Coordinate


class Detections(Body):
    subject = "detections"

    objects: list[Sighting]


Wanted = TypeVar("Wanted", bound=Body)


def read(me: Me, wanted: type[Wanted]) -> Iterator[tuple[str, Wanted]]:
    """The sender and body of each new message of one type. Invalid messages are logged and skipped."""
    for message in me.inbox:
        if message.subject == wanted.subject:
            try:
                yield message.sender, wanted.model_validate_json(message.json)
            except ValidationError as error:
                first = error.errors()[0]
                me.log("unreadable", subject=message.subject, sender=message.sender, at=first["loc"], why=first["msg"])


def is_time_to_repeat(me: Me) -> bool:
    """True in the agent's first step, and in the first of each second."""
    return not me.dt or to_ns(me.t) % SECOND < to_ns(me.dt)
