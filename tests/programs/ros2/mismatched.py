"""A node whose subscriptions all fail to match, each for another reason."""

import json

import rclpy
from geometry_msgs.msg import PoseStamped, Twist
from rclpy.duration import Duration
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import LaserScan

rclpy.init()
node = rclpy.create_node("mismatched")
punctual = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT, deadline=Duration(seconds=1))
node.create_subscription(PoseStamped, "odom", print, 1)
node.create_subscription(LaserScan, "scan", print, 1)
node.create_subscription(Twist, "/latched", print, QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL))
node.create_subscription(PoseStamped, "mocap", print, punctual)
print(json.dumps({"ready": True}), flush=True)
rclpy.spin(node)
