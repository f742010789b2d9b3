"""A recording in Foxglove's well-known schemas, so that its 3D, plot and log panels need no converter.

After a seek Foxglove reads only each topic's latest message, so every scene update and every set of transforms here is
complete by itself. Nested messages are given as dicts, which protobuf checks but its stubs do not describe.
"""

import itertools
import json
import math
from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np
from foxglove_schemas_protobuf.CameraCalibration_pb2 import CameraCalibration
from foxglove_schemas_protobuf.FrameTransforms_pb2 import FrameTransforms
from foxglove_schemas_protobuf.Log_pb2 import Log
from foxglove_schemas_protobuf.PointCloud_pb2 import PointCloud
from foxglove_schemas_protobuf.RawImage_pb2 import RawImage
from foxglove_schemas_protobuf.SceneUpdate_pb2 import SceneUpdate
from mcap.writer import Writer
from mcap_protobuf.schema import register_schema

from hil.core.arrays import Floats
from hil.core.geometry.shape import Shape
from hil.core.geometry.terrain import Terrain
from hil.core.images import ENCODINGS, optical_rotation, without_images
from hil.core.messages import HEADING, Frame, Message, Source
from hil.core.scenario import Entry, Scenario
from hil.core.scene import Scene, SceneBuilder
from hil.core.time import MILLISECOND, SECOND, to_ns
from hil.record.events import EVENT_FAMILIES, Event, EventDetector
from hil.record.export.cameras import Calibration, CameraImages, camera_images
from hil.record.reader import Recording
from hil.record.scans import measured_at_ns, scan_points
from hil.record.schemas import schema_of
from hil.record.trajectories import is_evidence
from hil.wire import topics

_WORLD = "world"
_SCENE_INTERVAL_NS = 100 * MILLISECOND
_THICKNESS = 0.05  # metres, of a wall as it is drawn
_COLOURS = {
    "wall": {"r": 0.6, "g": 0.6, "b": 0.6, "a": 0.5},
    "door": {"r": 0.0, "g": 0.62, "b": 0.45, "a": 0.8},
    "robot": {"r": 0.9, "g": 0.5, "b": 0.0, "a": 1.0},
    "other": {"r": 0.34, "g": 0.6, "b": 0.9, "a": 1.0},
    "mark": {"r": 1.0, "g": 1.0, "b": 1.0, "a": 1.0},
}
_LEVELS = {"warning": Log.WARNING, "error": Log.ERROR}
_XY: Any = [{"name": name, "offset": 4 * index, "type": "FLOAT32"} for index, name in enumerate("xy")]


def write_foxglove(recording: Recording, file: BinaryIO) -> int:
    """Returns how many messages there are."""
    scenario = recording.scenario
    output = _Output(file)
    scene_builder = SceneBuilder(scenario)
    detector = EventDetector(scenario)
    scene_writer = _SceneWriter(scenario, output)
    transforms = _Transforms(scenario, output)
    due_ns = 0
    for stream, payload, item, _ in recording.packets(*EVENT_FAMILIES):
        if item.stamp_ns > output.now_ns:  # The instant before is complete.
            transforms.write()
            if item.stamp_ns > due_ns:
                scene = scene_builder.scene(output.now_ns)
                scene_writer.show(scene)
                transforms.keep_only(scene.agents.tolist())
                due_ns = output.now_ns + _SCENE_INTERVAL_NS
        is_log = topics.is_log(stream)
        output.now_ns = max(output.now_ns, item.stamp_ns)
        output.log(detector.add(item, is_log))
        if not is_log:
            scene_builder.add(item)
        if is_evidence(item) and len(item.agents):
            transforms.add(item)
        elif isinstance(item, Message) and not is_log:
            _write_service_message(stream, payload, item, output)
    transforms.write()
    output.log(detector.finish())
    scene_writer.show(scene_builder.scene(output.now_ns))
    return output.finish()


class _Output:
    def __init__(self, file: BinaryIO) -> None:
        self.now_ns = 0
        self._count = 0
        self._writer = Writer(file)
        self._writer.start(library="hil")
        self._channels: dict[str, int] = {}

    def write(self, topic: str, message: Any) -> None:
        if topic not in self._channels:
            schema = register_schema(self._writer, type(message))
            self._channels[topic] = self._writer.register_channel(topic, "protobuf", schema)
        self._add(topic, message.SerializeToString())

    def write_json(self, stream: str, payload: bytes) -> None:
        topic = f"/{stream}"
        if topic not in self._channels:
            name, data = schema_of(stream)
            schema = self._writer.register_schema(name, "jsonschema", data)
            self._channels[topic] = self._writer.register_channel(topic, "json", schema)
        self._add(topic, payload)

    def log(self, events: Iterable[Event]) -> None:
        for event in events:
            if event.subject == "log":
                level = _LEVELS.get(event.status, Log.INFO)
                text = event.detail
            else:
                level = Log.INFO
                text = str(event)
            self.write("/log", Log(timestamp=_time(to_ns(event.t)), level=level, name=event.agent, message=text))

    def finish(self) -> int:
        self._writer.finish()  # type: ignore[no-untyped-call]
        return self._count

    def _add(self, topic: str, data: bytes) -> None:
        self._writer.add_message(self._channels[topic], self.now_ns, data, self.now_ns)
        self._count += 1


class _Transforms:
    """Writes one message for each instant: the new poses, and the last pose of every other body with its own stamp."""

    def __init__(self, scenario: Scenario, output: _Output) -> None:
        self._scenario = scenario
        self._output = output
        self._latest: dict[int, tuple[int, Any]] = {}
        """By agent: the stamp and the transform."""
        self._new = FrameTransforms()
        self._renewed: set[int] = set()
        fixed = FrameTransforms()
        for entry in scenario.entries:
            if not entry.moves:
                fixed.MergeFrom(_transforms(scenario, entry.agents, entry.starts, 0))
        if fixed.transforms:
            output.write("/tf_static", fixed)

    def add(self, frame: Frame) -> None:
        agents = frame.agents.tolist()
        message = _transforms(self._scenario, agents, frame.motion, frame.stamp_ns)
        self._new.MergeFrom(message)
        for agent, transform in zip(agents, message.transforms, strict=True):
            if agent not in self._latest or frame.stamp_ns >= self._latest[agent][0]:
                self._latest[agent] = (frame.stamp_ns, transform)
                self._renewed.add(agent)

    def keep_only(self, agents: list[int]) -> None:
        self._latest = {agent: self._latest[agent] for agent in agents if agent in self._latest}

    def write(self) -> None:
        if self._new.transforms:
            self._new.transforms.extend(self._latest[agent][1] for agent in sorted(self._latest.keys() - self._renewed))
            self._output.write("/tf", self._new)
            self._new = FrameTransforms()
            self._renewed.clear()


class _SceneWriter:
    """Draws the world once, and the doors and the bodies when they change. Transforms move the bodies."""

    def __init__(self, scenario: Scenario, output: _Output) -> None:
        self._scenario = scenario
        self._output = output
        self._terrain = Terrain(scenario.world)
        self._doors: dict[str, float] = {}
        self._drawn: dict[int, list[tuple[int, bool]]] = {}
        """By entry: each agent that was drawn, and whether it was drawn as stale."""
        output.write("/walls", SceneUpdate(entities=[self._panels("wall", scenario.world.walls)]))

    def show(self, scene: Scene) -> None:
        if scene.doors != self._doors:
            self._doors = scene.doors
            leaves = self._terrain.leaves(np.arange(len(scene.doors)), np.array([*scene.doors.values()]))
            self._output.write("/doors", SceneUpdate(entities=[self._panels("door", leaves)]))
        everyone = list(zip(scene.agents.tolist(), (scene.sources == Source.STALE).tolist(), strict=True))
        for entry in self._scenario.entries:
            members = everyone[slice(*scene.agents.searchsorted([entry.first, entry.agents.stop]))]
            if members != self._drawn.get(entry.number, []):
                self._drawn[entry.number] = members
                clear: Any = {"timestamp": _time(self._output.now_ns), "type": "ALL"}
                bodies = [self._body(entry, *member) for member in members]
                self._output.write(f"/agents/{entry.id}", SceneUpdate(deletions=[clear], entities=bodies))

    def _panels(self, kind: str, walls: Floats) -> Any:
        cubes = [
            {
                "pose": _pose((x1 + x2) / 2, (y1 + y2) / 2, (bottom + top) / 2, math.atan2(y2 - y1, x2 - x1)),
                "size": {"x": math.hypot(x2 - x1, y2 - y1), "y": _THICKNESS, "z": top - bottom},
                "color": _COLOURS[kind],
            }
            for x1, y1, x2, y2, bottom, top in walls.tolist()
        ]
        return {"timestamp": _time(self._output.now_ns), "frame_id": _WORLD, "id": kind, "cubes": cubes}

    def _body(self, entry: Entry, agent: int, is_stale: bool) -> Any:
        name = self._scenario.names[agent]
        radius, height = entry.radius, entry.height
        label = name
        if is_stale:
            label += " (stale)"
        elif entry.real:
            label += " (measured)"
        colour = _COLOURS.get(entry.kind, _COLOURS["other"])
        if entry.footprint:
            solid = {"triangles": [{"pose": _pose(0, 0, 0), "points": _prism(entry.shape, height), "color": colour}]}
        else:
            solid = {"cylinders": [_cylinder(radius, height) | {"color": colour}]}
        nose = {"shaft_length": radius, "shaft_diameter": radius / 5, "head_length": radius / 2}
        text = {"pose": _pose(0, 0, height + 0.3), "billboard": True, "font_size": 0.2, "text": label}
        return {
            "timestamp": _time(self._output.now_ns),
            "frame_id": _coordinate_frame(name),
            "frame_locked": True,
            "id": name,
            **solid,
            "arrows": [{"pose": _pose(0, 0, height), **nose, "head_diameter": radius / 2, "color": _COLOURS["mark"]}],
            "texts": [text | {"color": _COLOURS["mark"]}] if len(entry.names) == 1 or is_stale else [],
        }


def _cylinder(radius: float, height: float) -> dict[str, Any]:
    size = {"x": 2 * radius, "y": 2 * radius, "z": height}
    return {"pose": _pose(0, 0, height / 2), "size": size, "bottom_scale": 1, "top_scale": 1}


def _prism(shape: Shape, height: float) -> list[dict[str, float]]:
    """The corners of the surface's triangles, which are counter-clockwise as seen from outside."""
    points = []
    for part in shape.parts:
        first, *others = part.tolist()
        for second, third in itertools.pairwise(others):
            points += [(*first, height), (*second, height), (*third, height)]
            points += [(*first, 0.0), (*third, 0.0), (*second, 0.0)]
    for start, end in itertools.pairwise([*shape.footprint, shape.footprint[0]]):
        points += [(*start, 0.0), (*end, 0.0), (*end, height)]
        points += [(*start, 0.0), (*end, height), (*start, height)]
    return [{"x": x, "y": y, "z": z} for x, y, z in points]


def _transforms(scenario: Scenario, agents: Iterable[int], poses: Floats, stamp_ns: int) -> FrameTransforms:
    message = FrameTransforms()
    seconds, nanos = divmod(stamp_ns, SECOND)
    for agent, (x, y, z, heading) in zip(agents, poses[:, : HEADING + 1].tolist(), strict=True):
        # There are millions of these, and setting fields is several times faster than passing dicts.
        each = message.transforms.add(parent_frame_id=_WORLD, child_frame_id=_coordinate_frame(scenario.names[agent]))
        stamp = each.timestamp
        stamp.seconds, stamp.nanos = seconds, nanos
        position = each.translation
        position.x, position.y, position.z = x, y, z
        rotation = each.rotation
        rotation.z, rotation.w = math.sin(heading / 2), math.cos(heading / 2)
    return message


def _write_service_message(stream: str, payload: bytes, message: Message, output: _Output) -> None:
    if (cloud := _scan(message)) is not None:
        output.write(f"/scan/{message.sender}/{message.subject}", cloud)
    elif (images := camera_images(message)) is not None:
        _write_images(images, output)
        # No well-known schema has a place for the legend, so the rest of the message stays as JSON.
        rest = json.loads(payload) | {"body": without_images(message.body)}
        output.write_json(stream, json.dumps(rest).encode())
    else:
        output.write_json(stream, payload)


def _write_images(images: CameraImages, output: _Output) -> None:
    """The transform and the calibration come with every image, since a change of mode can change them."""
    message, camera = images.message, images.calibration
    topic = f"/camera/{message.sender}/{message.subject}"
    body_frame = _coordinate_frame(message.sender)
    optical_frame = f"{body_frame}/{message.subject}"
    timestamp = _time(measured_at_ns(message))
    transform: Any = {"timestamp": timestamp, "parent_frame_id": body_frame, "child_frame_id": optical_frame}
    output.write(f"{topic}/tf", FrameTransforms(transforms=[transform | _optical_pose(camera)]))
    header: Any = {"timestamp": timestamp, "frame_id": optical_frame, "width": camera.width, "height": camera.height}
    matrix = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
    matrices = {"K": matrix.ravel(), "R": np.eye(3).ravel(), "P": (matrix @ np.eye(3, 4)).ravel()}
    calibration = CameraCalibration(**header, **matrices, distortion_model="plumb_bob", D=[0.0] * 5)
    output.write(f"{topic}/calibration", calibration)
    for name, pixels in images.pixels.items():
        data = pixels.astype("<u2").tobytes()
        output.write(f"{topic}/{name}", RawImage(**header, encoding=ENCODINGS[name], step=2 * camera.width, data=data))


def _optical_pose(camera: Calibration) -> dict[str, Any]:
    """On the body."""
    translation = {"x": camera.origin[0], "y": camera.origin[1], "z": camera.origin_z}
    return {"translation": translation, "rotation": optical_rotation(camera.angle)}


def _scan(message: Message) -> PointCloud | None:
    """A lidar scan as a point cloud. LaserScan needs evenly spaced beams, which a real lidar does not have."""
    if (points := scan_points(message)) is None:
        return None
    header = {
        "timestamp": _time(measured_at_ns(message)),
        "frame_id": _coordinate_frame(message.sender),
        "pose": _pose(0, 0, 0),
    }
    return PointCloud(**header, point_stride=8, fields=_XY, data=points.astype("<f4").tobytes())


def _coordinate_frame(agent: str) -> str:
    return f"agent/{agent}"


def _pose(x: float, y: float, z: float, heading: float = 0.0) -> dict[str, Any]:
    orientation = {"z": math.sin(heading / 2), "w": math.cos(heading / 2)}
    return {"position": {"x": x, "y": y, "z": z}, "orientation": orientation}


def _time(t_ns: int) -> Any:
    return {"seconds": t_ns // SECOND, "nanos": t_ns % SECOND}
