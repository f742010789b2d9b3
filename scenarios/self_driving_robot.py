"""Stands in for a robot's own software: it drives east while its detector shows the way clear. It knows nothing of hil.

Usage: python self_driving_robot.py PORT [STOPPING_DISTANCE]
"""

import json
import sys
import time

import paho.mqtt.client as paho

SPEED, PERIOD, GOAL_X = 0.8, 0.05, 5.0
stopping_distance = float(sys.argv[2]) if len(sys.argv) > 2 else 1.0
clear_until = 0.0


def on_detections(client, userdata, message):
    global clear_until
    ahead = [seen for seen in json.loads(message.payload)["objects"] if abs(seen["bearing"]) < 0.8]
    clear_until = 0.0 if any(seen["distance"] < stopping_distance for seen in ahead) else time.monotonic() + 0.3


client = paho.Client(paho.CallbackAPIVersion.VERSION2)
client.on_connect = lambda *_: client.subscribe("lab/rover/detections")
client.on_message = on_detections
client.connect("127.0.0.1", int(sys.argv[1]))
client.loop_start()

x = 1.0
while True:
    if time.monotonic() < clear_until:
        x = min(x + SPEED * PERIOD, GOAL_X)
    client.publish("lab/rover/state", json.dumps({"x": x, "y": 2.0, "heading": 0.0}))
    time.sleep(PERIOD)
