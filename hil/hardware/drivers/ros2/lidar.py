"""A robot's own lidar: where it is mounted, and whether its scans keep coming."""

import math
from typing import Any

from hil.hardware.drivers.ros2.poses import missing_transform
from hil.hardware.drivers.ros2.settings import Ros2Settings
from hil.hardware.readings import SENSOR_SUBJECTS, Reading, Scan
from hil.ros import cdr
from hil.ros.graph import Channel, Graph
from hil.ros.transforms import FrameTree, Transform, frame_name, scan_returns

_REMEDY = "Set `scan_topic`, or `scan_topic: false` to do without its lidar"


class RealLidar:
    def __init__(self, settings: Ros2Settings, topic: str, tree: FrameTree) -> None:
        self.channel = Channel(topic, (cdr.LASER_SCAN,), publishes=False)
        self.subject = settings.sensor_id or SENSOR_SUBJECTS[Scan]
        # A robot that steers by the forwarded scan would not see the real room without it.
        self.is_required = settings.scan_topic is not None or self.subject in settings.forward
        self.problem = f"no scan has come on {topic}. {_REMEDY}" if self.is_required else None
        self.has_guessed_mount = False
        self._settings = settings
        self._tree = tree
        self._has_tf: bool | None = None
        """Whether any node of the domain publishes static transforms. None until the lidar has been found."""
        self._scanned_at: float | None = None

    def on_graph(self, graph: Graph) -> str | None:
        if graph.types_for(self.channel):
            self._has_tf = any(port.type == cdr.TF and port.publishes and port.is_latched for port in graph.ports)
        return graph.lack_of(self.channel, _REMEDY) if self.is_required else None

    def on_pose(self, now: float) -> None:
        """The poses keep the device from going stale, so the scans must be watched here."""
        if self._scanned_at is not None and now - self._scanned_at > self._settings.stale_after:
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
        angles, ranges = scan_returns(message, mount)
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
