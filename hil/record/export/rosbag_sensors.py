"""The scans and images in an exported bag, and the static frames in which they lie."""

from collections import Counter, defaultdict
from typing import Annotated, NamedTuple

import pydantic
from pydantic import Field, FiniteFloat

from hil.core.beams import is_measured
from hil.core.images import ENCODINGS
from hil.core.messages import Message
from hil.core.scenario import Entry, Scenario
from hil.core.time import to_seconds
from hil.models.sensors.mounts import Mount, mounts_of
from hil.models.sensors.view import height_of
from hil.record.export.cameras import CameraImages, camera_images
from hil.record.scans import measured_at_ns
from hil.ros import cdr, messages
from hil.ros.bag_writer import BODY_FRAME, BagWriter
from hil.ros.topic_names import topic_parts

_Float32 = Annotated[float, Field(gt=-1e30, lt=1e30)]


class _Scan(pydantic.BaseModel):
    origin: tuple[FiniteFloat, FiniteFloat] = (0.0, 0.0)
    mode: str = ""
    angle_min: _Float32
    angle_increment: _Float32
    range_max: _Float32
    ranges: Annotated[list[_Float32], Field(min_length=1)]


class _Sensors(NamedTuple):
    """Those of one entry, by id."""

    mounts: dict[str, Mount]
    topic_parts: dict[str, str]

    @classmethod
    def of(cls, entry: Entry) -> "_Sensors":
        """A user's own type of sensor is known only by an `id` in the scenario, since its code is not imported."""
        mounts = mounts_of(entry)
        named = (part.settings["id"] for part in entry.sensors if "id" in part.settings)
        return cls(mounts, topic_parts([*mounts, *named, *entry.real_sensors], reserved=["odom"]))


def body_frame(agent: str) -> str:
    return f"{agent}/{BODY_FRAME}"


class StaticFrames:
    """A subscriber that joins late gets only the last message of /tf_static, so each message has all frames so far."""

    def __init__(self, bag: BagWriter) -> None:
        self._bag = bag
        self._transforms: list[cdr.Fields] = []
        self._written = 0

    def add(self, parent: str, child: str, placed: cdr.Fields) -> None:
        self._transforms.append(messages.transform(0.0, parent, child, placed))

    def write(self) -> None:
        if len(self._transforms) > self._written:
            self._bag.write("/tf_static", cdr.TF, {"transforms": self._transforms}, is_latched=True)
            self._written = len(self._transforms)


class SensorTopics:
    def __init__(self, scenario: Scenario, namespaces: dict[str, str], static: StaticFrames, bag: BagWriter) -> None:
        self._namespaces = namespaces
        self._static = static
        self._bag = bag
        self._entries = {name: scenario.entry_of_name(name) for name in namespaces}
        self._sensors = [_Sensors.of(entry) for entry in scenario.entries]
        self._places: defaultdict[tuple[str, str], list[cdr.Fields]] = defaultdict(list)
        self._dropped: Counter[str] = Counter()

    def add(self, message: Message) -> None:
        """Only the subjects of an agent's sensors count, since a mind's own message may have the same keys."""
        entry = self._entries.get(message.sender)
        if entry is None or message.subject not in self._sensors[entry.number].topic_parts:
            return
        topic = f"/{self._namespaces[message.sender]}/{self._sensors[entry.number].topic_parts[message.subject]}"
        if images := camera_images(message):
            self._write_images(topic, images)
        elif b'"ranges"' in message.json:
            self._write_scan(topic, message, entry)

    def notes(self) -> list[str]:
        return [
            f"Readings for {topic} that are no scans with evenly spaced beams were left out ({count:,} in all)."
            for topic, count in self._dropped.items()
        ]

    def _write_scan(self, topic: str, message: Message, entry: Entry) -> None:
        try:
            scan = _Scan.model_validate_json(message.json)
        except pydantic.ValidationError:
            self._dropped[topic] += 1
            return
        mount = self._sensors[entry.number].mounts.get(message.subject)
        if mount is not None and is_measured(message.json):
            topic += "/measured"  # Its simulated twin publishes the merged scan under the same id.
        height = height_of(mount.modes.get(scan.mode) if mount else None, entry)
        frame = self._frame_of(message, messages.pose(*scan.origin, 0.0, height))
        t = to_seconds(measured_at_ns(message))
        self._bag.write(topic, cdr.LASER_SCAN, messages.laser_scan(t, frame, vars(scan)))

    def _write_images(self, topic: str, images: CameraImages) -> None:
        """ROS looks for an image's `camera_info` beside it."""
        camera = vars(images.calibration)
        frame = self._frame_of(images.message, messages.optical_pose(camera))
        t = to_seconds(measured_at_ns(images.message))
        self._bag.write(f"{topic}/camera_info", cdr.CAMERA_INFO, messages.camera_info(t, frame, camera))
        for name, pixels in images.pixels.items():
            self._bag.write(f"{topic}/{name}", cdr.IMAGE, messages.image(t, frame, pixels, ENCODINGS[name]))

    def _frame_of(self, message: Message, place: cdr.Fields) -> str:
        """A static frame must not move, so a mode that mounts a sensor elsewhere gets a frame of its own."""
        places = self._places[message.sender, message.subject]
        is_new = place not in places
        if is_new:
            places.append(place)
        number = places.index(place) + 1
        frame = f"{message.sender}/{message.subject}"
        if number > 1 or message.subject == BODY_FRAME:
            frame += f"/{number}"
        if is_new:
            self._static.add(body_frame(message.sender), frame, place)
        return frame
