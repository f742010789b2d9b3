"""One device: its driver, the state of its link, and its safety gate. Free of I/O."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from hil.core.faults import Fault
from hil.core.wording import counted
from hil.hardware.driver import Driver, Packet
from hil.hardware.drivers import find_driver
from hil.hardware.faults import InputFaults
from hil.hardware.links import Closed, LinkEvent, Opened
from hil.hardware.localization.jumps import JumpFilter
from hil.hardware.localization.placement import compose, invert
from hil.hardware.localization.stamps import DeviceClock
from hil.hardware.readings import Alive, Command, Drive, Pose, Reading, Restarted, Scan, Switch, is_finite
from hil.hardware.safety.gate import Check, Gate
from hil.hardware.safety.limiters import limiter_for
from hil.hardware.settings import DeviceSettings

_STOP_REPEATS = 5  # A stop is repeated in case it is lost. After the last repeat, no more stops are sent.
_STOP_INTERVAL = 0.1  # seconds
_LAST_INPUT_BYTES = 200
_UNPLUGGED = "an injected fault unplugged it"
_RESTARTED = "its board has restarted"


class Device:
    """All that the driver writes goes to `write`. Times are seconds on a monotonic clock."""

    def __init__(
        self,
        settings: DeviceSettings,
        write: Callable[[Packet], None],
        number: int = 0,
        top_speed: float = 0.0,
        date: tuple[float, float] = (0.0, 0.0),
    ) -> None:
        """`number` is the device's index on its host, and `top_speed` is the top speed of its agent.

        `date` is a Unix time, and the same instant on the monotonic clock.
        """
        self.settings = settings
        self.number = number
        self.driver: Driver[Any] = find_driver(settings.driver)(settings)
        self.driver.set_date(*date)
        accepts = self.driver.accepts
        self.is_actuator = accepts is not None and settings.commanded
        limiter = limiter_for(accepts, settings.limits) if accepts and self.is_actuator else None
        self.gate = Gate(limiter)
        self.emergency_stop = self.driver.emergency_stop() if self.is_actuator else []
        self.clock = DeviceClock()
        self.faults = InputFaults(str(number))
        self.jumps = JumpFilter(top_speed, settings.accuracy)
        self.contradiction: str | None = None
        """Why its latest reading cannot be true, for a lift."""
        self.controller_step = -1
        """For a controller, the number of its latest step."""
        self.readings = 0
        self.last_input = b""
        self.is_unplugged = False
        """True during an injected `unplug` fault. The link itself stays open, and stops still pass."""
        self.is_congested = False
        """True while the link holds packets that have not been acknowledged in time."""
        self.has_unexplained_hazard = False
        """True from a hazard that no injected fault explains, until the device works again."""
        self._write = write
        self._link_hazard: str | None = "its link is not open"
        self._last_pose: Pose | None = None
        self._read_at: float | None = None
        self._stops_left = 0
        self._stopped_at = -math.inf

    @property
    def is_connected(self) -> bool:
        return self._link_hazard is None and not self.is_unplugged

    @property
    def may_be_moving(self) -> bool:
        return self.gate.armed or self._stops_left > 1

    def hazard(self, now: float) -> str | None:
        """Why the device cannot be trusted now, so that its agent may not move."""
        driver = self.driver
        if not self.is_connected:
            return self._link_hazard or _UNPLUGGED
        if not driver.available:
            return driver.unavailable_because
        if driver.unreadable:
            return driver.unreadable
        if self.contradiction:
            return self.contradiction
        if self.jumps.is_lost:
            return "its poses have jumped to where it cannot be (its tracker may have lost it)"
        if self._read_at is None:
            if driver.quiet:
                return None
            if driver.errors:
                return f"it has sent no reading ({counted(driver.errors, 'bad input')}, the last: {driver.last_error})"
            return "it has sent no reading"
        if driver.streams and now - self._read_at > self.settings.stale_after:
            return f"it has sent no reading for {self.settings.stale_after:g} s"
        return None

    def handle(
        self, event: LinkEvent, now: float, faults: Sequence[Fault] = (), t_ns: int = 0
    ) -> list[tuple[Reading, float]]:
        """The readings in an event of the link, each with the time at which it was taken."""
        readings = []
        if isinstance(event, Opened):
            self._link_hazard = None
            self._on_connected(now)
        elif isinstance(event, Closed):
            self._link_hazard = f"its link failed: {event.reason}"
            self.gate.disarm(self._link_hazard)
        elif not self.is_unplugged:
            readings = self._decode(event, now, faults, t_ns)
        self.flush()
        return readings

    def act(
        self, now: float, hazard: str | None = None, is_held: bool = False, check: Check | None = None
    ) -> Command | None:
        """Let the gate decide, and send the command or a stop to the device. Returns the command that passed."""
        limiter = self.gate.limiter
        if self.is_congested and limiter is not None and limiter.is_streamed:
            is_held = True  # This keeps the queue in a stalled link short, and makes it end with a stop.
        command = self.gate.decide(now, self.hazard(now) or hazard, is_held, check)
        if self._link_hazard:
            return None
        if command is not None:
            self._stops_left = _STOP_REPEATS
            self._stopped_at = -math.inf
            self.driver.command(self._in_device_coordinates(command), now)
        elif self._stops_left and now - self._stopped_at >= _STOP_INTERVAL:
            self._stops_left -= 1
            self._stopped_at = now
            self.driver.stop(now)
            self._write_packets(self.driver.take_output())  # Unlike `flush`, this also writes while unplugged.
        self.driver.tick(now)
        self.flush()
        return command

    def unplug(self, is_unplugged: bool, now: float) -> None:
        self.is_unplugged = is_unplugged
        if is_unplugged:
            self.gate.disarm(_UNPLUGGED)
        elif self._link_hazard is None:
            self._on_connected(now)
            self.flush()

    def update_excuse(self, now: float) -> float:
        """Update `has_unexplained_hazard`, and return for how much longer injected faults explain a silence.

        Call this after every change of the device's state.
        """
        if self.is_unplugged:
            self.faults.note_unplugged(now)
        seconds_left = self.faults.explained_until(self.settings.stale_after) - now
        is_online = self._link_hazard is None and (self.driver.available or self.faults.is_recovering(now))
        is_explained = is_online and seconds_left > 0
        if self.hazard(now) is None:
            self.has_unexplained_hazard = False
        elif not is_explained:
            self.has_unexplained_hazard = True
        return seconds_left

    def shut_down(self, now: float) -> None:
        self.gate.disarm()
        self.is_unplugged = False
        self.driver.take_output()
        if self.settings.commanded:
            self.driver.stop(now)
            self.flush()  # The stop must go out even if `closing` fails.
        self.driver.closing(now)
        self.flush()
        self._stops_left = 0

    def forward(self, subject: str, json: bytes) -> None:
        self.flush()
        self.driver.forward(subject, json)
        output = self.driver.take_output()
        if not self.is_unplugged:
            self._write_packets([replace(packet, is_forwarded=True) for packet in output])

    def flush(self) -> None:
        output = self.driver.take_output()
        if not self.is_unplugged:
            self._write_packets(output)

    def _write_packets(self, packets: list[Packet]) -> None:
        may_retain = self.driver.role == "controller"  # Any other driver writes commands, which must never be retained.
        for packet in packets:
            self._write(replace(packet, retained=False) if packet.retained and not may_retain else packet)

    def _on_connected(self, now: float) -> None:
        self._read_at = None
        self._restart_odometry()
        self.driver.opened(now)
        if self.settings.commanded:  # The device may still be moving on an earlier command.
            self._stops_left = max(self._stops_left, 1)

    def _restart_odometry(self) -> None:
        if self._last_pose is not None and self._last_pose.frame == "odometry":
            self.jumps.restart()

    def _decode(self, packet: Packet, now: float, faults: Sequence[Fault], t_ns: int) -> list[tuple[Reading, float]]:
        packet = self.faults.corrupt(faults, packet, now)
        self.last_input = packet.data[:_LAST_INPUT_BYTES]
        readings = []
        for decoded in self.driver.received(packet, now):
            reading = self.faults.disturb(faults, decoded, now, t_ns)
            if reading is None:
                continue
            taken_at = self._validate(reading, now)
            if taken_at is not None:
                readings.append((reading, taken_at))
                if self._resets_stale_timer(reading):
                    self._read_at = now
        if not self.driver.available or self.driver.unreadable:
            # Disarm at once, because the device may be available again before the gate's next decision.
            self.gate.disarm(self.hazard(now))
        self.readings += len(readings)
        return readings

    def _validate(self, reading: Reading, now: float) -> float | None:
        """Returns the time at which the reading was taken, or None if the reading is dropped."""
        if not is_finite(reading):
            self.driver.reject("a reading that is not finite")
            return None
        if isinstance(reading, Restarted):
            self.driver.alerts.append(_RESTARTED)
            self.gate.disarm(_RESTARTED)
            self._restart_odometry()
        if not isinstance(reading, Pose):
            return now
        if reading.stamp is not None and reading == self._last_pose:
            return None  # A timer that repeats a frozen pose must not keep the device from going stale.
        self._last_pose = reading
        taken_at = now if reading.stamp is None else self.clock.to_host_time(reading.stamp, now)
        if (jump := self.jumps.check(reading, taken_at)) is not None:
            self.driver.reject(f"a pose that jumped {jump:.2f} m")
            return None
        return taken_at

    def _resets_stale_timer(self, reading: Reading) -> bool:
        is_bumper = isinstance(reading, Switch) and reading.name == "bumper"
        is_beside_a_pose = isinstance(reading, Scan) and self.driver.role == "body"
        return not (is_bumper or is_beside_a_pose or isinstance(reading, Alive | Restarted))

    def _in_device_coordinates(self, command: Command) -> Command:
        if not (isinstance(command, Drive) and command.route):
            return command
        to_device = invert(self.settings.frame)
        return replace(command, route=tuple(compose(to_device, (*point, 0.0))[:2] for point in command.route))
