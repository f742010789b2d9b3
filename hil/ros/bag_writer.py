"""Writes a rosbag2: its MCAP file, and the text of its metadata.yaml.

The metadata has version 5, which is Humble's. Later releases of ROS 2 read earlier versions, but not the reverse.
"""

import io
from collections import Counter
from typing import Any, BinaryIO

from mcap.writer import Writer
from ruamel.yaml import YAML

from hil.ros.cdr import Fields, encode, typestore

PROFILE = "ros2"
LIBRARY = "hil export"
METADATA_FILE = "metadata.yaml"
STORAGE_FILE = "hil_0.mcap"
BODY_FRAME = "base_link"  # as in REP 105

_HEADING = "# Written by hil export.\n"
_VERSION = 5
# The values of rmw's enumerations.
_KEEP_LAST = 1
_RELIABLE = 1
_TRANSIENT_LOCAL = 1
_VOLATILE = 2
_AUTOMATIC = 1


class BagWriter:
    def __init__(self, file: BinaryIO) -> None:
        self.now_ns = 0
        """The time at which the next messages are played. The bag begins at 0."""
        self._writer = Writer(file)
        self._writer.start(PROFILE, LIBRARY)
        self._schemas: dict[str, int] = {}
        self._channels: dict[str, int] = {}
        self._topics: list[dict[str, str]] = []
        self._counts: Counter[str] = Counter()
        self._end_ns = 0

    @property
    def count(self) -> int:
        return self._counts.total()

    def write(self, topic: str, kind: str, fields: Fields, *, is_latched: bool = False) -> None:
        data = encode(kind, fields)
        if topic not in self._channels:
            self._add_topic(topic, kind, is_latched)
        self._writer.add_message(self._channels[topic], self.now_ns, data, self.now_ns)
        self._counts[topic] += 1
        self._end_ns = self.now_ns

    def finish(self) -> str:
        """Returns the text of the metadata file."""
        metadata = {
            "version": _VERSION,
            "storage_identifier": "mcap",
            **self._extent(),
            "topics_with_message_count": [
                {"topic_metadata": topic, "message_count": self._counts[topic["name"]]} for topic in self._topics
            ],
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [STORAGE_FILE],
            "files": [{"path": STORAGE_FILE, **self._extent()}],
        }
        # A reader of the MCAP file alone needs the version, to know how the QoS is written.
        self._writer.add_metadata("rosbag2", {"serialized_metadata": _as_yaml(metadata)})
        self._writer.finish()  # type: ignore[no-untyped-call]
        return _HEADING + _as_yaml({"rosbag2_bagfile_information": metadata})

    def _add_topic(self, topic: str, kind: str, is_latched: bool) -> None:
        if kind not in self._schemas:
            definition, _ = typestore().generate_msgdef(kind, ros_version=2)
            self._schemas[kind] = self._writer.register_schema(kind, "ros2msg", definition.encode())
        qos = {"offered_qos_profiles": _offered_qos(is_latched)}
        self._channels[topic] = self._writer.register_channel(topic, "cdr", self._schemas[kind], qos)
        self._topics.append({"name": topic, "type": kind, "serialization_format": "cdr", **qos})

    def _extent(self) -> dict[str, Any]:
        return {
            "starting_time": {"nanoseconds_since_epoch": 0},
            "duration": {"nanoseconds": self._end_ns},
            "message_count": self.count,
        }


def _offered_qos(is_latched: bool) -> str:
    """Reliable, which every subscriber can match. A duration of zero is the middleware's default, which is no limit."""
    profile = {
        "history": _KEEP_LAST,
        "depth": 1 if is_latched else 100,
        "reliability": _RELIABLE,
        "durability": _TRANSIENT_LOCAL if is_latched else _VOLATILE,
        "deadline": {"sec": 0, "nsec": 0},
        "lifespan": {"sec": 0, "nsec": 0},
        "liveliness": _AUTOMATIC,
        "liveliness_lease_duration": {"sec": 0, "nsec": 0},
        "avoid_ros_namespace_conventions": False,
    }
    return _as_yaml([profile])


def _as_yaml(data: object) -> str:
    yaml = YAML(typ="safe")
    yaml.default_flow_style = False
    text = io.StringIO()
    yaml.dump(data, text)
    return text.getvalue()
