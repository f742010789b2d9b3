"""The testbed's poses and readings as the fields of ROS messages. Times are seconds on the receiver's clock."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hil.core.images import Pixels, optical_rotation
from hil.core.time import SECOND, to_ns
from hil.ros.cdr import Fields

Reading = dict[str, Any]

_CYLINDER = 3
_DELETE_ALL = 3
_MARKER_LIFETIME = 1.0  # seconds
_PERSON_COLOUR = {"r": 0.34, "g": 0.6, "b": 0.9, "a": 1.0}
_OTHER_COLOUR = {"r": 0.9, "g": 0.5, "b": 0.0, "a": 1.0}


def time(t: float) -> Fields:
    seconds, nanoseconds = divmod(to_ns(t), SECOND)
    return {"sec": seconds, "nanosec": nanoseconds}


def header(t: float, frame: str) -> Fields:
    return {"stamp": time(t), "frame_id": frame}


def rotation(heading: float) -> Fields:
    return {"z": math.sin(heading / 2), "w": math.cos(heading / 2)}


def pose(x: float, y: float, heading: float, z: float = 0.0) -> Fields:
    return {"position": {"x": x, "y": y, "z": z}, "orientation": rotation(heading)}


def twist(speed: float, turn_rate: float, to_the_left: float = 0.0) -> Fields:
    return {"linear": {"x": speed, "y": to_the_left}, "angular": {"z": turn_rate}}


def transform(t: float, parent: str, child: str, placed: Fields) -> Fields:
    """One of a TFMessage's `transforms`. `placed` is a `pose`."""
    parts = {"translation": placed["position"], "rotation": placed["orientation"]}
    return {"header": header(t, parent), "child_frame_id": child, "transform": parts}


def odometry(t: float, parent: str, child: str, placed: Fields, moving: Fields) -> Fields:
    """`placed` is a `pose` in the parent's frame, and `moving` is a `twist` in the child's."""
    return {"header": header(t, parent), "child_frame_id": child, "pose": {"pose": placed}, "twist": {"twist": moving}}


def laser_scan(t: float, frame: str, reading: Reading) -> Fields:
    """The frame is at the reading's `origin`, and faces as the body does. As in REP 117, no return is infinity."""
    ranges = np.asarray(reading["ranges"], np.float64)
    return {
        "header": header(t, frame),
        "angle_min": reading["angle_min"],
        "angle_max": reading["angle_min"] + reading["angle_increment"] * (len(ranges) - 1),
        "angle_increment": reading["angle_increment"],
        "range_max": reading["range_max"],
        "ranges": np.where(ranges < reading["range_max"], ranges, math.inf),
    }


def optical_pose(camera: Reading) -> Fields:
    """The `pose` of a camera's optical frame on its body."""
    position = {"x": camera["origin"][0], "y": camera["origin"][1], "z": camera["origin_z"]}
    return {"position": position, "orientation": optical_rotation(camera["angle"])}


def image(t: float, frame: str, pixels: Pixels, encoding: str) -> Fields:
    height, width = pixels.shape
    layout = {"height": height, "width": width, "encoding": encoding, "step": 2 * width}
    return {"header": header(t, frame), **layout, "data": pixels.astype("<u2").view(np.uint8).ravel()}


def camera_info(t: float, frame: str, camera: Reading) -> Fields:
    matrix = np.array([[camera["fx"], 0, camera["cx"]], [0, camera["fy"], camera["cy"]], [0, 0, 1]])
    matrices = {"d": [0.0] * 5, "k": matrix.ravel(), "r": np.eye(3).ravel(), "p": (matrix @ np.eye(3, 4)).ravel()}
    size = {"height": camera["height"], "width": camera["width"]}
    return {"header": header(t, frame), **size, "distortion_model": "plumb_bob", **matrices}


def markers(t: float, frame: str, bodies: Sequence[Reading]) -> Fields:
    """A cylinder for each body, which has `id`, `is_person`, `x`, `y`, `radius` and `height`. Earlier ones vanish."""
    cylinders = [
        {
            "header": header(t, frame),
            "ns": body["id"],
            "id": number,
            "type": _CYLINDER,
            "pose": pose(body["x"], body["y"], 0.0, body["height"] / 2),
            "scale": {"x": 2 * body["radius"], "y": 2 * body["radius"], "z": body["height"]},
            "color": _PERSON_COLOUR if body["is_person"] else _OTHER_COLOUR,
            "lifetime": time(_MARKER_LIFETIME),
        }
        for number, body in enumerate(bodies, start=1)
    ]
    return {"markers": [{"header": header(t, frame), "action": _DELETE_ALL}, *cylinders]}
