"""A receiver with two antennas, which sends HDT, RMC and GGA five times a second. It has an RTK fix."""

import math

import pynmea2

from hil.hardware.driver import misbehaviour
from hil.hardware.drivers.nmea.driver import NmeaSettings, plane_at
from hil.hardware.drivers.nmea.sentences import KNOT
from hil.hardware.fakes.streaming import StreamingFake
from hil.hardware.parsing.timestamps import to_nmea

_GREENWICH = (51.4779, 0.0)
_MODES = {1: "A", 2: "D", 4: "R", 5: "F", 6: "E", 7: "M", 8: "S"}
_SLOWEST_WITH_A_COURSE = 0.05  # m/s


class FakeNmea(StreamingFake[NmeaSettings]):
    interval = 0.2

    def __init__(self, settings: NmeaSettings, pose: tuple[float, float, float] = (0, 0, 0)) -> None:
        super().__init__(settings, pose)
        self.pose: tuple[float, float, float] | None = pose
        """None while the receiver has no fix."""
        self.quality = 4
        """The quality indicator of GGA. 4 is RTK fixed."""
        self.error = (0.0, 0.0)
        """Metres east and north that are added to each fix. Change the error slowly to make the fixes drift."""
        self.clock_offset = 0.0
        self._last = (-math.inf, *pose[:2])
        self._plane = plane_at(*settings.origin or _GREENWICH)

    def carried_to(self, pose: tuple[float, float, float]) -> None:
        self.pose = pose

    @misbehaviour
    def dead_reckoning(self, now: float) -> None:
        self.quality = 6

    def report(self, now: float) -> bytes:
        date, at = to_nmea(self.unix_time(now) + self.clock_offset)
        if self.pose is None:
            return _sentences("HDT,,T", f"RMC,{at},V,,,,,,,{date},,,N", f"GGA,{at},,,,,0,00,,,M,,M,,")
        x, y, heading = self.pose
        lon, lat = self._plane(x + self.error[0], y + self.error[1], inverse=True)
        coordinates = f"{_degrees_and_minutes(lat, 2, 'NS')},{_degrees_and_minutes(lon, 3, 'EW')}"
        return _sentences(
            f"HDT,{_from_north(heading)},T",
            f"RMC,{at},A,{coordinates},{self._speed_and_course(now, x, y)},{date},,,{_MODES[self.quality]}",
            f"GGA,{at},{coordinates},{self.quality},12,0.6,45.0,M,45.4,M,1.0,0000",
        )

    def _speed_and_course(self, now: float, x: float, y: float) -> str:
        then, last_x, last_y = self._last
        self._last = (now, x, y)
        speed = math.hypot(x - last_x, y - last_y) / max(now - then, self.interval)
        course = _from_north(math.atan2(y - last_y, x - last_x)) if speed >= _SLOWEST_WITH_A_COURSE else ""
        return f"{speed / KNOT:.3f},{course}"


def _from_north(angle: float) -> str:
    return f"{(90 - math.degrees(angle)) % 360:.2f}"


def _degrees_and_minutes(angle: float, digits: int, sides: str) -> str:
    degrees, minutes = divmod(round(abs(angle) * 60, 7), 60)
    side = sides[1] if angle < 0 else sides[0]
    return f"{degrees:0{digits}.0f}{minutes:010.7f},{side}"


def _sentences(*bodies: str) -> bytes:
    return "".join(f"$GN{body}*{pynmea2.NMEASentence.checksum('GN' + body):02X}\r\n" for body in bodies).encode()
