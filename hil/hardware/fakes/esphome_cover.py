"""An ESPHome cover with a position, whose states are retained."""

from hil.hardware.driver import Fake, Packet
from hil.hardware.drivers.mqtt_doors import EsphomeCoverSettings

_TRAVEL_TIME = 1.5
_REPORT_INTERVAL = 0.25
_DIRECTIONS = {b"OPEN": 1, b"CLOSE": -1, b"STOP": 0}


class FakeEsphomeCover(Fake[EsphomeCoverSettings]):
    def __init__(self, settings: EsphomeCoverSettings, pose: tuple[float, float, float] = (0, 0, 0)) -> None:
        super().__init__(settings, pose)
        self.position = 0.0
        self._direction = 0
        self._moved_at = self._reported_at = 0.0

    def topics(self) -> list[str]:
        return [self.settings.topic("command")]

    def opened(self, now: float) -> None:
        self.write(b"online", self.settings.topic("status"), retained=True)
        self._report(now)

    def tick(self, now: float) -> None:
        dt, self._moved_at = now - self._moved_at, now
        if self._direction:
            self.position = min(1.0, max(0.0, self.position + self._direction * dt / _TRAVEL_TIME))
            if self.position == (self._direction > 0):
                self._direction = 0
            if not self._direction or now - self._reported_at >= _REPORT_INTERVAL:
                self._report(now)

    def received(self, packet: Packet, now: float) -> None:
        if packet.data in _DIRECTIONS and not packet.retained:
            self.tick(now)
            self._direction = _DIRECTIONS[packet.data]
            self._report(now)

    def _report(self, now: float) -> None:
        self._reported_at = now
        state = {1: b"opening", -1: b"closing", 0: b"open" if self.position else b"closed"}[self._direction]
        self.write(b"%d" % round(100 * self.position), self.settings.topic("position/state"), retained=True)
        self.write(state, self.settings.topic("state"), retained=True)
