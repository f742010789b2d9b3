"""An LD2450 with one person standing in front of it."""

import math

from hil.hardware.drivers.ld2450 import HEADER, POSITIVE, SLOT, SLOTS, TAIL, Ld2450Settings
from hil.hardware.fakes.streaming import StreamingFake

_RANGE = 6.0  # metres
_HALF_VIEW = math.radians(60)
_RESOLUTION = 360  # mm


class FakeLd2450(StreamingFake[Ld2450Settings]):
    interval = 0.1
    people: tuple[tuple[float, float], ...] = ((2.0, 0.0),)
    """Metres ahead of the radar and to its left."""

    def report(self, now: float) -> bytes:
        left = 1 if self.settings.mirror else -1
        seen = [(x, y) for x, y in self.people if math.hypot(x, y) <= _RANGE and abs(math.atan2(y, x)) <= _HALF_VIEW]
        body = b"".join(SLOT.pack(_word(left * y), _word(x), 0, _RESOLUTION) for x, y in seen[:SLOTS])
        return HEADER + body.ljust(SLOTS * SLOT.size, b"\0") + TAIL


def _word(metres: float) -> int:
    sign = POSITIVE if metres > 0 else 0
    return sign | round(abs(metres) * 1000)
