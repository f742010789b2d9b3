"""One device: its driver, the health of its link, and the safety gate before it. Free of I/O."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from hil.core.faults import Fault
from hil.hardware.driver import DeviceSettings, Driver, Packet
from hil.hardware.drivers import find_driver
from hil.hardware.faults import InputFaults
from hil.hardware.links import Closed, LinkEvent, Opened
from hil.hardware.localization.jumps import JumpFilter
from hil.hardware.localization.placement import compose, invert
from hil.hardware.localization.stamps import DeviceClock
from hil.hardware.readings import Alive, Command, Drive, Pose, Reading, Restarted, Switch, is_finite
from hil.hardware.safety.gate import Check, Gate
from hil.hardware.safety.limiters import limiter_for

_STOP_REPEATS, _STOP_INTERVAL = 5, 0.1  # A stop is repeated in case it is lost; then the device is left alone.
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
        """`number` is its place among the devices of its host, and `top_speed` is that of its agent.

        `date` is a Unix time, and the time on the monotonic clock that it belongs to.
        """
        self.settings, self.number = settings, number
        self.driver: Driver[Any] = find_driver(settings.driver)(settings)
        self.driver.set_date(*date)
        accepts = self.driver.accepts
        self.is_actuator = accepts is not None and settings.commanded
        self.gate = Gate(limiter_for(accepts, settings.limits) if accepts and self.is_actuator else None)
        self.will = self.driver.will()
        self.emergency_stop = self.driver.emergency_stop() if self.is_actuator else []
        self.clock = DeviceClock()
        self.faults = InputFaults(str(number))
        self.jumps = JumpFilter(top_speed, settings.accuracy)
        self.readings = 0
        self.last_input = b""
        self.is_unplugged = False
        """By an injected fault. The link itself stays open, and stops still pass."""
        self.is_congested = False
        """Its link holds packets that have not been acknowledged in time."""
        self.has_own_trouble = False
        """It has a problem that no injected fault explains. That stands until the device works again."""
        self._write = write
        self._link_problem: str | None = "its link is not open"
        self._last_pose: Pose | None = None
        self._read_at: float | None = None
        self._stops_left, self._stopped_at = 0, -math.inf

    @property
    def is_connected(self) -> bool:
        return self._link_problem is None and not self.is_unplugged

    @property
    def may_be_moving(self) -> bool:
        return self.gate.armed or self._stops_left > 1

    def problem(self, now: float) -> str | None:
        """Why the device cannot be trusted now."""
        driver = self.driver
        if not self.is_connected:
            return self._link_problem or _UNPLUGGED
        if not driver.available:
            return driver.unavailable_because
        if self.jumps.is_lost:
            return "its poses have jumped to where it cannot be (its tracker may have lost it)"
        if self._read_at is None and driver.quiet:
            return None
        if self._read_at is None:
            errors = f" ({driver.errors} bad inputs, the last: {driver.last_error})"
            return f"it has sent no reading{errors if driver.errors else ''}"
        if driver.streams and now - self._read_at > self.settings.stale_after:
            return f"it has sent no reading for {self.settings.stale_after:g} s"
        return None

    def handle(
        self, event: LinkEvent, now: float, faults: Sequence[Fault] = (), t_ns: int = 0
    ) -> list[tuple[Reading, float]]:
        """The readings in an event of the link, each with the time at which it was taken."""
        readings = []
        if isinstance(event, Opened):
            self._link_problem = None
            self._start_anew(now)
        elif isinstance(event, Closed):
            self._link_problem = f"its link failed: {event.reason}"
            self.gate.disarm(self._link_problem)
        elif not self.is_unplugged:
            readings = self._decode(event, now, faults, t_ns)
        self.flush()
        return readings

    def act(
        self, now: float, hazard: str | None = None, is_held: bool = False, check: Check | None = None
    ) -> Command | None:
        """Let the gate decide, and tell the device. Returns what was let through."""
        limiter = self.gate.limiter
        # What is in flight in a stalled link stays short, and ends in a stop.
        is_held |= self.is_congested and limiter is not None and limiter.is_streamed
        command = self.gate.decide(now, self.problem(now) or hazard, is_held, check)
        if self._link_problem:
            return None
        if command is not None:
            self._stops_left, self._stopped_at = _STOP_REPEATS, -math.inf
            self.driver.command(self._in_its_frame(command), now)
        elif self._stops_left and now - self._stopped_at >= _STOP_INTERVAL:
            self._stops_left, self._stopped_at = self._stops_left - 1, now
            self.driver.stop(now)
            self._pass_on(self.driver.take_output())
        self.driver.tick(now)
        self.flush()
        return command

    def unplug(self, is_unplugged: bool, now: float) -> None:
        self.is_unplugged = is_unplugged
        if is_unplugged:
            self.gate.disarm(_UNPLUGGED)
        elif self._link_problem is None:
            self._start_anew(now)
            self.flush()

    def excused_for(self, now: float) -> float:
        """For how much longer injected faults explain a silence. Call it after every change of its state."""
        if self.is_unplugged:
            self.faults.note_unplugged(now)
        left = self.faults.explained_until(self.settings.stale_after) - now
        is_online = self._link_problem is None and (self.driver.available or self.faults.is_recovering(now))
        is_explained = is_online and left > 0
        self.has_own_trouble = self.problem(now) is not None and (self.has_own_trouble or not is_explained)
        return left

    def shut_down(self, now: float) -> None:
        self.gate.disarm()
        self.is_unplugged = False
        self.driver.take_output()
        if self.settings.commanded:
            self.driver.stop(now)
            self.flush()  # The stop must not depend on the farewell.
        self.driver.closing(now)
        self.flush()
        self._stops_left = 0

    def flush(self) -> None:
        output = self.driver.take_output()
        if not self.is_unplugged:
            self._pass_on(output)

    def _pass_on(self, packets: list[Packet]) -> None:
        may_retain = self.driver.role == "controller"  # Any other driver writes commands, which must never be retained.
        for packet in packets:
            self._write(replace(packet, retained=False) if packet.retained and not may_retain else packet)

    def _start_anew(self, now: float) -> None:
        self._read_at = None
        self._restart_odometry()
        self.driver.opened(now)
        # It may still be moving on what was said before.
        self._stops_left = max(self._stops_left, int(self.settings.commanded))

    def _restart_odometry(self) -> None:
        if self._last_pose is not None and self._last_pose.frame == "odometry":
            self.jumps.restart()

    def _decode(self, packet: Packet, now: float, faults: Sequence[Fault], t_ns: int) -> list[tuple[Reading, float]]:
        packet = self.faults.corrupt(faults, packet, now)
        self.last_input = packet.data[:200]
        readings = []
        for decoded in self.driver.received(packet, now):
            reading = self.faults.disturb(faults, decoded, now, t_ns)
            if reading is not None and (taken_at := self._vet(reading, now)) is not None:
                readings.append((reading, taken_at))
                if self._keeps_it_fresh(reading):
                    self._read_at = now
        if not self.driver.available:
            self.gate.disarm(self.problem(now))  # It may be back before the next decision, but it has been away.
        self.readings += len(readings)
        return readings

    def _vet(self, reading: Reading, now: float) -> float | None:
        """When the reading was taken, or None if it is dropped."""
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
            return None  # A timer that repeats a frozen pose must not keep it fresh.
        self._last_pose = reading
        taken_at = now if reading.stamp is None else self.clock.place(reading.stamp, now)
        if (jump := self.jumps.jump(reading, taken_at)) is not None:
            self.driver.reject(f"a pose that jumped {jump:.2f} m")
            return None
        return taken_at

    def _keeps_it_fresh(self, reading: Reading) -> bool:
        is_bumper = isinstance(reading, Switch) and reading.name == "bumper"
        return not (is_bumper or isinstance(reading, Alive | Restarted))

    def _in_its_frame(self, command: Command) -> Command:
        if not (isinstance(command, Drive) and command.route):
            return command
        to_its_frame = invert(self.settings.frame)
        return replace(command, route=tuple(compose(to_its_frame, (*point, 0.0))[:2] for point in command.route))
