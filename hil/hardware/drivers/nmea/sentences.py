"""Reads single sentences. The functions raise ValueError for a sentence that cannot be read."""

import math
import re
from dataclasses import dataclass
from enum import Enum
from typing import Any

import pynmea2

from hil.hardware.parsing.timestamps import from_nmea_time

KNOT = 1852 / 3600  # m/s

_STANDING = 0.05  # m/s; below this speed, the direction does not matter
_LEAST_FIELDS = 13

Velocity = tuple[float, float]


class Quality(Enum):
    """How a position was found."""

    NONE = "no fix"
    AUTONOMOUS = "autonomous"
    DIFFERENTIAL = "differential"
    RTK_FLOAT = "RTK float"
    RTK_FIXED = "RTK fixed"
    ESTIMATED = "estimated"
    MANUAL = "typed in"
    SIMULATED = "simulated"


_GGA_QUALITIES = {
    0: Quality.NONE,
    2: Quality.DIFFERENTIAL,
    4: Quality.RTK_FIXED,
    5: Quality.RTK_FLOAT,
    6: Quality.ESTIMATED,
    7: Quality.MANUAL,
    8: Quality.SIMULATED,
    9: Quality.DIFFERENTIAL,
}
# GNS has a letter for each constellation. The letter that comes first in this table counts.
_MODES = {
    "S": Quality.SIMULATED,
    "M": Quality.MANUAL,
    "R": Quality.RTK_FIXED,
    "F": Quality.RTK_FLOAT,
    "D": Quality.DIFFERENTIAL,
    "P": Quality.AUTONOMOUS,
    "A": Quality.AUTONOMOUS,
    "E": Quality.ESTIMATED,
}
NOT_MEASURED = (Quality.SIMULATED, Quality.MANUAL, Quality.ESTIMATED)


@dataclass(frozen=True)
class Position:
    """A GGA, GNS or RMC."""

    kind: str
    seconds: float | None
    """Since midnight, in UTC."""
    quality: Quality
    coordinates: tuple[float, float] | None = None
    """Degrees north and east."""
    hdop: float | None = None
    velocity: Velocity | None = None


def read_position(text: str) -> Position:
    sentence = pynmea2.parse(text)
    kind = sentence.sentence_type
    seconds = from_nmea_time(sentence.timestamp)
    quality = _quality(sentence)
    if quality is Quality.NONE or (quality in NOT_MEASURED and not (sentence.lat and seconds is not None)):
        return Position(kind, seconds, quality)
    if seconds is None:
        raise ValueError("no time")
    fields = _fields(text)
    if kind == "RMC":
        return Position(kind, seconds, quality, _coordinates(sentence), velocity=_velocity(fields[7], fields[8]))
    return Position(kind, seconds, quality, _coordinates(sentence), hdop=_number(fields[8]) or None)


def read_heading(text: str) -> tuple[float | None, Quality]:
    """The heading in an HDT or THS sentence, counter-clockwise from east."""
    kind, degrees, mode, *_ = _fields(text)
    if degrees and _number(degrees) is None:
        raise ValueError("an unreadable heading")
    quality = Quality.AUTONOMOUS if kind.endswith("HDT") else _quality_of_mode(mode)
    heading = _from_east(float(degrees)) if degrees else None
    return heading, quality


def read_velocity(text: str) -> tuple[Velocity | None, Quality]:
    """The velocity in a VTG sentence."""
    fields = _fields(text)
    return _velocity(knots=fields[5], course=fields[1]), _quality_of_mode(fields[9] or "A")


def read_deviation(text: str) -> float | None:
    """From GST: the greater of the standard deviations of latitude and longitude, in metres."""
    north, east = map(_number, _fields(text)[6:8])
    return max(north, east) if north and east else None


def _fields(text: str) -> list[str]:
    """The fields, numbered as in the standard. Fields that an older version of a sentence lacks are empty."""
    fields = text.partition("*")[0].split(",")
    return fields + [""] * (_LEAST_FIELDS - len(fields))


def _number(field: str) -> float | None:
    return float(field) if re.fullmatch(r"[0-9]{1,6}(\.[0-9]*)?|\.[0-9]+", field) else None


def _quality(sentence: Any) -> Quality:
    if isinstance(sentence, pynmea2.GGA):
        if not isinstance(sentence.gps_qual, int) or sentence.gps_qual < 0:
            return Quality.NONE
        return _GGA_QUALITIES.get(sentence.gps_qual, Quality.AUTONOMOUS)
    if isinstance(sentence, pynmea2.GNS):
        return _quality_of_mode(sentence.mode_indicator)
    quality = _quality_of_mode(sentence.mode_indicator or "A")  # RMC had no mode before version 2.3.
    return quality if sentence.status == "A" or quality in NOT_MEASURED else Quality.NONE


def _quality_of_mode(letters: str) -> Quality:
    return next((quality for letter, quality in _MODES.items() if letter in letters), Quality.NONE)


def _coordinates(sentence: Any) -> tuple[float, float]:
    # pynmea2 reads a missing field as 0 degrees.
    if not (sentence.lat and sentence.lon and sentence.lat_dir in ("N", "S") and sentence.lon_dir in ("E", "W")):
        raise ValueError("no position")
    try:
        lat = sentence.latitude
        lon = sentence.longitude
    except ValueError:
        raise ValueError("an unreadable position") from None
    if abs(lat) > 90 or abs(lon) > 180:
        raise ValueError("an impossible position")
    return lat, lon


def _velocity(knots: str, course: str) -> Velocity | None:
    speed = _number(knots)
    if speed is None:
        return None
    speed *= KNOT
    degrees = _number(course)
    if degrees is None:  # Many receivers leave the course out at low speed.
        return (0.0, 0.0) if speed < _STANDING else None
    direction = _from_east(degrees)
    return speed * math.cos(direction), speed * math.sin(direction)


def _from_east(degrees_from_north: float) -> float:
    return math.remainder(math.radians(90 - degrees_from_north), math.tau)
