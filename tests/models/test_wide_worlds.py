"""A world many kilometres wide behaves as a small one does."""

import math

import numpy as np
import pytest

from hil import InputError
from hil.config.scenario import load_scenario
from hil.config.world import WorldSection, build_world
from hil.core.geometry.segments import crossings
from hil.core.geometry.shape import Shape
from hil.core.geometry.spatial_index import has_room
from hil.core.geometry.terrain import Terrain
from hil.core.geometry.wall_sites import wall_sites
from hil.models.navigation.routes import GATES, Planner
from tests.support import Simulated, room

wide = pytest.mark.parametrize("width", [10_000, 100_000])


def terrain_of(width, *walls):
    return Terrain(build_world(WorldSection(bounds=[[0, 0], [width, width]], walls=walls)).world)


def split_by_a_gap(width, gap):
    """Two walls that divide the world, but for a gap 700 m north of its middle."""
    middle = width / 2
    return terrain_of(width, [[middle, 0], [middle, middle + 700]], [[middle, middle + 700 + gap], [middle, width]])


@wide
@pytest.mark.parametrize("kind", ["robot", "pedestrian"])
def test_an_agent_goes_round_the_end_of_a_long_wall(write, width, kind):
    x = width / 2
    traveller = {"id": "a", "kind": kind, "at": [x - 2, 8], "goal": [x + 2, 8], "period": "100ms"}
    checks = [{"reaches": {"agent": "a", "point": [x + 2, 8]}}, {"clearance": {"agent": "a", "at_least": 0}}]
    scenario = room(traveller, size=(width, width), walls=[[[x, 1], [x, width]]], duration="45s", checks=checks)
    outcomes = Simulated(write("s.yaml", scenario)).outcomes()
    assert [outcome.detail for outcome in outcomes.values() if not outcome.passed] == []


@wide
@pytest.mark.parametrize("gap", [0.6, 2, 8])
def test_a_gap_in_a_long_wall_lets_through_what_fits(width, gap):
    roadmap = split_by_a_gap(width, gap).roadmap(0, 1)
    west, east = np.array([[-5, 0], [5, 0]]) + width / 2
    assert roadmap.connects(west, east, 0.48 * gap)
    assert not roadmap.connects(west, east, 0.51 * gap)


@wide
def test_a_diagonal_wall_that_is_drawn_twice_lets_nothing_through(width):
    roadmap = terrain_of(width, [[0, 0], [width, width]], [[77, 77], [width, width]]).roadmap(0, 1)
    for along in np.linspace(1, width - 1, 20):
        assert not roadmap.connects(np.array([along - 0.1, along]), np.array([along + 0.1, along]), 0.01)


@wide
def test_a_long_route_turns_close_to_the_wall(width):
    planner = Planner(split_by_a_gap(width, 2), Shape(0.25), height=1, comfort=0.5)
    start, goal = np.array([[-3000, 0, 0], [3000, 0, 0]]) + np.array([width, width, 0]) / 2
    assert planner.shortest_distance(start, goal[:2]) == pytest.approx(2 * math.hypot(3000, 700), abs=1)


@wide
def test_a_long_body_is_square_to_a_narrow_gap_on_a_long_route(width):
    body = Shape(0.73, ((0.7, 0.2), (-0.7, 0.2), (-0.7, -0.2), (0.7, -0.2)))
    planner = Planner(split_by_a_gap(width, 1), body, height=1, comfort=1)
    middle = width / 2
    route = planner.route(
        np.array([middle - 3, middle, 0]), np.array([middle + 3, middle]), np.full((GATES, 4), np.nan)
    )
    within = route[np.abs(route[:, 0] - middle) < 0.75]
    assert np.ptp(within[:, 0]) > 0.5
    assert within[:, 1] == pytest.approx(middle + 700.5, abs=0.03)


def test_a_long_line_of_sight_misses_no_short_wall():
    random = np.random.default_rng(1)
    ends = random.uniform(100, 9900, (30, 1, 2)) + random.uniform(-2, 2, (30, 2, 2))
    walls = terrain_of(10_000, *ends.tolist()).walls(1.0)
    for wall in ends:
        for move in [*random.uniform(-1, 1, (20, 2)), np.array([1.0, 0]), np.array([0, -1.0])]:
            point = wall.mean(axis=0) + random.uniform(-1, 1, 2)
            a, b = point - 90 * move, point + 70 * move
            assert has_room(walls, *a, *b, 0.0, 1.0, 1e-9) == (crossings(a, b, walls.segments) > 1).all()


def test_a_wall_a_hundred_times_as_long_needs_few_more_points():
    def count(half):
        return len(wall_sites(np.array([[-half, -half, half, half]]), np.array([[-half] * 2, [half] * 2])).points)

    assert count(50_000.0) < 2 * count(500.0)


def test_only_worlds_with_the_same_walls_share_a_roadmap():
    one, same, other = (split_by_a_gap(10_000, gap).roadmap(0, 1) for gap in (2, 2, 0.2))
    assert one is same
    start, goal = np.array([[2000, 5000], [8000, 5000]])
    assert [roadmap.connects(start, goal, 0.25) for roadmap in (one, other)] == [True, False]


def test_a_world_over_100_km_wide_is_refused(write):
    robot = {"id": "a", "kind": "robot", "at": [2, 2]}
    with pytest.raises(InputError, match=r"world.bounds: this world is 100,001 m wide. A world can be at most 100 km"):
        load_scenario(write("s.yaml", room(robot, size=(10, 100_001))))
    with pytest.raises(InputError, match="with the walls outside its bounds, this world is 200,000 m wide"):
        load_scenario(write("s.yaml", room(robot, walls=[[[5, 5], [200_000, 5]]])))
