"""A robot that knows nothing of hil: paho alone, reporting at irregular intervals of 30 to 300 ms.

Usage: paho_robot.py PORT X Y
"""

import json
import math
import random
import sys
import time

import paho.mqtt.client as paho

x, y, heading = float(sys.argv[2]), float(sys.argv[3]), 0.0
command = (0.0, 0.0, 0.0)


def on_message(client, userdata, message):
    global command
    body = json.loads(message.payload)
    command = (body["v"], body["w"], time.monotonic() + body["ttl"])


client = paho.Client(paho.CallbackAPIVersion.VERSION2)
client.on_connect = lambda *_: client.subscribe("lab/rover/cmd")
client.on_message = on_message
client.reconnect_delay_set(0.2, 0.2)
client.connect("127.0.0.1", int(sys.argv[1]))
client.loop_start()

intervals = random.Random(1)
moved_at = report_at = time.monotonic()
while True:
    time.sleep(0.005)
    now = time.monotonic()
    v, w, expires_at = command
    if now < expires_at:
        x += v * math.cos(heading) * (now - moved_at)
        y += v * math.sin(heading) * (now - moved_at)
        heading += w * (now - moved_at)
    moved_at = now
    if now >= report_at:
        report_at = now + intervals.uniform(0.03, 0.3)
        client.publish("lab/rover/state", json.dumps({"x": x, "y": y, "heading": heading, "battery": 0.9}))
