"""A user's own agent."""

import itertools
import textwrap

import pytest

from hil import HilError, InputError
from tests.support import Simulated, room

_modules = itertools.count()


@pytest.fixture
def run(write):
    def simulate(source, *others, duration="1s", **keys):
        module = f"mind_{next(_modules)}"
        header = "import hil\nfrom dataclasses import dataclass, field\nclass Mind(hil.Agent):\n"
        write(f"{module}.py", header + textwrap.indent(textwrap.dedent(source).lstrip("\n"), "    "))
        entry = {"id": "me", "kind": "agent", "at": [1, 1], "mind": f"{module}:Mind", **keys}
        entry = {key: value for key, value in entry.items() if value is not None}
        return Simulated(write("s.yaml", room(entry, *others, duration=duration)))

    return simulate


def test_state_parameters_and_motion(run):
    source = """
    speed: float = 0.0
    @dataclass
    class State:
        steps: int = 0
    def step(self, state, me):
        state.steps += 1
        me.move(self.speed, 0)
        me.send("count", state.steps)
    """
    result = run(source, params={"speed": "5e-1"})
    assert result.path("me")[-1, :3] == pytest.approx([1, 1.5, 1])
    assert [body for *_, body in result.said("count")] == list(range(1, 12))


def test_a_mind_sends_a_robot_to_a_goal(run):
    result = run("def step(self, state, me): me.go_to([3, 2])", kind="robot", duration="10s")
    assert result.path("me")[-1, 1:3] == pytest.approx([3, 2], abs=0.06)


def test_a_mind_sends_a_robot_to_a_named_place(write):
    write("errand.py", "import hil\nclass Errand(hil.Agent):\n    def step(self, state, me): me.go_to('desk')")
    data = room({"id": "me", "kind": "robot", "at": [1, 1], "mind": "errand:Errand"})
    data["world"]["places"] = {"desk": [3, 2]}
    assert Simulated(write("s.yaml", data)).path("me")[-1, 1:3] == pytest.approx([3, 2], abs=0.06)


def test_inboxes_are_ordered_and_addressed(run):
    source = """
    hears = ("chat",)
    def step(self, state, me):
        if me.t == 0:
            me.send("chat", "first")
            me.send("chat", "private", to="me-0")
        elif me.inbox:
            me.send("heard", [[m.sender, m.body] for m in me.inbox])
    """
    heard = run(source, count=3, at=None, area=[[1, 1], [9, 9]]).said("heard")
    assert heard[0] == (0.1, "me-0", [["me-1", "first"], ["me-1", "private"], ["me-2", "first"], ["me-2", "private"]])
    assert heard[1] == (0.1, "me-1", [["me-0", "first"], ["me-2", "first"]])


def test_an_event_driven_agent_steps_on_news_and_on_its_heartbeat(run):
    source = """
    hears = ("detections",)
    def step(self, state, me): me.send("awake", None)
    """
    sensor = {"id": "eye", "kind": "sensor", "at": [5, 5], "period": "2.5s"}
    result = run(source, sensor, kind="service", heartbeat="1s", duration="4s")
    assert [t for t, *_ in result.said("awake")] == [0, 0.1, 1.1, 2.1, 2.6, 3.6]


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("def step(self, state, me):\n    self.count = 1", r"'me' failed at 0 s: .*cannot set self.count.*line 5"),
        ("seen = []\ndef step(self, state, me):\n    self.seen.append(1)", "self.seen was changed"),
        ("def step(self, state, me):\n    state.extra = 1", "state.extra is not a field"),
        ("def step(self, state, me):\n    1 / (me.t - 0.5)", r"at 0.5 s: ZeroDivisionError.*mind_\d+.py, line 5"),
        ("def step(self, state, me):\n    me.move(float('nan'), 0)", "NaN.*line 5"),
        ("def step(self, state, me):\n    me.send('x', [float('inf')])", "NaN or infinity.*line 5"),
        ("def step(self, state, me):\n    me.send('x', 'x' * 255_999)", "256,001 bytes is over the limit.*line 5"),
        ("def step(self, state, me):\n    me.send('a/b', 1)", "cannot hold '/'"),
        ("def step(self, state, me):\n    me.go_to('desk')", "there is no place 'desk'.*line 5"),
        ("def step(self, state, me):\n    me.go_to([1, 1])", r"the kind 'agent' has no go_to\(\)"),
    ],
)
def test_a_mistake_in_a_step_names_the_agent_the_time_and_the_line(run, source, complaint):
    with pytest.raises(HilError, match=complaint):
        run(source)


@pytest.mark.parametrize(
    ("source", "keys", "complaint"),
    [
        ("speed: float = 1\ndef step(self, state, me): pass", {"params": {"sped": 2}}, "Did you mean 'speed'"),
        ("def __init__(self): pass\ndef step(self, state, me): pass", {}, "has an __init__"),
        ("@dataclass\nclass State:\n    x: int\ndef step(self, state, me): pass", {}, "a default for each field"),
        ("class State:\n    x = 0\ndef step(self, state, me): pass", {}, "must be a dataclass"),
        ("def step(self, state, me:", {}, "cannot import.*SyntaxError"),
        ("def stepp(self, state, me): pass", {}, "has no step"),
    ],
)
def test_a_mistake_in_the_class_is_refused_before_the_run(run, source, keys, complaint):
    with pytest.raises(InputError, match=f"s.yaml:.*{complaint}"):
        run(source, **keys)
