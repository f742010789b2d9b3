"""A board that runs the user's own firmware, in place of a driver's fake."""

import math

from hil.core.errors import HilError, InputError
from hil.hardware.driver import Fake, Packet, misbehaviour
from hil.hardware.emulation.emulator import Emulator, MotorState
from hil.hardware.emulation.settings import DoorDrive, Motor, Wheel
from hil.hardware.localization.odometry import Odometry
from hil.hardware.localization.placement import Placement, compose, invert
from hil.hardware.settings import SerialSettings

_BAUD_TOLERANCE = 0.045  # Beyond this, a receiver samples the last bit of a byte in the wrong place.
_HEAVY = 10.0  # times the usual lag


class EmulatedBoard(Fake[SerialSettings]):
    """The board starts at the first call that gives the time."""

    def __init__(self, settings: SerialSettings, pose: Placement = (0.0, 0.0, 0.0)) -> None:
        super().__init__(settings, pose)
        emulation = settings.emulation()
        assert emulation is not None
        self._emulation = emulation
        self.motors = [MotorState(0.0, 0.0) for _ in emulation.motors]
        """What the motors really do, whatever the firmware reports."""
        self._body: Odometry | None = None
        if emulation.door is None:
            self._body = Odometry(*compose(compose(settings.frame, pose), invert(settings.mount)))
            self._track = self._dimension("track")
            self._metres_per_count = math.tau * self._dimension("wheel_radius") / self._dimension("ticks_per_rev")
        self._emulator = Emulator(emulation)
        self._started_at: float | None = None
        self._top_speeds = [_top_speed(motor) for motor in emulation.motors]
        self._lags = [motor.lag for motor in emulation.motors]
        self.set_jammed(False)

    def true_pose(self) -> Placement | None:
        return None if self._body is None else (self._body.x, self._body.y, self._body.heading)

    def true_openness(self) -> float | None:
        return self.motors[0].position if self._body is None else None

    def tick(self, now: float) -> None:
        if self._started_at is None:
            self._started_at = now
        state = self._emulator.run_until(now - self._started_at)
        if self._body is not None:
            pairs = zip(state.motors, self.motors, strict=True)
            left, right = ((new.position - old.position) * self._metres_per_count for new, old in pairs)
            self._body.roll(left, right, self._track)
        self.motors = state.motors
        if state.sent:
            self._check_baud(state.baud)
            self.write(state.sent)

    def received(self, packet: Packet, now: float) -> None:
        self.tick(now)
        if packet.data:
            self._emulator.command("send", packet.data.hex())

    def close(self) -> None:
        self._emulator.close()

    def set_jammed(self, is_jammed: bool) -> None:
        self._is_jammed = is_jammed
        for index, (top_speed, lag) in enumerate(zip(self._top_speeds, self._lags, strict=True)):
            self._emulator.command("motor", index, 0 if is_jammed else top_speed, lag)

    def set_edge(self, is_pressed: bool) -> None:
        self._emulator.command("edge", int(is_pressed))

    @misbehaviour
    def jammed(self, now: float) -> None:
        self.set_jammed(True)

    @misbehaviour
    def edge_pressed(self, now: float) -> None:
        self.set_edge(True)

    @misbehaviour
    def reversed_motor(self, now: float) -> None:
        """The leads of the right wheel's motor, or of the door's, are swapped."""
        self._top_speeds[-1] *= -1
        self.set_jammed(self._is_jammed)

    @misbehaviour
    def heavy(self, now: float) -> None:
        self._lags = [_HEAVY * lag for lag in self._lags]
        self.set_jammed(self._is_jammed)

    @misbehaviour
    def hang(self, now: float) -> None:
        self._emulator.command("hang")

    def _dimension(self, key: str) -> float:
        value: float | None = getattr(self._emulation, key) or getattr(self.settings, key, None)
        if value is None:
            raise InputError(f"give `firmware` the key `{key}`, which the driver {self.settings.driver} does not have.")
        return value

    def _check_baud(self, baud: float) -> None:
        """The emulated port passes bytes at any rate, but a real one would pass only noise."""
        if baud and abs(baud / self.settings.baud - 1) > _BAUD_TOLERANCE:
            rates = f"sends at {baud:.0f} baud, and the driver reads at {self.settings.baud}"
            raise HilError(f"the firmware {self._emulation.elf} {rates}. Check `baud` and `frequency`.")


def _top_speed(motor: Motor) -> float:
    if isinstance(motor, DoorDrive):
        return 1 / motor.travel_time
    assert isinstance(motor, Wheel)
    return motor.top_speed
