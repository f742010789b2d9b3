"""Nobody who is spread over an `area` starts shut in."""

import itertools

import numpy as np
import pytest

from hil import InputError
from hil.config.scenario import load_scenario
from hil.core.geometry.terrain import Terrain
from hil.core.world import inside
from tests.support import SCENARIOS, room

RACK = ((2, 2), (6, 6))
RACK_WALLS = list(itertools.pairwise([[2, 2], [6, 2], [6, 6], [2, 6], [2, 2]]))
EVERYWHERE = [[0, 0], [10, 10]]


@pytest.fixture
def load(write):
    def load(*others, walls=RACK_WALLS, **keys):
        people = {"id": "p", "kind": "pedestrian", "count": 40, "area": EVERYWHERE, **keys}
        return load_scenario(write("s.yaml", room(people, *others, walls=walls)))

    return load


def count_in(area, scenario):
    return inside(scenario.entries[0].starts, area).sum()


@pytest.mark.parametrize("keys", [{}, {"goal": "random"}, {"goal": [9, 9]}, {"count": 300}, {"kind": "robot"}])
def test_nobody_starts_in_a_closed_rack(load, keys):
    scenario = load(**keys)
    assert count_in(RACK, scenario) == 0
    assert scenario.warnings == ()


def test_an_area_that_is_mostly_a_rack_is_noted(load):
    scenario = load(area=[[1, 1], [7, 7]], count=10)
    assert count_in(RACK, scenario) == 0
    assert "of the `area` of 'p', and nobody starts there" in scenario.warnings[0]


def test_a_gap_that_is_too_narrow_is_no_way_out(load):
    assert count_in(RACK, load(walls=[*RACK_WALLS[:3], [[2, 6], [2, 2.3]]], radius=0.2)) == 0
    assert count_in(RACK, load(walls=[*RACK_WALLS[:3], [[2, 6], [2, 2.6]]], radius=0.2)) > 0


def test_a_door_is_a_way_out(load):
    assert count_in(RACK, load({"id": "d", "kind": "door", "between": RACK_WALLS[3]}, walls=RACK_WALLS[:3])) > 0


def test_an_area_within_a_closed_room_is_filled(load):
    assert count_in(RACK, load(area=RACK, count=10)) == 10


def test_each_part_that_has_an_exit_is_filled(load):
    assert count_in(((0, 0), (10, 4)), load(walls=[[[0, 4], [10, 4]]], exit=[[9, 0], [10, 10]])) > 0


def test_a_goal_in_a_rack_is_still_refused(load):
    with pytest.raises(InputError, match="cannot reach this goal"):
        load(goal=[4, 4])


def test_those_who_fit_only_by_using_the_rack_are_refused(load):
    with pytest.raises(InputError, match="do not fit"):
        load(area=[[1.9, 1.9], [6.4, 6.1]])


def test_the_regions_of_many_points_agree_with_the_routes_between_them(load):
    roadmap = Terrain(load().world).roadmap(0, 1)
    points = np.random.default_rng(1).uniform(0, 10, (300, 2))
    regions = roadmap.regions(points, 0.2)
    for other in range(10):
        assert (regions == regions[other]).tolist() == [roadmap.connects(each, points[other], 0.2) for each in points]


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_nobody_starts_in_a_rack_of_the_warehouse(seed):
    scenario = load_scenario(SCENARIOS / "warehouse.yaml", [f"seed={seed}"])
    racks = [((x, y), (x + 8, y + 1)) for x in (6, 17) for y in (4, 8, 12)]
    assert not any(inside(entry.starts, rack).any() for entry in scenario.entries for rack in racks)
