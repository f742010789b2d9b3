"""A Modbus RTU relay board that operates a door, with one of its inputs as the door's contact.

- One request is in flight at a time. Its reply is found by length and CRC, as USB adapters change the timing.
- The reply to a write is a copy of the request, and so is an adapter's echo. So only a read confirms a write.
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
from hil.hardware.driver import Driver, Packet
from hil.hardware.readings import Command, DoorPosition, MoveDoor, Reading, Switch
from hil.hardware.settings import DoorFeedback, SerialSettings

READ_COILS = 0x01
READ_INPUTS = 0x02
WRITE_COIL = 0x05
REFUSED = 0x80
ON = 0xFF00
OFF = 0x0000
PULSE_ADDRESS = 0x0200  # Waveshare's "flash on"
PULSE_UNIT = 0.1  # seconds

_POLL_INTERVAL = 0.1  # seconds
_BOARD_DELAY = 0.25  # seconds that a board and a USB adapter may add to the time on the wire
_BITS_PER_BYTE = 11
_FRAME_GAP_BYTES = 3.5  # The silence that separates two frames lasts as long as this number of bytes.
_SHORTEST_FRAME_GAP = 0.002  # seconds
_LONGEST_EXCHANGE = 64  # bytes: an echo and the longest reply
_REFUSALS = {1: "unknown function", 2: "no such address; check `channels` and `pulse`", 3: "bad value", 4: "failure"}

_Channel = Annotated[Whole, Field(ge=1, le=256)]


def frame(unit: int, function: int, data: bytes) -> bytes:
    body = bytes([unit, function]) + data
    return body + FramerRTU.compute_CRC(body).to_bytes(2, "big")


def is_intact(candidate: bytes) -> bool:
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
        highest = max(self.relay or 0, self.contact or 0, self.open_contact or 0)
        if highest > self.channels:
            raise ValueError(f"a board of {self.channels} `channels` has no number {highest}.")
        if self.pulse and self.relay is None:
            raise ValueError("`pulse` is for a `relay`.")
        if (self.invert or self.door_end == "open") and self.contact is None:
            raise ValueError("`invert` and `door_end` are for a `contact`.")
        return self

    def is_push_button(self) -> bool:
        return self.push_button or self.pulse is not None

    def door_feedback(self) -> DoorFeedback:
        if self.open_contact:
            return "position"
        return "contact" if self.contact else "relay"


@dataclass(frozen=True)
class _Request:
    function: int
    frame: bytes
    sent_at: float


class ModbusRelay(Driver[ModbusRelaySettings]):
    Settings = ModbusRelaySettings
    fake = "hil.hardware.fakes.modbus_relay:FakeModbusRelay"
    kinds = ("door",)
    streams = False  # The board is polled, but only changes are readings. `available` says whether the board answers.

    def __init__(self, settings: ModbusRelaySettings) -> None:
        super().__init__(settings)
        self.accepts = MoveDoor if settings.relay else None
        channels = {READ_COILS: settings.relay, READ_INPUTS: settings.contact}
        self._polled = {function: channel for function, channel in channels.items() if channel}
        self._byte_time = _BITS_PER_BYTE / settings.baud
        self._latch = DoorCommandLatch()
        self._state_to_write: bool | None = None
        self.opened(0.0)

    def opened(self, now: float) -> None:
        self.available = True
        self._request: _Request | None = None
        self._heard = b""
        self._adapter_echoes = False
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
        action = self._latch.next_action(command, is_shut=Switch("relay", False) in self._reported)
        if action == "close" and self.settings.pulse:
            self._state_to_write = None  # The board ends a pulse by itself.
        elif action is not None:
            self._state_to_write = action == "open"

    def stop(self, now: float) -> None:
        self._latch.forget()
        self._state_to_write = None

    def tick(self, now: float) -> None:
        if self._request and now - self._request.sent_at > _BOARD_DELAY + _LONGEST_EXCHANGE * self._byte_time:
            self.reject(self._why_unanswered(self._request))
            self._finish(now)
        for function, answered_at in self._answered_at.items():
            if function in self._known and now - answered_at > self.settings.stale_after:
                del self._known[function]
                self.available = False
                self._reported = []
        if self._request or now < self._free_at:
            return
        function = min(self._asked_at, key=self._asked_at.__getitem__)
        if self._state_to_write is not None:
            self._switch(self._state_to_write, now)
        elif now - self._asked_at[function] >= _POLL_INTERVAL:
            self._asked_at[function] = now
            self._ask(function, 0, self.settings.channels, now)

    def received(self, packet: Packet, now: float) -> list[Reading]:
        request = self._request
        if request is None:
            return self.reject(f"{packet.data[:16].hex(' ')} came unasked")
        heard = self._heard + packet.data
        self._heard = heard[-_LONGEST_EXCHANGE:]
        if refusal := self._find_reply(heard, bytes([request.function | REFUSED]), 1):
            self.reject(f"function {request.function} was refused: {_REFUSALS.get(refusal[0], refusal[0])}")
            if request.function == WRITE_COIL:
                self.alerts.append(f"relay {self.settings.relay} was not switched, as {self.last_error}")
                self._unconfirmed = None
            self._finish(now)
        elif request.function == WRITE_COIL:
            copies = 2 if self._adapter_echoes else 1  # After the adapter's echo, the board's reply is still to come.
            if heard.count(request.frame) >= copies:
                self._finish(now)
        else:
            size = math.ceil(self.settings.channels / 8)
            if bits := self._find_reply(heard.replace(request.frame, b""), bytes([request.function, size]), size):
                self._adapter_echoes = request.frame in heard
                self._finish(now)
                return self._read_bits(request.function, int.from_bytes(bits, "little"), now)
        return []

    def _find_reply(self, heard: bytes, header: bytes, size: int) -> bytes | None:
        """The data of a valid reply, wherever it starts. pymodbus's framer would drop a reply that follows noise."""
        header = bytes([self.settings.unit]) + header
        length = len(header) + size + 2
        start = heard.find(header)
        while 0 <= start <= len(heard) - length:
            reply = heard[start : start + length]
            if is_intact(reply):
                return reply[len(header) : -2]
            start = heard.find(header, start + 1)
        return None

    def _read_bits(self, function: int, bits: int, now: float) -> list[Reading]:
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
        before = self._reported
        self._reported = list(self._known.values())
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
            written, until = self._unconfirmed
            self._unconfirmed = None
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
        self._state_to_write = None
        self._asked_at[READ_COILS] = -math.inf

    def _ask(self, function: int, address: int, value: int, now: float) -> None:
        self._request = _Request(function, frame(self.settings.unit, function, struct.pack(">HH", address, value)), now)
        self.write(self._request.frame)

    def _finish(self, now: float) -> None:
        self._request = None
        self._heard = b""
        self._free_at = now + max(_FRAME_GAP_BYTES * self._byte_time, _SHORTEST_FRAME_GAP)

    def _why_unanswered(self, request: _Request) -> str:
        if self._heard.replace(request.frame, b""):
            return f"{self._heard[-16:].hex(' ')} is no reply; check `baud` and `parity`"
        echo = ", only the adapter's echo" if self._heard else ""
        return f"no reply from unit {self.settings.unit}{echo}; check `unit`, `baud`, `parity` and the wiring"
