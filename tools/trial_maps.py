"""Sends a robot to random goals on ROS maps. The goals, and the room that it had, come from the image itself.

Usage: trial_maps.py [--goals N] MAP.yaml...
"""

import argparse
import json
import math
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage, spatial

import hil
from hil.config.document import Document
from hil.config.maps.ros import RosMap, classify_cells
from hil.config.scenario import load_scenario
from hil.core.engine import Engine
from hil.core.orders import Share

RADIUS = 0.2
ROOM = 0.2  # metres beside the robot on the way to each goal, for that goal to count as reachable
ARRIVED = 0.2
SECONDS_PER_GOAL = 200


class Tour(hil.Agent):
    stops: list[tuple[float, float]]

    @dataclass
    class State:
        leg: int = 0

    def step(self, state: State, me: hil.Me) -> None:
        if state.leg < len(self.stops) and math.dist(me.position[:2], self.stops[state.leg]) < ARRIVED:
            state.leg += 1
            me.send("arrived", state.leg)
        if state.leg < len(self.stops):
            me.go_to(self.stops[state.leg])


def trial(path: Path, goals: int) -> tuple[int, float, float]:
    """How many goals were reached, in how many seconds, and the least gap between the robot and a blocked cell."""
    document = Document(path)
    file = document.parse(RosMap, document.data)
    free, _ = classify_cells(file)
    x, y, yaw = file.origin

    def centres(cells: np.ndarray) -> np.ndarray:
        points = (np.argwhere(cells) + 0.5) @ [1j, 1] * file.resolution * np.exp(1j * yaw) + complex(x, y)
        return np.column_stack([points.real, points.imag])

    regions, _ = ndimage.label(
        ndimage.distance_transform_edt(np.pad(free, 1))[1:-1, 1:-1] * file.resolution > RADIUS + ROOM
    )
    largest = regions == 1 + np.bincount(regions.ravel())[1:].argmax()
    start, *stops = np.random.default_rng(1).choice(centres(largest), goals + 1).tolist()
    robot = {"id": "robot", "kind": "robot", "at": start, "radius": RADIUS, "max_speed": 1.0, "period": "50ms"}
    robot |= {"mind": f"{Path(__file__).stem}:Tour", "params": {"stops": stops}}
    with tempfile.TemporaryDirectory() as folder:
        data = {"duration": goals * SECONDS_PER_GOAL, "world": {"map": str(path.resolve())}, "agents": [robot]}
        Path(folder, "tour.yaml").write_text(json.dumps(data))
        scenario = load_scenario(Path(folder, "tour.yaml"))
    reached, positions = 0, []
    for output in Engine(scenario, [Share(0, 1)]).run(scenario.duration_ns):
        positions.append(output.frames[0].motion[0, :2])
        if (reached := reached + len(output.messages)) == goals:
            break
    distances, _ = spatial.KDTree(centres(~free & ndimage.binary_dilation(free))).query(positions)
    return reached, output.frames[0].stamp_ns / 1e9, distances.min() - file.resolution / math.sqrt(2) - RADIUS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maps", nargs="+", type=Path)
    parser.add_argument("--goals", type=int, default=20)
    options, passed = parser.parse_args(), True
    for path in options.maps:
        reached, seconds, gap = trial(path, options.goals)
        print(
            f"{path.name:20} {reached} of {options.goals} goals in {seconds:.0f} s, least gap {gap:.3f} m", flush=True
        )
        passed &= reached == options.goals and gap > 0
    sys.exit(not passed)
