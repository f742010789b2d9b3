"""The thinking budget, and the templates of minds."""

import itertools
import json
import textwrap

import pytest

from hil import HilError, InputError
from tests.support import Simulated, room

_modules = itertools.count()

SHUTTLE = """
transitions = {"out": ("back",), "back": ()}
def out(self, state, me):
    me.move(1, 0)
    return "back" if me.t >= 0.3 else None
def back(self, state, me):
    me.move(0, me.t - state.since < 0.25)
"""
CHOOSER = """
def options(self, state, me): return [0, 1, 2, 3]
def forecast(self, state, me, option): return 10 * option
def utility(self, state, me, forecast): return -abs(forecast - 25)
def act(self, state, me, option): me.move(option, 0)
"""


@pytest.fixture
def run(write):
    def simulate(base, source, **params):
        module = f"template_{next(_modules)}"
        body = textwrap.indent(textwrap.dedent(source), "    ")
        write(f"{module}.py", f"import hil\nfrom dataclasses import dataclass\nclass Mind(hil.{base}):\n{body}")
        entry = {"id": "me", "kind": "agent", "at": [1, 1], "mind": f"{module}:Mind", "params": params}
        return Simulated(write("s.yaml", room(entry, duration="1s")))

    return simulate


def logged(result):
    return [(each.stamp_ns / 1e9, each.stage, json.loads(each.json)) for each in result.decisions]


def test_after_an_overrun_the_last_command_stands_until_it_expires(run):
    source = """
    def step(self, state, me):
        me.spend(0.021 if 0.25 < me.t < 0.85 else 0.02)
        me.log("left", seconds=me.time_left)
        me.move(10 * me.t, 0)
    """
    result = run("Agent", source, thinking_budget="20ms", command_lifetime="0.3s")
    assert result.path("me")[:, 5] == pytest.approx([0, 1, 2, 2, 2, 2, 0, 0, 0, 9, 10])
    assert result.said("overrun") == [(t / 10, "me", {"budget": 0.02, "spent": 0.021}) for t in range(3, 9)]
    assert [details["seconds"] for *_, details in logged(result)[2:4]] == [0, -0.001]


def test_a_command_given_in_time_counts_though_the_mind_thinks_on(run):
    result = run("Agent", "def step(self, state, me): me.move(1, 0); me.spend(0.11); me.move(5, 0)")
    assert result.path("me")[-1, 1] == pytest.approx(2)
    assert result.said("overrun")[0][2]["budget"] == 0.1


def test_a_state_machine_logs_its_transitions(run):
    result = run("StateMachine", SHUTTLE)
    assert logged(result) == [
        (0, "transition", {"before": None, "after": "out"}),
        (0.3, "transition", {"before": "out", "after": "back"}),
    ]
    assert result.path("me")[-1, 1:3] == pytest.approx([1.3, 1.2])


def test_a_utility_mind_logs_each_stage_and_takes_the_first_of_the_best(run):
    result = run("UtilityMind", CHOOSER)
    assert logged(result)[:4] == [
        (0, "options", {"options": [0, 1, 2, 3]}),
        (0, "forecast", {"forecasts": [0, 10, 20, 30]}),
        (0, "utilities", {"utilities": [-25, -15, -5, -5]}),
        (0, "choice", {"option": 2, "utility": -5}),
    ]
    assert result.path("me")[-1, 1] == pytest.approx(3)


def test_a_utility_mind_weighs_only_what_it_has_time_for(run):
    result = run("UtilityMind", CHOOSER, forecast_cost="40ms")
    assert (result.path("me")[-1, 1], result.said("overrun")) == (pytest.approx(2), [])


@pytest.mark.parametrize(
    ("base", "source", "error", "complaint"),
    [
        ("StateMachine", "pass", InputError, "needs `transitions`"),
        ("StateMachine", SHUTTLE.replace("def back", "def bak"), InputError, "no method .* 'back'"),
        ("StateMachine", SHUTTLE.replace('("back",)', '("bak",)'), InputError, "Did you mean 'back'"),
        ("StateMachine", SHUTTLE + "@dataclass\nclass State: pass", InputError, "subclasses hil.StateMachine.State"),
        ("StateMachine", SHUTTLE + "    return 'out'", HilError, "at 0.4 s.*'back' cannot lead to 'out'"),
        ("UtilityMind", CHOOSER.replace("def act", "def do"), InputError, r"no act\(self, state, me, option\)"),
        ("UtilityMind", CHOOSER.replace("25", "float('nan')"), HilError, r"utility\(\) gave NaN"),
        ("Agent", "def step(self, state, me): me.spend(-1)", HilError, "not negative"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_mistakes_are_explained(run, base, source, error, complaint):
    with pytest.raises(error, match=complaint):
        run(base, source)
