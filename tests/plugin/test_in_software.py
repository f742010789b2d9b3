import json
import re
from pathlib import Path

import pytest

from hil import Run
from tests.plugin.sessions import ARRIVES, CLEAR, TOO_CLOSE, Session, errand, write_files
from tests.support import ROOT, SCENARIOS, room
from tests.test_docs import blocks

MIND = """
import hil

class Mind(hil.Agent):
    def step(self, state, me):
        {}
"""
STEERED = """
import pytest

def x(scene):
    return scene["rover"].position[0]

def test_steps_waits_and_commands(hil_run):
    run = hil_run("errand.yaml", duration="1min")
    assert run.scene().t == 0
    run.advance("0.5s")
    assert run.scene().t == 0.5
    run.wait_until(lambda scene: x(scene) > 1.42, within=2)
    run.go_to("rover", [1.5, 2])
    assert 1 < run.wait_until(lambda scene: scene["rover"].position[1] > 1.9, within="10s").t < 10

def test_is_repeatable(hil_run):
    def digest():
        run = hil_run("errand.yaml", set={"checks": []})
        run.wait_until(lambda scene: x(scene) > 1.1, within=2)
        run.go_to("rover", [1, 2])
        return run.wait().digest
    assert digest() == digest()

def test_times_out(hil_run):
    hil_run("errand.yaml").wait_until(lambda scene: False, within="0.25s")

def test_outlasts_the_run(hil_run):
    hil_run("errand.yaml").wait_until(lambda scene: False, within="1h", every=1)

def test_ends_too_early(hil_run):
    hil_run("errand.yaml").advance(0.2)

def test_expects_a_failure(hil_run):
    hil_run("test_fails.yaml", expect="fail", record="mine.mcap").wait()

def test_expects_in_vain(hil_run):
    hil_run("errand.yaml", expect="fail").wait()

@pytest.mark.xfail
def test_is_invalid_under_xfail(hil_run):
    hil_run("crash/test_crashes.yaml").wait_until(lambda scene: False, within=2)

def test_picks_a_bench(hil_run):
    hil_run("errand.yaml", arm=True)

@pytest.mark.hil_device("rover")
def test_needs_a_device():
    pass
"""
BY_HAND = """\
# agents: none
duration: 1s
world: {bounds: [[0, 0], [4, 4]]}
agents:
  - {id: rover, kind: robot, at: [1, 1]}
checks: [{no_overlap: {}}]
"""


def with_a_mind(*checks):
    return room({"id": "rover", "kind": "robot", "at": [1, 1], "mind": "mind:Mind"}, duration="3s", checks=checks)


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    files = {
        "errand.yaml": errand(ARRIVES, CLEAR),
        "named.yml": errand(ARRIVES),
        "lab.bench.yaml": {"devices": {}},
        "test_passes.yaml": errand(ARRIVES, CLEAR),
        "test_fails.yaml": errand(ARRIVES, TOO_CLOSE) | {"name": "<\x1b[31m>"},
        "test_windows.yaml": BY_HAND.replace("\n", "\r\n").encode("utf-16"),
        "test_misspelt.yaml": BY_HAND.replace("\nagents", "\nagnets"),
        "test_unparsable.yaml": BY_HAND.replace("]]}", "]}"),
        "crash/test_crashes.yaml": with_a_mind(CLEAR),
        "crash/mind.py": MIND.format("assert me.t < 1"),
        "drive/test_has_its_own_mind.yaml": with_a_mind(ARRIVES),
        "drive/mind.py": MIND.format("me.go_to([1.5, 1])"),
        "test_steered.py": STEERED,
        "manual/test_manual.py": "".join(blocks(ROOT / "docs" / "testing.md", "python")),
        "manual/lobby.yaml": (SCENARIOS / "lobby.yaml").read_bytes(),
    }
    folder = write_files(tmp_path_factory.mktemp("project"), files)
    Run(folder / "errand.yaml", record=folder / "manual" / "near_miss.mcap").wait()
    named = sorted(str(path) for path in folder.iterdir() if path.name != "errand.yaml")
    return Session(folder, *named)


@pytest.mark.parametrize(
    ("name", "outcome", "text"),
    [
        ("test_passes", "passed", ""),
        ("named", "passed", ""),
        ("test_windows", "passed", ""),
        ("test_has_its_own_mind", "passed", ""),
        ("test_fails", "failure", r"time [\d.]+ s; agents rover.*; value 0.75; margin -0.25\n.*run: <\\x1b\[31m>"),
        ("test_misspelt", "error", r"test_misspelt.yaml:4: .*Did you mean 'agents'\?"),
        ("test_unparsable", "error", r"test_unparsable.yaml:3: this is not valid YAML"),
        ("test_crashes", "error", r"^invalid run: .*AssertionError.*mind.py, line 6"),
        ("test_steps_waits_and_commands", "passed", ""),
        ("test_is_repeatable", "passed", ""),
        ("test_times_out", "failure", r"did not hold between 0 s and 0.25 s.*recording: "),
        ("test_outlasts_the_run", "failure", r"the run ended at 3 s, before the condition held"),
        ("test_ends_too_early", "failure", r"^reaches:rover: .*wait\(\) runs to the end"),
        ("test_expects_a_failure", "passed", ""),
        ("test_expects_in_vain", "failure", r"the verdict is 'pass', and the test expects 'fail'"),
        ("test_is_invalid_under_xfail", "error", r"^invalid run: "),
        ("test_picks_a_bench", "error", r"Start pytest with --hil-arm"),
        ("test_needs_a_device", "skipped", r"test_steered.py:\d+: needs a device for 'rover': name a bench with"),
        ("test_the_rover_waits_at_a_jammed_door", "passed", ""),
        ("test_the_near_miss_is_handled_as_it_was_on_the_bench", "passed", ""),
    ],
)
def test_outcome(session, name, outcome, text):
    assert session.outcome(name)[0] == outcome, session.output
    assert re.search(text, session.outcome(name)[1], re.DOTALL)


def test_the_terminal_tells_errors_from_failures(session):
    assert re.search(r"= 5 failed, 9 passed, 2 skipped, 5 errors in ", session.output)
    assert "\x1b" not in session.output
    assert "traceback entries are hidden" not in session.output


def test_only_the_recordings_of_failures_and_invalid_runs_are_kept(session):
    kept = {name: Path(path) for name in session.cases for path in session.properties(name, "hil_recording")}
    assert set(kept.values()) == set((session.folder / "runs").iterdir())
    assert len(kept) == 7
    for name, path in kept.items():
        assert path.name.startswith(name)
        assert f"recording: {path}" in session.outcome(name)[1]
    assert (session.folder / "mine.mcap").exists()


def test_an_unrelated_project_loads_nothing_and_keeps_its_yaml(tmp_path):
    files = {
        "test_deployment.yaml": "kind: Job\nduration: 5\nspec:\n  agents: 3\n  world: big\n",
        "test_binary.yml": bytes(range(256)),
        "lobby.yaml": (SCENARIOS / "lobby.yaml").read_bytes(),
        "test_other.py": "import json, sys\ndef test_other(): json.dump(list(sys.modules), open('modules', 'w'))",
    }
    session = Session(write_files(tmp_path, files))
    assert (session.status, list(session.cases)) == (0, ["test_other"])
    modules = json.loads((tmp_path / "modules").read_text())
    assert {name for name in modules if name.partition(".")[0] in ("hil", "numpy", "pydantic", "ruamel")} == {
        "hil",
        "hil.testing",
        "hil.testing.plugin",
    }


def test_patterns_in_the_configuration_name_further_scenarios():
    session = Session(Path.cwd(), "--collect-only", "-q", "-c", "/dev/null", "-o", "hil_scenarios=*.yaml", SCENARIOS)
    scenarios = [path for path in ROOT.glob("scenarios/**/*.yaml") if ".bench" not in path.name]
    assert sorted(re.findall(r"\.yaml::(\S+)", session.output)) == sorted(path.stem for path in scenarios)
