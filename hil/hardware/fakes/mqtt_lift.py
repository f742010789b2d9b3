"""The lift that a mapping describes: it obeys what the mapping sends, and publishes what the mapping reads."""

import math
import re
from typing import Any

from hil.core.door_requests import OPENS_IN
from hil.core.scenario import Entry
from hil.core.world import World
from hil.hardware.driver import Fake, Packet, misbehaviour
from hil.hardware.drivers.mqtt_lift import MqttLiftSettings
from hil.hardware.fakes.mqtt_mapping import packets_of
from hil.hardware.parsing.lift_mapping import fill, words_of
from hil.hardware.parsing.mqtt_mapping import Messages, Source

_STOREY = 3.5  # metres, where no scenario gives the heights
_SPEED = 1.0  # m/s
_REPORT_INTERVAL = 0.5  # seconds
_STAYS_OPEN = 3.0  # seconds for which the door waits for a passenger who has pressed a button
_SOME_TIME = 9_876_543_210  # It marks the place of the time in a command.


class FakeMappedLift(Fake[MqttLiftSettings]):
    """This lift has no light curtain, so it closes its door and leaves whenever it is told to."""

    def __init__(self, settings: MqttLiftSettings, pose: tuple[float, float, float] = (0, 0, 0)) -> None:
        super().__init__(settings, pose)
        self._heights = {floor: number * _STOREY for number, floor in enumerate(settings.floors)}
        self._speed = _SPEED
        self._opens_in = OPENS_IN
        self.floor = next(iter(self._heights))
        """The floor that the car is at, or has last passed."""
        self.z = 0.0
        self.openness = 0.0
        self._held_at: str | None = None
        self._button: str | None = None
        self._open_since = math.inf
        self._heading_for: str | None = None
        self._mode: str | None = None
        self._is_stuck = False
        self._is_silent = False
        self._moved_at: float | None = None
        self._reported: dict[str, str] = {}
        self._reported_at = -math.inf

    def attach(self, entry: Entry, world: World) -> None:
        keys = entry.body.settings
        self._heights = {floor: world.floor(floor).z for floor in self._heights}
        self._speed = keys.get("speed", _SPEED)
        self._opens_in = keys.get("opens_in", OPENS_IN)
        self.floor = keys.get("floor") or min(world.shaft(entry.id).doors, key=lambda floor: abs(self._heights[floor]))
        self.z = self._heights[self.floor]

    @misbehaviour
    def silent(self, now: float) -> None:
        self._is_silent = True

    @misbehaviour
    def stuck(self, now: float) -> None:
        self._is_stuck = True

    @misbehaviour
    def leaves(self, now: float) -> None:
        """Somebody sends it to the farthest floor, and it drops its hold for that."""
        self._button = max(self._heights, key=lambda floor: abs(self._heights[floor] - self.z))
        self._held_at = None

    @misbehaviour
    def fire(self, now: float) -> None:
        """The lift goes to its lowest floor, and stays there with its door open."""
        self._mode = "fire"
        self._held_at = min(self._heights, key=self._heights.__getitem__)

    def topics(self) -> list[str]:
        return list(
            dict.fromkeys([*self.settings.command_topics(), *(each.topic for each in self.settings.send.query)])
        )

    def will(self) -> Packet | None:
        return next(iter(packets_of(self._words(online="false"), retained=True)), None)

    def opened(self, now: float) -> None:
        self._outbox += packets_of(self._words(online="true"), retained=True)
        self._report(now)

    def received(self, packet: Packet, now: float) -> None:
        send = self.settings.send
        if self._floor_in(packet, send.query):
            self._report(now)
        elif self._mode is None and self._button is None:
            if floor := self._floor_in(packet, send.go):
                self._held_at = floor
            elif self._floor_in(packet, send.release):
                self._held_at = None

    def tick(self, now: float) -> None:
        seconds = 0.0 if self._moved_at is None else now - self._moved_at
        self._moved_at = now
        if not self._is_stuck:
            self._operate(seconds, now)
        is_due = not self.settings.send.query and now - self._reported_at >= _REPORT_INTERVAL
        if is_due or self._state() != self._reported:
            self._report(now)

    def _operate(self, seconds: float, now: float) -> None:
        wanted = self._held_at or self._button
        if self._heading_for is not None:
            self._travel(self._heading_for, seconds)
        elif wanted == self.floor:
            self.openness = min(self.openness + seconds / self._opens_in, 1.0)
        elif self.openness:
            self.openness = max(self.openness - seconds / self._opens_in, 0.0)
        else:
            self._heading_for = wanted
        self._open_since = min(self._open_since, now) if self.openness == 1 and wanted == self.floor else math.inf
        if now - self._open_since >= _STAYS_OPEN:
            self._button = None

    def _travel(self, to: str, seconds: float) -> None:
        before = self.z
        rise = self._heights[to] - before
        if abs(rise) <= self._speed * seconds:
            self.z = self._heights[to]
            self._heading_for = None
        else:
            self.z += math.copysign(self._speed * seconds, rise)
        for floor, height in self._heights.items():
            if min(before, self.z) <= height <= max(before, self.z) and height != before:
                self.floor = floor

    def _floor_in(self, packet: Packet, messages: Messages) -> str | None:
        """A floor for which the packet is the last of these messages."""
        for floor, name in self.settings.floors.items() if messages and not packet.retained else ():
            topic, payload = fill(messages[-1], name, self.settings.session, _SOME_TIME)
            pattern = re.escape(payload).replace(str(_SOME_TIME), r"\d+")
            if packet.topic == topic and re.fullmatch(pattern.encode(), packet.data):
                return floor
        return None

    def _state(self) -> dict[str, str]:
        names = self.settings.floors
        is_held = self._held_at is not None and self._mode is None
        motion = "stopped"
        if self._heading_for is not None and not self._is_stuck:
            motion = "up" if self._heights[self._heading_for] > self.z else "down"
        return {
            "floor": names[self.floor],
            "door": {0.0: "closed", 1.0: "open"}.get(self.openness, "moving"),
            "motion": motion,
            "mode": self._mode or ("agv" if is_held else "human"),
            "destination": names[self._heading_for or self._held_at or self.floor],
            "session": self.settings.session if is_held else "",
        }

    def _report(self, now: float) -> None:
        self._reported = self._state()
        self._reported_at = now
        if not self._is_silent:
            words = self._words(**self._reported)
            topics = dict.fromkeys(source.topic for source, _ in words if source.field)
            only = self.settings.only.items()
            words += [(Source(topic=topic, field=field), value) for topic in topics for field, value in only]
            self._outbox += packets_of(words, retained=False)

    def _words(self, **meanings: str) -> list[tuple[Source, str]]:
        words = []
        for quantity, meaning in meanings.items():
            for source in getattr(self.settings.read, quantity)[:1]:
                is_name = quantity in ("floor", "destination", "session")
                words.append((source, meaning if is_name else _word_for(meaning, words_of(quantity, source))))
        return words


def _word_for(meaning: str, words: dict[str, Any]) -> str:
    """A lift that has no word for a meaning uses the nearest that it has."""
    nearest = {"up": "moving", "down": "moving", "moving": "closed", "agv": "human", "human": "agv"}.get(meaning)
    return next((word for wanted in (meaning, nearest) for word, means in words.items() if means == wanted), meaning)
