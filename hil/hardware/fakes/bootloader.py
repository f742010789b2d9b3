"""The bootloader of a Mega 2560, which is the hardest of the Arduinos to get past."""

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

    def takes_input(self, now: float) -> bool:
        """Bytes have come. If it is running, they are lost and it runs for longer."""
        if self.is_running(now):
            self._ends_at = now + _WAIT_AFTER_A_BYTE
        return self.is_running(now)
