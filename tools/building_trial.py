"""Robots and pedestrians with random goals share a building. No robot may touch anything, and none may get stuck.

Usage: python tools/building_trial.py [SEED...]      (by default, seeds 1 to 10)

A robot's headway in a minute is the furthest that it gets from where it was at the start of that minute, so shuffling
to and fro earns none. It is stuck if there is any minute, starting at any whole second, with too little headway.
"""

import itertools
import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hil.analysis.check import Outcome
from hil.analysis.judge import Judge
from hil.config.scenario import load_scenario
from hil.core.engine import Engine
from hil.core.orders import Share
from hil.core.time import SECOND
from hil.wire.topics import stream_for

LEAST_HEADWAY = 3.0  # metres
MINUTE = 60
ROOM, DEPTH, CORRIDOR, DOOR = 12.0, 10.0, 4.0, 1.6  # metres


@dataclass(frozen=True)
class Finding:
    closest: Outcome
    headway: float
    """The least of any robot in any minute."""
    slowest: str
    mean_speed: float

    @property
    def passed(self) -> bool:
        return self.closest.passed and self.headway >= LEAST_HEADWAY


def building(blocks: int, robots: int, people: int, seconds: int, seed: int) -> dict:
    """A square of blocks with corridors all round. A block is four rooms, and each room has one way in and out.

    That is an automatic door for one room of each block, and an open doorway for the others.
    """
    pitch = np.array([2 * ROOM + CORRIDOR, 2 * DEPTH + CORRIDOR])
    bounds = [[0, 0], (blocks * pitch + CORRIDOR).tolist()]
    walls, doors = [], []
    for block in itertools.product(range(blocks), repeat=2):
        x, y = (pitch * block + (CORRIDOR + ROOM, CORRIDOR + DEPTH)).tolist()
        walls += [
            [[x - ROOM, y], [x + ROOM, y]],
            *([[x + dx, y - DEPTH], [x + dx, y + DEPTH]] for dx in (-ROOM, 0, ROOM)),
        ]
        for left, front in itertools.product((x - ROOM, x), (y - DEPTH, y + DEPTH)):
            jamb = left + (3 if front < y else ROOM - 3 - DOOR)
            between = [[jamb, front], [jamb + DOOR, front]]
            walls += [[[left, front], between[0]], [between[1], [left + ROOM, front]]]
        doors.append({"id": f"door-{len(doors)}", "kind": "door", "period": 0.25, "between": between})
    crowds = [
        {"id": "robots", "kind": "robot", "count": robots, "area": bounds, "goal": "random"},
        {"id": "people", "kind": "pedestrian", "count": people, "area": bounds, "goal": "random"},
    ]
    return {
        "seed": seed,
        "duration": seconds,
        "world": {"bounds": bounds, "walls": walls},
        "agents": [*crowds, *doors],
        "checks": [{"no_overlap": {"agent": "robots"}}],
    }


def try_out(data: dict) -> Finding:
    """Run a scenario whose first entry is the robots."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "building.yaml")
        path.write_text(json.dumps(data))
        scenario = load_scenario(path)
    engine = Engine(scenario, [Share(entry.first, entry.agents.stop) for entry in scenario.entries])
    judge, each_second = Judge(scenario), []
    for output in engine.run(scenario.duration_ns):
        for item in (*output.frames, *output.messages):
            judge.add(stream_for(item, scenario), item)
        each_second += [f.motion[:, :2] for f in output.frames if f.entry == 0 and f.stamp_ns % SECOND == 0]
    judge.finish(scenario.duration_ns)
    places = np.array(each_second)
    minutes = np.lib.stride_tricks.sliding_window_view(places, MINUTE + 1, axis=0)
    headways = np.linalg.norm(minutes - minutes[..., :1], axis=2).max(axis=2)
    second, robot = np.unravel_index(headways.argmin(), headways.shape)
    slowest = f"{scenario.names[robot]} from {second} s at {places[second, robot].round(1).tolist()}"
    closest, *breaches = judge.outcomes().values()
    assert not breaches, breaches
    return Finding(closest, headways.min(), slowest, np.linalg.norm(np.diff(places, axis=0), axis=2).mean())


if __name__ == "__main__":
    failures = 0
    for seed in map(int, sys.argv[1:] or range(1, 11)):
        found = try_out(building(blocks=3, robots=50, people=200, seconds=600, seed=seed))
        failures += not found.passed
        headway = f"least headway {found.headway:.1f} m ({found.slowest}); mean speed {found.mean_speed:.2f} m/s"
        print(f"seed {seed}: {'pass' if found.passed else 'FAIL'}. {headway}; {found.closest.detail}", flush=True)
    sys.exit(bool(failures))
