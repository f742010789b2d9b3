"""Observers go where they are told, and change nothing."""

import numpy as np
import pytest

from hil.config.scenario import load_scenario
from hil.core.errors import InputError
from tests.models.test_world import DOOR, DOORWAY, judged
from tests.support import Simulated, room

ROVER = {"id": "rover", "kind": "robot", "at": [1, 5], "goal": [9, 5]}
CROWD = {"id": "crowd", "kind": "pedestrian", "count": 8, "area": [[1, 1], [4, 9]], "goal": "random"}
CAMERA = {"id": "camera", "kind": "sensor", "at": [2, 9]}
EYE = {"id": "eye", "kind": "observer", "at": [1, 5]}


def test_observers_change_no_agent_no_message_and_no_check(write):
    observers = [
        {**EYE, "follows": "rover", "sensors": [{"type": "lidar"}]},
        {"id": "in-the-door", "kind": "observer", "at": [5, 5]},
        {"id": "patrol", "kind": "observer", "count": 9, "area": CROWD["area"], "waypoints": [[9, 1], [1, 9]]},
    ]
    checks = [*judged("rover", [9, 5], 0.05), {"no_overlap": {}}]
    alone, watched = (
        Simulated(write("s.yaml", room(*more, ROVER, CROWD, DOOR, CAMERA, walls=DOORWAY, duration=25, checks=checks)))
        for more in ([], observers)
    )
    for name in alone.scenario.names:
        assert np.array_equal(alone.path(name), watched.path(name))
    assert [message for message in watched.messages if message.sender != "eye"] == alone.messages
    assert any(message.sender == "eye" for message in watched.messages)
    assert watched.outcomes() == alone.outcomes()


def test_an_observer_flies_round_its_waypoints(write):
    path = Simulated(write("s.yaml", room({**EYE, "z": 4, "speed": 1, "waypoints": [[4, 5], [4, 7]]}))).path("eye")
    expected = np.array([[1, 5, 4], [4, 5, 4], [4, 7, 4], [4, 5, 4]])
    assert path[[0, 30, 50, 70], 1:4] == pytest.approx(expected, abs=0.21)


def test_an_observer_catches_up_and_stays_above_its_agent(write):
    result = Simulated(write("s.yaml", room(ROVER, {**EYE, "at": [9, 9], "z": 3, "follows": "rover"})))
    assert result.path("eye")[-1, 1:4] == pytest.approx([*result.path("rover")[-1, 1:3], 3], abs=0.01)


@pytest.mark.parametrize(
    ("keys", "checks", "problem"),
    [
        ({"follows": "rovr"}, [], "Did you mean 'rover'"),
        ({"follows": "crowd"}, [], "is 8 agents"),
        ({"follows": "camera"}, [], "not a moving body"),
        ({"follows": "rover", "waypoints": [[1, 1]]}, [], "not both"),
        ({"radius": 1}, [], "has no body"),
        ({}, [{"no_overlap": {"agent": "eye"}}], "no body to check"),
    ],
)
def test_mistakes_are_refused(write, keys, checks, problem):
    with pytest.raises(InputError, match=problem):
        load_scenario(write("s.yaml", room(ROVER, CROWD, CAMERA, {**EYE, **keys}, checks=checks)))
