"""A ROS 2 node that knows nothing of hil. It drives to `goal_pose` by `odom`, and avoids what is in its `scan`.

With `use_sim_time`, its timer gives one command for each 100 ms of /clock, as a run in lockstep needs.
"""

import contextlib
import math

import rclpy
from action_msgs.srv import CancelGoal
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import LaserScan
from steering import Json, steer

PERIOD = 0.1  # seconds


class Navigator(Node):
    def __init__(self) -> None:
        super().__init__("navigator")
        self.state: Json | None = None
        self.scan: Json | None = None
        self.goal: tuple[float, float] | None = None
        self.turn_rate = 0.0  # as last commanded, because many bases leave the twist of their odometry at zero
        self.is_stamped = self.declare_parameter("stamped", False).value
        self.create_subscription(Odometry, "odom", self.on_odometry, 1)
        self.create_subscription(LaserScan, "scan", self.on_scan, qos_profile_sensor_data)
        self.create_subscription(PoseStamped, "goal_pose", self.on_goal, 1)
        self.create_service(CancelGoal, "navigate_to_pose/_action/cancel_goal", self.on_cancel)
        # rclpy runs a timer before the messages that are waiting, and a guard condition after them.
        self.create_timer(PERIOD, self.create_guard_condition(self.command).trigger)
        self.commands = self.create_publisher(TwistStamped if self.is_stamped else Twist, "cmd_vel", 1)

    def on_odometry(self, message: Odometry) -> None:
        position, turn = message.pose.pose.position, message.pose.pose.orientation
        self.state = {"x": position.x, "y": position.y, "heading": 2 * math.atan2(turn.z, turn.w)}

    def on_scan(self, scan: LaserScan) -> None:
        self.scan = {"angle_min": scan.angle_min, "angle_increment": scan.angle_increment, "ranges": scan.ranges}

    def on_goal(self, message: PoseStamped) -> None:
        """It takes the goal to be in the frame of its odometry."""
        self.goal = (message.pose.position.x, message.pose.position.y)

    def on_cancel(self, request: CancelGoal.Request, response: CancelGoal.Response) -> CancelGoal.Response:
        self.goal = None
        return response

    def command(self) -> None:
        message = TwistStamped()
        message.header.stamp = self.get_clock().now().to_msg()
        if self.state and self.scan and self.goal:
            state = self.state | {"w": self.turn_rate}
            message.twist.linear.x, message.twist.angular.z = steer(state, self.scan, self.goal)
        self.turn_rate = message.twist.angular.z
        self.commands.publish(message if self.is_stamped else message.twist)


def main(node_class: type[Navigator] = Navigator) -> None:
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node_class())


if __name__ == "__main__":
    main()
