import pytest

from hil import Recording, Run
from tests.support import room, write_yaml

_ROVER = {
    "id": "rover",
    "kind": "robot",
    "at": [1, 5],
    "goal": [8, 5],
    "max_speed": 1,
    "json_state": True,
    "sensors": [{"type": "lidar", "beams": 8, "period": 1, "range": 4.5}],
}
_WALKERS = {
    "id": "walkers",
    "kind": "pedestrian",
    "count": 3,
    "area": [[6, 1], [7, 3]],
    "exit": [[9, 0], [10, 10]],
    "enters": 1,
    "every": 1,
}
_DOOR = {"id": "gate", "kind": "door", "between": [[5, 4], [5, 6]], "opens": "on_request", "stays_open": 1}


@pytest.fixture(scope="session")
def hall(tmp_path_factory):
    """A robot asks its way through a door, while three people cross from one zone to another and leave."""
    scenario = room(_ROVER, _WALKERS, _DOOR, duration=14, walls=[[[5, 0], [5, 4]], [[5, 6], [5, 10]]])
    scenario["world"]["zones"] = {"east": [[7.5, 0], [10, 10]]}
    return write_yaml(tmp_path_factory.mktemp("hall") / "hall.yaml", scenario)


@pytest.fixture(scope="session")
def recording(hall):
    result = Run(hall, record=hall.with_suffix(".mcap"), run_id="hall").wait()
    assert not result.problems
    return Recording(result.recording)
