"""A node on Cyclone DDS, with that library's own serializer, because the builds of rclpy for the tests lack tf2_msgs.

It prints the transforms that it hears. With the argument `robot` it stands at (3, 2) in its
map, facing along y. Its lidar is upside down, 0.2 m ahead, and sees one point 2 m to its own left.
"""

import json
import math
import sys
import time
from dataclasses import asdict, dataclass

from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.idl import IdlStruct
from cyclonedds.idl.types import float32, float64, int32, sequence, uint32
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic


@dataclass
class Time(IdlStruct, typename="builtin_interfaces::msg::dds_::Time_"):
    sec: int32
    nanosec: uint32


@dataclass
class Header(IdlStruct, typename="std_msgs::msg::dds_::Header_"):
    stamp: Time
    frame_id: str


@dataclass
class Vector3(IdlStruct, typename="geometry_msgs::msg::dds_::Vector3_"):
    x: float64
    y: float64
    z: float64


@dataclass
class Quaternion(IdlStruct, typename="geometry_msgs::msg::dds_::Quaternion_"):
    x: float64
    y: float64
    z: float64
    w: float64


@dataclass
class Transform(IdlStruct, typename="geometry_msgs::msg::dds_::Transform_"):
    translation: Vector3
    rotation: Quaternion


@dataclass
class TransformStamped(IdlStruct, typename="geometry_msgs::msg::dds_::TransformStamped_"):
    header: Header
    child_frame_id: str
    transform: Transform


@dataclass
class TFMessage(IdlStruct, typename="tf2_msgs::msg::dds_::TFMessage_"):
    transforms: sequence[TransformStamped]


@dataclass
class LaserScan(IdlStruct, typename="sensor_msgs::msg::dds_::LaserScan_"):
    header: Header
    angle_min: float32
    angle_max: float32
    angle_increment: float32
    time_increment: float32
    scan_time: float32
    range_min: float32
    range_max: float32
    ranges: sequence[float32]
    intensities: sequence[float32]


def header(frame):
    return Header(Time(*divmod(time.time_ns(), 10**9)), frame)


def edge(parent, child, position, rotation):
    return TransformStamped(header(parent), child, Transform(Vector3(*position), Quaternion(*rotation)))


DISCOVERY = '<ParticipantIndex>auto</ParticipantIndex><Peers><Peer address="127.0.0.1"/></Peers>'
domain = Domain(int(sys.argv[1]), f"<Discovery>{DISCOVERY}</Discovery>")
participant = DomainParticipant(int(sys.argv[1]))
reliable = Qos(Policy.Reliability.Reliable(0), Policy.History.KeepLast(100), Policy.IgnoreLocal.Participant)
latched = Qos(Policy.Durability.TransientLocal, base=reliable)
topics = {name: Topic(participant, f"rt/{name}", TFMessage) for name in ("tf", "tf_static")}
readers = {name: DataReader(participant, topics[name], reliable if name == "tf" else latched) for name in topics}
if is_a_robot := sys.argv[2:] == ["robot"]:
    moving = DataWriter(participant, topics["tf"], reliable)
    static = DataWriter(participant, topics["tf_static"], latched)
    scans = DataWriter(participant, Topic(participant, "rt/scan", LaserScan), reliable)
    static.write(TFMessage([edge("base_link", "laser", (0.2, 0, 0.3), (1, 0, 0, 0))]))
print(json.dumps({"ready": True}), flush=True)
while True:
    time.sleep(0.05)
    if is_a_robot:
        moving.write(TFMessage([edge("map", "odom", (3, 1, 0), (0, 0, math.sqrt(0.5), math.sqrt(0.5)))]))
        moving.write(TFMessage([edge("odom", "base_link", (1, 0, 0), (0, 0, 0, 1))]))
        scans.write(LaserScan(header("laser"), 0, math.pi, math.pi / 2, 0, 0, 0.1, 8, [math.inf, 2, math.nan], []))
    for name, reader in readers.items():
        for sample in (each for each in reader.take(100) if isinstance(each, TFMessage)):
            print(json.dumps({"on": f"/{name}", "message": asdict(sample)}), flush=True)
