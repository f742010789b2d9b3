"""A Waveshare relay board. The relay that the bench names operates a door, and the named input is its contact."""

import math
import struct

from hil.hardware.driver import Packet, misbehaviour
from hil.hardware.drivers.modbus_relay import (
    OFF,
    ON,
    PULSE_ADDRESS,
    PULSE_UNIT,
    READ_COILS,
    READ_INPUTS,
    REFUSED,
    WRITE_COIL,
    ModbusRelaySettings,
    frame,
    is_intact,
)
from hil.hardware.fakes.door import DoorFake, Leaf

_WRITE_COILS = 0x0F
_BAD_FUNCTION = 1
_BAD_ADDRESS = 2
_BAD_VALUE = 3
_SHORTEST_REQUEST = 8
_LONGEST_REQUEST = 41


class FakeModbusRelay(DoorFake[ModbusRelaySettings]):
    def __init__(self, settings: ModbusRelaySettings, pose: tuple[float, float, float] = (0, 0, 0)) -> None:
        super().__init__(settings, pose)
        self.leaf = Leaf()
        self.echoes = False
        """If true, the adapter echoes what the driver writes."""
        self.is_powered = True
        self._on_until = [-math.inf] * settings.channels
        self._heard = b""

    @misbehaviour
    def echo(self, now: float) -> None:
        self.echoes = True

    @misbehaviour
    def unpowered(self, now: float) -> None:
        self.is_powered = False

    def received(self, packet: Packet, now: float) -> None:
        if self.echoes:
            self.write(packet.data)
        if not self.is_powered:
            return
        for byte in packet.data:
            self._heard = (self._heard + bytes([byte]))[-_LONGEST_REQUEST:]
            if request := self._request_at_the_end():
                self._heard = b""
                function = request[1]
                reply = self._answer(function, request[2:-2], now)
                if isinstance(reply, int):
                    self.write(frame(self.settings.unit, function | REFUSED, bytes([reply])))
                else:
                    self.write(frame(self.settings.unit, function, reply))

    def _request_at_the_end(self) -> bytes | None:
        for start in range(len(self._heard) - _SHORTEST_REQUEST + 1):
            request = self._heard[start:]
            length = 9 + request[6] if request[1] == _WRITE_COILS else _SHORTEST_REQUEST
            if request[0] == self.settings.unit and len(request) == length and is_intact(request):
                return request
        return None

    def _answer(self, function: int, data: bytes, now: float) -> bytes | int:
        """The data of the reply, or the code of a refusal."""
        address, value = struct.unpack_from(">HH", data)
        if function == WRITE_COIL:
            return self._write_coil(address, value, now) or data
        if function not in (READ_COILS, READ_INPUTS, _WRITE_COILS):
            return _BAD_FUNCTION
        if address + value > self.settings.channels:
            return _BAD_ADDRESS
        if function == _WRITE_COILS:
            wanted = int.from_bytes(data[5:], "little")
            for index in range(value):
                self._write_coil(address + index, ON if wanted >> index & 1 else OFF, now)
            return data[:4]
        bits = sum(self._is_on(function, address + index, now) << index for index in range(value))
        size = math.ceil(value / 8)
        return bytes([size]) + bits.to_bytes(size, "little")

    def _is_on(self, function: int, address: int, now: float) -> bool:
        if function == READ_COILS:
            return now < self._on_until[address]
        ends = {self.settings.contact: self.settings.door_end, self.settings.open_contact: "open"}
        return address + 1 in ends and self.leaf.is_at(ends[address + 1], now) != self.settings.invert

    def _write_coil(self, address: int, value: int, now: float) -> int | None:
        is_pulse = address >= PULSE_ADDRESS
        coil = address - PULSE_ADDRESS if is_pulse else address
        if coil >= self.settings.channels:
            return _BAD_ADDRESS
        if not is_pulse and value not in (ON, OFF):
            return _BAD_VALUE
        if is_pulse:
            self._on_until[coil] = now + value * PULSE_UNIT
        else:
            self._on_until[coil] = math.inf if value else now
        if coil + 1 == self.settings.relay:
            if is_pulse:
                self.leaf.pulse(value * PULSE_UNIT, now)
            elif value:
                self.leaf.open(now)
            else:
                self.leaf.close(now)
        return None
