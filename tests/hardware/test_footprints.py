"""The gate sweeps a body's footprint, also while it turns on the spot."""

import math

import numpy as np
import pytest
import shapely

from hil.config.scenario import load_scenario
from hil.hardware.localization.localizer import BodyState
from hil.hardware.readings import Drive, Range, Scan, Switch
from hil.hardware.safety.gate import Refused
from hil.hardware.safety.obstacles import BodyPosition, Obstacles, RealBodies
from hil.hardware.safety.stopping import StoppingCheck
from hil.hardware.settings import Limits
from tests.hardware.robots import JSON_ROBOT, Body, JsonRobot, blind, rover
from tests.shapes import BUS, CART, FORK, placed
from tests.support import room

DOORWAY = [[[4, 0], [4, 4.575]], [[4, 5.425], [4, 10]]]
FENCE = ((0, 0), (3, 10))


@pytest.fixture
def stopping(write):
    bus = {"id": "bus", "kind": "robot", "at": [8, 5], "heading": 1.57, "footprint": BUS}
    scenario = load_scenario(write("s.yaml", room(rover(footprint=CART), bus, walls=DOORWAY)))
    obstacles = Obstacles(scenario)
    obstacles.bodies[1] = RealBodies(scenario.entries[1], {1: BodyPosition(8, 5, 0, heading=math.pi / 2)}, 0, 1)
    return StoppingCheck(scenario.entries[0], obstacles)


def refusal(stopping, v, w, x, y=5, heading=0.0, **limits):
    body = BodyState(0, x, y, heading or 0.0, knows_heading=heading is not None)
    try:
        stopping.check(Drive(v, w), body, 0.0, Limits(**limits), 0.0, 0.0)
    except Refused as refused:
        return str(refused)
    return None


@pytest.mark.parametrize(
    ("v", "w", "pose", "cause"),
    [
        (0.5, 0, (3.6, 5, 0), None),
        (0.5, 0, (3.6, 5, None), "a wall"),
        (0.5, 0, (3.3, 5.2, 0), "a wall"),
        (0.5, 0, (3.25, 3, 0), None),
        (0.5, 0, (3.3, 3, 0), "a wall"),
        (0, 1.5, (4, 5, 0), "a wall"),
        (0, 1, (3.45, 3, 0), None),
        (0, 1, (3.5, 3, 0), "a wall"),
        (-0.5, 0, (3.6, 3, 0), None),
        (0.5, 0, (6.05, 5, 0), None),
        (0.5, 0, (6.1, 5, 0), "'bus'"),
    ],
)
def test_what_it_may_do_near_walls_and_real_bodies(stopping, v, w, pose, cause):
    """At 0.5 m/s it stops within 0.275 m. Its nose is 0.45 m ahead, and its corners 0.527 m away."""
    assert refusal(stopping, v, w, *pose) == (cause and f"it was about to drive into {cause}")


@pytest.mark.parametrize(
    ("v", "w", "x", "heading", "moves"),
    [
        (0.5, 0, 2.7, math.pi / 2, True),
        (0, 0.5, 2.7, math.pi / 2, False),
        (0.5, 0, 2.25, 0, True),
        (0.5, 0, 2.3, 0, False),
    ],
)
def test_every_corner_stays_inside_the_geofence(stopping, v, w, x, heading, moves):
    assert (refusal(stopping, v, w, x, heading=heading, geofence=FENCE) is None) is moves


@pytest.mark.parametrize(("heading", "moves"), [(math.pi / 2, False), (2.0, True)])
def test_a_body_that_reaches_over_its_fence_may_only_drive_back_in(stopping, heading, moves):
    assert (refusal(stopping, 0.4, 0, 2.9, heading=heading, geofence=FENCE) is None) is moves


@pytest.mark.parametrize(
    ("reading", "mount", "v", "w", "moves"),
    [
        (Scan((0.55, 0.56), (0.65, 0.65)), (0, 0, 0), 0.5, 0, True),
        (Scan((0.3, 0.31), (0.65, 0.65)), (0, 0, 0), 0.5, 0, False),
        (Scan((1.0, 1.01), (0.4, 0.4)), (0, 0, 0), 0, 1, False),
        (Scan((0.0, 0.01), (0.4, 0.4)), (0, 0, 0), 0.5, 1, True),
        (Range(None, too_near=True), (0.3, 0.1, 0), 0.1, 0, False),
        (Range(None, too_near=True), (0.3, 0.1, 0), -0.1, 0, True),
        (Range(0.05), (0.3, 0, 0), 0.1, 0, False),
        (Switch("bumper", True), (0, 0, 0), 0.1, 0, False),
    ],
)
def test_what_its_sensors_report_is_tested_against_the_footprint(stopping, reading, mount, v, w, moves):
    stopping.add_reading(0, reading, mount, 0.0)
    assert (refusal(stopping, v, w, 2) is None) is moves


def test_a_route_through_the_door_is_kept_unless_it_turns_in_the_doorway(stopping):
    body = BodyState(0, 2, 5, 0, knows_heading=True)
    through = Drive(0.5, 0, route=((5, 5), (5, 7)))
    assert stopping.check_route(through, body, 0, Limits(), 0) == through
    turning = stopping.check_route(Drive(0.5, 0, route=((4.1, 5), (6, 7))), body, 0, Limits(), 0)
    assert [x for x, _ in turning.route] == [pytest.approx(4.1 - 0.275, abs=0.01)]


def test_clearances_outside_kernels_agree_with_shapely(write):
    shape = load_scenario(write("s.yaml", room(rover(5, footprint=FORK)))).entries[0].shape
    random = np.random.default_rng(0)
    poses, segments = random.uniform(-2, 2, (20, 3)), random.uniform(-2, 2, (20, 4))
    expected = np.array(
        [shapely.distance(placed(FORK, *pose), shapely.linestrings(segments.reshape(-1, 2, 2))) for pose in poses]
    )
    found = shape.clearances(poses, segments)
    assert found.clip(0) == pytest.approx(expected)
    assert (found[expected == 0] < 0).all()
    assert shape.clearances(np.zeros((1, 3)), np.array([[-0.2, -5, -0.2, 5]])) == pytest.approx(-0.1)


@pytest.mark.parametrize("body", [{}, {"delay": 0.08, "lag": 0.25, "gain": 0.95}], ids=["quick", "sluggish"])
def test_the_built_in_robot_takes_a_real_cart_through_the_door_without_a_refusal(loop_of, body):
    agent = rover(2, 3, footprint=CART, goal=[5.5, 7])
    checks = [{"reaches": {"agent": "rover", "point": [5.5, 7]}}, {"clearance": {"agent": "rover", "at_least": 0.04}}]
    loop = loop_of({"rover": JSON_ROBOT}, agent, walls=DOORWAY, duration="25s", checks=checks)
    assert loop.run(JsonRobot(Body(2, 3, **body))).verdict == "pass"


def test_a_blind_cart_is_stopped_with_its_nose_short_of_the_wall(loop_of):
    loop = loop_of({"rover": JSON_ROBOT}, blind(y=3, footprint=CART), walls=DOORWAY)
    assert loop.run(robot := JsonRobot(Body(1, 3))).verdict == "fail"
    assert 3.2 < robot.body.x < 3.55
