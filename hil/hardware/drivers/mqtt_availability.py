"""Whether a mapped MQTT device is there. Times are seconds on a monotonic clock.

- With `online` sources it goes by them, and its silence means nothing.
- Without any it is polled, and goes by its answers. A retained message is no answer, as it outlives its sender.
- Behind a bridge that lists its devices, it must also be in that list or have been heard.
"""

import math

from hil.core.errors import suggest
from hil.hardware.driver import Packet
from hil.hardware.parsing.json_fields import read_json, value_at
from hil.hardware.parsing.mqtt_mapping import Listing, Mapping

POLL_INTERVAL = 1.0
_SHORTEST_SILENCE = 3.5  # seconds, so that two answers may be lost
_LONG_LIST = 100_000  # bytes; links and recordings may cut off a message that is longer


class Availability:
    def __init__(self, mapping: Mapping, stale_after: float) -> None:
        self.online: dict[str, bool] = {}
        """What each topic of `read.online` last said."""
        self._listing = mapping.listed
        self._has_online = bool(mapping.read.online)
        self._state_topics = {
            source.topic for quantity, source in mapping.read.sources() if quantity not in ("online", "error")
        }
        self.is_polled = bool(mapping.send.query and self._state_topics) and not (self._has_online or mapping.quiet)
        self._longest_silence = max(stale_after, _SHORTEST_SILENCE)
        self._is_quiet = mapping.quiet
        self._answered_at = -math.inf
        self._was_heard = False
        self._names: list[str] | None = None

    @property
    def is_online(self) -> bool:
        return not self._has_online or (bool(self.online) and all(self.online.values()))

    def heard(self, packet: Packet, now: float) -> None:
        if self._listing and packet.topic == self._listing.topic:
            self._names = _names_in(packet.data, self._listing)
        elif packet.data and packet.topic in self._state_topics:
            self._was_heard = True
            if not packet.retained:
                self._answered_at = now

    def problem(self, now: float) -> str | None:
        if not self.is_online:
            return "it is not online"
        if self.is_polled and now - self._answered_at > self._longest_silence:
            return "it does not answer its `query`"
        return self._naming_problem()

    def _naming_problem(self) -> str | None:
        listing = self._listing
        has_own_online_topic = len(self.online) > 1
        if listing is None or self._was_heard or has_own_online_topic:
            return None
        if self._names is None:
            return f"'{listing.name}' has not been heard, and no list is on {listing.topic}" if self._is_quiet else None
        if listing.name in self._names:
            return None
        return f"its bridge has no device '{listing.name}'. {suggest(listing.name, self._names)}".rstrip(".")


def _names_in(data: bytes, listing: Listing) -> list[str] | None:
    devices = read_json(data)
    if not isinstance(devices, list):
        return [listing.name] if len(data) >= _LONG_LIST else None
    return [name for device in devices if isinstance(name := value_at(device, listing.field), str)]
