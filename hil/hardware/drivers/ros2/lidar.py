"""A robot's own lidar: where it is mounted, and whether its scans keep coming."""

import math
from typing import Any

from hil.core.geometry.shape import Shape
from hil.hardware.drivers.ros2.poses import missing_transform
from hil.hardware.drivers.ros2.settings import Ros2Settings
from hil.hardware.readings import SENSOR_SUBJECTS, Reading, Scan
from hil.ros import cdr
from hil.ros.graph import Channel, Graph
from hil.ros.transforms import FrameTree, Transform, frame_name, scan_returns, seconds_of

_REMEDY = "Set `scan_topic`, or `scan_topic: false` to do without its lidar"
_JUST_OUTSIDE = 0.01  # metres. The gate takes a return within the outline for the body itself.


class RealLidar:
    def __init__(self, settings: Ros2Settings, topic: str, tree: FrameTree) -> None:
        self.channel = Channel(topic, (cdr.LASER_SCAN,), publishes=False)
        self.subject = settings.sensor_id or SENSOR_SUBJECTS[Scan]
        # A robot that steers by the forwarded scan would not see the real room without it.
        self.is_required = settings.scan_topic is not None or self.subject in settings.forward
        self._no_scan = f"no scan has come on {topic}. {_REMEDY}"
        self.problem = self._no_scan if self.is_required else None
        self.shape: Shape | None = None
        """The outline of the body. A probe has none."""
        self.has_guessed_mount = False
        self._settings = settings
        self._tree = tree
        self._has_tf: bool | None = None
        """Whether any node of the domain publishes static transforms. None until the lidar has been found."""
        self._scanned_at: float | None = None
        """The time of the last scan or, before the first, that at which the lidar was found."""
        self._stamp = 0.0

    def on_graph(self, graph: Graph, is_at_start: bool, now: float) -> str | None:
        """A lidar that is there at the start must scan before the robot may. One that is found later gets some time."""
        if graph.types_for(self.channel):
            if self._scanned_at is None:
                self._scanned_at = now
                self.problem = self._no_scan if is_at_start else self.problem
            self._has_tf = any(port.type == cdr.TF and port.publishes and port.is_latched for port in graph.ports)
        return graph.lack_of(self.channel, _REMEDY) if self.is_required else None

    def on_pose(self, now: float) -> None:
        """The poses keep the device from going stale, so the scans must be watched here."""
        if self._scanned_at is not None and now - self._scanned_at > self._settings.stale_after and not self.problem:
            self.problem = f"no scan has come on {self.channel.topic} for {self._settings.stale_after:g} s"

    def restart_timer(self, now: float) -> None:
        if self._scanned_at is not None:
            self._scanned_at = now

    def add(self, message: Any, base: str, now: float) -> list[Reading]:
        if self._has_tf is None:
            return []
        frame = frame_name(message.header.frame_id)
        if (mount := self._mount(base, frame)) is None:
            lack = missing_transform(self._tree, self._settings.static_tf_channel(False).topic, base, frame)
            self.problem = f"{lack}. Set `tf_topic`, `base_frame` or `scan_mount`"
            return []
        stamp = seconds_of(message.header.stamp)
        if stamp and stamp == self._stamp:  # A timer that repeats a frozen scan must not keep it from going stale.
            return []
        self._stamp = stamp
        angles, ranges, is_too_near = scan_returns(message, mount)
        if self.shape is not None:
            for beam in is_too_near.nonzero()[0].tolist():  # It may be anywhere up to the body.
                ranges[beam] = min(ranges[beam], abs(self.shape.rim(0.0, 0.0, angles[beam])) + _JUST_OUTSIDE)
        self.problem = None
        self._scanned_at = now
        return [Scan(tuple(angles.tolist()), tuple(ranges.tolist()))]

    def _mount(self, base: str, frame: str) -> Transform | None:
        if self._settings.scan_mount is not None:
            x, y, heading = self._settings.scan_mount
            return Transform(x, y, qz=math.sin(heading / 2), qw=math.cos(heading / 2))
        if (found := self._tree.lookup(base, frame)) is not None:
            return found[0]
        if self._has_tf:
            return None
        self.has_guessed_mount = True
        return Transform()
