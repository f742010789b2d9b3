"""An ESPHome cover over MQTT, as a door."""

from typing import Any

from hil.hardware.driver import Driver, MqttSettings, Packet, Topic
from hil.hardware.readings import Command, DoorPosition, MoveDoor, Reading

_STATES = ("open", "opening", "closed", "closing", "unknown")


class EsphomeCoverSettings(MqttSettings):
    prefix: Topic
    cover: Topic

    def topic(self, leaf: str) -> str:
        return f"{self.prefix}/status" if leaf == "status" else f"{self.prefix}/cover/{self.cover}/{leaf}"


class EsphomeCover(Driver[EsphomeCoverSettings]):
    Settings = EsphomeCoverSettings
    fake = "hil.hardware.fakes.esphome_cover:FakeEsphomeCover"
    kinds = ("door",)
    accepts = MoveDoor
    streams = False

    def __init__(self, settings: EsphomeCoverSettings) -> None:
        super().__init__(settings)
        self.opened(0.0)

    def topics(self) -> list[str]:
        return [self.settings.topic(leaf) for leaf in ("status", "state", "position/state")]

    def opened(self, now: float) -> None:
        self.available = False
        self._state: Any = None
        self._position: float | None = None
        self._asked: bool | None = None

    def received(self, packet: Packet, now: float) -> list[Reading]:
        text = packet.data.decode(errors="replace").strip()
        if packet.topic == self.settings.topic("status") and text in ("online", "offline"):
            self.available = text == "online"
            return []
        if packet.topic == self.settings.topic("state") and text in _STATES:
            self._state = text
        elif packet.topic == self.settings.topic("position/state") and text in map(str, range(101)):
            self._position = int(text) / 100
        else:
            return self.reject(f"unexpected {text[:40]!r} on {packet.topic}")
        return [] if self._state is None else [self._door()]

    def command(self, command: Command, now: float) -> None:
        assert isinstance(command, MoveDoor)
        already_shut = self._asked is None and not command.open and self._state == "closed"
        if command.open != self._asked and not already_shut:
            self.write(b"OPEN" if command.open else b"CLOSE", self.settings.topic("command"))
        self._asked = command.open

    def stop(self, now: float) -> None:
        self._asked = None

    def _door(self) -> DoorPosition:
        """A cover that stopped part-way also says `open`, so the position counts wherever there is one."""
        if self._state in ("closed", "unknown"):
            return DoorPosition(self._state, 0.0)
        if self._position is None:
            return DoorPosition(self._state, float(self._state == "open"))
        return DoorPosition("stopped" if self._state == "open" and self._position < 1 else self._state, self._position)
