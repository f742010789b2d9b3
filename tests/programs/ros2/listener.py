"""Subscribes to every topic that appears, and prints a line for each node, topic and message that it finds."""

import contextlib
import importlib
import json

import numpy as np
import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

OWN_TOPICS = ("/parameter_events", "/rosout")


def plain(value):
    if hasattr(value, "get_fields_and_field_types"):
        return {name: plain(getattr(value, name)) for name in value.get_fields_and_field_types()}
    if isinstance(value, str | int | float):
        return value
    return [plain(each) for each in value] if isinstance(value, list) else np.asarray(value).tolist()


def say(**fields):
    print(json.dumps(fields), flush=True)


class Listener(Node):
    def __init__(self):
        super().__init__("listener")
        self.known = {"listener", *OWN_TOPICS}
        self.create_timer(0.05, self.look)
        say(ready=True)

    def look(self):
        for name in set(self.get_node_names()) - self.known:
            self.known.add(name)
            say(node=name)
        for topic, _ in self.get_topic_names_and_types():
            publishers = self.get_publishers_info_by_topic(topic)
            if topic not in self.known and publishers:
                self.known.add(topic)
                say(topic=topic, type=publishers[0].topic_type)
                self.subscribe(topic, publishers[0])

    def subscribe(self, topic, publisher):
        package, _, name = publisher.topic_type.split("/")
        is_latched = publisher.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
        durability = DurabilityPolicy.TRANSIENT_LOCAL if is_latched else DurabilityPolicy.VOLATILE
        qos = QoSProfile(depth=10, reliability=publisher.qos_profile.reliability, durability=durability)
        with contextlib.suppress(ImportError):  # These builds of ROS lack tf2_msgs.
            kind = getattr(importlib.import_module(f"{package}.msg"), name)
            self.create_subscription(kind, topic, lambda message: say(on=topic, message=plain(message)), qos)


rclpy.init()
with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
    rclpy.spin(Listener())
