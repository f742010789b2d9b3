"""The manual's scenarios, judged live and again from their recordings; and a user's own check."""

import json
import sys

import pytest

from hil import InputError, Recording, Run
from hil.config.scenario import load_scenario
from hil.from_recording.recheck import recheck
from tests.analysis.evidence import at, judged, said
from tests.record.support import command
from tests.support import ROOT, room, write_yaml
from tests.test_docs import blocks

PAGE = ROOT / "docs" / "checks.md"
ROBOTS = [{"id": name, "kind": "robot", "at": [2 + index, 2]} for index, name in enumerate("ab")]
OWN = """
    import hil

    class East(hil.Quantity):
        origin: float = 0

        def value(self, scene, agent):
            return scene[agent or "b"].position[0] - self.origin

    class Quiet(hil.Quantity):
        alarms = 0

        def hear(self, message):
            self.alarms += message.subject == "alarm"

        def value(self, scene, agent):
            return not self.alarms
"""


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    more = "  - missed_ticks: {at_most: 0}\n  - reading_age: {agent: rover, at_most: 20ms}\n"
    return Run(write_yaml(folder / "s.yaml", blocks(PAGE, "yaml")[0] + more), record=folder / "r.mcap").wait()


def test_a_recording_is_judged_as_the_run_was(live):
    assert live.verdict == "pass"
    assert recheck(Recording(live.recording)).result == live


def test_new_checks_on_the_command_line(live, write):
    stricter = write("stricter.yaml", "checks:\n  - speed: {agent: rover, at_most: 0.4}\n")
    done = command("check", live.recording, "--checks", stricter, "--json")
    [check] = json.loads(done.stdout)["checks"]
    assert (done.returncode, check["name"], check["margin"]) == (1, "speed:rover", -0.1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("checks:\n  - speed: {agent: rovr, at_most: 1}", r"c\.yaml:2: .*Did you mean 'rover'"),
        ("check: []", r"c\.yaml:1: .*Did you mean 'checks'"),
        ("agents: []", r"c\.yaml:1: the key 'checks' is missing"),
        ("checks: []", r"c\.yaml:1: checks: .*at least 1 item"),
    ],
)
def test_a_bad_file_of_checks(live, write, text, message):
    with pytest.raises(InputError, match=message):
        recheck(Recording(live.recording), write("c.yaml", text))


def test_a_recording_that_is_cut_short_proves_nothing(live, tmp_path):
    whole = Recording(live.recording).path.read_bytes()
    (cut := tmp_path / "cut.mcap").write_bytes(whole[: len(whole) // 2])
    result = recheck(Recording(cut)).result
    assert (result.verdict, len(result.checks)) == ("invalid", len(live.checks))
    assert "is cut short" in result.problems[0]


@pytest.mark.parametrize("form", ["OWN", "{always: OWN}", "{after: {no_overlap: {}, then: OWN, within: 1s}}"])
def test_code_is_imported_for_a_scenario_and_never_for_a_recording(write, form):
    write("convoy.py", blocks(PAGE, "python")[0])
    head, _, own = blocks(PAGE, "yaml")[1].rpartition("- ")
    scenario = write("s.yaml", f"{head}- {form.replace('OWN', '{' + own.strip() + '}')}")
    live = Run(scenario, duration="2s").wait()
    with pytest.raises(InputError, match="never imported"):
        recheck(Recording(live.recording))
    assert "convoy" not in sys.modules
    assert (live.verdict, recheck(Recording(live.recording), scenario).result.checks) == ("pass", live.checks)


@pytest.fixture
def own(write):
    write("own_checks.py", OWN)
    return lambda name, **keys: write(
        "s.yaml", room(*ROBOTS, checks=[{"python": {"class": f"own_checks:{name}", **keys}}])
    )


def test_a_quantity_is_held_to_its_limits_between_samples_too(own):
    path = own("East", agent="a", params={"origin": 1}, at_least=4.5, at_most=9, period="500ms")
    found = judged(path, [at(0.25, 0, 4, 5), at(1.25, 0, 8, 5)]).outcome
    assert (found.passed, found.value, found.margin, found.t, found.agents) == (False, 4, -0.5, 0.5, ("a",))


def test_without_limits_it_must_be_true(own):
    assert judged(own("Quiet"), [said(3, "a", "news", {})]).outcome.passed
    found = judged(own("Quiet"), [said(0.95, "a", "alarm", {}), said(3, "a", "news", {})]).outcome
    assert (found.passed, found.detail) == (False, "Quiet was false at 1.00 s; it must be true")


@pytest.mark.parametrize(
    ("keys", "message"), [({"at_most": 1}, "own_checks.py, line 8"), ({"agent": "a"}, "Return True or False")]
)
def test_a_failure_in_it_proves_nothing(own, keys, message):
    judge = judged(own("East", **keys), [at(0, 0, 4, 5), at(5, 0, 4, 5)])
    assert (judge.result.verdict, judge.outcome.passed) == ("invalid", None)
    assert message in judge.problems


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("Eats", {}, "python.class: .*Did you mean 'East'"),
        ("East", {"orign": 1}, "params.orign: .*Did you mean 'origin'"),
        ("East", {"origin": "far"}, "params.origin: .*number"),
    ],
)
def test_a_mistake_in_naming_it(own, name, params, message):
    with pytest.raises(InputError, match=message):
        load_scenario(own(name, params=params))
