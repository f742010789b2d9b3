"""A lift that knows nothing of hil: paho alone, plain words on one topic for each, and no direction of travel.

It speaks when something changes and when it is asked, and retains all that it says. It obeys at once, whoever is in its
doorway, but watches the robot of paho_robot.py, and logs each command with whether that robot was in the way.

Usage: paho_lift.py PORT DOORWAY_X ROBOT_RADIUS
"""

import json
import queue
import sys
import time

import paho.mqtt.client as paho

DOOR_TIME, TRIP_TIME = 0.5, 2.2
doorway_x, radius = float(sys.argv[2]), float(sys.argv[3])

inbox = queue.Queue()
client = paho.Client(paho.CallbackAPIVersion.VERSION2)
client.will_set("haus/aufzug/netz", "WEG", retain=True)
client.on_connect = lambda *_: client.subscribe([("haus/aufzug/befehl/#", 0), ("lab/rover/state", 0)])
client.on_subscribe = lambda *_: client.publish("haus/aufzug/netz", "DA", retain=True)
client.on_message = lambda _, __, message: inbox.put((message.topic.split("/")[-1], message.payload.decode()))
client.connect("127.0.0.1", int(sys.argv[1]))
client.loop_start()

state = {"etage": "EG", "tuer": "ZU", "antrieb": "STEHT", "betrieb": "NORMAL"}
said = {}
target, is_blocked, busy_until, then = None, False, 0.0, {}
while True:
    time.sleep(0.01)
    now = time.monotonic()
    while not inbox.empty():
        word, payload = inbox.get()
        if word == "state":
            is_blocked = abs(json.loads(payload)["x"] - doorway_x) < radius
        elif word == "frage":
            said = {}
        elif word == "brand":
            state["betrieb"] = "BRANDFALL"
        else:
            target = None if word == "frei" else word
            is_wrong = is_blocked and target != state["etage"]
            client.publish("haus/aufzug/protokoll", json.dumps({"command": word, "is_wrong": is_wrong}))
    if now >= busy_until:
        state |= then
        then = {}
        wanted = "AUF" if target == state["etage"] else "ZU"
        if state["tuer"] != wanted:
            state["tuer"], then, busy_until = "LAEUFT", {"tuer": wanted}, now + DOOR_TIME
        elif target not in (None, state["etage"]):
            state["antrieb"], then, busy_until = "FAEHRT", {"antrieb": "STEHT", "etage": target}, now + TRIP_TIME
    for name in ("antrieb", "etage", "tuer", "betrieb"):
        if said.get(name) != state[name]:
            said[name] = state[name]
            client.publish(f"haus/aufzug/{name}", state[name], retain=True)
