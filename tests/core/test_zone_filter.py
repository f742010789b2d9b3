"""A moving entry receives only the zones in its sight, and knows no less of what is near."""

import dataclasses

import numpy as np
import pytest

from hil import InputError
from hil.config.scenario import load_scenario
from hil.core.engine import Engine
from hil.core.time import SECOND
from hil.record.checkpoints import decode_checkpoint, encode_checkpoint
from tests.support import SCENARIOS, Simulated, thorough
from tests.zones import zoned_world

LIDAR = {"type": "lidar", "range": 8, "beams": 90, "period": "100ms"}


def hashes(engine):
    return {agent: hashed for population in engine.populations for agent, hashed in population.hashes().items()}


def with_and_without_the_filter(path):
    return Engine(load_scenario(path)), Engine(load_scenario(path, ["agents.rover.sight=1000"]))


def known_to_the_robot(engine):
    population = engine.populations[0]
    neighbours = population.perception.neighbours(population.next_ns - population.period_ns, "linear")
    return dict(zip(neighbours.agents.tolist(), neighbours.motion, strict=True))


@pytest.mark.parametrize(
    ("seed", "keys"),
    [
        (1, {}),
        (2, {"count": 3, "max_speed": 0.8}),
        (3, {"sensors": [LIDAR], "plans_from": ["scan"]}),
        *thorough((seed, {"max_speed": 0.5 + seed % 3 / 2, "count": 1 if seed % 3 else 2}) for seed in range(4, 12)),
    ],
)
def test_robots_behave_as_if_they_received_everything(write, seed, keys):
    path = write("s.yaml", zoned_world(duration="30s", seed=seed, **keys))
    filtered, whole = Simulated(path), Simulated(path, ["agents.rover.sight=1000"])
    assert filtered.engine.populations[0].perception.known.in_sight_since
    assert not whole.engine.populations[0].perception.known.out_of_sight
    assert hashes(filtered.engine) == hashes(whole.engine)
    assert filtered.messages == whole.messages


def test_all_within_sight_are_known_exactly_and_nobody_lingers(write):
    data = zoned_world(duration="40s", sight=4)
    data["latency"] = [{"between": ["rover", "crowd"], "delay": "250ms"}]
    filtered, whole = with_and_without_the_filter(write("s.yaml", data))
    shares = []
    for t_ns in range(SECOND, 40 * SECOND, SECOND // 10):
        for engine in (filtered, whole):
            list(engine.run(t_ns))
        known, everybody = known_to_the_robot(filtered), known_to_the_robot(whole)
        near = [agent for agent, motion in everybody.items() if np.hypot(*(motion - everybody[0])[:2]) < 4.3]
        assert all((known[agent] == everybody[agent]).all() for agent in near)
        assert all(np.hypot(*(motion - everybody[agent])[:2]) < 1 for agent, motion in known.items())
        shares.append(len(known) / len(everybody))
    assert np.mean(shares) < 0.4


def test_a_fast_neighbour_is_known_before_it_is_within_sight(write):
    data = zoned_world(duration="6s", sight=3, max_speed=0.5, area=[[6, 4], [6.1, 4.1]], goal=None)
    fast = {"max_speed": 10, "max_acceleration": 10, "period": "200ms", "perceives": []}
    data["agents"][1] = {"id": "racer", "kind": "robot", "at": [39, 5], "heading": 3.14, "goal": [1, 5], **fast}
    data["latency"] = [{"between": ["rover", "racer"], "delay": "400ms"}]
    filtered, whole = with_and_without_the_filter(write("s.yaml", data))
    pairs = []
    for t_ns in range(SECOND, 6 * SECOND, SECOND // 50):
        for engine in (filtered, whole):
            list(engine.run(t_ns))
        pairs.append([known_to_the_robot(engine).get(1, [np.inf])[0] for engine in (filtered, whole)])
    near = [(known, truth) for known, truth in pairs if truth < 12]
    assert pairs[0][0] == np.inf
    assert near
    assert all(known == truth for known, truth in near)


def test_a_checkpoint_keeps_the_filter(write):
    scenario = load_scenario(write("s.yaml", zoned_world(sight=1)))
    first, second = Engine(scenario), Engine(scenario)
    list(first.run(10 * SECOND - 1))
    second.restore(decode_checkpoint(encode_checkpoint(first.save(10 * SECOND))), 10 * SECOND)
    for t_ns in range(10 * SECOND, 15 * SECOND, SECOND // 10):
        for engine in (first, second):
            list(engine.run(t_ns))
        assert known_to_the_robot(first).keys() == known_to_the_robot(second).keys()


@pytest.mark.parametrize(
    ("keys", "sight"),
    [
        ({}, 2.25),
        ({"count": 2}, 6),
        ({"reports_to": "server", "goal": None}, 2.25),
        ({"sensors": [LIDAR | {"mount": [0.2, 0, 0], "modes": {"far": {"range": 12}}}]}, 12.2),
        ({"sensors": [LIDAR], "sight": 1}, 8),
        ({"mind": "hil.services:Courier", "params": {"dispatcher": "server"}}, None),
        ({"mind": "hil.services:Courier", "params": {"dispatcher": "server"}, "sight": 5}, 5),
        ({"heartbeat": "1s"}, None),
        ({"count": 11}, None),
    ],
)
def test_the_range_is_what_the_models_need(write, keys, sight):
    data = zoned_world(max_speed=0.5, **keys)
    data["agents"].append({"id": "server", "kind": "service", "mind": "hil.services:Dispatcher"})
    rover, crowd, _ = load_scenario(write("s.yaml", data)).entries
    assert (rover.sight, crowd.sight) == (pytest.approx(sight), None)


@pytest.mark.parametrize(
    ("more", "sees_all"),
    [
        ({}, False),
        ({"faults": [{"loss": {"probability": 0.1, "sender": "crowd"}}]}, True),
        ({"faults": [{"loss": {"probability": 0.1, "subject": "door"}}]}, False),
        ({"faults": [{"clock_skew": {"agent": "crowd", "by": "2s"}}]}, True),
        ({"faults": [{"overspeed": {"agent": "rover", "factor": 2}}]}, False),
    ],
)
def test_movement_that_a_fault_disturbs_is_not_filtered(write, more, sees_all):
    engine = Simulated(write("s.yaml", zoned_world(duration="2s") | more)).engine
    assert (len(known_to_the_robot(engine)) == len(engine.scenario.names)) == sees_all


@pytest.mark.parametrize("keys", [{"kind": "robot", "heartbeat": "20s"}, {"kind": "agent", "mind": "gossip:Gossip"}])
def test_a_body_that_seldom_sends_or_has_no_known_speed_is_known_from_afar(write, minds, keys):
    data = zoned_world(duration="2s")
    data["agents"].append({"id": "parked", "at": [39, 39], "perceives": [], **keys})
    engine = Simulated(write("s.yaml", data), ["agents.rover.area=[[1, 1], [3, 3]]"]).engine
    known = known_to_the_robot(engine)
    assert engine.scenario.numbers["parked"] in known
    assert len(known) < len(engine.scenario.names) / 3


def test_a_robot_that_rides_up_gains_that_floor():
    filtered = Simulated(SCENARIOS / "lift.yaml")
    [robot, *_] = (each for each in filtered.engine.populations if each.entry.sight is not None)
    assert robot.perception.known.in_sight_since
    entries = tuple(dataclasses.replace(entry, sight=None) for entry in filtered.scenario.entries)
    whole = Engine(dataclasses.replace(filtered.scenario, entries=entries))
    list(whole.run(filtered.scenario.duration_ns))
    assert hashes(filtered.engine) == hashes(whole)


def test_a_trigger_that_could_be_out_of_sight_is_refused(write):
    data = zoned_world()
    data["agents"][1] |= {"sight": 3, "triggers": [{"when": {"agent": "rover", "enters": "z00"}, "go_to": [1, 1]}]}
    with pytest.raises(InputError, match="with `sight`, 'crowd' could miss this trigger"):
        load_scenario(write("s.yaml", data))
