"""A controller on paho that drives straight ahead: python controller.py [MISBEHAVIOUR]. It misbehaves from step 3."""

import json
import os
import random
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import paho.mqtt.client as paho

HOW = sys.argv[1] if sys.argv[1:] else "well"
SLEEPER = [sys.executable, "-c", "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(600)"]


def on_message(client, userdata, message):
    body = json.loads(message.payload)
    if HOW == "echo":
        print(message.topic, message.payload.decode())
    if message.topic != "cart/state":
        return
    step = body["step"]
    answer = {"step": step, "v": 0.4, "w": 0.0}
    if HOW == "sleeps":
        time.sleep(random.choice([0, 0, 0.002, 0.03]))
    if HOW == "twice":
        client.publish("cart/cmd", json.dumps(answer))
    if step == 3:
        print("thinking about step 3")
    if step >= 3 and HOW == "exits":
        sys.exit(0)
    if step >= 3 and HOW == "raises":
        raise ZeroDivisionError("in the planner")
    if step >= 3 and HOW == "hangs":
        time.sleep(600)
    bad = {"ahead": {"step": step + 1}, "behind": {"step": 2}, "nan": {"v": float("nan")}, "unnumbered": {"step": None}}
    bad["expired"] = {"ttl": -1}
    text = json.dumps(answer | bad.get(HOW, {}) if step >= 3 else answer)
    garbage = {"garbage": "<html>", "leaks": os.environ["HIL_BROKER"]}
    client.publish("cart/cmd", garbage.get(HOW, text) if step >= 3 else text)


if HOW == "forks":  # One child stays in the group, and one detaches itself through a parent that exits.
    subprocess.Popen(SLEEPER)
    subprocess.run(["sh", "-c", 'setsid "$@" &', "sh", *SLEEPER])
if HOW == "late":
    time.sleep(1)
print("seed", os.environ["HIL_SEED"], "in", Path.cwd().name, "on", os.environ["HIL_BROKER"])
broker = urlsplit(os.environ["HIL_BROKER"])
client = paho.Client(paho.CallbackAPIVersion.VERSION2)
client.on_socket_open = lambda _, __, sock: sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
client.on_connect = lambda *_: client.subscribe([("cart/scan", 0), ("cart/state", 0)])
client.on_message = on_message
if broker.username:
    client.username_pw_set(broker.username, broker.password)
client.connect(broker.hostname, broker.port)
client.loop_forever()
