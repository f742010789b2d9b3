"""Decides whether a mapped MQTT device is available. Times are seconds on a monotonic clock.

- If the mapping has `online` sources, they decide, and the device may be silent for any time.
- Otherwise the device is polled, and must answer. A retained message is not an answer, as its sender may be gone.
- If a bridge lists its devices, the device must also be in that list or have sent a message.
"""

import math

from hil.core.errors import suggest
from hil.hardware.driver import Packet
from hil.hardware.parsing.json_fields import read_json, scalar_at
from hil.hardware.parsing.mqtt_mapping import Listing, Mapping

POLL_INTERVAL = 1.0
SHORTEST_SILENCE = 3.5  # seconds, so that two answers may be lost
_LONG_LIST = 100_000  # bytes; links and recordings may truncate a longer message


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
        self._longest_silence = max(stale_after, SHORTEST_SILENCE)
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
        return self._listing_problem()

    def _listing_problem(self) -> str | None:
        listing = self._listing
        has_own_online_topic = len(self.online) > 1
        if listing is None or self._was_heard or has_own_online_topic:
            return None
        if self._names is None:
            if not self._is_quiet:
                return None
            return f"'{listing.name}' has not been heard, and no list is on {listing.topic}"
        if listing.name in self._names:
            return None
        return f"its bridge has no device '{listing.name}'. {suggest(listing.name, self._names)}".rstrip(".")


def _names_in(data: bytes, listing: Listing) -> list[str] | None:
    devices = read_json(data)
    if not isinstance(devices, list):
        return [listing.name] if len(data) >= _LONG_LIST else None
    names = [scalar_at(device, listing.field) for device in devices]
    return [name for name in names if isinstance(name, str)]
