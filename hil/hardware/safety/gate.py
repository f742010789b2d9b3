"""The safety gate, through which every command to a device passes. It is free of I/O; times are seconds.

- The gate starts disarmed, and only `arm` arms it.
- A hazard is a present reason why the device may not move. Any hazard stops the device and disarms the gate.
- The same happens when a command expires before the next one arrives, and when the check refuses a command.
- The gate keeps the reason for which it disarmed itself, until it is armed again.
- A hold stops the device without disarming the gate. Commands from before or during the hold are dropped.
- Every command that passes has been through the limiter for its type.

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
"""Gets a limited command. It returns the command, a reduced command, or None to stop for now; or raises `Refused`."""


class Gate:
    def __init__(self, limiter: Limiter | None) -> None:
        """Without a limiter, no command passes."""
        self.armed = False
        self.disarm_reason: str | None = None
        """Why the gate disarmed itself. None while it is armed, and after it was disarmed on request."""
        self.disarm_kind: ProblemKind = "device_stopped"
        """The kind of problem that `disarm_reason` is for the verdict."""
        self.limiter = limiter
        self._command: Command | None = None
        self._expires_at = -math.inf

    def arm(self) -> None:
        if not self.armed:
            self.armed = True
            self.disarm_reason = None
            self._command = None

    def disarm(self, reason: str | None = None, kind: ProblemKind = "device_stopped") -> None:
        """A gate that is already disarmed keeps its first reason."""
        if self.armed:
            self.armed = False
            self.disarm_reason = reason
            self.disarm_kind = kind

    def submit(self, command: Command, issued_at: float) -> None:
        """Store the mind's latest command. A command that is older than the stored one is ignored."""
        if self.limiter is None:
            return
        expires_at = issued_at + self.limiter.command_timeout
        if self._command is None or expires_at >= self._expires_at:
            self._command = command
            self._expires_at = expires_at

    def decide(
        self, now: float, hazard: str | None = None, is_held: bool = False, check: Check | None = None
    ) -> Command | None:
        """The command that the device may carry out now. None means "stop"."""
        if is_held:
            self._command = None
        if hazard is not None:
            self.disarm(hazard)
        elif self._command is not None and now > self._expires_at:
            self.disarm("its commands stopped coming")
        if self.limiter is None:
            return None

        command = None
        if self.armed and self._command is not None:
            command = self.limiter.limit(self._command, now)
        if command is not None and check is not None:
            try:
                command = check(command)
            except Refused as refusal:
                self.disarm(str(refusal), refusal.kind)
                command = None
        if command is None:
            self.limiter.note_stop(now)
        return command
