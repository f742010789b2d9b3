"""ir-sim on a scenario of ours, with ORCA as a group behaviour, its fastest, and no display. Prints agent-steps/s."""

import json
import sys
import tempfile
import time

import irsim
import numpy as np

scenario = json.load(sys.stdin)
[fleet] = scenario["agents"]
robots = {
    "number": fleet["count"],
    "kinematics": {"name": "diff"},
    "shape": {"name": "circle", "radius": 0.25},
    "state": [[x, y, heading] for x, y, _, heading in scenario["starts"]],
    "goal": np.random.default_rng(1).uniform([1, 1, 0], [49, 49, 0], (fleet["count"], 3)).tolist(),
    "vel_max": [0.5, 1.5],
    "vel_min": [-0.5, -1.5],
    "group_behavior": {"name": "orca", "neighborDist": 2.5},
}
if "sensors" in fleet:
    [lidar] = fleet["sensors"]
    robots["sensors"] = [
        {"name": "lidar2d", "range_max": lidar["range"], "angle_range": 2 * np.pi, "number": lidar["beams"]}
    ]
boxes = np.reshape(scenario["world"].get("walls", []), (-1, 8, 2)).mean(axis=1)
world = {"world": {"width": 50, "height": 50, "step_time": 0.02, "collision_mode": "unobstructed"}, "robot": [robots]}
if len(boxes):
    shape = {"name": "rectangle", "length": 2, "width": 2}
    world["obstacle"] = [{"shape": shape, "state": [x, y, 0]} for x, y in boxes.tolist()]
with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
    json.dump(world, file)
    file.flush()
    environment = irsim.make(file.name, headless=True, log_level="ERROR")
environment.step()
steps, began = 0, time.perf_counter()
while (seconds := time.perf_counter() - began) < 3:
    environment.step()
    steps += 1
print(steps * fleet["count"] / seconds)
