"""A TF-Luna that faces a wall. It accepts the commands for its rate, its unit and its output."""

from hil.hardware.driver import Packet, misbehaviour
from hil.hardware.drivers.tf_luna import (
    HEADER,
    MEASUREMENT,
    PER_METRE,
    WEAKEST_ECHO,
    TfLunaSettings,
    checksum,
    is_intact,
)
from hil.hardware.fakes.streaming import StreamingFake
from hil.hardware.parsing.binary import BinaryParser

_COMMAND = rb"\x5a(?:\x06\x03..|\x05\x05[\x01\x06]|\x05\x07[\x00\x01])."
_RATE = 3
_UNIT = 5
_LONGEST_COMMAND = 6  # bytes
_TEMPERATURE = (40 + 256) * 8  # 40 °C, as the sensor encodes it


class FakeTfLuna(StreamingFake[TfLunaSettings]):
    interval = 0.01

    def __init__(self, settings: TfLunaSettings, pose: tuple[float, float, float] = (0, 0, 0)) -> None:
        super().__init__(settings, pose)
        self.distance = 2.5
        self.strength = 1000
        """Under 100 for no echo, and over 32768 for sunlight."""
        self._unit = settings.unit
        self._commands = BinaryParser(_COMMAND, _LONGEST_COMMAND, lambda _: None, is_intact)

    @misbehaviour
    def sunlight(self, now: float) -> None:
        self.strength = 40000

    @misbehaviour
    def no_echo(self, now: float) -> None:
        self.strength = 0

    def report(self, now: float) -> bytes:
        distance = round(self.distance * PER_METRE[self._unit]) if self.strength >= WEAKEST_ECHO else 0
        frame = MEASUREMENT.pack(HEADER, distance, self.strength, _TEMPERATURE)
        return frame + checksum(frame)

    def received(self, packet: Packet, now: float) -> None:
        for command in self._commands.feed(packet.data):
            value = int.from_bytes(command[3:-1], "little")
            if command[2] == _RATE:
                self.is_streaming = value > 0
                self.interval = 1 / max(value, 1)
            elif command[2] == _UNIT:
                self._unit = "cm" if value == 1 else "mm"
            else:
                self.is_streaming = bool(value)
            self.write(command)
