"""The example's navigator, with one thing wrong: python odd_stacks.py CLASS [ROS arguments]"""

import math
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[3] / "scenarios" / "navigation"))

from geometry_msgs.msg import Twist
from navigate_ros2 import Navigator, main
from rclpy.callback_groups import ReentrantCallbackGroup


class Blind(Navigator):
    def on_scan(self, scan):
        scan.ranges = [math.inf] * len(scan.ranges)
        super().on_scan(scan)


class Silent(Navigator):
    def command(self):
        pass


class Prompt(Silent):
    """It answers each odometry that it gets, a repeated one too."""

    def on_odometry(self, message):
        twist = Twist()
        twist.linear.x = 0.1 * message.header.stamp.sec
        self.commands.publish(twist)


class Slow(Prompt):
    """It takes so long over one step that this is sent again, and longer still over the repeat."""

    delay = 1.2

    def on_odometry(self, message):
        if (message.header.stamp.sec, message.header.stamp.nanosec) == (1, 0):
            time.sleep(self.delay)
            self.delay += 0.4
        super().on_odometry(message)


class LateGroup(ReentrantCallbackGroup):
    def beginning_execution(self, entity):
        time.sleep(0.2)
        return super().beginning_execution(entity)


class Preempted(Navigator):
    """As on a busy machine, time passes between waking for a /clock message and taking it."""

    def __init__(self):
        super().__init__()
        [clock] = (each for each in self.subscriptions if each.topic_name == "/clock")
        clock.callback_group = LateGroup()
        clock.callback_group.add_entity(clock)


class Twice(Navigator):
    def command(self):
        super().command()
        super().command()


main(globals()[sys.argv[1]])
