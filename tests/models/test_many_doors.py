"""Among many doors, agents look up the near ones. That must not change what they do."""

import numpy as np
import pytest

from hil.analysis import approach
from hil.config.maps.names import distinct_in_turn
from hil.core.geometry import terrain
from hil.models.navigation import surroundings
from tests.support import Simulated, room

POSTS = range(0, 120, 3)
WALLS = [[[x + 1.5, 4], [x + 3, 4]] for x in POSTS]


def cross(write, kind, opens):
    """21 agents go through a wall with forty doors. The first door never opens."""
    doors = [{"id": f"d{x}", "kind": "door", "between": [[x, 4], [x + 1.5, 4]], "opens": opens} for x in POSTS]
    travellers = [
        {"id": f"a{x}", "kind": kind, "at": [x + 0.7, 2], "goal": [x + 0.7, 7], "period": "100ms"} for x in POSTS[:21]
    ]
    faults = [{"jam": {"agent": "d0", "at": "0s"}}]
    checks = [{"clearance": {"agent": f"a{x}", "at_least": 0}} for x in (0, 30)]
    scenario = room(*doors, *travellers, size=(120, 8), walls=WALLS, duration=35, faults=faults, checks=checks)
    return Simulated(write("s.yaml", scenario))


@pytest.mark.parametrize(("kind", "opens"), [("robot", "on_request"), ("pedestrian", "by_presence")])
def test_looking_doors_up_changes_nothing(write, monkeypatch, kind, opens):
    indexed = cross(write, kind, opens)
    outcomes = indexed.outcomes()
    for module in (terrain, surroundings, approach):
        monkeypatch.setattr(module, "FEW_DOORS", 1000)
    plain = cross(write, kind, opens)
    assert outcomes == plain.outcomes()
    assert indexed.messages == plain.messages
    for x in POSTS[:21]:
        path = indexed.path(f"a{x}")
        assert np.array_equal(path, plain.path(f"a{x}"))
        assert path[-1, 2] > 6
        assert path[np.argmax(path[:, 2] > 4), 1] == pytest.approx(max(x, 3) + 0.75, abs=0.75)


def test_a_door_of_a_map_keeps_its_name_unless_an_earlier_one_has_it():
    assert distinct_in_turn(["a", "a-3", "a", "a", "a-2"]) == ["a", "a-3", "a-2", "a-4", "a-2-2"]
