"""The base class for fakes of devices that report at a steady rate."""

import math
from abc import abstractmethod

from hil.hardware.driver import Fake, Packet
from hil.hardware.settings import Config


class StreamingFake(Fake[Config]):
    interval: float
    """Seconds between reports."""
    is_streaming = True
    _due = -math.inf

    @abstractmethod
    def report(self, now: float) -> bytes: ...

    def received(self, packet: Packet, now: float) -> None:
        """By default the input is ignored. A fake that accepts commands overrides this."""

    def tick(self, now: float) -> None:
        if self.is_streaming and now >= self._due:
            is_on_time = now - self._due < self.interval  # Missed reports are not sent later.
            self._due = (self._due if is_on_time else now) + self.interval
            self.write(self.report(now))
