"""A navigation program that knows nothing of hil: python navigate.py GOAL_X GOAL_Y

It needs only paho. For each state of its robot, it steers into the free direction that is nearest to the goal's.
"""

import json
import math
import os
import socket
import sys
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

TOP_SPEED = 0.5  # m/s
TOP_TURN_RATE = 1.2  # rad/s
HALF_WIDTH = 0.5  # m: the robot's radius, and the room that it keeps
LOOK_AHEAD = 1.5  # m
AT_GOAL = 0.15  # m
DIRECTIONS = [math.radians(degrees) for degrees in range(-90, 91, 10)]

Json = dict[str, Any]


def points_of(scan: Json) -> list[tuple[float, float]]:
    """The nearby obstacles, with x ahead and y to the left."""
    beams = ((scan["angle_min"] + n * scan["angle_increment"], distance) for n, distance in enumerate(scan["ranges"]))
    return [(r * math.cos(angle), r * math.sin(angle)) for angle, r in beams if r < LOOK_AHEAD + HALF_WIDTH]


def free_distance(direction: float, points: list[tuple[float, float]]) -> float:
    """How far ahead, in this direction, the first point lies in the robot's way."""
    cos, sin = math.cos(direction), math.sin(direction)
    ahead = (x * cos + y * sin for x, y in points if abs(y * cos - x * sin) < HALF_WIDTH)
    return min([LOOK_AHEAD, *(distance for distance in ahead if distance > 0)])


def steer(state: Json, scan: Json, goal: tuple[float, float]) -> tuple[float, float]:
    """The speed and the turn rate."""
    east, north = goal[0] - state["x"], goal[1] - state["y"]
    distance = math.hypot(east, north)
    if distance < AT_GOAL:
        return 0.0, 0.0
    bearing = math.remainder(math.atan2(north, east) - state["heading"], math.tau)
    points = points_of(scan)

    def cost(direction: float) -> float:
        blocked = max(min(distance, LOOK_AHEAD) - free_distance(direction, points), 0.0)
        return 3 * blocked + abs(direction - bearing) + 0.3 * abs(direction)

    direction = min([bearing, *DIRECTIONS], key=cost)
    room = max(free_distance(0.0, points) - HALF_WIDTH, 0.0)
    speed = min(TOP_SPEED, room, distance) * max(math.cos(direction), 0.0)
    return speed, max(-TOP_TURN_RATE, min(2 * direction, TOP_TURN_RATE))


def main(goal: tuple[float, float]) -> None:
    scan: Json = {}

    def on_message(client: Client, userdata: object, message: MQTTMessage) -> None:
        body = json.loads(message.payload)
        if message.topic == "cart/scan":
            scan.update(body)
            return
        has_scan = "scan" in body["readings"]
        if has_scan and scan.get("step") != body["step"]:
            return  # The scan was lost. In lockstep the step is sent again; otherwise the next one will do.
        v, w = steer(body, scan, goal) if has_scan else (0.0, 0.0)
        client.publish("cart/cmd", json.dumps({"step": body["step"], "v": v, "w": w}))

    broker = urlsplit(os.environ["HIL_BROKER"])
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_socket_open = lambda _, __, sock: sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.on_connect = lambda *_: client.subscribe([("cart/scan", 0), ("cart/state", 0)])
    client.on_message = on_message
    if broker.username:
        client.username_pw_set(unquote(broker.username), unquote(broker.password or ""))
    if broker.scheme == "mqtts":
        client.tls_set(os.environ.get("HIL_BROKER_CA"))
    client.connect(broker.hostname or "", broker.port or 1883)
    print(f"going to {goal}")
    client.loop_forever()


if __name__ == "__main__":
    main((float(sys.argv[1]), float(sys.argv[2])))
