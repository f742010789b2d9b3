"""The device that a mapping describes: it obeys what the mapping sends, and publishes what the mapping reads."""

import math
from collections import defaultdict
from typing import Any

from hil.hardware.driver import Packet
from hil.hardware.drivers.mqtt_mapping import MappedSettings
from hil.hardware.fakes.door import DoorFake, Leaf, find_word, is_occupied
from hil.hardware.parsing.json_fields import ABSENT, as_word, read_json, write_fields
from hil.hardware.parsing.mqtt_mapping import SETTING, Messages, Source

_REPORT_INTERVAL = 0.25
_PULSE = 0.5  # seconds; used if the pulse length is only in the payload and not in the settings


class FakeMappedDevice(DoorFake[MappedSettings]):
    def __init__(self, settings: MappedSettings, pose: tuple[float, float, float] = (0, 0, 0)) -> None:
        super().__init__(settings, pose)
        self.leaf = Leaf()
        mapping = settings.mapping()
        self._read = mapping.read
        self._send = mapping.send
        self._retains = not mapping.send.query  # Without a query, a late subscriber could not get the state.
        self._listed = mapping.listed
        self.reports_travel = mapping.poll_while_moving is None
        """True if the device reports its position while it moves, without being polled."""
        self._relay_until = -math.inf
        self._reported_at = -math.inf
        self._position = 0.0
        self._setting = 0
        self._reported: list[tuple[Source, str]] = []
        self._status_words: dict[tuple[str, bool, bool], list[tuple[Source, str]]] = {}

    def topics(self) -> list[str]:
        return list(dict.fromkeys(message.topic for _, messages in self._send for message in messages))

    def will(self) -> Packet | None:
        return next(iter(packets_of(self._words(online="false"), retained=True)), None)

    def opened(self, now: float) -> None:
        self._outbox += packets_of(self._words(online="true"), retained=True)
        if self._listed:
            names = b"[%s]" % write_fields({self._listed.field: self._listed.name})
            self.write(names, self._listed.topic, retained=True)
        self._report(now)

    def tick(self, now: float) -> None:
        has_moved = self.reports_travel and self._read.position and self.leaf.position(now) != self._position
        if self._status(now) != self._reported or (has_moved and now - self._reported_at >= _REPORT_INTERVAL):
            self._report(now)

    def received(self, packet: Packet, now: float) -> None:
        if any(packet.topic == message.topic and SETTING in message.payload for message in self._send.restore):
            self._store_setting(packet, now)
            return
        if _completes(packet, self._send.open) and self._send.close:
            self._relay_until = math.inf
            self.leaf.open(now)
        elif _completes(packet, self._send.open):
            seconds = getattr(self.settings, "pulse", _PULSE)
            self._relay_until = now + seconds
            self.leaf.pulse(seconds, now)
        elif _completes(packet, self._send.close):
            self._relay_until = now
            self.leaf.close(now)
        elif _completes(packet, self._send.restore[:-1]):
            self._relay_until = now
        elif _completes(packet, self._send.query):
            self._report(now, is_asked=True)
            return
        else:
            return
        self._report(now)

    def _store_setting(self, packet: Packet, now: float) -> None:
        """As in Tasmota, an empty payload is a query, and 0 cancels a pulse's timer without ending the pulse."""
        if packet.data.isdigit() and not packet.retained:
            self._setting = int(packet.data)
            if self._setting == 0 and now < self._relay_until:
                self._relay_until = math.inf
        self._outbox += packets_of([(self._read.setting[0], str(self._setting))], retained=False)

    def _report(self, now: float, is_asked: bool = False) -> None:
        has_position = is_asked or self.reports_travel or self.leaf.state(now) in ("open", "closed")
        self._reported = self._status(now)
        self._position = self.leaf.position(now)
        self._reported_at = now
        positions: list[tuple[Source, str]] = []
        if has_position and self._read.position:
            source = self._read.position[0]
            value = source.closed + round(self._position, 2) * (source.open - source.closed)
            positions.append((source, f"{value:g}"))
        self._outbox += packets_of(positions + self._reported, self._retains)

    def _status(self, now: float) -> list[tuple[Source, str]]:
        status = (self.door_state(now), now < self._relay_until, is_occupied(now))
        if status not in self._status_words:
            state, relay, occupancy = status
            motion = state if state in ("opening", "closing") else "stopped"
            words = self._words(state=state, motion=motion, relay=as_word(relay), occupancy=as_word(occupancy))
            self._status_words[status] = words
        return self._status_words[status]

    def _words(self, **meanings: str) -> list[tuple[Source, str]]:
        words = []
        for quantity, meaning in meanings.items():
            sources = getattr(self._read, quantity)
            if found := find_word(meaning, *(source.words(quantity) for source in sources)):
                index, word = found
                words.append((sources[index], word))
        return words


def _completes(packet: Packet, messages: Messages) -> bool:
    """True if the packet is the last of these messages, and is not retained."""
    if not messages:
        return False
    last = messages[-1]
    return packet == Packet(last.payload.encode(), last.topic, retained=False)


def packets_of(words: list[tuple[Source, str]], retained: bool) -> list[Packet]:
    packets = [Packet(word.encode(), source.topic, retained) for source, word in words if not source.field]
    objects = defaultdict[str, dict[str, Any]](dict)
    for source, word in words:
        if source.field:
            value = read_json(word.encode())
            objects[source.topic][source.field] = word if value is ABSENT else value
    return packets + [Packet(write_fields(fields), topic, retained) for topic, fields in objects.items()]
