"""The lidar, against geometry worked out the slow way."""

import dataclasses
import math

import numpy as np
import pytest

from hil.config.scenario import load_scenario
from hil.core.engine import Engine
from hil.core.orders import Share
from tests.support import Simulated, room


def brute_force(origin, angles, walls, discs, reach):
    """Every beam against every wall [x1, y1, x2, y2] and disc [x, y, radius], by solving their equations."""
    ranges = np.full(len(angles), float(reach))
    beams = np.column_stack([np.cos(angles), np.sin(angles)])
    for wall in walls:
        systems = np.stack([beams, np.broadcast_to(wall[:2] - wall[2:4], beams.shape)], axis=2)
        distance, share = (np.linalg.inv(systems) @ (wall[:2] - origin)).T
        ranges = np.where((distance >= 0) & (share >= 0) & (share <= 1), np.minimum(ranges, distance), ranges)
    for *centre, radius in discs:
        b, c = beams @ (origin - centre), math.dist(origin, centre) ** 2 - radius**2
        distance = -b - np.sqrt(np.maximum(b**2 - c, 0))
        ranges = np.where((b**2 > c) & (distance > 0), np.minimum(ranges, distance), ranges)
    return ranges


@pytest.mark.parametrize("seed", range(12))
def test_it_agrees_with_brute_force(write, seed):
    random = np.random.default_rng(seed)
    lidar = {
        "type": "lidar",
        "beams": int(random.choice([2, 90, 360, 3000])),
        "range": random.uniform(2, 40),
        "field_of_view": random.choice([math.tau, random.uniform(0.2, 6.2)]),
        "heading": random.uniform(-3, 3),
    }
    area = {"kind": "robot", "count": 6, "area": [[1, 1], [19, 19]], "heading": random.uniform(-3, 3)}
    entries = [{"id": "a", **area, "sensors": [lidar]}, {"id": "b", **area, "radius": 0.8}]
    scenario = load_scenario(write("s.yaml", room(*entries, size=(20, 20), seed=seed)))
    ends = random.uniform(0, 20, (60, 2))
    spans = random.normal(size=(60, 2)) * random.choice([0.02, 0.5, 4], (60, 1))
    tops = random.choice([0.1, 2.5], 60)  # The beams are 0.3 m up.
    walls = np.vstack([scenario.world.walls, np.column_stack([ends, ends + spans, 0 * tops, tops])])
    scenario = dataclasses.replace(scenario, world=dataclasses.replace(scenario.world, walls=walls))

    outputs = Engine(scenario, [Share(0, 6), Share(6, 12)]).run(20_000_000)
    scans = [message.body for output in outputs for message in output.messages if message.stamp_ns]
    starts = np.vstack([entry.starts for entry in scenario.entries])
    discs = np.column_stack([starts[:, :2], scenario.radii])
    assert len(scans) == 6
    for agent, scan in enumerate(scans):
        angles = starts[agent, 3] + scan["angle_min"] + scan["angle_increment"] * np.arange(lidar["beams"])
        others = np.delete(discs, agent, axis=0)
        expected = brute_force(starts[agent, :2], angles, walls[walls[:, 5] > 0.3], others, lidar["range"])
        assert np.abs(scan["ranges"] - expected).max() <= 0.00051


def scans(write, lidar, *others, **more):
    robot = {"id": "r", "kind": "robot", "at": [2, 5], "sensors": [{"type": "lidar", **lidar}]}
    return Simulated(write("s.yaml", room(robot, *others, **more))).said("scan")


def test_it_sees_a_door_until_that_opens(write):
    door = {"id": "door", "kind": "door", "between": [[4, 4], [4, 6]], "opens_in": "1s"}
    said = scans(write, {"beams": 4, "period": "1s", "range": 7.5}, door, duration="2s")
    assert [(t, scan["ranges"]) for t, _, scan in said] == [(0, [2, 5, 2, 5]), (1, [2, 5, 7.5, 5]), (2, [2, 5, 7.5, 5])]


def test_no_beam_slips_through_a_corner(write):
    [(*_, scan)] = scans(write, {"beams": 8, "range": 30, "period": "1s"}, size=(7, 10), duration="0.1s")
    assert scan["ranges"][3] == scan["ranges"][5] == round(5 * math.sqrt(2), 3)


@pytest.mark.parametrize(("height", "ahead"), [(0.5, 1.75), (0.7, 8)])
def test_it_looks_over_a_lower_body(write, height, ahead):
    other = {"id": "other", "kind": "robot", "at": [4, 5], "height": 0.6}
    assert scans(write, {"beams": 4, "height": height}, other, duration="20ms")[-1][2]["ranges"][2] == ahead


def test_noise_grows_with_distance_and_spares_beams_that_hit_nothing(write):
    lidar = {"beams": 4, "range": 7, "noise": 0.01, "noise_per_metre": 0.02}
    ranges = np.array([scan["ranges"] for *_, scan in scans(write, lidar)])
    assert ranges.mean(axis=0) == pytest.approx([2, 5, 7, 5], abs=0.02)
    assert ranges.std(axis=0) == pytest.approx([0.05, 0.11, 0, 0.11], rel=0.1)
