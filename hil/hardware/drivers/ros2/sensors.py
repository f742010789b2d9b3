"""Publishes what an agent's sensors see, and the bodies around it, as ROS messages."""

import json
from collections.abc import Callable

from hil.core.images import ENCODINGS, PNG_KEYS, decode_png
from hil.core.messages import NEARBY
from hil.core.scenario import Entry
from hil.hardware.drivers.ros2.settings import Ros2Settings
from hil.hardware.readings import SENSOR_SUBJECTS, Scan
from hil.ros import cdr, messages
from hil.ros.graph import Channel, Graph


class SensorTopics:
    def __init__(self, settings: Ros2Settings, publish: Callable[[Channel, cdr.Fields], None]) -> None:
        self.graph = Graph()
        self._settings = settings
        self._publish = publish
        self._topics = {subject: settings.resolve(name) for subject, name in settings.forward.items()}
        self._lidar_heights: dict[str, float] = {}
        self._cameras: set[str] = set()
        self._static: dict[str, cdr.Fields] = {}
        """By child frame."""

    def attach(self, entry: Entry) -> None:
        if not self._topics:
            return
        # These import numba, which a host of devices otherwise does without.
        from hil.models.sensors.base import sensors_of
        from hil.models.sensors.lidar import LidarSettings
        from hil.models.sensors.view import height_of

        if SENSOR_SUBJECTS[Scan] in entry.real_sensors:
            self._lidar_heights[SENSOR_SUBJECTS[Scan]] = height_of(None, entry)
        for sensor in sensors_of(entry):
            if isinstance(sensor, LidarSettings):
                self._lidar_heights[sensor.id] = height_of(sensor, entry)
            elif sensor.type == "camera":
                self._cameras.add(sensor.id)

    def channels(self) -> list[Channel]:
        channels = [channel for subject in self._topics for channel in self._channels_of(subject).values()]
        markers = [self._markers_channel()] if self._settings.markers_topic else []
        has_frames = self._settings.role == "controller" or self._topics.keys() & {*self._lidar_heights, *self._cameras}
        return [*channels, *markers, *([self._settings.static_tf_channel(publishes=True)] if has_frames else [])]

    def set_static(self, parent: str, child: str, pose: cdr.Fields) -> None:
        """A latched topic keeps only one message, so that holds all the transforms."""
        transform = messages.transform(0.0, parent, child, pose)
        if self._static.get(child) != transform:
            self._static[child] = transform
            self._publish(self._settings.static_tf_channel(publishes=True), {"transforms": self._static.values()})

    def forward(self, subject: str, reading: messages.Reading, t: float, base: str) -> None:
        """`t` is the reading's time on the receiver's clock. A mind's message in a sensor's name is left out."""
        if subject == NEARBY:
            if "bodies" in reading and self.graph.types_for(self._markers_channel()):
                self._publish(self._markers_channel(), messages.markers(t, base, reading["bodies"]))
            return
        channels = self._channels_of(subject)
        frame = f"{base}_{subject}"
        if subject in self._lidar_heights:
            if "source" in reading:
                x, y = reading["origin"]
                self.set_static(base, frame, messages.pose(x, y, 0.0, self._lidar_heights[subject]))
                self._publish(channels[""], messages.laser_scan(t, frame, reading))
        elif subject in self._cameras:
            if "source" in reading:
                self.set_static(base, frame, messages.optical_pose(reading))
                self._publish(channels["camera_info"], messages.camera_info(t, frame, reading))
                for name, key in PNG_KEYS.items():
                    self._publish(channels[name], messages.image(t, frame, decode_png(reading[key]), ENCODINGS[name]))
        else:
            self._publish(channels[""], {"data": json.dumps(reading)})

    def _markers_channel(self) -> Channel:
        return Channel(self._settings.forwarded()[NEARBY], (cdr.MARKERS,), publishes=True, depth=1)

    def _channels_of(self, subject: str) -> dict[str, Channel]:
        topic = self._topics[subject]
        if subject in self._cameras:
            types = dict.fromkeys(PNG_KEYS, cdr.IMAGE) | {"camera_info": cdr.CAMERA_INFO}
            return {name: Channel(f"{topic}/{name}", (kind,), publishes=True, depth=2) for name, kind in types.items()}
        return {"": Channel(topic, (cdr.LASER_SCAN if subject in self._lidar_heights else cdr.STRING,), publishes=True)}
