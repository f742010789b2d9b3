import dataclasses

import numpy as np
import pydantic
import pytest

from hil.config.scenario import load_scenario
from hil.core.engine import Engine
from hil.core.orders import Order, Share
from hil.core.time import SECOND
from tests.support import LOBBY, Simulated, room

CROWD = {"id": "crowd", "kind": "pedestrian", "count": 12, "area": [[1, 1], [9, 9]], "goal": "random"}


def hashes(engine, until_ns):
    for _ in engine.run(until_ns):
        pass
    return {agent: value for population in engine.populations for agent, value in population.hashes().items()}


def test_dividing_an_entry_changes_nothing():
    scenario = load_scenario(LOBBY)
    whole = Engine(scenario, [Share(entry.first, entry.agents.stop) for entry in scenario.entries])
    singly = Engine(scenario, [Share(agent, agent + 1) for agent in reversed(range(len(scenario.names)))])
    assert hashes(whole, 12 * SECOND) == hashes(singly, 12 * SECOND)


def test_a_population_split_in_mid_run_goes_on_unchanged(write):
    scenario = load_scenario(write("s.yaml", room(CROWD)))
    split = Engine(scenario, [Share(0, 12)])
    split.schedule(Order(1, 2 * SECOND, "resume", 3, 5))
    assert hashes(split, 5 * SECOND) == hashes(Engine(scenario, [Share(0, 12)]), 5 * SECOND)
    assert [population.agents.tolist() for population in split.populations][1] == [3, 4]


def test_an_observer_changes_no_other_agent(write):
    camera = {"id": "camera", "kind": "sensor", "at": [5, 5], "noise": 0.1}
    alone, watched = Simulated(write("a.yaml", room(CROWD))), Simulated(write("b.yaml", room(camera, CROWD)))
    assert np.array_equal(alone.path("crowd-7"), watched.path("crowd-7"))


def test_agents_come_and_go(write):
    entry = {
        "id": "p",
        "kind": "pedestrian",
        "count": 3,
        "at": [1, 5],
        "goal": [9, 5],
        "enters": 1,
        "every": 2,
        "stays": 3,
    }
    result = Simulated(write("s.yaml", room(entry)))
    assert [result.path(f"p-{index}")[[0, -1], 0].tolist() for index in range(3)] == [[1, 3.9], [3, 5.9], [5, 7.9]]


def test_a_latecomer_waits_until_its_place_is_free(write):
    entry = {"id": "p", "kind": "pedestrian", "count": 3, "at": [1, 5], "exit": [[9, 0], [10, 10]], "every": "10ms"}
    result = Simulated(write("s.yaml", room(entry, checks=[{"clearance": {"agent": "p", "at_least": 0}}])))
    assert result.outcomes()["clearance:p"].passed
    assert result.path("p-2")[0, 0] > result.path("p-1")[0, 0] > 0.3


def test_a_population_sees_only_its_own_zones_and_kinds(write):
    data = room(
        {"id": "west", "kind": "robot", "at": [2, 5]},
        {"id": "east", "kind": "robot", "at": [8, 5]},
        {"id": "walker", "kind": "pedestrian", "at": [2, 8]},
        {"id": "eye", "kind": "sensor", "at": [5, 5], "zones": ["left"], "perceives": ["robot"]},
        duration="0.1s",
    )
    data["world"]["zones"] = {"left": [[0, 0], [5, 10]]}
    assert [seen["id"] for seen in Simulated(write("s.yaml", data)).said("detections")[-1][2]["objects"]] == ["west"]


def test_state_is_plain_data():
    for population in Simulated(LOBBY, ["duration=2s"]).engine.populations:
        for state in filter(dataclasses.is_dataclass, [population._members, *population._states]):
            adapter = pydantic.TypeAdapter(type(state))
            copy = adapter.validate_json(adapter.dump_json(state))
            np.testing.assert_equal(dataclasses.asdict(copy), dataclasses.asdict(state))


def test_frames_carry_velocity_acceleration_and_plan():
    frame = next(i for i in Simulated(LOBBY, ["duration=0.2s"]).items if i.stamp_ns == 10**8 and i.entry == 0)
    assert frame.motion[0, [4, 8]] == pytest.approx([0.1, 1.0])
    assert frame.plans[0, -1] == pytest.approx([1.0, frame.motion[0, 0] + 0.1, 6, 0])
