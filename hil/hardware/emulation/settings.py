"""The bench's key `firmware`: a program for an AVR, and what is wired to the chip's pins."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hil.core.settings import LocalFile, Period, Positive, Settings, Whole

Chip = Literal["atmega168", "atmega328p", "atmega1280", "atmega2560"]

_UNO_PINS = [*(f"PD{bit}" for bit in range(8)), *(f"PB{bit}" for bit in range(6))]
_UNO_NAMES = {f"D{number}": pin for number, pin in enumerate(_UNO_PINS)} | {f"A{bit}": f"PC{bit}" for bit in range(6)}
_PORTS = {"atmega168": "BCD", "atmega328p": "BCD", "atmega1280": "ABCDEFGHJKL", "atmega2560": "ABCDEFGHJKL"}


class Motor(Settings):
    """A motor is driven by `pwm` and `direction`, or by `forward` and `backward` with or without `pwm`."""

    pwm: str | None = None
    direction: str | None = None
    forward: str | None = None
    backward: str | None = None
    lag: Period = 0.06
    """The time constant with which its speed follows the power."""

    @model_validator(mode="after")
    def _can_turn_both_ways(self) -> Self:
        has_direction = self.pwm and self.direction and not (self.forward or self.backward)
        has_bridge = self.forward and self.backward and not self.direction
        if not (has_direction or has_bridge):
            raise ValueError("give the pins `pwm` and `direction`, or `forward` and `backward` with or without `pwm`.")
        return self

    def pins(self) -> list[str | None]:
        return [self.pwm, self.direction, self.forward, self.backward]


class Wheel(Motor):
    encoder: tuple[str, str]
    """A and B. A leads when the wheel rolls forward."""
    top_speed: Annotated[Positive, Field(le=200_000)]
    """Encoder counts per second at full power."""

    def pins(self) -> list[str | None]:
        return [*super().pins(), *self.encoder]


class DoorDrive(Motor):
    """Each switch gives a high level while it is pressed. Forward opens the door."""

    closed_switch: str
    open_switch: str
    safety_edge: str | None = None
    travel_time: Period = 1.0
    """From one end to the other, at full power."""

    def pins(self) -> list[str | None]:
        return [*super().pins(), self.closed_switch, self.open_switch, self.safety_edge]


class Emulation(Settings):
    elf: LocalFile
    chip: Chip = "atmega328p"
    frequency: Annotated[Whole, Field(ge=1_000_000, le=20_000_000)] = 16_000_000
    bootloader: LocalFile | None = None
    """An Intel HEX file. It runs after a reset, but not at the start."""
    left: Wheel | None = None
    right: Wheel | None = None
    door: DoorDrive | None = None
    wheel_radius: Positive | None = None
    """This and the next two describe the real body. By default they are the device's own."""
    track: Positive | None = None
    ticks_per_rev: Positive | None = None

    @model_validator(mode="after")
    def _is_wired(self) -> Self:
        if (self.left is None) != (self.right is None) or (self.left is None) == (self.door is None):
            raise ValueError("say what the pins drive: the wheels `left` and `right`, or a `door`.")
        used: set[str] = set()
        for name in (name for motor in self.motors for name in motor.pins() if name is not None):
            if (pin := self.port_pin(name)) in used:
                raise ValueError(f"the pin {name} is used twice.")
            used.add(pin)
        return self

    @property
    def motors(self) -> list[Motor]:
        return [motor for motor in (self.left, self.right, self.door) if motor is not None]

    def port_pin(self, name: str) -> str:
        """A pin's name in the chip's data sheet, such as PB1."""
        is_uno = len(_PORTS[self.chip]) == 3
        pin = _UNO_NAMES.get(name.upper(), name.upper()) if is_uno else name.upper()
        if not re.fullmatch(f"P[{_PORTS[self.chip]}][0-7]", pin):
            example = "D9 or PB1" if is_uno else "PB5, as in the data sheet"
            raise ValueError(f"the {self.chip} has no pin '{name}'. Write it like {example}.")
        return pin
