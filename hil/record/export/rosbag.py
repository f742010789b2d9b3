"""A recording as a ROS 2 bag. It holds no commands, so playing it cannot drive a robot.

Topics have ids in a form that ROS allows. Frames have them as they are, since TF allows any text.
"""

import math
from typing import BinaryIO, NamedTuple

from hil.core.messages import HEADING, TURN, VX, VY, VZ, Frame, Message
from hil.core.scenario import ROBOT, Entry, Scenario
from hil.core.time import to_seconds
from hil.record.export.rosbag_sensors import SensorTopics, StaticFrames, body_frame
from hil.record.reader import Recording
from hil.record.trajectories import is_evidence
from hil.ros import cdr, messages
from hil.ros.bag_writer import BagWriter
from hil.ros.occupancy import occupancy_grid
from hil.ros.topic_names import topic_parts
from hil.wire.topics import MOVE, SERVICE

_WORLD = "map"
_MAP_HEIGHT = 1.0  # metres above a floor, up to which a wall is on its map if the scenario has no robot


class WrittenBag(NamedTuple):
    messages: int
    notes: list[str]


def write_rosbag(recording: Recording, storage: BinaryIO, metadata: BinaryIO) -> WrittenBag:
    scenario = recording.scenario
    bag = BagWriter(storage)
    equipped = (entry for entry in scenario.entries if entry.kind == ROBOT or entry.sensors or entry.real_sensors)
    namespaces = topic_parts(name for entry in equipped for name in entry.names)
    static = StaticFrames(bag)
    sensors = SensorTopics(scenario, namespaces, static, bag)
    _write_maps(scenario, bag)
    for entry in scenario.entries:
        if not entry.moves:
            for name, (x, y, z, heading) in zip(entry.names, entry.starts.tolist(), strict=True):
                static.add(_WORLD, body_frame(name), messages.pose(x, y, heading, z))
    for item in recording.items(MOVE, SERVICE):
        if item.stamp_ns > bag.now_ns:  # A device's reading may come late, and the bag's time must not go back.
            static.write()
            bag.now_ns = item.stamp_ns
        if isinstance(item, Message):
            sensors.add(item)
        elif is_evidence(item) and len(item.agents) and scenario.entries[item.entry].moves:
            _write_poses(item, scenario.entries[item.entry], namespaces, bag)
    static.write()
    metadata.write(bag.finish().encode())
    return WrittenBag(bag.count, sensors.notes())


def _write_maps(scenario: Scenario, bag: BagWriter) -> None:
    """A map has the walls that the tallest robot could touch."""
    world = scenario.world
    height = max((entry.height for entry in scenario.entries if entry.kind == ROBOT), default=_MAP_HEIGHT)
    parts = topic_parts(floor.name for floor in world.floors)
    for floor in world.floors:
        topic = "/map" if floor == world.floor(None) else f"/map_{parts[floor.name]}"
        bag.write(topic, cdr.OCCUPANCY_GRID, occupancy_grid(0.0, _WORLD, world, floor.z, height), is_latched=True)


def _write_poses(frame: Frame, entry: Entry, namespaces: dict[str, str], bag: BagWriter) -> None:
    t = to_seconds(frame.stamp_ns)
    names = [entry.names[agent - entry.first] for agent in frame.agents.tolist()]
    motions = frame.motion.tolist()
    poses = [messages.pose(x, y, heading, z) for x, y, z, heading, *_ in motions]
    transforms = [
        messages.transform(t, _WORLD, body_frame(name), pose) for name, pose in zip(names, poses, strict=True)
    ]
    bag.write("/tf", cdr.TF, {"transforms": transforms})
    if entry.kind == ROBOT:
        for name, pose, motion in zip(names, poses, motions, strict=True):
            odometry = messages.odometry(t, _WORLD, body_frame(name), pose, _twist_of(motion))
            bag.write(f"/{namespaces[name]}/odom", cdr.ODOMETRY, odometry)


def _twist_of(motion: list[float]) -> cdr.Fields:
    """In the body's frame."""
    cos, sin = math.cos(motion[HEADING]), math.sin(motion[HEADING])
    ahead = cos * motion[VX] + sin * motion[VY]
    to_the_left = cos * motion[VY] - sin * motion[VX]
    return {"linear": {"x": ahead, "y": to_the_left, "z": motion[VZ]}, "angular": {"z": motion[TURN]}}
