"""The scenarios that several benchmarks share, and a way to run them."""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import hil

TOOLS = Path(__file__).parent


class Beacon(hil.Model):
    """The least that takes part: it reads where the others are, and drifts towards their middle."""

    kind = "beacon"
    Settings = hil.BodySettings

    def start(self, motion, random):
        return None

    def step(self, state, step):
        if len(others := step.neighbours.motion):
            step.motion[0, 0] += 0.01 * step.dt * (sum(others[:, 0].tolist()) / len(others) - step.motion[0, 0])


def corridor(people: int, period: float, duration: float) -> dict:
    """At 0.5 to the square metre, in a corridor eight times as long as it is wide, all walking east."""
    width = math.sqrt(people / 0.5 / 8)
    length, run_out = 8 * width, 2 * duration + 10
    crowd = {
        "id": "crowd",
        "kind": "pedestrian",
        "count": people,
        "period": period,
        "area": [[0, 0], [length, width]],
        "exit": [[length + run_out - 2, 0], [length + run_out, width]],
    }
    return {"duration": duration, "world": {"bounds": [[0, 0], [length + run_out, width]]}, "agents": [crowd]}


def fleet(robots: int, duration: float, **keys: object) -> dict:
    entry = {"id": "fleet", "kind": "robot", "count": robots, "area": [[1, 1], [49, 49]], "goal": "random", **keys}
    return {"duration": duration, "world": {"bounds": [[0, 0], [50, 50]]}, "agents": [entry]}


def lidar_fleet(duration: float) -> dict:
    """Ten robots among twenty boxes. Every scan is published."""
    scenario = fleet(10, duration, sensors=[{"type": "lidar", "beams": 360, "range": 10}], area=[[1, 1], [49, 4]])
    square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]])
    boxes = [square + np.array([5 + 10 * (box % 5), 10 + 10 * (box // 5)]) for box in range(20)]
    scenario["world"]["walls"] = [box[side : side + 2].tolist() for box in boxes for side in range(4)]
    return scenario


def flock(duration: float) -> dict:
    """At a density at which each sees about eight others at the start."""
    boids = {"id": "flock", "kind": "boid", "count": 2000, "area": [[1, 1], [279, 279]], "range": 10}
    return {"duration": duration, "world": {"bounds": [[0, 0], [280, 280]]}, "agents": [boids]}


def beacons(duration: float) -> dict:
    """Eight, half at 20 ms and half at 100 ms, each hearing all."""
    agents = [
        {"id": f"b{n}", "kind": "workloads:Beacon", "at": [2 + 2 * n, 10], "period": "20ms" if n % 2 else "100ms"}
        for n in range(8)
    ]
    return {"duration": duration, "world": {"bounds": [[0, 0], [20, 20]]}, "agents": agents}


def start(folder: str, scenario: dict, *options: str) -> subprocess.Popen:
    """`hil run --json`, in a folder in which the tools' models can be imported."""
    for tool in TOOLS.glob("*.py"):
        Path(folder, tool.name).symlink_to(tool)
    Path(folder, "scenario.yaml").write_text(json.dumps(scenario))
    command = [sys.executable, "-m", "hil", "run", "scenario.yaml", "--json", *options]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def agent_steps_per_second(scenario: dict, *options: str) -> float:
    """Of whole steps, from the first to the last, with recording off."""
    with tempfile.TemporaryDirectory() as folder:
        result = json.load(start(folder, scenario, "--no-record", *options).stdout)
    assert result.get("verdict") in ("pass", "unchecked"), result
    return result["agent_steps"] / result["wall_seconds"]
