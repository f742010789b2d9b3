"""The keys of a ROS 2 device, and the topics that follow from them."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from hil.core.messages import GOAL, NEARBY
from hil.core.settings import Coordinate, Name, Number, Period
from hil.hardware.settings import Limits, RosName, RosSettings
from hil.ros import cdr
from hil.ros.graph import Channel

FrameName = Annotated[str, Field(pattern=r"^[^/\s\x00][^\s\x00]*$")]

USUAL_BASE_FRAME = "base_link"

_KEYS_OF_ONE_ROLE = {
    "body": ("pose_topic", "pose_frame", "scan_topic", "scan_mount", "goal_action"),
    "controller": ("lockstep", "period", "map_topic", "map_frame", "odom_frame", "map_to_odom"),
}
_POSE_TYPES = (cdr.POSE_STAMPED, cdr.POSE_WITH_COVARIANCE, cdr.ODOMETRY)
_USUAL_SCAN_TOPIC = "scan"
_MOST_STATIC_PUBLISHERS = 100


class Ros2Settings(RosSettings):
    role: Literal["body", "controller"] = "body"
    odom_topic: RosName = "odom"
    command_topic: RosName = "cmd_vel"
    tf_topic: RosName = "tf"
    base_frame: FrameName | None = None
    """By default the child frame of the odometry, or else base_link."""
    goal_topic: RosName | None = None
    markers_topic: RosName | Literal[False] = "people"
    forward: dict[Name, RosName] = Field(default_factory=dict)

    pose_topic: RosName | None = None
    pose_frame: FrameName | None = None
    scan_topic: RosName | Literal[False] | None = None
    """By default `scan`, if the robot publishes that."""
    scan_mount: tuple[Coordinate, Coordinate, Number] | None = None
    """The lidar's x, y and heading in the base frame, in place of what TF says."""
    goal_action: RosName = "navigate_to_pose"

    lockstep: bool = False
    period: Period | None = None
    map_topic: RosName | Literal[False] = "map"
    map_frame: FrameName = "map"
    odom_frame: FrameName = "odom"
    map_to_odom: bool = True

    @model_validator(mode="before")
    @classmethod
    def _controllers_stay_on_this_machine(cls, keys: Any) -> Any:
        """Its commands are meant for a simulated body, and any real robot on the network would obey them too."""
        is_controller = isinstance(keys, dict) and keys.get("role") == "controller"
        return {"localhost": True, **keys} if is_controller else keys

    @model_validator(mode="after")
    def _keys_suit_the_role(self) -> Self:
        other = "body" if self.role == "controller" else "controller"
        for key in _KEYS_OF_ONE_ROLE[other]:
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"`{key}` goes with `role: {other}`.")
        if self.role == "controller" and (self.limits != Limits() or not self.commanded):
            raise ValueError("`limits` and `commanded` do nothing for a controller. They belong to a body.")
        if self.pose_topic and self.pose_frame:
            raise ValueError("give either `pose_topic` or `pose_frame`, not both.")
        if self.goal_topic and not self.commanded:
            raise ValueError("a goal is a command. Leave out `commanded: false`; it then gets goals, and no speeds.")
        if self.goal_topic and self.limits != Limits(geofence=self.limits.geofence):
            raise ValueError("a robot that is sent goals chooses its own speed. Of `limits`, only `geofence` counts.")
        return self

    @model_validator(mode="after")
    def _topics_differ(self) -> Self:
        """Forwarded readings pass no safety gate, and must not be mistaken for the robot's own."""
        keys = ("odom_topic", "command_topic", "tf_topic", "goal_topic", "markers_topic", "pose_topic", "map_topic")
        names = {f"`{key}`": getattr(self, key) for key in keys}
        names["`scan_topic`"] = self.scan_topic or self.real_scan_topic
        if self.pose_topic:
            del names["`odom_topic`"]
        names |= {f"`forward.{subject}`": topic for subject, topic in self.forward.items()}
        users: dict[str, str] = {}
        for key, name in names.items():
            if name and (first := users.setdefault(self.resolve(name), key)) != key:
                raise ValueError(f"{first} and {key} are both {self.resolve(name)}. Give each a topic of its own.")
        return self

    @model_validator(mode="after")
    def _frames_differ(self) -> Self:
        base = self.base_frame or USUAL_BASE_FRAME
        for key in ("odom_frame", "map_frame") if self.role == "controller" else ("pose_frame",):
            if getattr(self, key) == base:
                raise ValueError(f"`base_frame` and `{key}` are both {base}. The body cannot move in its own frame.")
        return self

    @property
    def real_scan_topic(self) -> str | None:
        """A robot that is sent a scan on the usual topic is taken to have no lidar of its own."""
        if self.role == "controller" or self.scan_topic is False:
            return None
        topic = self.resolve(self.scan_topic or _USUAL_SCAN_TOPIC)
        return None if topic in map(self.resolve, self.forward.values()) else topic

    def is_program(self) -> bool:
        return self.lockstep

    def is_controller(self) -> bool:
        return self.role == "controller"

    def control_period(self) -> float | None:
        return self.period

    def forwarded(self) -> dict[str, str]:
        own = {NEARBY: self.markers_topic, GOAL: self.role == "controller" and self.goal_topic}
        return {subject: self.resolve(name) for subject, name in (own | self.forward).items() if name}

    def command_channel(self, publishes: bool) -> Channel:
        # A robot that has missed some commands must get only the latest.
        types = (cdr.TWIST, cdr.TWIST_STAMPED)
        return Channel(self.resolve(self.command_topic), types, publishes, depth=1 if publishes else Channel.depth)

    def pose_channel(self, publishes: bool) -> Channel:
        if self.pose_frame:
            return self.tf_channel(publishes)
        if self.pose_topic:
            return Channel(self.resolve(self.pose_topic), _POSE_TYPES, publishes)
        return Channel(self.resolve(self.odom_topic), (cdr.ODOMETRY,), publishes)

    def tf_channel(self, publishes: bool) -> Channel:
        return Channel(self.resolve(self.tf_topic), (cdr.TF,), publishes, depth=100)

    def static_tf_channel(self, publishes: bool) -> Channel:
        depth = 1 if publishes else _MOST_STATIC_PUBLISHERS
        return Channel(f"{self.resolve(self.tf_topic)}_static", (cdr.TF,), publishes, is_latched=True, depth=depth)

    def goal_channel(self, publishes: bool) -> Channel:
        assert self.goal_topic is not None
        return Channel(self.resolve(self.goal_topic), (cdr.POSE_STAMPED,), publishes, depth=1)

    def cancel_channel(self, publishes: bool) -> Channel:
        service = f"{self.resolve(self.goal_action)}/_action/cancel_goal"
        return Channel(service, (cdr.CANCEL_GOAL,), publishes, depth=1)
