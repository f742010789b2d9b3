"""A fleet server with topics and fields of its own: python fleet_server.py HOST PORT

Lengths are millimetres. It only ever answers, so it needs no timer: vehicles and customers repeat themselves.
"""

import json
import math
import sys
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

Fields = dict[str, Any]


class Fleet:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.tickets: set[str] = set()
        self.queue: list[Fields] = []
        self.missions: dict[str, Fields] = {}  # by vehicle
        self.spots: dict[str, Fields] = {}
        self.ready: set[str] = set()

    def on_message(self, client: Client, userdata: None, message: MQTTMessage) -> None:
        data = json.loads(message.payload)
        match message.topic.split("/"):
            case ["acme", "tickets", "new"]:
                self.open_ticket(data)
            case ["acme", "tracking"]:
                self.spots |= {track["tag"]: track["spot"] for track in data["tracks"]}
            case ["acme", "amr", vehicle, "telemetry"]:
                self.follow(vehicle, data)
        self.assign()

    def open_ticket(self, ticket: Fields) -> None:
        if ticket["ref"] not in self.tickets:
            self.tickets.add(ticket["ref"])
            self.queue.append(ticket)
        self.publish("acme/tickets/progress", {"ref": ticket["ref"], "phase": "QUEUED"})

    def follow(self, vehicle: str, telemetry: Fields) -> None:
        if "spot" in telemetry:
            self.spots[vehicle] = telemetry["spot"]
        ticket = self.missions.get(vehicle)
        mission = telemetry.get("mission", {})
        is_ready = telemetry.get("mode") == "READY"
        if ticket is None:
            self.ready = self.ready | {vehicle} if is_ready else self.ready - {vehicle}
        elif mission == {"ref": ticket["ref"], "phase": "DONE"}:
            del self.missions[vehicle]
            self.publish("acme/tickets/progress", {"ref": ticket["ref"], "phase": "CLOSED"})
        elif is_ready and mission.get("ref") != ticket["ref"]:  # The command was lost.
            self.command(vehicle, ticket)

    def assign(self) -> None:
        while self.queue and (known := self.ready & self.spots.keys()):
            ticket = self.queue.pop(0)
            _, vehicle = min((distance(self.spots[each], ticket["from"]), each) for each in known)
            self.ready.remove(vehicle)
            self.missions[vehicle] = ticket
            self.command(vehicle, ticket)
            print(f"{ticket['ref']} goes to {vehicle}")

    def command(self, vehicle: str, ticket: Fields) -> None:
        mission = {"ref": ticket["ref"], "via": [ticket["from"]], "end": ticket["to"]}
        self.publish(f"acme/amr/{vehicle}/cmd", {"verb": "TRANSPORT", "mission": mission})

    def publish(self, topic: str, data: Fields) -> None:
        self.client.publish(topic, json.dumps(data))


def distance(one: Fields, other: Fields) -> float:
    return math.hypot(one["east"] - other["east"], one["north"] - other["north"])


def on_connect(client: Client, *_: object) -> None:
    client.subscribe([("acme/tickets/new", 0), ("acme/tracking", 0), ("acme/amr/+/telemetry", 0)])
    client.publish("acme/server", "UP", retain=True)


def serve(host: str, port: str, fleet: type[Fleet] = Fleet) -> None:
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_connect = on_connect
    client.on_message = fleet(client).on_message
    client.will_set("acme/server", "DOWN", retain=True)
    client.connect(host, int(port))
    client.loop_forever()


if __name__ == "__main__":
    serve(sys.argv[1], sys.argv[2])
