"""A delivery back end outside the run: python delivery_server.py [BROKER_URL]

It shares nothing with the built-in dispatcher but the messages. As it only ever answers, it needs no timer:
customers and couriers repeat themselves each second.
"""

import math
import sys
from typing import Any

import hil


def serve(client: hil.Client) -> None:
    orders: dict[str, dict[str, Any]] = {}  # by id, the oldest first
    jobs: dict[str, dict[str, Any]] = {}  # by courier
    positions: dict[str, tuple[float, float]] = {}
    free: set[str] = set()

    for message in client:
        sender = message.sender
        match message.subject, message.body:
            case "detections", {"objects": objects}:
                positions |= {seen["id"]: (seen["x"], seen["y"]) for seen in objects}
            case "delivery", {"id": name, "status": "requested", "pickup": _, "dropoff": _} as order:
                orders.setdefault(name, order)
                client.send("delivery", {"id": name, "status": "accepted"}, to=sender)
            case "delivery", {"id": name, "status": "completed"} if jobs.get(sender, {}).get("id") == name:
                del jobs[sender]
            case "courier", {"free": True} if sender in jobs:  # The job, or the word of its completion, was lost.
                client.send("delivery", jobs[sender], to=sender)
            case "courier", {"free": True}:
                free.add(sender)

        for order in orders.values():
            if order["status"] == "requested" and (known := free & positions.keys()):
                _, courier = min((math.dist(positions[name], order["pickup"][:2]), name) for name in known)
                free.remove(courier)
                order["status"], jobs[courier] = "assigned", order
                client.send("delivery", order, to=courier)
                print(f"{client.t:.1f} s: {order['id']} goes to {courier}")


if __name__ == "__main__":
    with hil.Client("dispatcher", *sys.argv[1:2], hears=["delivery", "courier", "detections"]) as connection:
        serve(connection)
