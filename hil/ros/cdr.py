"""ROS 2 messages as CDR bytes. The definitions are Jazzy's, which Kilted shares."""

import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from hil.core.extras import require_extra

if TYPE_CHECKING:
    from rosbags.typesys.store import Typestore

CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
CANCEL_GOAL = "action_msgs/srv/CancelGoal_Request"
CLOCK = "rosgraph_msgs/msg/Clock"
IMAGE = "sensor_msgs/msg/Image"
LASER_SCAN = "sensor_msgs/msg/LaserScan"
MARKERS = "visualization_msgs/msg/MarkerArray"
OCCUPANCY_GRID = "nav_msgs/msg/OccupancyGrid"
ODOMETRY = "nav_msgs/msg/Odometry"
POSE_STAMPED = "geometry_msgs/msg/PoseStamped"
POSE_WITH_COVARIANCE = "geometry_msgs/msg/PoseWithCovarianceStamped"
STRING = "std_msgs/msg/String"
TF = "tf2_msgs/msg/TFMessage"
TWIST = "geometry_msgs/msg/Twist"
TWIST_STAMPED = "geometry_msgs/msg/TwistStamped"

Fields = Mapping[str, Any]
"""A message, with dicts for the messages in it. A field that is left out has ROS's default."""

_QUATERNION = "geometry_msgs/msg/Quaternion"
_DTYPES = {"byte": "int8", "char": "uint8"}


@functools.cache
def typestore() -> "Typestore":
    require_extra("ros2", "rosbags", "ROS")
    from rosbags.interfaces import Nodetype
    from rosbags.typesys import Stores, get_typestore

    store = get_typestore(Stores.ROS2_JAZZY)
    # rosbags has no services.
    store.register({CANCEL_GOAL: ([], [("goal_info", (Nodetype.NAME, "action_msgs/msg/GoalInfo"))])})
    return store


def encode(kind: str, fields: Fields) -> bytes:
    return bytes(typestore().serialize_cdr(_builder(kind)(fields), kind, little_endian=True))


def decode(kind: str, data: bytes) -> Any:
    """Raises ValueError if the bytes are not a message of this type."""
    try:
        return typestore().deserialize_cdr(data, kind)
    except _decoding_error():
        raise ValueError(f"not a whole {kind}") from None


def _decoding_error() -> type[Exception]:
    """An import for each message would add to a robot's delay."""
    from rosbags.serde import SerdeError

    return SerdeError


@functools.cache
def _builder(kind: str) -> Callable[[Fields], Any]:
    """The classes of rosbags have no defaults, and need numpy arrays for sequences of numbers."""
    store = typestore()
    message_class = store.types[kind]
    converters = {name: _converter(description) for name, description in store.fielddefs[kind][1]}
    defaults = {name: default for name, (_, default) in converters.items()}
    if kind == _QUATERNION:
        defaults["w"] = 1.0
    return lambda fields: message_class(**defaults | {name: converters[name][0](each) for name, each in fields.items()})


def _converter(description: Any) -> tuple[Callable[[Any], Any], Any]:
    """The function that gives a field's value the form that rosbags needs, and the field's default."""
    node, content = description
    if node.name == "BASE":
        return (lambda value: value), "" if content[0] == "string" else 0
    if node.name == "NAME":
        return _builder(content), _builder(content)({})
    (item_node, item), length = content
    convert_item, default_item = _converter((item_node, item))
    default = [default_item] * (length if node.name == "ARRAY" else 0)
    if item_node.name == "BASE" and item[0] != "string":
        convert = functools.partial(np.ascontiguousarray, dtype=_DTYPES.get(item[0], item[0]))
        return convert, convert(default)
    return (lambda values: list(map(convert_item, values))), default
