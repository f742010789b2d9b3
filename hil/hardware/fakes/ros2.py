"""A ROS 2 base that stops half a second after its last command, and can steer to a goal; or a navigation stack."""

import math
from dataclasses import astuple, replace

from hil.hardware.driver import Fake, Packet, misbehaviour
from hil.hardware.drivers.ros2.settings import USUAL_BASE_FRAME, Ros2Settings
from hil.hardware.fakes.wheels import STRAIGHT_AHEAD, Wheels
from hil.hardware.localization.odometry import Odometry
from hil.hardware.readings import Drive
from hil.ros import cdr, messages
from hil.ros.graph import GRAPH, Channel, Label
from hil.ros.transforms import pose_of

_POSE_INTERVAL = 0.03  # seconds
_SCAN_INTERVAL = 0.1
_COMMAND_TIMEOUT = 0.5
_EMPTY_ROOM = {"angle_min": -math.pi, "angle_increment": math.tau / 360, "range_max": 12.0, "ranges": [math.inf] * 360}
_AT_GOAL = 0.05  # metres
_CRUISING_SPEED = 0.3  # m/s
_FASTEST_TURN = 1.0  # rad/s


class FakeRos2(Fake[Ros2Settings]):
    def __init__(self, settings: Ros2Settings, pose: tuple[float, float, float] = (0, 0, 0)) -> None:
        super().__init__(settings, pose)
        self.wheels = Wheels(pose, mount=settings.mount)
        self._base_frame = settings.base_frame or USUAL_BASE_FRAME
        self._poses = _with_one_type(settings.pose_channel(publishes=settings.role == "body"))
        self._commands = _with_one_type(settings.command_channel(publishes=settings.role == "controller"))
        scan_topic = settings.real_scan_topic
        self._scans = Channel(scan_topic, (cdr.LASER_SCAN,), publishes=True) if scan_topic else None
        self._goal: complex | None = None
        self._pose_due = self._scan_due = -math.inf
        self._false_pose: Odometry | None = None

    def channels(self) -> list[Channel]:
        settings = self.settings
        goals = settings.goal_topic and (settings.goal_channel(False), settings.cancel_channel(False))
        return [self._poses, self._commands, *filter(None, [self._scans]), *(goals or ())]

    def carried_to(self, pose: tuple[float, float, float]) -> None:
        if not self.settings.commanded:
            self.wheels.set_pose(pose)

    @misbehaviour
    def frozen_pose(self, now: float) -> None:
        self._false_pose = replace(self._pose)

    @misbehaviour
    def dead_lidar(self, now: float) -> None:
        self._scan_due = math.inf

    def tick(self, now: float) -> None:
        if self.settings.role == "controller":
            return
        self.wheels.advance_to(now)
        if self._goal is not None:
            self._steer_to(self._goal, now)
        if now >= self._pose_due:
            self._pose_due = now + _POSE_INTERVAL
            self._publish(self._poses, self._pose_message(self.unix_time(now)))
        if self._scans and now >= self._scan_due:
            self._scan_due = now + _SCAN_INTERVAL
            self._publish(self._scans, messages.laser_scan(self.unix_time(now), self._base_frame, _EMPTY_ROOM))

    def received(self, packet: Packet, now: float) -> None:
        kind = Label.parse(packet.topic).type
        if packet.topic == GRAPH:
            return
        if self.settings.role == "controller":
            if kind == cdr.ODOMETRY:
                self._publish(self._commands, messages.twist(STRAIGHT_AHEAD.v, STRAIGHT_AHEAD.w))
        elif kind == cdr.TWIST:
            twist = cdr.decode(kind, packet.data)
            self.wheels.drive(Drive(twist.linear.x, twist.angular.z, _COMMAND_TIMEOUT), now)
        elif kind == cdr.POSE_STAMPED:
            goal = pose_of(cdr.decode(kind, packet.data))
            self._goal = complex(*self.wheels.origin_of((goal.x, goal.y, goal.heading))[:2])
        else:
            self._give_up_goal(now)

    @property
    def _pose(self) -> Odometry:
        is_odometry = self._poses.types == (cdr.ODOMETRY,)
        return self.wheels.odometry if is_odometry else self.wheels.body

    def _pose_message(self, t: float) -> cdr.Fields:
        at = self._false_pose or self._pose
        pose = messages.pose(at.x, at.y, at.heading)
        if self.settings.pose_frame:
            return {"transforms": [messages.transform(t, self.settings.pose_frame, self._base_frame, pose)]}
        if self.settings.pose_topic:
            return {"header": messages.header(t, "map"), "pose": pose}
        return messages.odometry(t, "odom", self._base_frame, pose, messages.twist(*self.wheels.speeds))

    def _steer_to(self, goal: complex, now: float) -> None:
        """The base drives straight there, and avoids nothing."""
        pose = Odometry(*self.wheels.origin_of(astuple(self._pose)))
        way = goal - complex(pose.x, pose.y)
        if abs(way) < _AT_GOAL:
            self._give_up_goal(now)
            return
        error = math.remainder(math.atan2(way.imag, way.real) - pose.heading, math.tau)
        speed = min(_CRUISING_SPEED, abs(way)) * max(math.cos(error), 0.0) ** 4
        self.wheels.drive(Drive(speed, min(max(2 * error, -_FASTEST_TURN), _FASTEST_TURN)), now)

    def _give_up_goal(self, now: float) -> None:
        self._goal = None
        self.wheels.drive(Drive(0.0, 0.0), now)

    def _publish(self, channel: Channel, fields: cdr.Fields) -> None:
        self.write(cdr.encode(channel.types[0], fields), str(Label(channel.topic, channel.types[0])))


def _with_one_type(channel: Channel) -> Channel:
    """Where the driver has a choice, it waits for the fake to make it."""
    return replace(channel, types=channel.types[:1])
