"""Whether the built-in robot takes bodies with a footprint through tight places. See docs/evidence.md.

Each case has a random start, heading and goal. An argument gives the number of seeds.
"""

import itertools
import json
import math
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import hil

CART = [[0.45, 0.275], [-0.45, 0.275], [-0.45, -0.275], [0.45, -0.275]]
FORKLIFT = [
    [0.9, 0.25],
    [0.3, 0.25],
    [0.3, 0.35],
    [-0.3, 0.35],
    [-0.3, -0.35],
    [0.3, -0.35],
    [0.3, -0.25],
    [0.9, -0.25],
]
TUG = [[1, 0.275], [-0.1, 0.275], [-0.1, -0.275], [1, -0.275]]
SLUGGISH = {"delay": "80ms", "speed": {"lag": 0.3, "gain": 0.96}, "turn": {"lag": 0.2, "gain": 0.9}}
LIDAR = {"sensors": [{"type": "lidar", "period": "100ms", "noise": 0.01, "publish": False}], "plans_from": ["scan"]}
ROOM = [[0, 0], [10, 0], [10, 8], [0, 8], [0, 0]]

Case = Callable[[np.random.Generator], dict]


def scenario(walls: list, robot: dict, people: int = 0) -> dict:
    agents = [{"id": "robot", "kind": "robot", "footprint": CART, **robot}]
    checks = [{"reaches": {"agent": "robot", "point": robot["goal"]}}, {"no_collision": {"agent": "robot"}}]
    if people:
        agents.append({"id": "people", "kind": "pedestrian", "count": people, "area": ROOM[:3:2], "goal": "random"})
        checks.append({"protective_field": {"agent": "robot"}})
    else:
        checks.append({"clearance": {"agent": "robot", "at_least": 0.01}})
    world = {"bounds": ROOM[:3:2], "walls": [wall for line in (ROOM, *walls) for wall in itertools.pairwise(line)]}
    return {"duration": "120s", "end_early": True, "world": world, "agents": agents, "checks": checks}


def door(width: float, people: int = 0, **keys: object) -> Case:
    def case(random: np.random.Generator) -> dict:
        middle = random.uniform(2.5, 5.5)
        walls = [[[5, 0], [5, middle - width / 2]], [[5, middle + width / 2], [5, 8]]]
        start, goal = random.uniform([1.1, 1.1], [3.9, 6.9]), random.uniform([6.1, 1.1], [8.9, 6.9])
        trip = {"at": start.tolist(), "heading": random.uniform(-math.pi, math.pi), "goal": goal.tolist()}
        return scenario(walls, trip | keys, people)

    return case


def dead_end(random: np.random.Generator) -> dict:
    """The robot faces the end of a passage in which it cannot turn."""
    walls = [[[4, 3.575], [1, 3.575], [1, 4.425], [4, 4.425]]]
    start = [random.uniform(1.6, 3), random.uniform(3.95, 4.05)]
    goal = random.uniform([5, 1], [9, 7]).tolist()
    return scenario(walls, {"at": start, "heading": math.pi + random.uniform(-0.1, 0.1), "goal": goal})


def against_a_wall(random: np.random.Generator) -> dict:
    heading = random.uniform(-math.pi, math.pi)
    x = 0.45 * abs(math.cos(heading)) + 0.275 * abs(math.sin(heading)) + random.uniform(0.05, 0.12)
    return scenario([], {"at": [x, 4], "heading": heading, "goal": random.uniform([1, 1], [4, 7]).tolist()})


def corner(width: float, **keys: object) -> Case:
    """A right angle in a passage."""

    def case(random: np.random.Generator) -> dict:
        outer = [[3, 0], [3, 3 - width], [6 + width, 3 - width], [6 + width, 6], [10, 6]]
        start = random.uniform([1.1, 1.1], [1.9, 6.9]).tolist()
        trip = {"at": start, "heading": random.uniform(-3, 3), "goal": [8.5, 7]}
        return scenario([outer, [[3, 8], [3, 3], [6, 3], [6, 8]]], trip | keys)

    return case


CASES = {
    "a door 0.85 m wide": door(0.85),
    "a door 0.70 m wide": door(0.7),
    "0.85 m, with dynamics": door(0.85, dynamics=SLUGGISH),
    "0.85 m, by lidar alone": door(0.85, **LIDAR),
    "0.85 m, omnidirectional": door(0.85, body="omnidirectional"),
    "0.85 m, at 1 m/s": door(0.85, max_speed=1),
    "1 m, a car": door(1.0, body="car"),
    "1 m, a forklift's outline": door(1.0, footprint=FORKLIFT),
    "1 m, among 8 people": door(1.0, people=8),
    "1 m, among 8 people, by lidar alone": door(1.0, people=8, **LIDAR),
    "out of a dead end 0.85 m wide": dead_end,
    "from 5 to 12 cm beside a wall": against_a_wall,
    "round a corner of a passage 1 m wide": corner(1.0),
    "1.6 m wide, 1.1 m long with its origin at the rear": corner(1.6, footprint=TUG),
}


def main(seeds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "case.yaml")
        for name, case in CASES.items():
            failures = []
            clearances = []
            for seed in range(1, seeds + 1):
                path.write_text(json.dumps(case(np.random.default_rng(seed)) | {"seed": seed}))
                checks = hil.Run(path, record=False).wait().checks
                failures += [f"seed {seed}: {check.detail}" for check in checks if not check.passed][:1]
                clearances += [check.value for check in checks if check.name.startswith("clearance")]
            least = f", least clearance {min(clearances):.3f} m" if clearances else ""
            print(f"{name}: {seeds - len(failures)} of {seeds} pass{least}", *failures, sep="\n    ", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
