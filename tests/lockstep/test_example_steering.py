"""The steering of the navigation example, in simulated time. Tests on the wall clock rely on it as a good robot."""

import math
import runpy

import pytest

from tests.support import SCENARIOS

steer = runpy.run_path(str(SCENARIOS / "navigation" / "steering.py"))["steer"]

BEAMS = 120
PERIOD = 0.1
GOAL = (5.0, 0.0)
POST_RADIUS = 0.1


def scan_of(post, state):
    east, north = post[0] - state["x"], post[1] - state["y"]

    def range_along(angle):
        ahead = east * math.cos(angle) + north * math.sin(angle)
        aside = north * math.cos(angle) - east * math.sin(angle)
        return ahead - math.sqrt(POST_RADIUS**2 - aside**2) if ahead > 0 and abs(aside) < POST_RADIUS else math.inf

    ranges = [range_along(state["heading"] + beam * math.tau / BEAMS) for beam in range(BEAMS)]
    return {"angle_min": 0.0, "angle_increment": math.tau / BEAMS, "ranges": ranges}


@pytest.mark.parametrize("periods_late", [0, 1, 2])
@pytest.mark.parametrize("post", [(2.5, -0.04), (2.5, 0.0), (2.0, 0.02)], ids=str)
def test_it_passes_a_post_straight_ahead_although_its_scan_is_late(post, periods_late):
    states = [{"x": 0.0, "y": 0.0, "heading": 0.0, "w": 0.0}] * (periods_late + 1)
    for _ in range(round(20 / PERIOD)):
        state = states[-1]
        v, w = steer(state, scan_of(post, states[-1 - periods_late]), GOAL)
        heading = state["heading"] + w * PERIOD
        x = state["x"] + v * PERIOD * math.cos(heading)
        y = state["y"] + v * PERIOD * math.sin(heading)
        states.append({"x": x, "y": y, "heading": heading, "w": w})
    path = [(state["x"], state["y"]) for state in states]
    assert math.dist(path[-1], GOAL) < 0.2
    assert min(math.dist(point, post) for point in path) > POST_RADIUS + 0.25
