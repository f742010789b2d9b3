"""A VDA 5050 vehicle that shares no code with the drivers. Its fields switch on the habits of real ones."""

import json
import math
import random
from dataclasses import dataclass, field
from datetime import UTC, datetime

HEADER = {"headerId", "timestamp", "version", "manufacturer", "serialNumber"}
POSITION = {"x", "y", "theta", "mapId", "allowedDeviationTheta"}


@dataclass
class StandIn:
    x: float = 0.0
    y: float = 0.0
    theta: float = 0.0
    delay: float = 0.15
    braking: float = 0.5
    keys: tuple = ("actions", "actionType", "allowedDeviationXY")
    """It drops a message with any other spelling, and an order with a node that has no theta."""
    state_interval: float = 30.0
    visualization_interval: float = 0.1
    eventful: bool = True
    """It sends a state whenever something changes."""
    shows_pause: bool | None = True
    """False leaves `paused` false, and None leaves the key out."""
    is_isaac: bool = False
    """It knows only cancelOrder, ignores updates under way, and shows a cancelled order as if it still drove it."""
    cancels_at_node: bool = False
    cancel_lifts_pause: bool = False
    remembers_actions: bool = True
    velocity_frame: str | None = "own"
    noise: float = 0.0
    slip: float = 0.0
    pose_rate: float = 1.0
    """How fast the pose that it reports follows the truth: 0 is frozen."""
    says_driving: bool = True
    extra: dict = field(default_factory=dict)

    def __post_init__(self):
        self.now = self.speed = self.pose_time = 0.0
        self.paused = self.driving = self.is_news = False
        self.order_id, self.update_id, self.last_node = "", 0, ""
        self.nodes, self.left_over, self.actions, self.inbox, self.dropped = [], [], [], [], []
        self.cancel = self.shown = None
        self.sent_at = {"state": -math.inf, "visualization": -math.inf}
        self.past = [(0.0, self.x, self.y, self.theta)]
        self.chance = random.Random(1)

    def receive(self, subject, data):
        self.inbox.append((self.now + self.delay, subject, json.loads(data)))

    def act(self, kind, name):
        action = {"actionId": name, "actionType": kind, "actionStatus": "FINISHED"}
        if kind == "cancelOrder" and self.nodes and not self.cancel:
            action["actionStatus"], self.cancel = "RUNNING", action
            self.paused &= not self.cancel_lifts_pause
        elif kind == "cancelOrder":
            action["actionStatus"] = "FAILED"
        elif self.is_isaac:
            action["actionStatus"] = "WAITING"
        elif kind != "stateRequest":
            self.paused = kind == "startPause"
        self.actions.append(action)
        self.is_news |= not self.is_isaac or kind == "cancelOrder"

    def step(self, now):
        """Returns what it publishes, as subjects and bodies."""
        dt, self.now = now - self.now, now
        while self.inbox and self.inbox[0][0] <= now:
            _, subject, body = self.inbox.pop(0)
            (self._take_order if subject == "order" else self._take_actions)(body)
        self._move(dt)
        self.past.append((now, self.x, self.y, self.theta))
        self.pose_time += dt * self.pose_rate
        while len(self.past) > 1 and self.past[1][0] <= self.pose_time + 1e-9:
            self.past.pop(0)
        shown = (self.order_id, self.update_id, len(self.nodes), self.paused, self.driving, str(self.extra))
        self.is_news |= self.eventful and shown != self.shown
        self.shown, said = shown, []
        if self.is_news or now - self.sent_at["state"] >= self.state_interval:
            said.append(("state", self._state()))
        if (
            self.visualization_interval < math.inf
            and now - self.sent_at["visualization"] >= self.visualization_interval
        ):
            said.append(("visualization", self._visualization()))
        self.sent_at |= {subject: now for subject, _ in said}
        self.is_news = False
        return said

    def _take_actions(self, body):
        list_key, type_key, _ = self.keys
        allowed = {type_key, "actionId", "blockingType"}
        if set(body) != HEADER | {list_key} or any(set(action) != allowed for action in body[list_key]):
            self.dropped.append(body)
            return
        for action in body[list_key]:
            if all(action["actionId"] != known["actionId"] for known in self.actions):
                self.act(action[type_key], action["actionId"])

    def _take_order(self, body):
        places = [node["nodePosition"] for node in body["nodes"]]
        if any("theta" not in place or set(place) - POSITION - {self.keys[2]} for place in places):
            self.dropped.append(body)
            return
        pairs = zip(body["nodes"][1:], body["edges"], strict=True)
        nodes = [node["nodePosition"] | {"id": node["nodeId"], "speed": edge["maxSpeed"]} for node, edge in pairs]
        if body["orderId"] == self.order_id and not self.is_isaac:
            if body["orderUpdateId"] > self.update_id and not self.cancel:
                self.nodes, self.update_id = self.nodes + nodes, body["orderUpdateId"]
        elif not self.nodes:
            self.order_id, self.last_node = body["orderId"], body["nodes"][0]["nodeId"]
            self.nodes, self.left_over, self.actions, self.update_id = nodes, [], [], 0

    def _move(self, dt):
        halts = self.paused or (self.cancel and not self.cancels_at_node)
        wanted, away, turns = 0.0, math.inf, False
        if self.nodes:
            node = self.nodes[0]
            away = math.hypot(node["x"] - self.x, node["y"] - self.y)
            bearing = math.atan2(node["y"] - self.y, node["x"] - self.x) if away else node["theta"]
            error = math.remainder(bearing - self.theta, math.tau)
            if not away and abs(error) <= node["allowedDeviationTheta"]:
                self.last_node = self.nodes.pop(0)["id"]
                self._end_cancel()
            elif abs(error) > 0.2 and not (halts and not self.speed):
                self.theta, self.speed, turns = self.theta + math.copysign(1.5 * dt, error), 0.0, True
            elif away and (self.speed or not halts):
                self.theta, wanted = bearing, 0.0 if halts else node["speed"]
        self.speed = min(self.speed + dt, max(wanted, self.speed - self.braking * dt)) if self.nodes else 0.0
        if self.speed * dt >= away:
            self.x, self.y = node["x"], node["y"]
        else:
            self.x += self.speed * dt * math.cos(self.theta)
            self.y += self.speed * dt * math.sin(self.theta)
        self.driving = turns or self.speed > 0
        if not self.speed and not self.cancels_at_node:
            self._end_cancel()

    def _end_cancel(self):
        if self.cancel:
            self.is_news |= self.is_isaac
            self.left_over = self.nodes if self.is_isaac else []
            self.cancel["actionStatus"], self.cancel, self.nodes = "FINISHED", None, []

    def _visualization(self):
        _, x, y, theta = self.past[0]
        x, y = (value + self.chance.gauss(0, self.noise) for value in (x, y))
        theta = math.remainder(theta, math.tau)
        position = {"x": x, "y": y, "theta": theta, "mapId": "map", "positionInitialized": True}
        body = {"timestamp": datetime.fromtimestamp(1e9 + self.now, UTC).isoformat(), "agvPosition": position}
        if self.velocity_frame:
            course, speed = self.theta * (self.velocity_frame == "map"), self.speed / (1 - self.slip)
            body["velocity"] = {"vx": speed * math.cos(course), "vy": speed * math.sin(course), "omega": 0.0}
        return body

    def _state(self):
        body = self._visualization() | {
            "orderId": self.order_id,
            "orderUpdateId": self.update_id,
            "lastNodeId": self.last_node,
            "nodeStates": [{"nodeId": node["id"], "released": True} for node in self.nodes or self.left_over],
            "actionStates": [dict(action) for action in self.actions],
            "driving": self.says_driving and (self.driving or bool(self.left_over)),
            "errors": [],
            "operatingMode": "AUTOMATIC",
            "safetyState": {"eStop": "NONE", "fieldViolation": False},
        }
        if self.shows_pause is not None:
            body["paused"] = self.paused and self.shows_pause
        if not self.remembers_actions:
            self.actions = [action for action in self.actions if action["actionStatus"] == "RUNNING"]
        return body | self.extra
