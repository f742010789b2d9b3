"""Describes the frames of TF in a bag: how they are joined, which move, and which of those are bodies."""

import math
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from hil.core.errors import InputError
from hil.ros import cdr
from hil.ros.bag_writer import BODY_FRAME
from hil.ros.bags import Bag
from hil.ros.transforms import FrameTree, frame_name

MOST_POSES = 2_000_000
MOST_FRAMES = 10_000

# The names of REP 105 and REP 120. A robot's namespace may come before each.
_WORLD_FRAME = "map"
_BODY_FRAMES = (BODY_FRAME, "base_footprint")


class BagFrames:
    def __init__(self, bag: Bag) -> None:
        self._bag = bag
        self._parents: dict[str, str] = {}
        self._moving: dict[str, dict[str, None]] = {}
        """By frame, the topics that move it."""
        self._every_parent: dict[str, dict[str, None]] = {}
        self._static: dict[str, Any] = {}
        self._count = 0
        everything = bag.topics_of(cdr.TF)
        self.topics = [topic for topic in everything if not _is_static(topic)]
        """The topics with the transforms that move."""
        bag.read(everything, self._take)

    @property
    def names(self) -> set[str]:
        return {*self._parents, *self._parents.values()}

    @property
    def moving(self) -> list[str]:
        """The frames whose own transforms are not static, in the order of their first."""
        return list(self._moving)

    @cached_property
    def bodies(self) -> list[str]:
        """A robot's base, and not its wheels or its `odom`. Outside a robot, the outermost frames that move."""
        named = {frame for frame in self._parents if _last_part(frame) in _BODY_FRAMES}
        bases = [frame for frame in self._parents if frame in named and named.isdisjoint(self._above(frame))]
        bases = [frame for frame in bases if self.moving_between(frame, self.world_of(frame))]
        around_bases = {above for base in bases for above in self._above(base)}
        outer = self._moving.keys() - around_bases
        others = [
            frame
            for frame in self._moving
            if frame in outer and not any(above in outer or above in named for above in self._above(frame))
        ]
        return [*bases, *(frame for frame in others if frame not in named and not is_odometry_frame(frame))]

    def matching(self, pattern: str) -> list[str]:
        """A body's namespace stands for its frame. A pattern with wildcards matches only frames that move."""
        if exact := [name for name in (f"{pattern}/{BODY_FRAME}", pattern) if name in self._parents]:
            return exact[-1:]
        return [name for name in self._moving if fnmatchcase(name, pattern) or fnmatchcase(short_name(name), pattern)]

    def world_of(self, frame: str) -> str:
        """The root of the frame's tree, unless `map` lies on the way: above that are frames such as `earth`."""
        chain = [frame, *self._above(frame)]
        return _WORLD_FRAME if _WORLD_FRAME in chain else chain[-1]

    def are_joined(self, first: str, second: str) -> bool:
        return not {first, *self._above(first)}.isdisjoint([second, *self._above(second)])

    def are_one_body(self, first: str, second: str) -> bool:
        if self.are_joined(first, second):
            return not self.moving_between(first, second)
        return first in _BODY_FRAMES and second in _BODY_FRAMES  # The static transform between them was not recorded.

    def moving_between(self, frame: str, fixed_frame: str) -> list[str]:
        """The frames on the way from `frame` to `fixed_frame` whose own transforms move."""
        up = [frame, *self._above(frame)]
        down = [fixed_frame, *self._above(fixed_frame)]
        between = [*(name for name in up if name not in down), *(name for name in reversed(down) if name not in up)]
        return [name for name in between if name in self._moving]

    def topics_moving(self, frame: str) -> list[str]:
        return list(self._moving[frame])

    def parents_of(self, frame: str) -> list[str]:
        """TF allows one at a time, but two nodes may each give the frame their own."""
        return list(self._every_parent[frame])

    def static_tree(self) -> FrameTree:
        """Static transforms hold from the start, however late the recorder heard them."""
        tree = FrameTree()
        tree.add(self._static.values(), math.inf)
        return tree

    def _above(self, frame: str) -> list[str]:
        """The frames from this frame's parent up to its root. A loop in the tree ends the list."""
        names = {frame: None}
        while (parent := self._parents.get(frame)) is not None and parent not in names:
            frame = parent
            names[frame] = None
        return list(names)[1:]

    def _take(self, topic: str, received: float, message: Any) -> None:
        FrameTree().add(message.transforms[:MOST_FRAMES], received)  # This raises ValueError for a malformed message.
        for each in message.transforms:
            child = frame_name(each.child_frame_id)
            self._parents[child] = frame_name(each.header.frame_id)
            self._every_parent.setdefault(child, {})[self._parents[child]] = None
            if _is_static(topic):
                self._static[child] = each
            else:
                self._moving.setdefault(child, {})[topic] = None
        self._count += len(message.transforms)
        if self._count > MOST_POSES:
            raise too_many_poses(self._bag)
        if len(self._parents) > MOST_FRAMES:
            raise InputError(f"{self._bag.name} has over {MOST_FRAMES:,} frames, which is the limit.")


def short_name(frame: str) -> str:
    return frame.removesuffix(f"/{BODY_FRAME}")


def is_odometry_frame(frame: str) -> bool:
    return "odom" in _last_part(frame).split("_")


def too_many_poses(bag: Bag) -> InputError:
    return InputError(f"{bag.name} has over {MOST_POSES:,} poses, which is the limit. Make a shorter bag.")


def _is_static(topic: str) -> bool:
    return _last_part(topic) == "tf_static"


def _last_part(name: str) -> str:
    return name.rpartition("/")[2]
