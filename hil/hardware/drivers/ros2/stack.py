"""Navigation software that runs on ROS 2. It is sent what it would get from a simulator, and answers with speeds."""

import json
import math
from typing import Any

from hil.core.messages import GOAL, Z
from hil.core.scenario import Entry
from hil.core.world import World
from hil.hardware.controllers import ControlStep, controller_command
from hil.hardware.driver import Packet
from hil.hardware.drivers.ros2.node import RosDriver
from hil.hardware.drivers.ros2.settings import USUAL_BASE_FRAME, Ros2Settings
from hil.hardware.localization.placement import compose, invert
from hil.hardware.readings import Drive, Reading
from hil.ros import cdr, messages
from hil.ros.graph import Channel, Graph, Label
from hil.ros.occupancy import occupancy_grid

_CLOCK = Channel("/clock", (cdr.CLOCK,), publishes=True, depth=1)
_COMMAND_TIMEOUT = 0.5  # seconds, as in ros2_control's controllers for wheeled bases


class Stack(RosDriver):
    role = "controller"
    streams = False
    quiet = True
    startup_time = math.inf
    numbers_answers = False

    def __init__(self, settings: Ros2Settings) -> None:
        super().__init__(settings)
        # To ROS the time 0 means that there is no clock yet, so no timer of the stack would answer that step.
        self.first_step = 1 if settings.lockstep else 0
        self._base_frame = settings.base_frame or USUAL_BASE_FRAME
        self._commands = settings.command_channel(publishes=False)
        self._odometry = settings.pose_channel(publishes=True)
        self._transforms = settings.tf_channel(publishes=True)
        self._map = _map_channel(settings.resolve(settings.map_topic)) if settings.map_topic else None
        self._grid: cdr.Fields | None = None
        self._period = 0.0
        self._goal: object = None
        self._has_set_off = False

    def attach(self, entry: Entry, world: World) -> None:
        super().attach(entry, world)
        if self._map:
            origin = invert(self.settings.frame)
            self._grid = occupancy_grid(0.0, self.settings.map_frame, world, entry.starts[0, Z], entry.height, origin)

    def channels(self) -> list[Channel]:
        goals = self.settings.goal_channel(publishes=True) if self.settings.goal_topic else None
        own = (self._commands, _CLOCK, self._odometry, self._transforms, self._map, goals)
        return [*filter(None, own), *self.sensors.channels()]

    def opened(self, now: float) -> None:
        if self._map and self._grid is not None:
            self.publish(self._map, self._grid)
            self._grid = None
        if self.settings.map_to_odom:
            self.sensors.set_static(self.settings.map_frame, self.settings.odom_frame, messages.pose(0.0, 0.0, 0.0))

    def on_graph(self, graph: Graph, now: float) -> str | None:
        if graph.on(self._odometry.topic, publishes=True):
            harm = "If that is a real robot, it obeys the stack too. Choose another `domain` or `namespace`"
            return f"another node publishes {self._odometry.topic}. {harm}"
        # In lockstep each step has a timeout of its own, and a slow answer must not change the run.
        if not graph.is_answering and not self.settings.lockstep:
            return "it sends nothing, and a node of its domain has stopped answering"
        lack = self.lack_of(graph, self._commands, "Set `namespace` or `command_topic`")
        if lack is None and self.settings.goal_topic:
            return self.lack_of(graph, self.settings.goal_channel(publishes=True), "Set `goal_topic`")
        return lack

    def on_message(self, label: Label, message: Any, now: float) -> list[Reading]:
        drive = self._drive_in(label.type, message)
        self._has_set_off |= bool(drive.v or drive.w)
        return [drive]

    def answered_step(self, packet: Packet) -> None:
        """A stamp would not tell the step, because a node may not have the latest /clock yet when it answers."""
        kind = Label.parse(packet.topic).type
        try:
            self._drive_in(kind, cdr.decode(kind, packet.data))
        except ValueError as error:
            raise ValueError(f"is {error}") from None

    def forward(self, subject: str, json_text: bytes) -> None:
        reading = json.loads(json_text)
        if subject != GOAL:
            stamp = reading.get("stamp")
            t = stamp if isinstance(stamp, float) else reading["t"]
            self.sensors.forward(subject, reading, t, self._base_frame)
        elif "point" in reading:
            self._send_goal((*reading["point"], reading["heading"]), reading["t"])

    def send_step(self, step: ControlStep, now: float) -> None:
        """The clock goes last, so that a timer which it sets off finds all of the step's data."""
        self._period = step.period
        state = step.state
        t = state.stamp or 0.0
        frames = (self.settings.odom_frame, self._base_frame)
        pose = messages.pose(state.x, state.y, state.heading or 0.0)
        self.publish(self._transforms, {"transforms": [messages.transform(t, *frames, pose)]})
        self.publish(self._odometry, messages.odometry(t, *frames, pose, messages.twist(step.speed, step.turn_rate)))
        self.publish(_CLOCK, {"clock": messages.time(t)})

    def _drive_in(self, kind: str, message: Any) -> Drive:
        if kind not in self._commands.types:
            raise ValueError(f"an unexpected {kind}")
        twist = message if kind == cdr.TWIST else message.twist
        drive = controller_command(twist.linear.x, twist.angular.z, self._period + _COMMAND_TIMEOUT)
        if drive is None:
            raise ValueError("a command with impossible speeds")
        if twist.linear.y:
            self.alert_once("its stack asks for a speed to the side, which is ignored")
        return drive

    def _send_goal(self, goal: tuple[float, float, float], t: float) -> None:
        """A stack that is still starting rejects a goal without a word, so that is repeated until the body sets off."""
        if goal != self._goal:
            self._goal = goal
            self._has_set_off = False
        if not self._has_set_off:
            pose = messages.pose(*compose(invert(self.settings.frame), goal))
            fields = {"header": messages.header(t, self.settings.map_frame), "pose": pose}
            self.publish(self.settings.goal_channel(publishes=True), fields)


def _map_channel(topic: str) -> Channel:
    return Channel(topic, (cdr.OCCUPANCY_GRID,), publishes=True, is_latched=True, depth=1)
