"""The share of the movement that crosses the gateway to a host with one roaming robot, in a world of 16 zones."""

import json
import tempfile
from pathlib import Path

import paho.mqtt.client as paho

import hil
from hil.wire.mosquitto import Mosquitto

SEEDS = range(1, 4)
CASES = {
    "zones of 10 m": (10, {}),
    "zones of 10 m, at 1.5 m/s": (10, {"max_speed": 1.5}),
    "zones of 5 m": (5, {}),
    "zones of 10 m, with a lidar of 8 m": (10, {"sensors": [{"type": "lidar", "range": 8, "publish": False}]}),
}


def world(side: float, seed: int, robot: dict) -> dict:
    size = 4 * side
    anywhere = {"area": [[1, 1], [size - 1, size - 1]], "goal": "random"}
    corners = [(side * column, side * row) for column in range(4) for row in range(4)]
    zones = {f"zone-{number}": [[x, y], [x + side, y + side]] for number, (x, y) in enumerate(corners)}
    agents = [
        {"id": "rover", "kind": "robot", **anywhere, **robot},
        {"id": "crowd", "kind": "pedestrian", "count": round(size**2 / 10), **anywhere},
    ]
    bounds = [[0, 0], [size, size]]
    return {"duration": "2min", "seed": seed, "world": {"bounds": bounds, "zones": zones}, "agents": agents}


def forwarded(scenario: dict) -> tuple[int, str]:
    """The bytes of the crowd's frames that reach the robot's subnet, and the run's digest."""
    sizes = []
    with Mosquitto() as near, Mosquitto() as far, tempfile.TemporaryDirectory() as folder:
        listener = paho.Client(paho.CallbackAPIVersion.VERSION2)
        listener.on_message = lambda _, __, message: sizes.append(len(message.payload))
        listener.connect("127.0.0.1", far.broker.port)
        listener.subscribe("hil/+/move/+/pedestrian/+")
        listener.loop_start()
        hosts = {"pi": {"subnet": "far", "agents": ["rover"], "local": True}}
        bench = {"broker": near.broker.url, "subnets": {"far": far.broker.url}, "hosts": hosts}
        Path(folder, "s.yaml").write_text(json.dumps(scenario))
        Path(folder, "b.yaml").write_text(json.dumps(bench))
        result = hil.Run(Path(folder, "s.yaml"), bench=Path(folder, "b.yaml"), clock="lockstep", record=False).wait()
        listener.disconnect()
        listener.loop_stop()
    return sum(sizes), result.digest


def main() -> None:
    for name, (side, robot) in CASES.items():
        for seed in SEEDS:
            some, digest = forwarded(world(side, seed, robot))
            everything, unfiltered_digest = forwarded(world(side, seed, robot | {"sight": 1000}))
            verdict = "the same digest" if digest == unfiltered_digest else "ANOTHER DIGEST"
            print(f"{name}, seed {seed}: {some / everything:.0%} of {everything / 1e6:.1f} MB, {verdict}", flush=True)


if __name__ == "__main__":
    main()
