"""What a 360-beam scan costs, and how fast ten robots that carry one are stepped. Give ROS maps to scan those too."""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from hil.config.scenario import load_scenario
from hil.core.engine import Engine
from hil.core.orders import Share

RUNS = 5
ROBOTS = 10
STEPS = 500
LIDARS: dict[str, dict[str, Any]] = {"unpublished": {"publish": False}, "as JSON": {}, "noisy JSON": {"noise": 0.01}}


def room(obstacles: int) -> dict[str, Any]:
    """A world of 20 by 20 m with square obstacles in it."""
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]]) * 4 / obstacles**0.5
    squares = np.random.default_rng(1).uniform(0.5, 18.5, (obstacles, 1, 2)) + corners
    walls = np.stack([squares[:, :-1], squares[:, 1:]], axis=2).reshape(-1, 2, 2)
    return {"bounds": [[0, 0], [20, 20]], "walls": walls.tolist()}


def seconds_per_agent_step(world: dict[str, Any], sensors: list[dict[str, Any]]) -> float:
    """The processor time of one robot's whole step, on one engine with no bus and no recording."""
    robots = {"id": "r", "kind": "robot", "count": ROBOTS, "area": [[1, 1], [19, 19]], "sensors": sensors}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scenario.yaml")
        path.write_text(json.dumps({"duration": "1h", "world": world, "agents": [robots]}))
        scenario = load_scenario(path)
    engine, period_ns, times = Engine(scenario, [Share(0, ROBOTS)]), scenario.entries[0].period_ns, []
    for run in range(1, RUNS + 2):
        began = time.process_time()
        for _ in engine.run(run * STEPS * period_ns):
            pass
        times.append(time.process_time() - began)
    return statistics.median(times[1:]) / (STEPS * ROBOTS)  # The first run loads the kernels.


if __name__ == "__main__":
    worlds = {f"{obstacles} obstacles": room(obstacles) for obstacles in (20, 500)}
    worlds |= {Path(file).name: {"map": str(Path(file).resolve())} for file in sys.argv[1:]}
    for name, world in worlds.items():
        blind = seconds_per_agent_step(world, [])
        for label, keys in LIDARS.items():
            step = seconds_per_agent_step(world, [{"type": "lidar", **keys}])
            print(f"{name:16} {label:12} {(step - blind) * 1e6:5.0f} µs a scan {1 / step:8,.0f} agent-steps/s")
