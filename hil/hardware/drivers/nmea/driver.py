"""Turns a receiver's sentences into fixes. Heights are left out, as their noise would lift an agent off its floor."""

import re
from typing import Annotated, Any

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer
from pyproj import Proj

from hil.core.settings import Number, Period, Whole
from hil.hardware.driver import Driver, Packet
from hil.hardware.drivers.nmea import sentences
from hil.hardware.drivers.nmea.epochs import Epochs
from hil.hardware.drivers.nmea.sentences import NOT_MEASURED, Position, Quality, Velocity
from hil.hardware.drivers.nmea.stream import SentenceStream
from hil.hardware.readings import Alive, Fix, Reading
from hil.hardware.settings import SerialSettings

_DAY = 86400
_KIND = re.compile(r"\$[A-OQ-Z][A-Z]([A-Z]{3}),")  # P begins a proprietary sentence, such as Garmin's PGRMC.
_MOST_BINARY_MESSAGES = 20  # After this number of binary messages without any sentence, NMEA output seems to be off.

# The standard deviation of x and of y, in metres, at an HDOP of 1. Most of the error drifts over minutes, so these are
# far more than the scatter from one fix to the next. For the same reason a lower HDOP does not reduce them.
_DEVIATIONS = {
    Quality.AUTONOMOUS: 4.0,
    Quality.DIFFERENTIAL: 2.0,
    Quality.RTK_FLOAT: 1.0,
    Quality.RTK_FIXED: 0.05,
    Quality.ESTIMATED: 10.0,
}
_UNKNOWN_HDOP = 2.0
_LEAST_SHARE = 0.5  # A receiver's own estimate may omit the drift, so it is raised to this share of `_DEVIATIONS`.
_GST_LIFETIME = 5.0  # seconds

Latitude = Annotated[Number, Field(ge=-90, le=90)]
Longitude = Annotated[Number, Field(ge=-180, le=180)]


class NmeaSettings(SerialSettings):
    baud: Whole = Field(9600, gt=0)
    stale_after: Period = 2.5
    origin: tuple[Latitude, Longitude] | None = None
    """The degrees north and east at which x and y are 0. By default the first fix."""
    dead_reckoning: bool = False
    """Whether to use the positions that the receiver estimates while it sees no satellites."""

    @property
    def states_accuracy(self) -> bool:
        return "accuracy" in self.model_fields_set

    def unstated(self) -> dict[str, str]:
        if self.origin is not None:
            return {}
        return {"origin": "the first fix would count as (0, 0), which displaces the map and the geofence"}

    @model_serializer(mode="wrap")
    def _without_default_accuracy(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Hosts and recordings get the settings as a dump. There, a default would look like the user's own value."""
        return {key: value for key, value in dump(self).items() if key != "accuracy" or self.states_accuracy}


def plane_at(lat: float, lon: float) -> Proj:
    """Projects longitude and latitude to metres east and north, keeping distances and bearings from this place."""
    return Proj(proj="aeqd", lat_0=lat, lon_0=lon, ellps="WGS84")


class Nmea(Driver[NmeaSettings]):
    Settings = NmeaSettings
    fake = "hil.hardware.fakes.nmea:FakeNmea"

    def __init__(self, settings: NmeaSettings) -> None:
        super().__init__(settings)
        self._plane = None if settings.origin is None else plane_at(*settings.origin)
        self._stamp: float | None = None
        self.opened(0.0)

    def opened(self, now: float) -> None:
        self._stream = SentenceStream(self.reject)
        self._epochs = Epochs()
        self._heading: float | None = None
        self._velocity: Velocity | None = None
        self._quality: Quality | None = None
        self._gst: float | None = None
        self._gst_since: float | None = None

    def received(self, packet: Packet, now: float) -> list[Reading]:
        readings: list[Reading] = []
        binary_before = self._stream.binary_messages
        for text in self._stream.feed(packet.data):
            try:
                readings += self._read(text)
            except ValueError as error:
                self.reject(f"{error} in {text[:90]!a}")
        if not self._stream.sentences and self._stream.binary_messages > max(binary_before, _MOST_BINARY_MESSAGES):
            return [Alive("it sends UBX or RTCM, but no NMEA. Turn on GGA and RMC with its maker's tool")]
        return readings

    def _read(self, text: str) -> list[Reading]:
        found = _KIND.match(text)
        match found and found[1]:
            case "GGA" | "GNS" | "RMC":
                return [self._reading(solution) for solution in self._epochs.add(sentences.read_position(text))]
            case "HDT" | "THS":
                heading, quality = sentences.read_heading(text)
                self._heading = heading if self._trusts(quality) else None
            case "VTG":
                velocity, quality = sentences.read_velocity(text)
                self._velocity = velocity if self._trusts(quality) else None
            case "GST":
                self._gst = sentences.read_deviation(text)
                self._gst_since = None
        return []

    def _trusts(self, quality: Quality) -> bool:
        return self.settings.dead_reckoning if quality is Quality.ESTIMATED else quality in _DEVIATIONS

    def _reading(self, solution: Position) -> Reading:
        # A heading or a velocity is used only once, so that an old value is never reported as new.
        heading = self._heading
        self._heading = None
        velocity = self._velocity
        self._velocity = None
        if self._quality not in (None, solution.quality):
            self._gst = None  # The last GST may describe the previous kind of fix.
        self._quality = solution.quality
        if solution.coordinates is None or solution.seconds is None or not self._trusts(solution.quality):
            is_unmeasured = solution.quality in NOT_MEASURED
            return Alive(f"no fix: its position is {solution.quality.value}" if is_unmeasured else "no fix")
        lat, lon = solution.coordinates
        self._plane = self._plane or plane_at(lat, lon)
        x, y = self._plane(lon, lat)
        stamp = _nearest_with_time_of_day(solution.seconds, self._stamp)
        self._stamp = stamp
        accuracy = None if self.settings.states_accuracy else self._accuracy(solution, stamp)
        velocity = solution.velocity or velocity
        return Fix(x, y, heading, stamp=stamp, accuracy=accuracy, velocity=velocity, lat=lat, lon=lon)

    def _accuracy(self, solution: Position, stamp: float) -> float:
        """GST comes late in an epoch, and the driver does not wait for it. It is used for the following fixes."""
        typical = _DEVIATIONS[solution.quality]
        if self._gst_since is None:
            self._gst_since = stamp
        if self._gst is not None and abs(stamp - self._gst_since) < _GST_LIFETIME:
            return max(self._gst, _LEAST_SHARE * typical)
        return typical * max(solution.hdop or _UNKNOWN_HDOP, 1.0)


def _nearest_with_time_of_day(seconds: float, last: float | None) -> float:
    """Counts the days by the midnights, because GGA has no date and RMC's date can be wrong by 1024 weeks."""
    return seconds if last is None else seconds + _DAY * round((last - seconds) / _DAY)
