"""Robots that share narrow places, with each other and with people."""

import numpy as np
import pytest

from hil.core.engine import Engine
from hil.core.orders import Share
from tests.models.test_world import assert_all_pass
from tests.support import SCENARIOS, Simulated, room
from tools.building_trial import building, try_out


def passage(each_way, width, length, body="differential", people=0):
    """Two groups that swap sides through the one gap in a wall of some thickness."""
    sides, faces = (5 - width / 2, 5 + width / 2), sorted({7 - length / 2, 7 + length / 2})
    walls = [[[x, end], [x, side]] for x in faces for end, side in zip((0, 10), sides, strict=True)]
    walls += [[[faces[0], y], [faces[1], y]] for y in sides if length]
    ways = {
        "east": {"area": [[2, 2], [4.5, 8]], "exit": [[13, 0], [14, 10]]},
        "west": {"area": [[9.5, 2], [12, 8]], "exit": [[0, 0], [1, 10]], "heading": 3.14},
    }
    agents = [{"id": way, "kind": "robot", "body": body, "count": each_way, **keys} for way, keys in ways.items()]
    if people:
        agents += [{"id": f"{way}ward", "kind": "pedestrian", "count": people, **keys} for way, keys in ways.items()]
    checks = [{"clearance": {"agent": way, "at_least": 0.02}} for way in ways]
    return room(*agents, size=(14, 10), walls=walls, duration="240s", checks=checks)


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(passage(4, 0.9, 0), id="doorway"),
        pytest.param(passage(2, 0.9, 3), id="corridor"),
        pytest.param(passage(3, 1.0, 0, people=8), id="among people"),
        pytest.param(passage(3, 0.9, 0, "omnidirectional"), id="omnidirectional"),
        pytest.param(passage(2, 1.0, 0, "car"), id="cars"),
    ],
)
def test_all_get_through_a_gap_for_one_from_both_sides(write, data):
    result = Simulated(write("s.yaml", data))
    assert_all_pass(result)
    assert [name for name in result.scenario.names if result.path(name)[-1, 0] == 240] == []


def test_two_files_along_one_wall_pass_on_the_right_without_stopping(write):
    def file(way, start, heading):
        goals = {"east": 20, "west": -20}
        keys = {"kind": "robot", "heading": heading, "period": "100ms"}
        return [{"id": f"{way}{k}", "at": [x, 0.6], "goal": [x + goals[way], 0.6], **keys} for k, x in enumerate(start)]

    robots = [*file("east", (1, 2.5, 4), 0), *file("west", (21, 22.5, 24), 3.14)]
    result = Simulated(write("s.yaml", room(*robots, size=(25, 4), duration="30s", checks=[{"no_overlap": {}}])))
    assert_all_pass(result)
    paths = {name: result.path(name)[20:] for name in result.scenario.names}
    assert min(np.hypot(path[:, 5], path[:, 6]).min() for path in paths.values()) > 0.3
    assert paths["east0"][:, 2].max() < 0.7 < 1.2 < paths["west2"][:, 2].max()


def test_giving_way_does_not_depend_on_how_robots_are_divided(write):
    whole = Simulated(write("s.yaml", passage(3, 0.9, 0)), ["duration=20s"])
    apart = Engine(whole.scenario, [Share(agent, agent + 1) for agent in range(6)])
    list(apart.run(whole.scenario.duration_ns))
    hashes = [{k: v for each in run.populations for k, v in each.hashes().items()} for run in (whole.engine, apart)]
    assert hashes[0] == hashes[1]
    paths = np.vstack([whole.path(name) for name in whole.scenario.names])
    assert (paths[:, 5] * np.cos(paths[:, 4]) + paths[:, 6] * np.sin(paths[:, 4])).min() < -0.1  # Some did reverse.


def test_a_short_building_trial_passes():
    found = try_out(building(blocks=1, robots=8, people=30, seconds=100, seed=1))
    assert found.passed, found


def test_the_trial_notices_robots_that_go_nowhere():
    data = building(blocks=1, robots=1, people=1, seconds=60, seed=1)
    data["agents"][0] |= {"max_speed": 0.04, "period": 0.2}
    assert not try_out(data).passed


def test_the_warehouse_passes():
    assert_all_pass(Simulated(SCENARIOS / "warehouse.yaml"))


def test_the_warehouse_fails_with_a_blind_fleet_and_a_slow_tug():
    coarse = [f"agents.{name}.period=100ms" for name in ("fleet", "urgent", "tug", "stocktaker")]
    result = Simulated(SCENARIOS / "warehouse.yaml", ["agents.fleet.perceives=[]", "agents.tug.max_speed=0.2", *coarse])
    failed = {name for name, outcome in result.outcomes().items() if not outcome.passed}
    assert failed >= {"no_overlap", "clearance:fleet", "reaches:tug"}
