"""One device: its driver, the health of its link, and the safety gate before it. Free of I/O."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from hil.hardware.driver import DeviceSettings, Driver, Packet
from hil.hardware.drivers import find_driver
from hil.hardware.gate import Gate
from hil.hardware.links import Closed, LinkEvent, Opened
from hil.hardware.localizer import compose, invert
from hil.hardware.readings import Alive, Command, Drive, Pose, Reading, is_finite
from hil.hardware.stamps import DeviceClock

_STOP_REPEATS, _STOP_INTERVAL = 5, 0.1  # A stop is repeated in case it is lost; then the device is left alone.


class Device:
    """All that the driver writes goes to `write`. Times are seconds on a monotonic clock."""

    def __init__(self, settings: DeviceSettings, radius: float, write: Callable[[Packet], None]) -> None:
        self.settings = settings
        self.driver: Driver[Any] = find_driver(settings.driver)(settings)
        self.gate = Gate(settings.limits, radius)
        self.clock = DeviceClock()
        self.readings = 0
        self.last_input = b""
        self._write = write
        self._link_problem: str | None = "its link is not open"
        self._stamped: Pose | None = None
        self._read_at: float | None = None
        self._stops_left, self._stopped_at = 0, -math.inf

    @property
    def is_actuator(self) -> bool:
        return self.driver.accepts is not None and self.settings.commanded

    def problem(self, now: float) -> str | None:
        """Why the device cannot be trusted now."""
        if self._link_problem:
            return self._link_problem
        if not self.driver.available:
            return self.driver.unavailable_because
        if self._read_at is None and self.driver.quiet:
            return None
        if self._read_at is None:
            errors = f" ({self.driver.errors} bad inputs, the last: {self.driver.last_error})"
            return f"it has sent no reading{errors if self.driver.errors else ''}"
        if self.driver.streams and now - self._read_at > self.settings.stale_after:
            return f"it has sent no reading for {self.settings.stale_after:g} s"
        return None

    def handle(
        self, event: LinkEvent, now: float, distort: Callable[[Reading], Reading | None] = lambda reading: reading
    ) -> list[tuple[Reading, float]]:
        """The readings in an event of the link, each with the time at which it was taken."""
        readings: list[Reading] = []
        if isinstance(event, Opened):
            self._link_problem = self._read_at = None
            self.driver.opened(now)
            self._stops_left = int(self.settings.commanded)  # It may still be moving on what was said before.
        elif isinstance(event, Closed):
            self._link_problem = f"its link failed: {event.reason}"
            self.gate.disarm(self._link_problem)
        else:
            self.last_input = event.data[:200]
            for reading in filter(None, map(distort, self.driver.received(event, now))):
                readings += self._vet(reading)
            if not self.driver.available:
                self.gate.disarm(self.problem(now))  # It may be back before the next decision, but it has been away.
        self.readings += len(readings)
        if any(not isinstance(reading, Alive) for reading in readings):
            self._read_at = now
        self.flush()
        return [(reading, self._taken_at(reading, now)) for reading in readings]

    def act(self, now: float, hazard: str | None, paused: bool, measured: tuple[Pose, float] | None) -> Command | None:
        """Let the gate decide, and tell the device. Returns what was let through."""
        command = self.gate.decide(now, self.problem(now) or hazard, paused, measured)
        if self._link_problem:
            return None
        if command is not None:
            self._stops_left, self._stopped_at = _STOP_REPEATS, -math.inf
            self.driver.command(self._in_its_frame(command), now)
        elif self._stops_left and now - self._stopped_at >= _STOP_INTERVAL:
            self._stops_left, self._stopped_at = self._stops_left - 1, now
            self.driver.stop(now)
        self.driver.tick(now)
        self.flush()
        return command

    def shut_down(self, now: float) -> None:
        self.gate.disarm()
        self.driver.take_output()
        if self.settings.commanded:
            self.driver.stop(now)
            self.flush()  # The stop must not depend on the farewell.
        self.driver.closing(now)
        self.flush()

    def flush(self) -> None:
        may_retain = self.driver.role == "controller"  # Any other driver writes commands, which must never be retained.
        for packet in self.driver.take_output():
            self._write(replace(packet, retained=packet.retained and may_retain))

    def _vet(self, reading: Reading) -> list[Reading]:
        if not is_finite(reading):
            return self.driver.reject("a reading that is not finite")
        if isinstance(reading, Pose) and reading.stamp is not None:
            if reading == self._stamped:
                return []  # A timer that repeats a frozen pose must not keep it fresh.
            self._stamped = reading
        return [reading]

    def _in_its_frame(self, command: Command) -> Command:
        if not isinstance(command, Drive):
            return command
        return replace(
            command, route=tuple(compose(invert(self.settings.frame), (*point, 0.0))[:2] for point in command.route)
        )

    def _taken_at(self, reading: Reading, arrival: float) -> float:
        stamp = getattr(reading, "stamp", None)
        return arrival if stamp is None else self.clock.place(stamp, arrival)
