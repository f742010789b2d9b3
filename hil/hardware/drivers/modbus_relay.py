"""A Modbus RTU relay board that works a door, with one of its inputs as the door's contact.

- One request is in flight at a time. Its reply is found by length and CRC, as USB adapters blur the timing.
- The reply to a write is a copy of the request, and so is an adapter's echo. Only a read proves anything.
- A write is never repeated: a second pulse could be a second push of the button.
"""

import math
import struct
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import Field, model_validator
from pymodbus.framer import FramerRTU

from hil.core.settings import Whole
from hil.hardware.doors.driver_support import DoorCommandLatch, EndSwitches, Pulse, door_position
from hil.hardware.driver import DoorFeedback, Driver, Packet, SerialSettings
from hil.hardware.readings import Command, DoorPosition, MoveDoor, Reading, Switch

READ_COILS, READ_INPUTS, WRITE_COIL = 0x01, 0x02, 0x05
REFUSED = 0x80
ON, OFF = 0xFF00, 0x0000
PULSE_ADDRESS, PULSE_UNIT = 0x0200, 0.1  # Waveshare's "flash on"

_POLL_INTERVAL = 0.1
_BOARD_DELAY = 0.25  # seconds that a board and a USB adapter may add to the time on the wire
_BITS_PER_BYTE = 11
_LONGEST_EXCHANGE = 64  # bytes: an echo and the longest reply
_REFUSALS = {1: "unknown function", 2: "no such address; check `channels` and `pulse`", 3: "bad value", 4: "failure"}

_Channel = Annotated[Whole, Field(ge=1, le=256)]


def frame(unit: int, function: int, data: bytes) -> bytes:
    body = bytes([unit, function]) + data
    return body + FramerRTU.compute_CRC(body).to_bytes(2, "big")


def is_sound(candidate: bytes) -> bool:
    return FramerRTU.check_CRC(candidate[:-2], int.from_bytes(candidate[-2:], "big"))


def _is_set(bits: int, channel: int) -> bool:
    return bool(bits >> (channel - 1) & 1)


class ModbusRelaySettings(SerialSettings):
    baud: Annotated[Whole, Field(gt=0)] = 9600
    unit: Annotated[Whole, Field(ge=1, le=255)] = 1
    channels: _Channel = 8
    relay: _Channel | None = None
    pulse: Pulse | None = None
    contact: _Channel | None = None
    open_contact: _Channel | None = None
    invert: bool = False

    @model_validator(mode="after")
    def _fits_the_board(self) -> Self:
        if self.relay is None and self.contact is None:
            raise ValueError("name the `relay` that opens the door, the input that is its `contact`, or both.")
        if self.open_contact and (self.contact in (None, self.open_contact) or self.door_end == "open"):
            raise ValueError("`open_contact` goes with a `contact` at the shut end, on another input.")
        if (highest := max(self.relay or 0, self.contact or 0, self.open_contact or 0)) > self.channels:
            raise ValueError(f"a board of {self.channels} `channels` has no number {highest}.")
        if self.pulse and self.relay is None:
            raise ValueError("`pulse` is for a `relay`.")
        if (self.invert or self.door_end == "open") and self.contact is None:
            raise ValueError("`invert` and `door_end` are for a `contact`.")
        return self

    def is_push_button(self) -> bool:
        return self.push_button or self.pulse is not None

    def door_feedback(self) -> DoorFeedback:
        return "position" if self.open_contact else "contact" if self.contact else "relay"


@dataclass(frozen=True)
class _Request:
    function: int
    frame: bytes
    sent_at: float


class ModbusRelay(Driver[ModbusRelaySettings]):
    Settings = ModbusRelaySettings
    fake = "hil.hardware.fakes.modbus_relay:FakeModbusRelay"
    kinds = ("door",)
    streams = False  # It is polled, but only changes are readings; `available` says whether it answers.

    def __init__(self, settings: ModbusRelaySettings) -> None:
        super().__init__(settings)
        self.accepts = MoveDoor if settings.relay else None
        channels = {READ_COILS: settings.relay, READ_INPUTS: settings.contact}
        self._polled = {function: channel for function, channel in channels.items() if channel}
        self._byte_time = _BITS_PER_BYTE / settings.baud
        self._wish = DoorCommandLatch()
        self._unwritten: bool | None = None
        self.opened(0.0)

    def opened(self, now: float) -> None:
        self.available = True
        self._request: _Request | None = None
        self._heard = b""
        self._echoes = False
        self._free_at = now
        self._asked_at = dict.fromkeys(self._polled, -math.inf)
        self._answered_at = dict.fromkeys(self._polled, now)
        self._known: dict[int, Reading] = {}
        self._ends = EndSwitches()
        self._reported: list[Reading] = []
        self._unconfirmed: tuple[bool, float] | None = None
        """The state last written, and the time until which the relay must be found in it."""
        self.stop(now)

    def command(self, command: Command, now: float) -> None:
        order = self._wish.order(command, is_shut=Switch("relay", False) in self._reported)
        if order is not None:
            self._unwritten = None if order == "close" and self.settings.pulse else order == "open"

    def stop(self, now: float) -> None:
        self._wish.forget()
        self._unwritten = None

    def tick(self, now: float) -> None:
        if self._request and now - self._request.sent_at > _BOARD_DELAY + _LONGEST_EXCHANGE * self._byte_time:
            self.reject(self._why_unanswered(self._request))
            self._finish(now)
        for function, answered_at in self._answered_at.items():
            if function in self._known and now - answered_at > self.settings.stale_after:
                del self._known[function]
                self.available, self._reported = False, []
        if self._request or now < self._free_at:
            return
        function = min(self._asked_at, key=self._asked_at.__getitem__)
        if self._unwritten is not None:
            self._switch(self._unwritten, now)
        elif now - self._asked_at[function] >= _POLL_INTERVAL:
            self._asked_at[function] = now
            self._ask(function, 0, self.settings.channels, now)

    def received(self, packet: Packet, now: float) -> list[Reading]:
        if (request := self._request) is None:
            return self.reject(f"{packet.data[:16].hex(' ')} came unasked")
        heard = self._heard + packet.data
        self._heard = heard[-_LONGEST_EXCHANGE:]
        if refusal := self._find(heard, bytes([request.function | REFUSED]), 1):
            self.reject(f"function {request.function} was refused: {_REFUSALS.get(refusal[0], refusal[0])}")
            if request.function == WRITE_COIL:
                self.alerts.append(f"relay {self.settings.relay} was not switched, as {self.last_error}")
                self._unconfirmed = None
            self._finish(now)
        elif request.function == WRITE_COIL:
            if heard.count(request.frame) > self._echoes:  # After the mere echo, the board still has the line.
                self._finish(now)
        else:
            size = math.ceil(self.settings.channels / 8)
            if bits := self._find(heard.replace(request.frame, b""), bytes([request.function, size]), size):
                self._echoes = request.frame in heard
                self._finish(now)
                return self._take(request.function, int.from_bytes(bits, "little"), now)
        return []

    def _find(self, heard: bytes, header: bytes, size: int) -> bytes | None:
        """The data of a sound reply, wherever it starts. pymodbus's framer would drop one that follows noise."""
        header = bytes([self.settings.unit]) + header
        length, start = len(header) + size + 2, heard.find(header)
        while 0 <= start <= len(heard) - length:
            if is_sound(reply := heard[start : start + length]):
                return reply[len(header) : -2]
            start = heard.find(header, start + 1)
        return None

    def _take(self, function: int, bits: int, now: float) -> list[Reading]:
        self._answered_at[function] = now
        if function == READ_COILS:
            is_on = _is_set(bits, self._polled[function])
            self._known[function] = Switch("relay", is_on)
            self._confirm(is_on, now)
        else:
            self._known[function] = self._door(bits)
        if len(self._known) < len(self._polled):
            return []
        self.available = True
        before, self._reported = self._reported, list(self._known.values())
        return [reading for reading in self._reported if reading not in before]

    def _door(self, inputs: int) -> DoorPosition:
        settings = self.settings
        is_at_contact = _is_set(inputs, self._polled[READ_INPUTS]) != settings.invert
        if settings.open_contact:
            return self._ends.position(is_at_contact, _is_set(inputs, settings.open_contact) != settings.invert)
        is_open = is_at_contact == (settings.door_end == "open")
        return door_position("open" if is_open else "closed", None)

    def _confirm(self, is_on: bool, now: float) -> None:
        if self._unconfirmed is not None:
            (written, until), self._unconfirmed = self._unconfirmed, None
            if is_on != written and now < until:
                self.alerts.append(f"relay {self.settings.relay} did not switch {'on' if written else 'off'}")

    def _switch(self, on: bool, now: float) -> None:
        coil = self._polled[READ_COILS] - 1
        if self.settings.pulse:
            units = round(self.settings.pulse / PULSE_UNIT)
            self._ask(WRITE_COIL, PULSE_ADDRESS + coil, units, now)
            self._unconfirmed = on, now + units * PULSE_UNIT
        else:
            self._ask(WRITE_COIL, coil, ON if on else OFF, now)
            self._unconfirmed = on, math.inf
        self._unwritten, self._asked_at[READ_COILS] = None, -math.inf

    def _ask(self, function: int, address: int, value: int, now: float) -> None:
        self._request = _Request(function, frame(self.settings.unit, function, struct.pack(">HH", address, value)), now)
        self.write(self._request.frame)

    def _finish(self, now: float) -> None:
        self._request, self._heard = None, b""
        self._free_at = now + max(3.5 * self._byte_time, 0.002)  # the silence that parts two frames

    def _why_unanswered(self, request: _Request) -> str:
        if self._heard.replace(request.frame, b""):
            return f"{self._heard[-16:].hex(' ')} is no reply; check `baud` and `parity`"
        echo = ", only the adapter's echo" * bool(self._heard)
        return f"no reply from unit {self.settings.unit}{echo}; check `unit`, `baud`, `parity` and the wiring"
