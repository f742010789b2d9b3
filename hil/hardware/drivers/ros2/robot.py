"""A real robot that runs ROS 2. It is sent speeds, or goals for its own navigation, or it is only tracked."""

import json
import math
from typing import Any

from hil.core.beams import SIMULATED
from hil.core.scenario import Entry
from hil.core.world import World
from hil.hardware.driver import Packet
from hil.hardware.drivers.ros2.lidar import RealLidar
from hil.hardware.drivers.ros2.node import RosDriver
from hil.hardware.drivers.ros2.poses import TfPoses, TopicPoses
from hil.hardware.drivers.ros2.settings import USUAL_BASE_FRAME, Ros2Settings
from hil.hardware.localization.stamps import DeviceClock
from hil.hardware.readings import Command, Drive, Goal, Pose, Reading, Scan
from hil.ros import cdr, messages
from hil.ros.graph import Channel, Graph, Label
from hil.ros.transforms import FrameTree

_COMMAND_INTERVAL = 0.015  # least seconds between commands, so that a fast mind does not flood the robot
_SAME_GOAL = 0.05  # metres by which a goal may move in the robot's own frame, as its odometry is corrected
_ACCEPTING_TIME = 1.0  # seconds that a stack may take to accept a goal, which cannot be cancelled before then
_CANCEL_INTERVAL = 0.2  # seconds
_CREEP = 0.05  # metres that a robot which stands may seem to move


class Robot(RosDriver):
    def __init__(self, settings: Ros2Settings) -> None:
        tree = self._tree = FrameTree()
        base = settings.base_frame or USUAL_BASE_FRAME
        self._poses = TfPoses(settings, tree, base) if settings.pose_frame else TopicPoses(settings)
        self._lidar = RealLidar(settings, topic, tree) if (topic := settings.real_scan_topic) else None
        super().__init__(settings)
        self.accepts = Goal if settings.goal_topic else Drive
        self.steers_itself = settings.goal_topic is not None
        self.gives_odometry = not (settings.pose_topic or settings.pose_frame)
        self.senses = None if self._lidar is None else (Scan,)
        self._commands = settings.command_channel(publishes=True)
        self._command_types: list[str] = []
        self._clock = DeviceClock()
        self._now = 0.0
        self._sent_at = -math.inf
        self._goal: Goal | None = None
        self._goal_sent_at = -math.inf
        self._position = self._cancelled_at_position = 0j
        self._owes_a_stop = False

    def attach(self, entry: Entry, world: World) -> None:
        super().attach(entry, world)
        if self._lidar is not None:
            self._lidar.shape = entry.shape

    def channels(self) -> list[Channel]:
        settings = self.settings
        channels = [settings.pose_channel(publishes=False), *self._actuator_channels(), *self.sensors.channels()]
        if self._lidar is not None:
            channels.append(self._lidar.channel)
        if self._lidar is not None or settings.pose_frame:
            channels.append(settings.static_tf_channel(publishes=False))
        return channels

    def opened(self, now: float) -> None:
        if self._lidar is not None:
            self._lidar.restart_timer(now)

    def tick(self, now: float) -> None:
        self._now = now
        is_stopped = self._goal is None and self._goal_sent_at > -math.inf
        has_moved = abs(self._position - self._cancelled_at_position) > _CREEP
        if is_stopped and (has_moved or self.may_set_off(now)) and now - self._sent_at >= _CANCEL_INTERVAL:
            self.stop(now)

    def may_set_off(self, now: float) -> bool:
        return now - self._goal_sent_at < _ACCEPTING_TIME

    def on_graph(self, graph: Graph, now: float) -> str | None:
        settings = self.settings
        self._command_types = graph.types_for(self._commands) or self._command_types
        pose_key = "tf_topic" if settings.pose_frame else "pose_topic" if settings.pose_topic else "odom_topic"
        lacks = [self.lack_of(graph, settings.pose_channel(publishes=False), f"Set `namespace` or `{pose_key}`")]
        keys = ("`goal_topic`", "`goal_action`, as its goals could not be cancelled otherwise")
        remedies = keys if settings.goal_topic else ("`command_topic`",)
        for channel, remedy in zip(self._actuator_channels(), remedies, strict=False):
            lacks.append(self.lack_of(graph, channel, f"Set {remedy}"))
        if self._lidar is not None:
            lacks.append(self._lidar.on_graph(graph, not self.available, now))
        for subject, topic in settings.forward.items():
            if graph.on(settings.resolve(topic), publishes=True):
                lacks.append(f"the robot publishes {settings.resolve(topic)} itself. Forward `{subject}` elsewhere")
        lack = next(filter(None, lacks), None)
        if lack is None and self._owes_a_stop:
            self.stop(now)
        return lack

    def on_message(self, label: Label, message: Any, now: float) -> list[Reading]:
        self._now = now
        if label.type == cdr.LASER_SCAN:
            return self._read_scan(message, now)
        if label.type == cdr.TF:
            is_static = label.topic == self.settings.static_tf_channel(publishes=False).topic
            self._tree.add(message.transforms, math.inf if is_static else now)
            readings = self._poses.update(now) if isinstance(self._poses, TfPoses) and not is_static else []
        elif isinstance(self._poses, TopicPoses) and hasattr(message, "pose"):
            readings = self._poses.add(message, label.sender, now)
        else:
            raise ValueError(f"an unexpected {label.type}")
        for pose in readings:
            if isinstance(pose, Pose):
                self._position = complex(pose.x, pose.y)
                if pose.stamp is not None:
                    self._clock.to_host_time(pose.stamp, now)
            if self._lidar is not None:
                self._lidar.on_pose(now)
        return readings

    def problem(self) -> str | None:
        return self._poses.problem or (self._lidar.problem if self._lidar else None)

    def command(self, command: Command, now: float) -> None:
        self._owes_a_stop = False
        if isinstance(command, Goal):
            self._send_goal(command, now)
        elif isinstance(command, Drive) and now - self._sent_at >= _COMMAND_INTERVAL:
            self._send_speeds(command.v, command.w, now)

    def stop(self, now: float) -> None:
        """Until the robot's topics are found nothing can reach it, so the stop is sent again then."""
        self._owes_a_stop = not self.available
        self._goal = None
        if self.settings.goal_topic:
            self._outbox += self.emergency_stop()
            self._sent_at = now
            self._cancelled_at_position = self._position
        else:
            self._send_speeds(0.0, 0.0, now)

    def emergency_stop(self) -> list[Packet]:
        """The link sends only the type that the robot listens for. A controller takes the stamp 0 for the present."""
        if self.settings.goal_topic:
            cancel = Label(self.settings.cancel_channel(publishes=True).topic, cdr.CANCEL_GOAL)
            return [Packet(cdr.encode(cdr.CANCEL_GOAL, {}), str(cancel))]  # Zeros mean all goals.
        return [Packet(cdr.encode(kind, {}), str(Label(self._commands.topic, kind))) for kind in self._commands.types]

    def forward(self, subject: str, json_text: bytes) -> None:
        reading = json.loads(json_text)
        if not isinstance(reading, dict):
            reading = {"body": reading}
        is_of_the_real_lidar = self._lidar is not None and subject == self._lidar.subject
        if not (is_of_the_real_lidar and reading.get("source") == SIMULATED):  # That would hide the real room.
            self.sensors.forward(subject, reading, self._robots_time(self._now), self._base_frame)

    @property
    def _base_frame(self) -> str:
        return self.settings.base_frame or self._poses.child_frame or USUAL_BASE_FRAME

    def _actuator_channels(self) -> list[Channel]:
        settings = self.settings
        if settings.goal_topic:
            return [settings.goal_channel(publishes=True), settings.cancel_channel(publishes=True)]
        return [self._commands] if settings.commanded else []

    def _read_scan(self, message: Any, now: float) -> list[Reading]:
        if self._lidar is None or not self._poses.frame:  # The first pose tells the base frame.
            return []
        readings = self._lidar.add(message, self._base_frame, now)
        if self._lidar.has_guessed_mount:
            self.alert_once("no node publishes static transforms, so its lidar is taken to be at its centre")
        return readings

    def _robots_time(self, now: float) -> float:
        """A base drops a stamped command that is old by its own clock, which may be hours off ours."""
        return self.unix_time(now) if self._clock.offset is None else now - self._clock.offset

    def _send_speeds(self, v: float, w: float, now: float) -> None:
        self._sent_at = now
        twist = messages.twist(v, w)
        stamped = {"header": messages.header(self._robots_time(now), self._base_frame), "twist": twist}
        for kind in self._command_types:
            self.publish(self._commands, twist if kind == cdr.TWIST else stamped, kind)

    def _send_goal(self, goal: Goal, now: float) -> None:
        assert goal.point is not None
        if self._goal is None or math.dist(goal.point, self._goal.point or ()) > _SAME_GOAL:
            self._goal = goal
            self._goal_sent_at = now
            header = messages.header(self._robots_time(now), self._poses.frame)
            pose = messages.pose(*goal.point, goal.heading or 0.0)
            self.publish(self.settings.goal_channel(publishes=True), {"header": header, "pose": pose})
