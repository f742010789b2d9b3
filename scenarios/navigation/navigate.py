"""A navigation program that knows nothing of hil: python navigate.py GOAL_X GOAL_Y

It needs only paho, and answers each state of its robot with a speed and a turn rate.
"""

import json
import os
import socket
import sys
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from steering import Json, steer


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
