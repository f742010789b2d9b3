import json
import os
import subprocess
import sys
import sysconfig

import pytest

from hil.wire.mosquitto import free_port
from tests.support import LOBBY, ROOT, SCENARIOS, hil, room
from tests.terminal import Terminal


def test_json_is_one_object_with_the_promised_keys(tmp_path):
    done = hil("run", LOBBY, "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["verdict"], result["sim_seconds"], result["missed_ticks"]) == (0, "pass", 90, 0)
    assert result.keys() >= {"digest", "wall_seconds", "agent_steps", "ticks"}
    assert [(check["name"], check["passed"]) for check in result["checks"]] == [
        ("reaches:rover", True),
        ("clearance:rover", True),
    ]
    assert [tmp_path / result["recording"]] == list((tmp_path / "runs").iterdir())


def test_an_impossible_check_gives_status_1_in_plain_lines():
    done = hil("run", LOBBY, "--no-record", "--set", "checks.1.clearance.at_least=2")
    assert done.returncode == 1
    assert "\nfail    clearance:rover: rover was " in done.stdout
    assert "\x1b" not in done.stdout


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["absent.yaml"], "cannot read absent.yaml"),
        ([LOBBY, "--sed", "1"], "--seed"),
        ([LOBBY, "--broker", f"mqtt://127.0.0.1:{free_port()}"], "cannot reach the broker"),
        (
            [LOBBY, "--bench", SCENARIOS / "lobby.bench.yaml", "--fake", "--broker", "mqtt://127.0.0.1:1"],
            "private brokers",
        ),
        ([LOBBY, "--bench", SCENARIOS / "lobby.bench.yaml", "--fake", "--speed", "2"], "at speed 1"),
        ([LOBBY, "--record", LOBBY], "never overwritten"),
    ],
    ids=range(6),
)
def test_bad_input_gives_status_2_and_no_traceback(arguments, complaint, tmp_path):
    done = hil("run", *arguments, "--json")
    assert done.returncode == 2
    assert complaint in json.loads(done.stdout)["error"]
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.glob("runs/*"))


def test_a_mind_that_prints_and_fails_spoils_neither_the_json_nor_the_terminal(write):
    mind = "import hil\nprint('loading')\nclass M(hil.Agent):\n"
    mind += " def step(self, state, me):\n  print('hi')\n  raise ValueError('\\x1b[2J')"
    write("noisy.py", mind)
    done = hil("run", write("s.yaml", room({"id": "a", "kind": "service", "mind": "noisy:M"})), "--json")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (3, "invalid")
    assert "noisy.py, line 6" in done.stderr
    assert "\x1b" not in done.stderr


def test_validate_checks_every_file_and_how_a_bench_fits(write):
    assert hil("validate", *SCENARIOS.glob("*.yaml")).returncode == 0
    done = hil("validate", LOBBY, SCENARIOS / "demo.bench.yaml", write("other.bench.yaml", "brokr: managed"))
    assert done.returncode == 2
    assert "there is no agent 'courier'" in done.stderr
    assert "other.bench.yaml:1: brokr: unknown key 'brokr'. Did you mean 'broker'?" in done.stderr


def test_help_imports_nothing_heavy():
    code = "import sys, hil.ui.cli; print(*{'numpy', 'numba', 'pydantic', 'asyncio'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_without_mosquitto_the_demo_runs_in_software_and_says_so():
    code = "import hil.wire.mosquitto as m, hil.ui.cli as c; m.find_program = lambda: None; c.main()"
    output = subprocess.check_output([sys.executable, "-c", code, "demo"], text=True)
    assert output.startswith(
        "Mosquitto is not installed, so this runs the software-only scenario on the in-memory bus.\n"
    )
    assert "\nPASS " in output


@pytest.mark.realtime
def test_the_demo_works_on_a_terminal_from_a_wheel_outside_the_checkout(tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, ROOT], check=True)
    subprocess.run([*pip, "install", "--no-deps", "--target", "site", *tmp_path.glob("*.whl")], check=True)
    # Without `site`, Python does not read the file that points at the checkout.
    environment = {**os.environ, "PYTHONPATH": f"{tmp_path}/site:{sysconfig.get_path('purelib')}"}
    terminal = Terminal()
    with terminal.running(sys.executable, "-S", "-m", "hil", "demo", env=environment) as demo:
        terminal.wait_until(lambda: ".mcap" in terminal.output, timeout=200)
        assert demo.wait() == 0
    assert list(tmp_path.glob("site/hil/core/__pycache__/*.nbi"))
    for text in ("FAKE arduino-diffdrive on pseudo-terminal", "(managed)", "ARMED", "x STOP", "PASS", "runs/demo-"):
        assert text in terminal.output
    subprocess.run([sys.executable, "-S", "-m", "hil", "report", *tmp_path.glob("runs/*")], env=environment, check=True)
    assert b"Both checks passed" in next(tmp_path.glob("runs/*.html")).read_bytes()
