"""Processor time and memory of whole runs: with wide worlds, and with many doors, entries and minds.

A wide world should cost as much as a small one. Twice the doors or minds should cost at most twice as much.
"""

import json
import math
import os
import tempfile
from pathlib import Path

import workloads

import hil

WIDTHS = (100, 1000, 10_000, 100_000)  # metres
DOORS = (250, 500, 1000, 2000)
MINDS = (2500, 5000, 10_000, 20_000)
ROBOTS = 1000
_ROOM = 4  # metres between two doors, and between two walls


class Looker(hil.Agent):
    def step(self, state, me):
        me.move(0.1 * len(me.neighbours(3)), 0)


class Writer(hil.Agent):
    hears = ("note",)
    count: int

    def step(self, state, me):
        following = (int(me.id.removeprefix("crowd-")) + 1) % self.count
        me.send("note", len(me.inbox), to=f"crowd-{following}")


def minds(count: int, mind: str) -> dict:
    """At 0.25 to the square metre. In each step every mind looks for its neighbours, or writes to the next one."""
    area = [[0, 0], [2 * math.sqrt(count)] * 2]
    params = {"count": count} if mind == "Writer" else {}
    crowd = {"id": "crowd", "kind": "agent", "count": count, "area": area, "mind": f"benchmark_size:{mind}"}
    return {"duration": 2, "world": {"bounds": area}, "agents": [crowd | {"params": params}]}


def robots(form: str) -> dict:
    """`form` is `one entry`, `alike entries`, or `unlike entries`, each of which has a speed of its own."""
    area = [[0, 0], [100, 100]]
    robot = {"kind": "robot", "goal": "random"}
    agents = [robot | {"id": f"r{n}", "at": [2 + 3 * (n % 32), 2 + 3 * (n // 32)]} for n in range(ROBOTS)]
    if form == "one entry":
        agents = [robot | {"id": "fleet", "count": ROBOTS, "area": area}]
    elif form == "unlike entries":
        agents = [each | {"max_speed": 0.4 + 0.2 * n / ROBOTS} for n, each in enumerate(agents)]
    return {"duration": 4, "world": {"bounds": area}, "agents": agents}


def wide_world(width: float, wall: str) -> dict:
    """A robot and 20 pedestrians have their goals beyond the wall. 20 more walk in each of two far corners."""
    middle = width / 2
    walls = {
        "short": [[middle, middle - 10], [middle, middle + 10]],
        "long": [[middle, 0], [middle, width - 5]],
        "diagonal": [[0, 0], [width - 5, width - 5]],
    }
    west = [[middle - 12, middle - 3], [middle - 6, middle + 3]]
    east = [[middle + 6, middle - 3], [middle + 12, middle + 3]]
    people = {"kind": "pedestrian", "count": 20}
    agents = [
        {"id": "rover", "kind": "robot", "at": [middle - 3, middle], "goal": [middle + 3, middle]},
        {"id": "crowd", **people, "area": west, "exit": east},
        {"id": "north", **people, "area": [[1, width - 9], [9, width - 1]], "goal": "random"},
        {"id": "south", **people, "area": [[width - 9, 1], [width - 1, 9]], "goal": "random"},
    ]
    return {"duration": 1, "world": {"bounds": [[0, 0], [width, width]], "walls": [walls[wall]]}, "agents": agents}


def building(doors: int, form: str, folder: str) -> dict:
    """Parallel walls with a door every 4 m. There is a pedestrian for every 2 doors, and a robot for every 25.

    `form` is `entries`, `map`, or `requests` for a map whose doors open on request.
    """
    columns = 25 * round(math.sqrt(doors) / 25)
    width = columns * _ROOM
    depth = (doors // columns + 1) * _ROOM
    walls = []
    doorways = []
    for y in range(_ROOM, depth, _ROOM):
        for x in range(0, width, _ROOM):
            walls.append([[x, y], [x + _ROOM - 1.5, y]])
            doorways.append([[x + _ROOM - 1.5, y], [x + _ROOM, y]])
    area = [[0, 0], [width, depth]]
    far_side = [[0, depth - 2], [width, depth]]
    agents = [
        {"id": "crowd", "kind": "pedestrian", "count": doors // 2, "area": area, "exit": far_side},
        {"id": "fleet", "kind": "robot", "count": doors // 25, "area": area, "goal": "random"},
    ]
    if form == "entries":
        agents += [{"id": f"door{n}", "kind": "door", "between": between} for n, between in enumerate(doorways)]
        return {"duration": 10, "world": {"bounds": area, "walls": walls}, "agents": agents}
    sides = [[[0, 0], [0, depth]], [[width, 0], [width, depth]]]
    _write_map(Path(folder, "site.building.yaml"), walls + sides, doorways)
    if form == "requests":
        agents.append({"id": "ground-doors", "opens": "on_request"})
    return {"duration": 10, "world": {"map": "site.building.yaml"}, "agents": agents}


def _write_map(path: Path, walls: list, doorways: list) -> None:
    """An Open-RMF building, in which all doors have the same name."""
    vertices = [[*point, 0, ""] for line in walls + doorways for point in line]
    lines = [[first, first + 1, {}] for first in range(0, len(vertices), 2)]
    level = {"vertices": vertices, "walls": lines[: len(walls)], "doors": lines[len(walls) :]}
    path.write_text(json.dumps({"coordinate_system": "cartesian_meters", "levels": {"ground": level}}))


def measure(folder: str, scenario: dict) -> str:
    """The processor time and the peak memory of `hil run`, which also judges and records."""
    run = workloads.start(folder, scenario)
    result = json.load(run.stdout)
    usage = os.wait4(run.pid, 0)[2]  # It includes the hosts' processes.
    assert result.get("verdict") in ("pass", "unchecked"), result
    return f"{usage.ru_utime + usage.ru_stime:5.1f} s, {usage.ru_maxrss / 1000:4.0f} MB"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        measure(folder, building(DOORS[0], "requests", folder))  # It compiles the kernels.
    for wall in ("short", "long", "diagonal"):
        for width in WIDTHS:
            with tempfile.TemporaryDirectory() as folder:
                print(f"{width:7,} m wide, {wall} wall: {measure(folder, wide_world(width, wall))}", flush=True)
    for form in ("map", "requests", "entries"):
        for doors in DOORS:
            with tempfile.TemporaryDirectory() as folder:
                print(f"{doors:5,} doors, {form}: {measure(folder, building(doors, form, folder))}", flush=True)
    for form in ("one entry", "alike entries", "unlike entries"):
        with tempfile.TemporaryDirectory() as folder:
            print(f"{ROBOTS:,} robots, {form}: {measure(folder, robots(form))}", flush=True)
    for mind in ("Looker", "Writer"):
        for count in MINDS:
            with tempfile.TemporaryDirectory() as folder:
                print(f"{count:6,} minds, {mind}: {measure(folder, minds(count, mind))}", flush=True)
