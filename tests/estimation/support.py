import shutil

import numpy as np

import hil
from tests.support import PROGRAMS, room, write_yaml

# The way from START to GOAL goes round both ends of two walls.
WALLS = [[[3, 0], [3, 4]], [[6, 2], [6, 6]]]
TRIP = {"at": [1, 1], "heading": 1.2, "goal": [8, 5]}
ROVER = {"id": "rover", "kind": "robot", **TRIP}
WALKER = {"id": "walker", "kind": "pedestrian", **TRIP}
WHEELS = {"driver": "arduino-diffdrive", "port": "/dev/ttyUSB0", "wheel_radius": 0.033, "track": 0.3}
WHEELS |= {"ticks_per_rev": 1920}


def onlooker(name="eye", **keys):
    return {"id": name, "kind": "service", "mind": "onlooker:Onlooker", "perceives": ["robot", "pedestrian"], **keys}


def scenario(folder, *agents, walls=WALLS, **more):
    shutil.copy(PROGRAMS / "onlooker.py", folder)
    return write_yaml(folder / "s.yaml", room(*agents, size=(9, 6), walls=walls, **more))


def on_a_bench(path, device=WHEELS, **options):
    """A lockstep run in which `rover` is a fake."""
    bench = write_yaml(path.with_name("bench.yaml"), {"devices": {"rover": device}})
    return hil.Run(path, bench=bench, fake=True, clock="lockstep", **options)


def beliefs(recording, agent, subject):
    """By time, what an onlooker logged of a neighbour, or of `self`."""
    return {round(each.t, 3): each.details for each in recording.decisions(agent) if each.stage == subject}


def true_position(path, t):
    return np.array([np.interp(t, path.t, axis) for axis in path.position.T])


def misses(recording, agent, subject, start, end):
    """The distances from the onlooker's estimates to the recorded path."""
    path = recording.trajectory(subject)
    seen = beliefs(recording, agent, subject).items()
    return np.array([np.linalg.norm(each["at"] - true_position(path, t)) for t, each in seen if start <= t < end])
