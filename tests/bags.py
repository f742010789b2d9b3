"""Bags as users have them. rosbags writes them, with no code from `hil`."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

EPOCH = 1_700_000_000
TF = "tf2_msgs/msg/TFMessage"
ROS1 = get_typestore(Stores.ROS1_NOETIC)
ROS1.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
ROS2 = get_typestore(Stores.ROS2_HUMBLE)


class Sent(NamedTuple):
    received: float
    """In seconds after `EPOCH`."""
    topic: str
    kind: str
    fields: dict | bytes


def header(stamp, frame):
    """A stamp of None is left at zero."""
    sec, nanosec = (0, 0) if stamp is None else divmod(_ns(stamp), 10**9)
    return {"stamp": {"sec": sec, "nanosec": nanosec}, "frame_id": frame}


def _pose(x, y, heading, z=0.0):
    return {
        "position": {"x": x, "y": y, "z": z},
        "orientation": {"z": math.sin(heading / 2), "w": math.cos(heading / 2)},
    }


def link(stamp, parent, child, x, y, heading=0.0):
    pose = _pose(x, y, heading)
    transform = {"translation": pose["position"], "rotation": pose["orientation"]}
    return {"header": header(stamp, parent), "child_frame_id": child, "transform": transform}


def odometry(t, x, y, heading=0.0, topic="/odom", frame="odom"):
    fields = {"header": header(t, frame), "child_frame_id": "base_link", "pose": {"pose": _pose(x, y, heading)}}
    return Sent(t, topic, "nav_msgs/msg/Odometry", fields)


def pose_stamped(t, x, y, heading=0.0, topic="/pose", frame="map", z=0.0):
    return Sent(
        t, topic, "geometry_msgs/msg/PoseStamped", {"header": header(t, frame), "pose": _pose(x, y, heading, z)}
    )


def pose_with_covariance(t, x, y, heading=0.0):
    fields = {"header": header(t, "map"), "pose": {"pose": _pose(x, y, heading)}}
    return Sent(t, "/amcl_pose", "geometry_msgs/msg/PoseWithCovarianceStamped", fields)


def transform_stamped(t, x, y, heading=0.0, child="hat"):
    return Sent(t, "/vicon", "geometry_msgs/msg/TransformStamped", link(t, "world", child, x, y, heading))


def tf(t, x, y, heading=0.0, parent="odom", child="base_link", topic="/tf"):
    return Sent(t, topic, TF, {"transforms": [link(t, parent, child, x, y, heading)]})


def twist(t, speed, turn_rate, topic="/cmd_vel"):
    return Sent(t, topic, "geometry_msgs/msg/Twist", {"linear": {"x": speed}, "angular": {"z": turn_rate}})


def twist_stamped(t, speed, turn_rate, topic="/cmd_vel"):
    fields = {"header": header(t, ""), "twist": twist(t, speed, turn_rate).fields}
    return Sent(t, topic, "geometry_msgs/msg/TwistStamped", fields)


def restamped(sent, stamp):
    return sent._replace(fields=sent.fields | {"header": header(stamp, sent.fields["header"]["frame_id"])})


def write_bag(name, messages, storage="mcap", compression=None):
    """`storage` is ros1, mcap or sqlite3. Returns the path of the file or the folder."""
    if storage == "ros1":
        path = Path(f"{name}.bag")
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
        store, serialize = ROS1, ROS1.serialize_ros1
    else:
        path = Path(name)
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
        store, serialize = ROS2, ROS2.serialize_cdr
    connections = {}
    with writer:
        for received, topic, kind, fields in sorted(messages, key=lambda sent: sent.received):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            data = fields if isinstance(fields, bytes) else serialize(_built(store, kind, fields), kind)
            writer.write(connections[topic], _ns(received), data)
    return path


def _ns(t):
    return EPOCH * 10**9 + round(t * 1e9)


def _built(store, kind, fields):
    values = {}
    for name, (node, content) in store.fielddefs[kind][1]:
        if node.name == "NAME":
            values[name] = _built(store, content, fields.get(name, {}))
        elif node.name == "SEQUENCE":
            values[name] = [_built(store, content[0][1], each) for each in fields[name]]
        else:
            values[name] = np.zeros(content[1]) if node.name == "ARRAY" else fields.get(name, 0)
    return store.types[kind](**values)
