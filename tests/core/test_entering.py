"""Agents that enter the world after the start."""

import pytest

import hil
from tests.support import Simulated, room

USHER = """
    import hil

    class Usher(hil.Agent):
        def step(self, state, me):
            me.send("enter", {}, to="guests-1" if 1 <= me.t < 3 else "guests" if me.t == 4 else None)
"""


def test_each_enters_once_at_the_first_request_to_it_or_its_entry(write):
    write("usher.py", USHER)
    guests = {"id": "guests", "kind": "pedestrian", "count": 2, "area": [[1, 1], [9, 9]], "enters": "on_request"}
    usher = {"id": "usher", "kind": "service", "mind": "usher:Usher"}
    run = Simulated(write("s.yaml", room(guests | {"stays": "1s"}, usher, duration="6s")))
    assert run.path("guests-1")[[0, -1], 0].tolist() == [1.1, 2.0]
    assert run.path("guests-0")[[0, -1], 0].tolist() == [4.1, 5.0]


def latecomer(name, **keys):
    return {"id": name, "kind": "pedestrian", "at": [2, 2], "enters": "1s", "goal": [8, 2 + len(name)]} | keys


@pytest.mark.parametrize(
    ("agents", "keys"),
    [
        ([latecomer("a"), latecomer("bb")], {}),
        ([latecomer("a", enters="0.91s"), latecomer("bb", at=[2.2, 2])], {}),
        ([latecomer("a", kind="robot"), latecomer("bb", kind="robot"), latecomer("ccc")], {}),
        ([latecomer("a"), latecomer("bb", enters="1.2s")], {"latency": [{"between": ["a", "bb"], "delay": 0.3}]}),
        ([latecomer("a", enters=0), latecomer("bb", enters=0.1), latecomer("ccc", enters=0.2)], {}),
        ([latecomer("a", at=None, area=[[2, 2], [2.2, 2.2]], count=3, every="1ms")], {}),
        ([latecomer("a"), latecomer("bb", enters="4s")], {"faults": [{"loss": {"sender": "a", "receiver": "bb"}}]}),
    ],
    ids=["same time", "same step", "robots", "latency", "kept waiting", "one entry", "never seen"],
)
def test_agents_whose_places_overlap_enter_in_turn(write, agents, keys):
    path = write("s.yaml", room(*agents, duration="8s", checks=[{"no_overlap": {}}], **keys))
    result = hil.Run(path).wait()
    assert result.verdict == "pass"
    assert len(hil.Recording(result.recording).at(6)) == sum(agent.get("count", 1) for agent in agents)


@pytest.mark.parametrize("keys", [{"at": [2.7, 2]}, {"enters": "9s"}, {"enters": "on_request"}, {"floor": "upper"}])
def test_nobody_waits_for_an_agent_that_is_elsewhere_or_later(write, keys):
    data = room(latecomer("a", goal=None, **keys), latecomer("bb"), duration="2s")
    data["world"]["floors"] = {"ground": {"z": 0}, "upper": {"z": 3}}
    assert Simulated(write("s.yaml", data)).path("bb")[0, 0] == 1.0
