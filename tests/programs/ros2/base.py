"""A wheeled base on rclpy that shares no code with hil. It prints what it is told, and where it really is.

Its clock is an hour ahead, and its odometry does not begin at zero.
"""

import contextlib
import json
import math
import time

import rclpy
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from sensor_msgs.msg import LaserScan

TIMEOUT = 2.0  # seconds for which it obeys a command; so long that only a stop explains a prompt halt
SKEW = 3600.0
BEAMS = 360


class Base(Node):
    def __init__(self):
        super().__init__("base")
        value = lambda name, default: self.declare_parameter(name, default).value  # noqa: E731
        self.x, self.y, self.heading = value("start", [20.0, -7.0, 1.0])
        self.post = value("post", [0.0, 0.0, 0.0])  # a real obstacle: x, y and radius, in the frame of the odometry
        self.spoils = value("spoils", False)
        self.v = self.w = 0.0
        self.commanded_at = self.moved_at = time.monotonic()
        self.ticks = 0
        if value("stamped", False):
            self.create_subscription(TwistStamped, "cmd_vel", self.on_stamped, 10)
        else:
            self.create_subscription(Twist, "cmd_vel", self.on_twist, 10)
        self.odometry = self.create_publisher(Odometry, "odom", 10)
        self.poses = self.create_publisher(PoseStamped, "mocap", qos_profile_sensor_data)
        self.create_timer(0.02, self.move)
        if value("lidar", False):
            self.scans = self.create_publisher(LaserScan, "scan", qos_profile_sensor_data)
            self.create_timer(0.1, self.scan)
        print(json.dumps({"ready": True}), flush=True)

    def on_stamped(self, message):
        stamp = Time.from_msg(message.header.stamp).nanoseconds / 1e9
        if not stamp or abs(time.time() + SKEW - stamp) < 0.5:  # as diff_drive_controller does
            self.on_twist(message.twist)

    def on_twist(self, twist):
        self.v, self.w = twist.linear.x, twist.angular.z
        self.commanded_at = time.monotonic()
        print(json.dumps({"at": self.commanded_at, "v": self.v, "w": self.w, "x": self.x, "y": self.y}), flush=True)

    def stamped(self, message, frame):
        message.header.stamp = Time(nanoseconds=round((time.time() + SKEW) * 1e9)).to_msg()
        message.header.frame_id = frame
        return message

    def move(self):
        now = time.monotonic()
        seconds = min(now - self.moved_at, 0.2) if now - self.commanded_at < TIMEOUT else 0.0
        self.moved_at = now
        self.heading += self.w * seconds
        self.x += self.v * seconds * math.cos(self.heading)
        self.y += self.v * seconds * math.sin(self.heading)
        message = self.stamped(Odometry(child_frame_id="base_footprint"), "odom")
        pose = message.pose.pose
        pose.position.x, pose.position.y = self.x, self.y
        pose.orientation.z, pose.orientation.w = math.sin(self.heading / 2), math.cos(self.heading / 2)
        self.odometry.publish(message)
        self.poses.publish(self.stamped(PoseStamped(pose=pose), "world"))
        self.ticks += 1
        if self.spoils and self.ticks % 10 == 0:
            self.odometry.publish(b"\x00\x01\x00\x00" + b"\xff" * 40)
            pose.position.x = math.nan
            self.odometry.publish(message)

    def scan(self):
        step = math.tau / BEAMS
        message = LaserScan(angle_min=-math.pi, angle_increment=step, range_min=0.1, range_max=8.0)
        message.ranges = [self.range_along(self.heading - math.pi + step * beam) for beam in range(BEAMS)]
        self.scans.publish(self.stamped(message, "base_footprint"))

    def range_along(self, angle):
        east, north, radius = self.post[0] - self.x, self.post[1] - self.y, self.post[2]
        ahead = east * math.cos(angle) + north * math.sin(angle)
        aside = north * math.cos(angle) - east * math.sin(angle)
        return ahead - math.sqrt(radius**2 - aside**2) if ahead > 0 and abs(aside) < radius else math.inf


rclpy.init()
with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
    rclpy.spin(Base())
