"""Where a detector or a lidar is mounted, and the area that it covers."""

import math
from typing import Annotated

from pydantic import Field

from hil.core.messages import HEADING
from hil.core.scenario import Entry
from hil.core.settings import Coordinate, Number, Positive
from hil.core.step import Step
from hil.models.sensors.interference import Ranging

Eye = tuple[float, float, float, float]  # x, y, z, heading

_MOUNT_WITHOUT_A_BODY = 2.0  # metres: above heads, and below the top of a wall


class View(Ranging):
    range: Annotated[Positive, Field(le=100_000)] = 10.0
    field_of_view: Annotated[Positive, Field(le=6.2832)] = math.tau
    heading: Number = 0.0
    height: Coordinate | None = None

    def eye(self, entry: Entry, row: int, step: Step) -> Eye:
        x, y, z, heading = step.motion[row, : HEADING + 1].tolist()
        usual = entry.height / 2 if entry.moves else _MOUNT_WITHOUT_A_BODY
        return x, y, z + (usual if self.height is None else self.height), heading + self.heading
