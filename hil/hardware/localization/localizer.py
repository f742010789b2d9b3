"""Where one agent's body is and how it moves, from the poses that its devices report. Free of I/O.

- With only odometry, the pose is counted from the start pose. With only position fixes, each fix is used as it is.
- With both, the body moves as its odometry says, and is pulled slowly towards the fused pose. A correction is not
  motion: it adds nothing to the velocity, and the noise of the fixes does not lengthen the path.
- Once odometry has missed some motion, the pose is lost until a fix arrives or the user states it.
"""

import cmath
import math
from typing import NamedTuple

from hil.hardware.localization.fusion import Fusion
from hil.hardware.localization.placement import Placement, compose, invert
from hil.hardware.localization.rates import AngularRate, Rate
from hil.hardware.readings import Pose
from hil.hardware.settings import DeviceSettings

_CORRECTION_TIME = 0.5  # seconds in which 63% of a correction is applied
_CORRECTION_TIME_AT_REST = 3.0  # longer, because at rest every correction adds its full length to the path
_ODOMETRY_NOISE = 0.002  # metres
_HEADING_NOISE = 0.02  # radians
_HEIGHT_NOISE = 0.1  # metres
_ODOMETRY_ACCURACY = 0.02  # metres, over a few seconds
_COURSE_BASELINE = 0.3  # metres of travel from which a heading is taken, where no device gives one
_FAR_FROM_START = 3.0  # times the accuracy of a fix
_REST_SPEED = 0.02  # m/s and rad/s
_LOST = "its pose is lost, as it moved while its odometry was not counting (state it with `hil ctl place`)"


class BodyState(NamedTuple):
    """A real body in the world, at the time `t` of its latest reading."""

    t: float
    x: float
    y: float
    heading: float = 0.0
    knows_heading: bool = False
    """If not, `heading` is only the direction in which the body last moved."""
    height: float | None = None
    velocity: complex = 0j
    climb: float = 0.0
    turn_rate: float = 0.0
    noise: float = 0.0
    """How much x and y scatter from one reading to the next."""
    accuracy: float = 0.0
    """How far x and y may drift from the true position."""

    @property
    def position(self) -> complex:
        return complex(self.x, self.y)

    @property
    def is_moving(self) -> bool:
        return max(abs(self.velocity), abs(self.turn_rate)) > _REST_SPEED


class Localizer:
    def __init__(self, start: Placement) -> None:
        self.body: BodyState | None = None
        """None before the first reading, and while the pose is lost."""
        self.pose = start
        self.dead_reckoned = start
        """Where odometry alone puts the body."""
        self.has_fixes = False
        self.is_lost = False
        self._fusion = Fusion(start)
        self._odometers: list[DeviceSettings] = []
        self._odometry: Placement | None = None
        self._odometry_total = (0.0, 0.0, 0.0)
        """The sum of the odometry's moves, which neither a restart nor a correction disturbs."""
        self._velocity: Rate | None = None
        self._turn_rate = AngularRate(_HEADING_NOISE)
        self._climb = Rate(1, _HEIGHT_NOISE)
        self._height: float | None = None
        self._climb_rate = 0.0
        self._fix_accuracy = 0.0
        self._course_from: complex | None = None

    @property
    def has_odometry(self) -> bool:
        return bool(self._odometers)

    @property
    def odometry_origin(self) -> Placement:
        """Where in the world the odometry counts from."""
        return compose(self.pose, invert(self._odometry or (0.0, 0.0, 0.0)))

    @property
    def hazard(self) -> str | None:
        if len(self._odometers) > 1:
            return "two of its devices report odometry, and only one may"
        if self.is_lost:
            return _LOST
        return "its odometry and its position fixes disagree" if self._fusion.has_diverged else None

    def place(self, pose: Placement) -> None:
        """The user states where the body is."""
        self.pose = pose
        self.is_lost = False
        self._fusion.place(pose)

    def restart_odometry(self, device: DeviceSettings, may_have_moved: bool) -> None:
        """If this device is the source of the odometry, its next reading does not continue from its last."""
        if device not in self._odometers:
            return
        self._odometry = None
        if may_have_moved:
            self.body = None
            self.is_lost = True
            self._fusion.lose()

    def update(self, reading: Pose, device: DeviceSettings, t: float) -> bool:
        """Returns whether `body` is new."""
        if reading.z is not None:
            self._height = reading.z
            self._climb_rate = self._climb.add(t, reading.z).real
        if reading.frame == "odometry":
            return self._add_odometry(reading, device, t)
        is_first = not self.has_fixes
        self.has_fixes = True
        self._fix_accuracy = reading.accuracy or device.accuracy
        x, y, heading = compose(device.frame, (reading.x, reading.y, reading.heading or 0.0))
        body_heading = None if reading.heading is None else heading - device.mount[2]
        if not self.has_odometry:
            self._follow_fix(complex(x, y), body_heading, reading, device, t)
            return True
        self._fusion.correct(x, y, body_heading, device.mount, self._fix_accuracy)
        # A first fix that agrees with the stated start is no better than the start, and a jump to it only adds noise.
        is_far = math.dist(self.pose[:2], self._fusion.pose[:2]) > _FAR_FROM_START * self._fix_accuracy
        if self.is_lost or (is_first and is_far):
            self.pose = self._fusion.pose
            self.is_lost = False
        return False

    def _follow_fix(self, at: complex, heading: float | None, reading: Pose, device: DeviceSettings, t: float) -> None:
        facing = self._course(at) if heading is None else heading
        self.pose = compose((at.real, at.imag, facing + device.mount[2]), invert(device.mount))
        self._velocity = self._velocity or Rate(2, self._fix_accuracy)
        # A course changes in steps, which would swing the body round a device that is mounted off its centre.
        velocity = self._velocity.add(t, at if heading is None else complex(*self.pose[:2]))
        if reading.velocity is not None:
            velocity = complex(*reading.velocity) * cmath.rect(1.0, device.frame[2])
        turn_rate = self._turn_rate.add_angle(t, facing)
        self._set_body(t, heading is not None, velocity, turn_rate, self._velocity.noise, self._fix_accuracy)

    def _add_odometry(self, reading: Pose, device: DeviceSettings, t: float) -> bool:
        if not self._odometers:
            self._fusion.place(self.pose)  # Fixes may have come first.
        if device not in self._odometers:
            self._odometers.append(device)
        if device != self._odometers[0]:
            return False  # Each device counts from its own origin, so the pose would jump between them.
        odometry = compose((reading.x, reading.y, reading.heading or 0.0), invert(device.mount))
        if self._odometry is None or self._velocity is None:
            self._odometry = odometry
            self._velocity = Rate(2, _ODOMETRY_NOISE)
            self._turn_rate.restart()
        move = compose(invert(self._odometry), odometry)
        self._odometry = odometry
        self._odometry_total = compose(self._odometry_total, move)
        self.dead_reckoned = compose(self.dead_reckoned, move)
        self._fusion.advance(move)
        self.pose = compose(self.pose, self._fusion.scaled(move))
        if self.has_fixes and self.body is not None:
            self._approach_fused_pose(t - self.body.t, self.body.is_moving)
        velocity = self._velocity.add(t, complex(*self._odometry_total[:2])) * cmath.rect(1.0, -self._odometry_total[2])
        if reading.velocity is not None:
            velocity = complex(*reading.velocity) * cmath.rect(1.0, -odometry[2])
        velocity *= cmath.rect(self._fusion.scale, self.pose[2])
        turn_rate = self._turn_rate.add_angle(t, self._odometry_total[2])
        if not self.is_lost:
            knows_heading = self._fusion.knows_heading or not self.has_fixes
            accuracy = max(_ODOMETRY_ACCURACY, self._fix_accuracy)
            self._set_body(t, knows_heading, velocity, turn_rate, self._velocity.noise, accuracy)
        return not self.is_lost

    def _approach_fused_pose(self, seconds: float, is_moving: bool) -> None:
        share = -math.expm1(-max(seconds, 0.0) / (_CORRECTION_TIME if is_moving else _CORRECTION_TIME_AT_REST))
        x, y, heading = compose(invert(self.pose), self._fusion.pose)
        self.pose = compose(self.pose, (share * x, share * y, share * heading))

    def _set_body(
        self, t: float, knows_heading: bool, velocity: complex, turn_rate: float, noise: float, accuracy: float
    ) -> None:
        self.body = BodyState(
            t, *self.pose, knows_heading, self._height, velocity, self._climb_rate, turn_rate, noise, accuracy
        )

    def _course(self, at: complex) -> float:
        if self._course_from is None:
            self._course_from = at
        travel = at - self._course_from
        if abs(travel) < _COURSE_BASELINE:
            return self.pose[2]
        self._course_from = at
        return cmath.phase(travel)
