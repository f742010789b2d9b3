"""A VDA 5050 2.1 vehicle that takes time to stop, and refuses a message with a key that it does not know.

It steers by its true pose, whatever it reports. Without a broker it drives on to its last released node.
"""

import collections
import dataclasses
import json
import math
import time
from datetime import UTC, datetime
from typing import Any

import paho.mqtt.client as paho

from tests.standins.body import Pose, Sample, Traits
from tests.standins.broker import Mosquitto
from tests.standins.mqtt_robot import MqttRobot
from tests.standins.tracker import Tracker
from tests.standins.vda_messages import validate

PREFIX = "uagv/v2/lab/a1"
_TOP_SPEED = 1.0
_TOP_TURN_RATE = 1.5
_START_TOLERANCE = 0.3  # metres from an order's first node, unless the node allows more
_NODE_TOLERANCE = 0.25  # metres to the side of a node that it passes
_STATE_INTERVAL = 1.0  # seconds, if nothing happens

Message = dict[str, Any]


class Refusal(Exception):
    """Its arguments are the error's type and description."""


class VdaVehicle(MqttRobot):
    def __init__(self, broker: Mosquitto, start: Pose, traits: Traits, tracker: Tracker | None = None) -> None:
        super().__init__(broker, start, traits, tracker)
        # Its delay lies between a message and the reaction, and not inside its own steering.
        self.body.traits = dataclasses.replace(traits, delay=0.0)
        self.paused = False
        self._inbox: collections.deque[tuple[float, str, Message]] = collections.deque()
        self._headers: collections.Counter[str] = collections.Counter()
        self._order = ("", 0)
        self._last_node = ("", 0)
        self._nodes: list[Message] = []
        self._edges: list[Message] = []
        self._actions: list[Message] = []
        self._errors: list[Message] = []
        self._told: Message = {}
        self._state_due = -math.inf

    def bench_entry(self) -> dict[str, Any]:
        return {
            "driver": "vda5050",
            "broker": self.broker.url,
            "manufacturer": "lab",
            "serial_number": "a1",
            "version": "2.1",
        }

    def _prepare(self, client: paho.Client) -> None:
        will = self._header("connection", time.monotonic()) | {"connectionState": "CONNECTIONBROKEN"}
        client.will_set(f"{PREFIX}/connection", json.dumps(will), qos=1, retain=True)

    def _connected(self, client: paho.Client) -> None:
        client.subscribe([(f"{PREFIX}/order", 0), (f"{PREFIX}/instantActions", 0)])
        online = self._header("connection", time.monotonic()) | {"connectionState": "ONLINE"}
        self._publish(f"{PREFIX}/connection", online, qos=1, retain=True)
        self._state_due = -math.inf

    def _received(self, topic: str, payload: bytes, now: float) -> None:
        subject = topic.rpartition("/")[2]
        text = payload.decode(errors="replace")
        try:
            message = json.loads(text)
            validate(subject, message)
        except ValueError as error:
            self._warn("validationError", str(error))
            self._log("rejected", f"{error}: {text}", now)
            return
        types = {action["actionType"] for action in message.get("actions", [])}
        if types & {"startPause", "cancelOrder"}:
            self._log("stop", text, now)
        else:
            self._log("move" if subject == "order" or "stopPause" in types else "other", text, now)
        self._inbox.append((now + self.traits.delay, subject, message))

    def _act(self, now: float) -> None:
        while self._inbox and self._inbox[0][0] <= now:
            _, subject, message = self._inbox.popleft()
            try:
                self._obey(subject, message)
            except Refusal as refusal:
                self._warn(*refusal.args)
        self.body.drive(*self._steer(), now)
        self._report(now)

    def _obey(self, subject: str, message: Message) -> None:
        if subject == "order":
            self._take_order(message)
        else:
            for action in message["actions"]:
                status = self._start_action(action["actionType"])
                self._actions.append(
                    {key: action[key] for key in ("actionId", "actionType")} | {"actionStatus": status}
                )

    def _start_action(self, kind: str) -> str:
        self._state_due = -math.inf
        match kind:
            case "startPause":
                self.paused = True
                return "RUNNING"
            case "stopPause":
                self.paused = False
                return "FINISHED"
            case "cancelOrder" if self._nodes:
                self._nodes = []
                self._edges = []
                return "RUNNING"
            case "cancelOrder":
                self._warn("noOrderToCancel", "there is no order")
            case "stateRequest":
                return "FINISHED"
        return "FAILED"

    def _take_order(self, order: Message) -> None:
        nodes = order["nodes"]
        if len(order["edges"]) != len(nodes) - 1 or any("nodePosition" not in node for node in nodes):
            raise Refusal("validationError", "the nodes and edges make no path")
        if order["orderId"] != self._order[0]:
            self._begin(nodes[0])
        elif order["orderUpdateId"] == self._order[1]:
            return
        elif order["orderUpdateId"] < self._order[1]:
            raise Refusal("orderUpdateError", "the update is old")
        else:
            self._stitch(nodes[0])
        self._order = (order["orderId"], order["orderUpdateId"])
        self._nodes += nodes[1:]
        self._edges += order["edges"]
        self._errors = []

    def _begin(self, first: Message) -> None:
        cancelling = any(each["actionType"] == "cancelOrder" for each in self._running_actions())
        if self._nodes or cancelling:
            raise Refusal("orderError", "another order is active")
        position = first["nodePosition"]
        if self._locate(position)[0] > max(_START_TOLERANCE, position.get("allowedDeviationXY", 0.0)):
            raise Refusal("noRouteError", "the first node is too far away")
        self._last_node = _identity(first)
        self._actions = self._running_actions()

    def _stitch(self, first: Message) -> None:
        base = [node for node in self._nodes if node["released"]]
        if _identity(first) != (_identity(base[-1]) if base else self._last_node):
            raise Refusal("orderUpdateError", "the update does not begin at the end of the base")
        self._nodes = base
        self._edges = self._edges[: len(base)]

    def _steer(self) -> tuple[float, float]:
        """The speed and the turn rate that take it to its next released node."""
        if self.paused or not self._nodes or not self._nodes[0]["released"]:
            return 0.0, 0.0
        position = self._nodes[0]["nodePosition"]
        distance, bearing = self._locate(position)
        is_last = len(self._nodes) == 1 or not self._nodes[1]["released"]
        speed = self.body.latest.v
        room = distance * math.cos(bearing) - (self.traits.coasting_distance(abs(speed)) if is_last else 0.1)
        if (
            room < 0.02
            and abs(distance * math.sin(bearing)) < _NODE_TOLERANCE
            and (distance < _NODE_TOLERANCE or speed > 0)
        ):
            return self._arrive(position) if is_last else self._pass_node()
        if abs(bearing) > 0.6:
            return 0.0, self._turn(bearing)
        return min(_TOP_SPEED, self._edges[0].get("maxSpeed", _TOP_SPEED)), self._turn(bearing)

    def _arrive(self, position: Message) -> tuple[float, float]:
        if self.body.latest.v != 0:
            return 0.0, 0.0
        heading = self.body.latest.pose.heading
        error = math.remainder(position.get("theta", heading) - heading, math.tau)
        if abs(error) > max(0.1, position.get("allowedDeviationTheta", 0.0)):
            return 0.0, self._turn(error)
        return self._pass_node()

    def _pass_node(self) -> tuple[float, float]:
        self._last_node = _identity(self._nodes.pop(0))
        self._edges.pop(0)
        return self._steer()

    def _turn(self, error: float) -> float:
        still_to_come = self.body.latest.w * self.traits.lag
        return max(-_TOP_TURN_RATE, min(_TOP_TURN_RATE, 3 * (error - still_to_come)))

    def _locate(self, position: Message) -> tuple[float, float]:
        """The distance and the bearing of a position."""
        x, y, heading = self.body.latest.pose
        east = position["x"] - x
        north = position["y"] - y
        return math.hypot(east, north), math.remainder(math.atan2(north, east) - heading, math.tau)

    def _running_actions(self) -> list[Message]:
        return [action for action in self._actions if action["actionStatus"] == "RUNNING"]

    def _warn(self, kind: str, description: str) -> None:
        others = [error for error in self._errors if error["errorType"] != kind]
        self._errors = [*others, {"errorType": kind, "errorLevel": "WARNING", "errorDescription": description}]

    def _report(self, now: float) -> None:
        driving = self.body.latest.v != 0 or self.body.latest.w != 0
        if not driving or self.body.is_driven:  # A pause or a cancel is over once it stands, or is told to go on.
            for action in self._running_actions():
                action["actionStatus"] = "FINISHED"
        state = self._state(driving)
        if state != self._told or now >= self._state_due:
            self._told = state
            self._state_due = now + _STATE_INTERVAL
            self._send("state", state, self.tracker.report(self.body, now))
        if self.tracker.is_due(now):
            self._send("visualization", {}, self.tracker.report(self.body, now))

    def _state(self, driving: bool) -> Message:
        return {
            "orderId": self._order[0],
            "orderUpdateId": self._order[1],
            "lastNodeId": self._last_node[0],
            "lastNodeSequenceId": self._last_node[1],
            "nodeStates": [{key: node[key] for key in ("nodeId", "sequenceId", "released")} for node in self._nodes],
            "edgeStates": [{key: edge[key] for key in ("edgeId", "sequenceId", "released")} for edge in self._edges],
            "driving": driving,
            "paused": self.paused,
            "actionStates": [dict(action) for action in self._actions],
            "errors": self._errors,
            "batteryState": {"batteryCharge": 80.0, "charging": False},
            "safetyState": {"eStop": "NONE", "fieldViolation": False},
            "operatingMode": "AUTOMATIC",
        }

    def _send(self, subject: str, body: Message, report: Sample) -> None:
        x, y, theta = report.pose
        motion = {
            "agvPosition": {"x": x, "y": y, "theta": theta, "mapId": "map", "positionInitialized": True},
            "velocity": {"vx": report.v, "vy": 0.0, "omega": report.w},
        }
        self._publish(f"{PREFIX}/{subject}", self._header(subject, report.t) | body | motion)

    def _header(self, subject: str, t: float) -> Message:
        self._headers[subject] += 1
        date = datetime.fromtimestamp(time.time() - (time.monotonic() - t), UTC)
        return {
            "headerId": self._headers[subject],
            "timestamp": date.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "version": "2.1.0",
            "manufacturer": "lab",
            "serialNumber": "a1",
        }


def _identity(node: Message) -> tuple[str, int]:
    return node["nodeId"], node["sequenceId"]
