"""Poses in three dimensions, and the tree of frames that TF describes. The messages may be of ROS 1 or ROS 2."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from hil.core.arrays import Flags, Floats
from hil.core.settings import FARTHEST

_MOST_FRAMES = 10_000
_UNIT_TOLERANCE = 0.1  # by which a quaternion's length may differ from 1


class Transform(NamedTuple):
    """A position, and a rotation as a unit quaternion."""

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    qx: float = 0.0
    qy: float = 0.0
    qz: float = 0.0
    qw: float = 1.0

    @classmethod
    def of(cls, position: Any, rotation: Any) -> "Transform":
        """Builds a transform from a message's position and orientation. Raises ValueError if they are invalid."""
        point = (position.x, position.y, position.z)
        quaternion = (rotation.x, rotation.y, rotation.z, rotation.w)
        length = math.hypot(*quaternion)
        if not math.hypot(*point) <= FARTHEST:
            raise ValueError("a position that is not finite, or too far away")
        if not abs(length - 1) <= _UNIT_TOLERANCE:
            raise ValueError("an orientation that is not a unit quaternion")
        return cls(*point, *(each / length for each in quaternion))

    @property
    def heading(self) -> float:
        """The direction of the x axis, as seen from above."""
        _, _, _, x, y, z, w = self
        return math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))

    def then(self, inner: "Transform") -> "Transform":
        """The pose that `inner` has within this one."""
        _, _, _, x, y, z, w = self
        _, _, _, a, b, c, d = inner
        rotation = (
            w * a + x * d + y * c - z * b,
            w * b - x * c + y * d + z * a,
            w * c + x * b - y * a + z * d,
            w * d - x * a - y * b - z * c,
        )
        return Transform(*self.apply(inner.x, inner.y, inner.z), *rotation)

    def inverse(self) -> "Transform":
        back = Transform(0.0, 0.0, 0.0, -self.qx, -self.qy, -self.qz, self.qw)
        return back.then(Transform(-self.x, -self.y, -self.z))

    def apply(self, px: Any, py: Any, pz: Any) -> tuple[Any, Any, Any]:
        """Where a point of this frame is in its parent. The coordinates may be arrays."""
        _, _, _, x, y, z, w = self
        tx, ty, tz = 2 * (y * pz - z * py), 2 * (z * px - x * pz), 2 * (x * py - y * px)
        return (
            self.x + px + w * tx + y * tz - z * ty,
            self.y + py + w * ty + z * tx - x * tz,
            self.z + pz + w * tz + x * ty - y * tx,
        )


class Edge(NamedTuple):
    """Where a frame is in its parent."""

    parent: str
    transform: Transform
    stamp: float
    heard_at: float
    """Infinite for a static transform, which does not age."""


class FrameTree:
    """Keeps the latest transform of each frame."""

    def __init__(self) -> None:
        self._edges: dict[str, Edge] = {}

    @property
    def frames(self) -> list[str]:
        return sorted({*self._edges, *(edge.parent for edge in self._edges.values())})

    def add(self, transforms: Iterable[Any], heard_at: float) -> None:
        """Add those of a TFMessage. If one is unusable, this adds none and raises ValueError."""
        edges = {
            frame_name(each.child_frame_id): Edge(
                frame_name(each.header.frame_id),
                Transform.of(each.transform.translation, each.transform.rotation),
                seconds_of(each.header.stamp),
                heard_at,
            )
            for each in transforms
        }
        if len(self._edges) + len(edges.keys() - self._edges.keys()) > _MOST_FRAMES:
            raise ValueError(f"a transform beyond the limit of {_MOST_FRAMES:,} frames")
        self._edges |= edges

    def lookup(self, parent: str, child: str) -> tuple[Transform, list[Edge]] | None:
        """Where `child` is in `parent`, and the edges that say so, from the child on. None if they are not joined."""
        up, down = self._ancestors(child), self._ancestors(parent)
        if up[-1] != down[-1]:
            return None
        shared = set(up) & set(down)
        rising, falling = ([self._edges[name] for name in names if name not in shared] for names in (up, down))
        transform = _chained(falling).inverse().then(_chained(rising)) if falling else _chained(rising)
        return transform, [*rising, *reversed(falling)]

    def _ancestors(self, frame: str) -> list[str]:
        """The frames from this one up to its root. A loop in the tree ends the list."""
        names = {frame: None}
        while (edge := self._edges.get(frame)) is not None and edge.parent not in names:
            frame = edge.parent
            names[frame] = None
        return list(names)


def frame_name(frame_id: str) -> str:
    """ROS 1 allowed a leading slash, which means nothing."""
    return frame_id.removeprefix("/")


def seconds_of(stamp: Any) -> float:
    return float(stamp.sec + stamp.nanosec / 1e9)


def pose_of(message: Any) -> Transform:
    """The pose in an Odometry, a PoseStamped or a PoseWithCovarianceStamped. Raises ValueError if it is invalid."""
    pose = getattr(message.pose, "pose", message.pose)
    return Transform.of(pose.position, pose.orientation)


def scan_returns(scan: Any, mount: Transform) -> tuple[Floats, Floats, Flags]:
    """The angles and ranges of a LaserScan's returns, seen from above in the frame in which the lidar is at `mount`.

    The flags mark returns that were too near to be measured, which are put at the lidar's least range.
    Raises ValueError for a scan whose angles or limits are impossible.
    """
    if not (math.isfinite(scan.angle_min) and 0 < abs(scan.angle_increment) < math.tau):
        raise ValueError("a scan with impossible angles")
    if not (len(scan.ranges) and 0 <= scan.range_min < scan.range_max):
        raise ValueError("a scan without ranges, or with an impossible `range_min` or `range_max`")
    with np.errstate(invalid="ignore"):  # A signalling NaN warns when it is converted.
        ranges = np.asarray(scan.ranges, np.float64)
    if np.isnan(ranges).all():  # In REP 117, NaN is a failed measurement, and not free space.
        raise ValueError("a scan in which every beam has failed")
    is_too_near = ranges == -math.inf
    is_measured = (ranges > 0) & (ranges >= scan.range_min) & (ranges < min(scan.range_max, FARTHEST))
    beams = np.flatnonzero(is_measured | is_too_near)
    ranges = np.where(is_too_near, scan.range_min, ranges)
    angles = scan.angle_min + scan.angle_increment * beams
    x, y, _ = mount.apply(ranges[beams] * np.cos(angles), ranges[beams] * np.sin(angles), 0.0)
    return np.arctan2(y, x), np.hypot(x, y), is_too_near[beams]


def _chained(edges: list[Edge]) -> Transform:
    """`edges` lead from a frame up to one of its ancestors."""
    transform = Transform()
    for edge in edges:
        transform = edge.transform.then(transform)
    return transform
