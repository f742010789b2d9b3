"""The safety gate, through which every command to a device passes. It is free of I/O; times are seconds.

- It starts disarmed, and only `arm` arms it.
- Any hazard while it is armed means "stop now", and disarms it. So does a command that expires with no successor,
  and one that its check refuses.
- A hold stops without disarming. What was asked before or during it is forgotten.
- Whatever passes has been through the limiter of its type.

This is a software stop, not a safety-rated one.
"""

import math
from collections.abc import Callable

from hil.core.findings import ProblemKind
from hil.hardware.readings import Command
from hil.hardware.safety.limiters import Limiter


class Refused(Exception):
    """A command must not be carried out. The message says why."""

    def __init__(self, reason: str, kind: ProblemKind = "device_stopped") -> None:
        super().__init__(reason)
        self.kind = kind


Check = Callable[[Command], Command | None]
"""Gets a command that has been limited. It may trim it, hold it back by returning None, or raise `Refused`."""


class Gate:
    def __init__(self, limiter: Limiter | None) -> None:
        """Without a limiter nothing passes."""
        self.armed = False
        self.fault: str | None = None
        """Why it disarmed itself, until it is armed again."""
        self.fault_kind: ProblemKind = "device_stopped"
        self.limiter = limiter
        self._command: Command | None = None
        self._expires_at = -math.inf

    def arm(self) -> None:
        if not self.armed:
            self.armed = True
            self.fault = self._command = None

    def disarm(self, fault: str | None = None, kind: ProblemKind = "device_stopped") -> None:
        if self.armed:
            self.armed = False
            self.fault, self.fault_kind = fault, kind

    def offer(self, command: Command, issued_at: float) -> None:
        """Take the mind's latest command. One that is older than the one in force changes nothing."""
        if self.limiter is None:
            return
        expires_at = issued_at + self.limiter.life
        if self._command is None or expires_at >= self._expires_at:
            self._command, self._expires_at = command, expires_at

    def decide(
        self, now: float, hazard: str | None = None, is_held: bool = False, check: Check | None = None
    ) -> Command | None:
        """What the device may do now. None is "stop"."""
        if is_held:
            self._command = None
        if hazard is not None:
            self.disarm(hazard)
        elif self._command is not None and now > self._expires_at:
            self.disarm("its commands stopped coming")
        if self.limiter is None:
            return None
        command = self.limiter.limit(self._command, now) if self.armed and self._command is not None else None
        try:
            command = command if command is None or check is None else check(command)
        except Refused as refusal:
            self.disarm(str(refusal), refusal.kind)
            command = None
        if command is None:
            self.limiter.stopped(now)
        return command
