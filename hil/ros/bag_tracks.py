"""Collects each body's poses from the messages of a bag, in one fixed frame."""

import itertools
from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hil.core.arrays import Floats
from hil.core.errors import InputError
from hil.core.wording import listed
from hil.ros import cdr
from hil.ros.bag_frames import MOST_POSES, BagFrames, is_odometry_frame, too_many_poses
from hil.ros.bag_history import TransformHistory
from hil.ros.bags import Bag
from hil.ros.transforms import FrameTree, Transform, frame_name, pose_of, seconds_of

TRANSFORM_STAMPED = "geometry_msgs/msg/TransformStamped"

_OLD = 2.0  # seconds without a transform, after which its sender is taken to have stopped


class Keys(NamedTuple):
    """The names that the two settings have for the user, for error messages."""

    sources: str
    fixed_frame: str


@dataclass(frozen=True)
class Track:
    """The poses of one body, in the order in which they were received."""

    source: str
    body: str
    """Its frame, or empty if the messages name none."""
    frame: str
    """The coordinate frame of the poses."""
    stamps: Floats
    received: Floats
    poses: Floats
    """[n, 4]: x, y, z and the heading."""


class _Way(NamedTuple):
    """The path in the TF tree from a frame to the target frame of its poses."""

    target: str
    moving: list[str]


class TrackCollector:
    """A frame gets a pose whenever the moving transform nearest to it is renewed, with the others of that time."""

    def __init__(self, bag: Bag, tf: BagFrames | None, fixed_frame: str | None, frames: list[str], keys: Keys) -> None:
        """Without `tf`, a topic's poses stay in their own frame."""
        self.early = 0
        """The number of poses that came before some transform on their way to the fixed frame."""
        self.unplaced = Counter[str]()
        """By frame whose transform had stopped coming, the number of poses that needed it."""
        self._bag = bag
        self._tf = tf
        self._fixed_frame = fixed_frame
        self._keys = keys
        self._history = TransformHistory(FrameTree() if tf is None else tf.static_tree())
        self._ways: dict[str, _Way] = {}
        self._rows: defaultdict[tuple[str, str, str], array[float]] = defaultdict(lambda: array("d"))
        self._count = 0
        self._followers: defaultdict[str, list[str]] = defaultdict(list)
        for frame in frames:
            if moving := self._way_of(frame).moving:
                self._followers[moving[0]].append(frame)

    def take(self, topic: str, received: float, message: Any) -> None:
        kind = self._bag.topics[topic].kind
        if kind == cdr.TF:
            self._history.add(message.transforms, received)
            for each in message.transforms:
                for frame in self._followers.get(frame_name(each.child_frame_id), ()):
                    self._add(frame, frame, frame, None, seconds_of(each.header.stamp), received)
            return
        if kind == TRANSFORM_STAMPED:
            pose = Transform.of(message.transform.translation, message.transform.rotation)
        else:
            pose = pose_of(message)
        header = message.header
        self._add(topic, body_of(message), frame_name(header.frame_id), pose, seconds_of(header.stamp), received)

    def tracks(self) -> dict[str, list[Track]]:
        """The track of each source."""
        tracks: dict[str, list[Track]] = {}
        for (source, body, frame), values in self._rows.items():
            rows = np.frombuffer(values).reshape(-1, 6)
            tracks.setdefault(source, []).append(Track(source, body, frame, rows[:, 0], rows[:, 1], rows[:, 2:]))
        return tracks

    def _add(self, source: str, body: str, frame: str, pose: Transform | None, stamp: float, received: float) -> None:
        """`pose` is in `frame`. None stands for the frame's own origin."""
        target, moving = self._way_of(frame)
        if (found := self._history.lookup(target, frame, moving, stamp)) is None:
            self.early += 1
            return
        for each in itertools.filterfalse(is_odometry_frame, moving):  # A correction holds until the next.
            if (heard := self._history.last_heard(each)) is not None and received - heard > _OLD:
                self.unplaced[each] += 1
                return
        placed = found if pose is None else found.then(pose)
        self._rows[source, body, target].extend((stamp, received, placed.x, placed.y, placed.z, placed.heading))
        self._count += 1
        if self._count > MOST_POSES:
            raise too_many_poses(self._bag)

    def _way_of(self, frame: str) -> _Way:
        if self._tf is None:
            return _Way(frame, [])
        if frame not in self._ways:
            target = self._fixed_frame or self._tf.world_of(frame)
            self._check_way(self._tf, frame, target)
            self._ways[frame] = _Way(target, self._tf.moving_between(frame, target))
        return self._ways[frame]

    def _check_way(self, tf: BagFrames, frame: str, target: str) -> None:
        if not tf.are_joined(frame, target):
            problem = f"no transform in {self._bag.name} joins the frame '{frame}' to '{target}'"
            remedy = f"Choose another {self._keys.fixed_frame}. It has the frames {listed(sorted({frame, *tf.names}))}."
            raise InputError(f"{problem}. {remedy}")
        for moving in tf.moving_between(frame, target):
            if len(topics := tf.topics_moving(moving)) > 1:
                problem = f"the frame '{moving}' is on {listed(topics)} in {self._bag.name}, as if of several robots"
                remedy = f"Name a topic with {self._keys.sources}, and its own frame with {self._keys.fixed_frame}."
                raise InputError(f"{problem}. {remedy}")
            if len(parents := tf.parents_of(moving)) > 1:
                problem = f"the frame '{moving}' has several parents ({listed(parents)})"
                self._bag.note(f"{problem}, and its poses in those that TF does not join to '{target}' were left out")


def body_of(message: Any) -> str:
    return frame_name(getattr(message, "child_frame_id", ""))
