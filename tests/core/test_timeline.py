"""Who sees what, and when."""

import json
import sys

import pytest

from tests.support import Simulated, room

# Each moves along x = t squared, with t in milliseconds, so an estimate shows exactly which messages it was made from.
MIND = """
import hil

class Parabola(hil.Agent):
    def step(self, state, me):
        me.log("saw", **{other.id: other.position[0] - 1 for other in me.neighbours()})
        if me.dt:
            me.move((1 + (1000 * me.t) ** 2 - me.position[0]) / me.dt, 0)
"""


def holds(stamp):
    return lambda t: stamp**2


def line(first, second):
    return lambda t: second**2 + (first + second) * (t - second)


TIMELINE = [
    ("A", 0, {}),
    ("A", 20, {"B": holds(0), "C": holds(0)}),
    ("A", 40, {"B": line(0, 20), "C": holds(0)}),
    ("A", 60, {"B": line(20, 40), "C": holds(0)}),
    ("A", 80, {"B": line(40, 60), "C": holds(0)}),
    ("A", 100, {"B": line(60, 80), "C": holds(0)}),
    ("A", 120, {"B": line(80, 100), "C": line(0, 100)}),
    ("A", 140, {"B": line(100, 120), "C": line(0, 100)}),
    ("C", 100, {"A": line(60, 80), "B": line(60, 80)}),
]


@pytest.fixture
def seen(write):
    def run(periods, latencies):
        write("parabola.py", MIND)
        sys.modules.pop("parabola", None)
        agents = [
            {"id": name, "kind": "agent", "mind": "parabola:Parabola", "period": period, "at": [1, 1 + index]}
            for index, (name, period) in enumerate(periods.items())
        ]
        latency = [{"between": list(pair), "delay": delay} for pair, delay in latencies.items()]
        decisions = Simulated(write("s.yaml", room(*agents, duration="140ms", latency=latency))).decisions
        return {(d.agent, d.stamp_ns // 10**6): json.loads(d.json) for d in decisions}

    return run


def test_the_worked_timeline(seen):
    saw = seen({"A": "20ms", "B": "20ms", "C": "100ms"}, {"AB": "12ms", "AC": "14ms", "BC": "10ms"})
    for agent, t, estimates in TIMELINE:
        assert saw[agent, t] == pytest.approx({other: at(t) for other, at in estimates.items()}), f"{agent} at {t}"


@pytest.mark.parametrize(("delay", "expected"), [("19.999999ms", line(0, 20)), ("20ms", holds(0))])
def test_a_message_is_visible_only_after_its_due_time(seen, delay, expected):
    assert seen({"A": "20ms", "B": "20ms"}, {"AB": delay})["A", 40] == {"B": pytest.approx(expected(40))}
