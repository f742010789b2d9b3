"""Where a sensor is mounted, the area that it covers, and how often it errs about what is there."""

import cmath
import math
from typing import Annotated

from pydantic import Field

from hil.core.beams import Points, points_of
from hil.core.messages import HEADING, TURN, VX, VY
from hil.core.scenario import Entry
from hil.core.settings import Coordinate, Fraction, Number, Positive, Settings
from hil.core.step import Step
from hil.models.sensors.base import Reading
from hil.models.sensors.interference import Ranging

Eye = tuple[float, float, float, float]  # x, y, z, heading

_MOUNT_WITHOUT_A_BODY = 2.0  # metres: above heads, and below the top of a wall

Offset = Annotated[Number, Field(ge=-20, le=20)]


class Mounted(Settings):
    mount: tuple[Offset, Offset, Number] = (0.0, 0.0, 0.0)
    """The sensor's x, y and heading on the body, as a bench gives them for a device."""

    def mounted_pose(self, row: int, step: Step) -> Eye:
        """The sensor's pose in the world, at the height of the body's base."""
        x, y, z, heading = step.motion[row, : HEADING + 1].tolist()
        ahead, left, turn = self.mount
        if not (ahead or left):
            return x, y, z, heading + turn
        cos, sin = math.cos(heading), math.sin(heading)
        return x + cos * ahead - sin * left, y + sin * ahead + cos * left, z, heading + turn


class View(Ranging, Mounted):
    range: Annotated[Positive, Field(le=100_000)] = 10.0
    field_of_view: Annotated[Positive, Field(le=6.2832)] = math.tau
    heading: Number = 0.0
    height: Coordinate | None = None
    miss_probability: Fraction = 0.0
    false_probability: Fraction = 0.0

    @property
    def farthest(self) -> float:
        """The greatest distance from the sensor at which it can see something."""
        return self.range

    @property
    def range_from_body(self) -> float:
        return self.farthest + math.hypot(*self.origin)

    @property
    def origin(self) -> list[float]:
        """The point on the body from which the sensor measures."""
        return list(self.mount[:2])

    @property
    def direction(self) -> float:
        """The middle of the field of view, from the body's heading."""
        return self.mount[2] + self.heading

    def eye(self, entry: Entry, row: int, step: Step) -> Eye:
        x, y, z, heading = self.mounted_pose(row, step)
        return x, y, z + height_of(self, entry), heading + self.heading


def height_of(view: View | None, entry: Entry) -> float:
    """Above the body's base. A sensor whose settings are unknown is taken to be at the usual height."""
    if view is not None and view.height is not None:
        return view.height
    return entry.height / 2 if entry.moves else _MOUNT_WITHOUT_A_BODY


def points_by_now(reading: Reading, row: int, step: Step) -> Points | None:
    """A reading's points in its body's present frame, if the body has kept its present motion since the stamp."""
    if (points := points_of(reading)) is None:
        return None
    motion = step.motion[row].tolist()
    age = step.pose_time - reading["stamp"]
    turn = motion[TURN] * age
    shift = complex(motion[VX], motion[VY]) * cmath.rect(age, -motion[HEADING] - turn / 2)
    return points * cmath.rect(1.0, -turn) - shift
