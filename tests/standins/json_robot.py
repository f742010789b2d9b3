"""A robot that speaks JSON over MQTT. Of all that could keep a late command from moving it, it obeys only `ttl`."""

import json
import math
from typing import Any

import paho.mqtt.client as paho

from tests.standins.body import Pose, Traits
from tests.standins.broker import Mosquitto
from tests.standins.mqtt_robot import MqttRobot
from tests.standins.tracker import Tracker

STATE_TOPIC = "lab/rover/state"
COMMAND_TOPIC = "lab/rover/cmd"


class JsonRobot(MqttRobot):
    """With `stamps`, its states have a `t`: the seconds since it was made."""

    def __init__(
        self, broker: Mosquitto, start: Pose, traits: Traits, tracker: Tracker | None = None, *, stamps: bool = False
    ) -> None:
        super().__init__(broker, start, traits, tracker)
        self._stamps = stamps
        self._stops_at = math.inf

    def bench_entry(self) -> dict[str, Any]:
        return {
            "driver": "mqtt-robot",
            "broker": self.broker.url,
            "state_topic": STATE_TOPIC,
            "command_topic": COMMAND_TOPIC,
        }

    def _prepare(self, client: paho.Client) -> None:
        """It leaves no will."""

    def _connected(self, client: paho.Client) -> None:
        client.subscribe(COMMAND_TOPIC)

    def _received(self, topic: str, payload: bytes, now: float) -> None:
        text = payload.decode(errors="replace")
        try:
            command = json.loads(text)
            v, w, ttl = (float(command[key]) for key in ("v", "w", "ttl"))
        except (ValueError, KeyError, TypeError):
            self._log("rejected", text, now)
            return
        self.body.drive(v, w, now)
        self._stops_at = now + ttl
        self._log("move" if v or w else "stop", text, now)

    def _act(self, now: float) -> None:
        if now >= self._stops_at:
            self.body.drive(0.0, 0.0, now)
        if self.tracker.is_due(now):
            report = self.tracker.report(self.body, now)
            state = {name: round(value, 4) for name, value in report.pose._asdict().items()}
            if self._stamps:
                state["t"] = round(report.t - self.body.path[0].t, 4)
            self._publish(STATE_TOPIC, state)
