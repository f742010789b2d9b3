"""The limits that the gate puts on each type of command. A type of command without a limiter cannot pass the gate."""

import math
from typing import ClassVar

from hil.core.errors import InputError
from hil.hardware.readings import CallLift, Command, Drive, Goal, MoveDoor
from hil.hardware.settings import Limits

_MAX_RAMP_TIME = 0.1  # seconds; a longer time between two decisions does not allow a larger change of speed


class Limiter:
    command_timeout: ClassVar[float]
    """The seconds after which a command expires, unless a newer command arrives."""
    is_streamed: ClassVar[bool]
    """True if commands must not pile up in a link that stalls, as they would if they are sent repeatedly."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits

    def limit(self, command: Command, now: float) -> Command:
        return command

    def note_stop(self, now: float) -> None:
        """The gate calls this when a decision passes no command."""


class DriveLimiter(Limiter):
    """Caps speed, turn rate and acceleration. Slowing down is never delayed."""

    command_timeout = 0.25
    is_streamed = True
    _speed = 0.0
    _decided_at = -math.inf

    def limit(self, command: Command, now: float) -> Command:
        assert isinstance(command, Drive)
        limits = self._limits
        # Speed and turn rate are scaled alike, so that the robot stays on the curve that the mind chose.
        scale = 1 / max(1.0, abs(command.v) / limits.speed, abs(command.w) / limits.turn_rate)
        max_change = limits.acceleration * min(now - self._decided_at, _MAX_RAMP_TIME)
        lowest = max(min(self._speed, 0.0) - max_change, -limits.speed)
        highest = min(max(self._speed, 0.0) + max_change, limits.speed)
        self._speed = min(max(command.v * scale, lowest), highest)
        self._decided_at = now
        return Drive(self._speed, command.w * scale, command.ttl, command.route, top_speed=limits.speed)

    def note_stop(self, now: float) -> None:
        self._speed = 0.0
        self._decided_at = now


class DoorLimiter(Limiter):
    command_timeout = 1.0
    is_streamed = False


class GoalLimiter(Limiter):
    """The robot chooses its own speed. When the goal expires, the robot is told to give it up."""

    command_timeout = DriveLimiter.command_timeout
    is_streamed = False


class LiftLimiter(Limiter):
    """The lift chooses its own speed. A command that waited in a stalled link would arrive unguarded, so none may."""

    command_timeout = DoorLimiter.command_timeout
    is_streamed = True


_LIMITERS: dict[type, type[Limiter]] = {
    Drive: DriveLimiter,
    Goal: GoalLimiter,
    MoveDoor: DoorLimiter,
    CallLift: LiftLimiter,
}


def limiter_for(command_type: type, limits: Limits) -> Limiter:
    if command_type not in _LIMITERS:
        known = ", ".join(each.__name__ for each in _LIMITERS)
        raise InputError(f"the safety gate cannot limit the command {command_type.__name__}. It knows {known}.")
    return _LIMITERS[command_type](limits)
