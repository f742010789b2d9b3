"""People with stops to make."""

import json

import numpy as np
import pytest

from hil.config.scenario import load_scenario
from hil.core.errors import InputError
from tests.support import ROOT, Simulated, room
from tests.test_docs import blocks

DOORWAY = [[[5, 0], [5, 4]], [[5, 6], [5, 10]]]
LOCKED = {"id": "door", "kind": "door", "between": [[5, 4], [5, 6]], "perceives": []}


def visitor(*stops, **keys):
    return {"id": "v", "kind": "pedestrian", "at": [1, 1], "speed": 1, "speed_spread": 0, "itinerary": stops, **keys}


def diary(result):
    stops = [each for each in result.decisions if each.stage in ("arrived", "gave up")]
    return [(each.stage, json.loads(each.json)["stop"], each.stamp_ns / 1e9) for each in stops]


def about(seconds):
    return pytest.approx(seconds, abs=0.4)


def test_stops_are_visited_in_turn_with_their_waits_and_then_the_goal(write):
    person = visitor({"at": [4, 1], "wait": "5s"}, {"at": [3.7, 5], "wait": "2s"}, goal=[1, 5])
    result = Simulated(write("s.yaml", room(person, duration="25s")))
    assert diary(result) == [("arrived", 0, about(2.9)), ("arrived", 1, about(2.9 + 5 + 3.9))]
    path = result.path("v")
    waiting = path[(path[:, 0] > 3.5) & (path[:, 0] < 7.5), 1:3]
    assert np.abs(waiting - [3.75 + 0.13, 1]).max() < 0.06  # It takes 0.13 m to stop.
    assert path[-1, 1:3] == pytest.approx([1, 5], abs=0.02)


def test_one_who_comes_in_by_the_exit_leaves_only_after_the_last_stop(write):
    result = Simulated(write("s.yaml", room(visitor({"at": [6, 1]}, exit=[[0, 0], [2, 2]]), duration="20s")))
    assert diary(result) == [("arrived", 0, about(4.9))]
    assert result.path("v")[-1, 0] == about(4.9 + 3.8 + 0.7)  # It takes 0.7 s to turn back.


@pytest.mark.parametrize(("own", "usual"), [("10s", "1s"), (None, "10s")])
def test_a_stop_behind_a_locked_door_is_given_up(write, own, usual):
    person = visitor({"at": [8, 5], "patience": own}, {"at": [1, 5], "patience": "20s"}, patience=usual)
    result = Simulated(write("s.yaml", room(person, LOCKED, walls=DOORWAY, duration="20s")))
    assert diary(result)[0] == ("gave up", 0, pytest.approx(10))
    assert [entry[:2] for entry in diary(result)[1:]] == [("arrived", 1)]


def test_giving_up_on_the_last_stop_is_to_stand_still(write):
    result = Simulated(write("s.yaml", room(visitor({"at": [9, 1]}, patience="2s"))))
    assert result.path("v")[-1, 1] == about(3)


def test_a_crowd_shares_one_stop(write):
    crowd = visitor({"at": [8, 5], "wait": "3s"}, count=12, at=None, area=[[1, 1], [4, 9]], exit=[[0, 0], [1, 10]])
    result = Simulated(write("s.yaml", room(crowd, walls=DOORWAY, duration="70s")))
    assert len(diary(result)) == 12
    assert max(result.path(name)[-1, 0] for name in result.scenario.names) < 60


def test_the_visitors_in_the_manual(write):
    result = Simulated(write("s.yaml", blocks(ROOT / "docs" / "pedestrians.md", "yaml")[0]))
    assert [outcome.passed for outcome in result.outcomes().values()] == [True, True]
    assert [stage for stage, *_ in diary(result)] == ["arrived"] * 10
    assert max(result.path(name)[-1, 0] for name in result.scenario.names) < 90


@pytest.mark.parametrize(
    ("person", "message"),
    [
        (visitor({"at": [2, 2]}, {"at": [8, 5]}), r"v\.itinerary\.1\.at: 'v' cannot reach"),
        (visitor({"at": "desk"}), r"v\.itinerary\.0\.at: there is no place 'desk'"),
        (visitor({"at": [2, 2], "wiat": 1}), "Did you mean 'wait'"),
        (visitor({"at": [2, 2]}, goal="random"), "not both"),
        (visitor(patience="3s"), "is for the stops"),
    ],
)
def test_mistakes(write, person, message):
    with pytest.raises(InputError, match=message):
        load_scenario(write("s.yaml", room(person, walls=[[[5, 0], [5, 10]]])))


def test_a_stop_on_another_floor_is_reached_by_lift(write):
    floors = {"L1": {"z": 0}, "L2": {"z": 3, "places": {"desk": [8, 8]}}}
    agents = [{"id": "lift", "kind": "lift", "at": [2, 5]}, visitor({"at": "desk"}, at=[8, 8], exit=[[7, 7], [9, 9]])]
    world = {"bounds": [[0, 0], [10, 10]], "floors": floors}
    result = Simulated(write("s.yaml", {"duration": "120s", "world": world, "agents": agents}))
    [(stage, _, t)], path = diary(result), result.path("v")
    assert (stage, path[round(t * 10), 3]) == ("arrived", 3)
    assert path[-1, 0] < 100
    assert path[-1, 3] == 0
