"""A receiver with two antennas, which sends HDT, GGA and RMC five times a second."""

import math
import time

import pynmea2

from hil.hardware.drivers.nmea import NmeaSettings, plane_at
from hil.hardware.fakes.streaming import StreamingFake

_GREENWICH = (51.4779, 0.0)


class FakeNmea(StreamingFake[NmeaSettings]):
    interval = 0.2

    def __init__(self, settings: NmeaSettings, pose: tuple[float, float, float] = (0, 0, 0)) -> None:
        super().__init__(settings, pose)
        self.pose: tuple[float, float, float] | None = pose
        """None while it has no fix."""
        self.clock_offset = 0.0
        self._plane = plane_at(*settings.origin or _GREENWICH)

    def carried_to(self, pose: tuple[float, float, float]) -> None:
        self.pose = pose

    def report(self, now: float) -> bytes:
        seconds, hundredths = divmod(round((now + self.clock_offset) * 100), 100)
        utc = time.gmtime(seconds)
        at, date = f"{time.strftime('%H%M%S', utc)}.{hundredths:02}", time.strftime("%d%m%y", utc)
        if self.pose is None:
            return _sentences("HDT,,T", f"GGA,{at},,,,,0,00,,,M,,M,,", f"RMC,{at},V,,,,,,,{date},,,N")
        x, y, heading = self.pose
        lon, lat = self._plane(x, y, inverse=True)
        place = f"{_degrees_and_minutes(lat, 2, 'NS')},{_degrees_and_minutes(lon, 3, 'EW')}"
        return _sentences(
            f"HDT,{(90 - math.degrees(heading)) % 360:.2f},T",
            f"GGA,{at},{place},4,12,0.6,45.0,M,45.4,M,1.0,0000",
            f"RMC,{at},A,{place},0.0,,{date},,,D",
        )


def _degrees_and_minutes(angle: float, digits: int, sides: str) -> str:
    degrees, minutes = divmod(round(abs(angle) * 60, 7), 60)
    return f"{degrees:0{digits}.0f}{minutes:010.7f},{sides[angle < 0]}"


def _sentences(*bodies: str) -> bytes:
    return "".join(f"$GN{body}*{pynmea2.NMEASentence.checksum('GN' + body):02X}\r\n" for body in bodies).encode()
