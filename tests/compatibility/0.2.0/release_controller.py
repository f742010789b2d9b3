"""Drives straight ahead, in lockstep."""

import json
import os

import paho.mqtt.client as paho


def answer(client, userdata, message):
    client.publish("rover/cmd", json.dumps({"step": json.loads(message.payload)["step"], "v": 0.2, "w": 0.0}))


print("ready", flush=True)
client = paho.Client(paho.CallbackAPIVersion.VERSION2)
client.on_connect = lambda *_: client.subscribe("rover/state")
client.on_message = answer
client.connect(os.environ["HIL_BROKER_HOST"], int(os.environ["HIL_BROKER_PORT"]))
client.loop_forever()
