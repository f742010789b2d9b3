"""A robot's pose, from its odometry, from a topic of poses, or from TF."""

import math
from typing import Any

from hil.core.wording import listed
from hil.hardware.drivers.ros2.settings import Ros2Settings
from hil.hardware.readings import Pose, Reading, Restarted
from hil.ros.transforms import FrameTree, frame_name, pose_of, seconds_of

_MOST_FRAMES_NAMED = 10
_RIVALRY = 2.0  # seconds for which two publishers count as being there, after both were last heard in turn


class TopicPoses:
    def __init__(self, settings: Ros2Settings) -> None:
        self.frame = ""
        """The frame that the poses are in."""
        self.child_frame = ""
        self.problem: str | None = None
        self._topic = settings.pose_channel(publishes=False).topic
        self._is_odometry = settings.pose_topic is None
        self._sender: str | None = None
        self._earlier_senders: set[str] = set()
        self._rivals_heard_at = -math.inf

    def add(self, message: Any, sender: str, now: float) -> list[Reading]:
        pose = pose_of(message)
        self.frame = frame_name(message.header.frame_id)
        self.child_frame = frame_name(getattr(message, "child_frame_id", ""))
        is_new_sender = self._sender not in (None, sender)
        if is_new_sender and sender in self._earlier_senders:
            self._rivals_heard_at = now
        self._earlier_senders.add(sender)
        self._sender = sender
        if now - self._rivals_heard_at < _RIVALRY:
            self.problem = f"several nodes publish {self._topic}. Give each robot a namespace or a domain of its own"
            return []
        self.problem = None
        stamp = seconds_of(message.header.stamp) or None
        if not self._is_odometry:
            return [Pose(pose.x, pose.y, pose.heading, pose.z, stamp=stamp)]
        # The twist is not used. Many bases leave it at zero, or fill in the commanded speed.
        odometry = Pose(pose.x, pose.y, pose.heading, frame="odometry", stamp=stamp)
        return [Restarted(), odometry] if is_new_sender else [odometry]


class TfPoses:
    def __init__(self, settings: Ros2Settings, tree: FrameTree, base: str) -> None:
        assert settings.pose_frame is not None
        self.frame = settings.pose_frame
        self.child_frame = base
        self.problem: str | None = None
        self._topic = settings.resolve(settings.tf_topic)
        self._stale_after = settings.stale_after
        self._tree = tree

    def update(self, now: float) -> list[Reading]:
        """There is a new pose whenever the moving transform that is nearest to the base has been renewed."""
        found = self._tree.lookup(self.frame, self.child_frame)
        if found is None:
            lack = missing_transform(self._tree, self._topic, self.frame, self.child_frame)
            self.problem = f"{lack}. Set `pose_frame` or `base_frame`"
            return []
        pose, edges = found
        moving = [edge for edge in edges if edge.heard_at < math.inf]
        if not moving:
            self.problem = f"the transform from {self.frame} to {self.child_frame} is static. Set `pose_frame`"
        elif moving[0].heard_at == now:
            old = next((edge for edge in moving if now - edge.heard_at > self._stale_after), None)
            self.problem = old and f"its transform from {old.parent} has not been renewed for {self._stale_after:g} s"
            if old is None:
                return [Pose(pose.x, pose.y, pose.heading, pose.z, stamp=moving[0].stamp or None)]
        return []


def missing_transform(tree: FrameTree, topic: str, parent: str, child: str) -> str:
    frames = listed(tree.frames, f"{parent} {child}", _MOST_FRAMES_NAMED) or "none"
    return f"{topic} has no transform from {parent} to {child} (its frames: {frames})"
