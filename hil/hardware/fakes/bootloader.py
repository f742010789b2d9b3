"""The bootloader of a Mega 2560, which delays the sketch more than any other Arduino's."""

import math

_WAIT = 1.0  # seconds for a first byte
_WAIT_AFTER_A_BYTE = 7.0


class Bootloader:
    def __init__(self) -> None:
        self._ends_at = -math.inf

    def start(self, now: float) -> None:
        self._ends_at = now + _WAIT

    def is_running(self, now: float) -> bool:
        return now < self._ends_at

    def consumes_input(self, now: float) -> bool:
        """Call this when bytes arrive. Returns True if the bootloader consumes them, which makes it run for longer."""
        if self.is_running(now):
            self._ends_at = now + _WAIT_AFTER_A_BYTE
        return self.is_running(now)
