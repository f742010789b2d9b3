"""Converts between Unix time in seconds and the forms in which devices write the time.

This is the only module of the drivers and fakes that imports `datetime`. It must never read a clock, because a rerun
has to write the same bytes as the recorded run. `Endpoint.unix_time` gives the date.
"""

import datetime


def to_iso(unix_time: float) -> str:
    """ISO 8601 text in UTC, to the millisecond, such as `2026-01-01T10:00:00.604Z`."""
    date = datetime.datetime.fromtimestamp(unix_time, datetime.UTC)
    return date.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def from_iso(text: str) -> float | None:
    """The Unix time, or None if the text is not ISO 8601. A text without a time zone is read as UTC."""
    try:
        date = datetime.datetime.fromisoformat(text)
        return date.replace(tzinfo=date.tzinfo or datetime.UTC).timestamp()
    except (ValueError, OverflowError):
        return None


def to_nmea(unix_time: float) -> tuple[str, str]:
    """NMEA's date `ddmmyy` and time `hhmmss.ss`, in UTC."""
    seconds, hundredths = divmod(round(unix_time * 100), 100)
    date = datetime.datetime.fromtimestamp(seconds, datetime.UTC)
    return f"{date:%d%m%y}", f"{date:%H%M%S}.{hundredths:02}"


def from_nmea_time(time: object) -> float | None:
    """The seconds since midnight, from a time field as pynmea2 gives it. None if pynmea2 could not read the field."""
    if not isinstance(time, datetime.time):  # pynmea2 then returns the field's text.
        return None
    return time.hour * 3600 + time.minute * 60 + time.second + round(time.microsecond / 1e6, 4)
