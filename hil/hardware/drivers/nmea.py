"""A satellite receiver that speaks NMEA 0183: positions from GGA and RMC, and the heading from HDT.

A fix goes out with the first sentence that holds it, since nothing marks the last. Heights are left out: their noise
would lift an agent off its floor.
"""

import datetime
import math
import re
from typing import Annotated, Any

import pynmea2
from pydantic import Field
from pyproj import Proj

from hil.core.settings import Number, Period, Whole
from hil.hardware.driver import Driver, Packet, SerialSettings
from hil.hardware.lines import Lines
from hil.hardware.readings import Alive, Fix, Reading

_DAY = 86400
_SENTENCE = re.compile(r"\$([^$*]+)\*([0-9A-Fa-f]{2})")
_USED = re.compile(r"[A-OQ-Z][A-Z](GGA|RMC|HDT),")  # P begins a maker's own sentence, such as Garmin's PGRMC.

Latitude = Annotated[Number, Field(ge=-90, le=90)]
Longitude = Annotated[Number, Field(ge=-180, le=180)]


class NmeaSettings(SerialSettings):
    baud: Whole = Field(9600, gt=0)
    stale_after: Period = 2.5
    origin: tuple[Latitude, Longitude] | None = None
    """The degrees north and east at which x and y are 0. By default the first fix."""


def plane_at(lat: float, lon: float) -> Proj:
    """Projects longitude and latitude to metres east and north, keeping distances and bearings from this place."""
    return Proj(proj="aeqd", lat_0=lat, lon_0=lon, ellps="WGS84")


class Nmea(Driver[NmeaSettings]):
    Settings = NmeaSettings
    fake = "hil.hardware.fakes.nmea:FakeNmea"

    def __init__(self, settings: NmeaSettings) -> None:
        super().__init__(settings)
        self._plane = None if settings.origin is None else plane_at(*settings.origin)
        self._lines = Lines()
        self._heading: float | None = None
        self._fixed_at: float | None = None  # seconds into the day
        self._days = 0

    def opened(self, now: float) -> None:
        self._lines, self._heading = Lines(), None

    def received(self, packet: Packet, now: float) -> list[Reading]:
        readings: list[Reading] = []
        for line in self._lines.feed(packet.data):
            text = line.decode("latin-1")
            if noise := _SENTENCE.sub("", text):
                self.reject(f"not a whole sentence: {noise[:40]!a}")
            for sentence in _SENTENCE.finditer(text):
                try:
                    readings += self._read(sentence)
                except ValueError as error:
                    self.reject(f"{error} in {sentence[0][:90]!a}")
        return readings

    def _read(self, text: re.Match[str]) -> list[Reading]:
        if pynmea2.NMEASentence.checksum(text[1]) != int(text[2], 16):
            raise ValueError("a wrong checksum")
        if not _USED.match(text[1]):
            return []
        sentence = pynmea2.parse(text[0])
        if isinstance(sentence, pynmea2.HDT):
            self._heading = _heading(sentence.data[0])
            return []
        seconds = _seconds_into_the_day(sentence.timestamp)
        if seconds is not None and seconds == self._fixed_at:
            return []
        heading, self._heading = self._heading, None  # Used once, so that an old heading never passes for a new one.
        if not _has_fix(sentence):
            return [Alive("no fix")]
        if seconds is None:
            raise ValueError("no time")
        lat, lon = _position(sentence)
        self._plane = self._plane or plane_at(lat, lon)
        x, y = self._plane(lon, lat)
        return [Fix(x, y, heading, stamp=self._stamp(seconds), lat=lat, lon=lon)]

    def _stamp(self, seconds: float) -> float:
        """Midnights are counted, because GGA has no date and that of RMC can be 1024 weeks out."""
        if self._fixed_at is not None:
            self._days += round((self._fixed_at - seconds) / _DAY)
        self._fixed_at = seconds
        return self._days * _DAY + seconds


def _seconds_into_the_day(time: object) -> float | None:
    if not isinstance(time, datetime.time):  # pynmea2 hands back as text what it cannot convert.
        return None
    return time.hour * 3600 + time.minute * 60 + time.second + round(time.microsecond / 1e6, 4)


def _has_fix(sentence: Any) -> bool:
    if isinstance(sentence, pynmea2.GGA):
        return isinstance(sentence.gps_qual, int) and sentence.gps_qual > 0
    return bool(sentence.status == "A" and sentence.mode_indicator != "N")


def _position(sentence: Any) -> tuple[float, float]:
    # pynmea2 reads a missing field as 0 degrees.
    if not (sentence.lat and sentence.lon and sentence.lat_dir in ("N", "S") and sentence.lon_dir in ("E", "W")):
        raise ValueError("no position")
    try:
        lat, lon = sentence.latitude, sentence.longitude
    except ValueError:
        raise ValueError("an unreadable position") from None
    if abs(lat) > 90 or abs(lon) > 180:
        raise ValueError("an impossible position")
    return lat, lon


def _heading(degrees_from_north: str) -> float | None:
    if not degrees_from_north:
        return None
    if not re.fullmatch(r"[0-9]{1,3}(\.[0-9]*)?", degrees_from_north):
        raise ValueError("an unreadable heading")
    return math.remainder(math.radians(90 - float(degrees_from_north)), math.tau)
