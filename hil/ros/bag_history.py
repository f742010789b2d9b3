"""Keeps the recent transforms of a bag, so that a pose that comes late meets those of its own time."""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from hil.ros.bag_frames import is_odometry_frame
from hil.ros.transforms import FrameTree, Transform, frame_name, seconds_of

_LONGEST_LATENCY = 2.0  # seconds; a stamp that is further behind a frame's latest is on another clock
_MOST_KEPT = 4096  # for each frame


class _Heard(NamedTuple):
    stamp: float
    received: float
    message: Any


class TransformHistory:
    def __init__(self, static: FrameTree) -> None:
        self._tree = static
        self._recent: defaultdict[str, deque[_Heard]] = defaultdict(lambda: deque(maxlen=_MOST_KEPT))

    def add(self, transforms: Sequence[Any], received: float) -> None:
        """Add those of a TFMessage. If one is unusable, this adds none and raises ValueError."""
        self._tree.add(transforms, received)
        for each in transforms:
            recent = self._recent[frame_name(each.child_frame_id)]
            stamp = seconds_of(each.header.stamp)
            while recent and recent[-1].stamp >= stamp:  # The stamps must rise, to be searched.
                recent.pop()
            recent.append(_Heard(stamp, received, each))
            while recent[0].stamp < stamp - 2 * _LONGEST_LATENCY:
                recent.popleft()

    def last_heard(self, frame: str) -> float | None:
        recent = self._recent[frame]
        return recent[-1].received if recent else None

    def lookup(self, parent: str, child: str, moving: Sequence[str], stamp: float) -> Transform | None:
        """Where `child` is in `parent` at `stamp`. `moving` are the frames between them whose transforms move."""
        past = {frame: heard for frame in moving if (heard := self._earlier(frame, stamp)) is not None}
        self._put(list(past.values()))
        found = self._tree.lookup(parent, child)
        self._put([self._recent[frame][-1] for frame in past])
        return None if found is None else found[0]

    def _earlier(self, frame: str, stamp: float) -> _Heard | None:
        """The frame's transform that is nearest to `stamp`, or None if the latest is the one to use."""
        recent = self._recent[frame]
        # A localisation dates its corrections of the odometry ahead, and the latest is its best.
        if not recent or not 0 < recent[-1].stamp - stamp <= _LONGEST_LATENCY or is_odometry_frame(frame):
            return None
        index = bisect_left(recent, stamp, key=lambda heard: heard.stamp)
        return min(recent[index], recent[max(index - 1, 0)], key=lambda heard: abs(heard.stamp - stamp))

    def _put(self, transforms: list[_Heard]) -> None:
        for heard in transforms:
            self._tree.add([heard.message], heard.received)
