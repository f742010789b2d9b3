"""What the gate does to each type of command. A type without a limiter cannot pass it."""

import math
from typing import ClassVar

from hil.core.errors import InputError
from hil.hardware.driver import Limits
from hil.hardware.readings import Command, Drive, MoveDoor

_LONGEST_RAMP = 0.1  # seconds; a longer wait between decisions earns no larger jump in speed


class Limiter:
    life: ClassVar[float]
    """The seconds for which a command stands without a successor."""
    is_streamed: ClassVar[bool]
    """Whether the device is told again and again, so that commands can pile up in a link that stalls."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits

    def limit(self, command: Command, now: float) -> Command:
        return command

    def stopped(self, now: float) -> None:
        """Nothing was let through."""


class DriveLimiter(Limiter):
    """Caps speed, turn rate and acceleration. Slowing down is never delayed."""

    life = 0.25
    is_streamed = True
    _speed = 0.0
    _decided_at = -math.inf

    def limit(self, command: Command, now: float) -> Command:
        assert isinstance(command, Drive)
        limits = self._limits
        # Both are scaled alike, so that the robot keeps to the curve that the mind chose.
        scale = 1 / max(1.0, abs(command.v) / limits.speed, abs(command.w) / limits.turn_rate)
        gain = limits.acceleration * min(now - self._decided_at, _LONGEST_RAMP)
        lowest = max(min(self._speed, 0.0) - gain, -limits.speed)
        highest = min(max(self._speed, 0.0) + gain, limits.speed)
        self._speed = min(max(command.v * scale, lowest), highest)
        self._decided_at = now
        return Drive(self._speed, command.w * scale, command.ttl, command.route, limits.speed)

    def stopped(self, now: float) -> None:
        self._speed = 0.0
        self._decided_at = now


class DoorLimiter(Limiter):
    life = 1.0
    is_streamed = False


_LIMITERS: dict[type, type[Limiter]] = {Drive: DriveLimiter, MoveDoor: DoorLimiter}


def limiter_for(command_type: type, limits: Limits) -> Limiter:
    if command_type not in _LIMITERS:
        known = " and ".join(each.__name__ for each in _LIMITERS)
        raise InputError(f"the safety gate cannot limit the command {command_type.__name__}. It knows {known}.")
    return _LIMITERS[command_type](limits)
