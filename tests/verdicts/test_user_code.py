"""Whatever a user's code does, the run ends with a verdict and their line. Two projects' modules stay apart."""

import importlib
import json
import re
import signal
import subprocess
import sys
import sysconfig
import threading

import pytest

import hil
from hil.core.user_code.classes import load_class
from hil.core.user_code.project import Project
from hil.from_recording.recheck import recheck
from tests import support
from tests.plugin.sessions import write_files
from tests.support import HIL, background, descendants, room, wait_for
from tests.verdicts.test_in_software import INPUTS

MIND = """\
import os, sys, time
import hil
{module}

class Mind(hil.Agent):
    def validate(self):
        {validate}

    def step(self, state, me):
        if me.t > 0.5:
            {step}

class Check(hil.Quantity):
    def value(self, scene, agent):
        if scene.t > 0.5:
            {value}
        return True
"""
LINES = {"module": 3, "validate": 7, "step": 11, "value": 16}
ROVER = {"id": "r", "kind": "robot", "at": [1, 1], "mind": "mine:Mind"}
IMPATIENT = {"timeouts": {"host": "1s"}}


def source(**statements):
    return MIND.format(**dict.fromkeys(LINES, "pass") | statements)


def files(**statements):
    return {
        "mine.py": source(**statements),
        "s.yaml": room(ROVER, duration=2, checks=[{"python": {"class": "mine:Check"}}]),
    }


def travelled(result):
    return round(float(hil.Recording(result.recording).at(2)["r"].position[0]) - 1, 1)


@pytest.mark.parametrize(("where", "status"), [("module", 2), ("validate", 2), ("step", 3), ("value", 3)])
def test_an_exit_is_named_with_its_line(tmp_path, where, status):
    done = support.hil("run", write_files(tmp_path, files(**{where: "sys.exit()"})) / "s.yaml")
    assert done.returncode == status
    assert f"it called sys.exit() ({tmp_path}/mine.py, line {LINES[where]})" in done.stdout + done.stderr


@pytest.mark.parametrize("where", ["step", "value"])
def test_code_that_ends_its_process_leaves_a_verdict(tmp_path, where):
    result = hil.Run(write_files(tmp_path, files(**{where: "os.abort()"})) / "s.yaml").wait()
    [problem] = result.problems
    assert "was killed by SIGABRT" in problem
    assert problem.endswith(f"mine.py, line {LINES[where]})")


@pytest.mark.parametrize(
    ("name", "line", "cause"),
    [
        ("check-exits", "26", "it called sys.exit()"),
        ("check-loops", "3[23]", "it has not returned within 1 s"),
        ("mind-keeps-the-gil", "20", "has been silent for 1 s"),
    ],
)
def test_it_is_invalid_live_and_from_its_recording(write, name, line, cause):
    result = hil.Run(INPUTS / f"{name}.yaml", bench=write("b.yaml", IMPATIENT), clock="lockstep").wait()
    [problem] = result.problems
    assert cause in problem
    assert re.search(rf"minds.py, line {line}\)", problem)
    assert descendants() == []
    for again in (
        hil.rerun(result.recording),
        recheck(hil.Recording(result.recording), INPUTS / f"{name}.yaml").result,
    ):
        assert again.verdict == "invalid"
        assert re.search(rf"minds.py, line {line}\)", again.problems[0])


@pytest.mark.parametrize(
    ("statement", "text"),
    [
        ("os._exit(0)", "your code ended the process"),
        ("retry()", "has not returned within 1 s"),
    ],
)
def test_no_check_takes_the_verdict_from_a_command_on_a_recording(tmp_path, statement, text):
    retry = "def retry():\n    while True:\n        try:\n            time.sleep(9)\n        except:\n            pass"
    write_files(tmp_path, files(module=retry, value=statement) | {"b.yaml": IMPATIENT})
    assert hil.Run("s.yaml", bench="b.yaml", clock="lockstep", record="r.mcap").wait().verdict == "invalid"
    for arguments in (["check", "--checks", "s.yaml"], ["rerun"]):
        done = support.hil(*arguments, "r.mcap", "--json")
        assert (done.returncode, json.loads(done.stdout)["verdict"]) == (3, "invalid")
        assert text in done.stdout


def test_a_thread_that_is_left_running_and_a_raw_print_spoil_no_output(tmp_path):
    noisy = "import threading; os.write(1, b'noise'); threading.Thread(target=time.sleep, args=[999]).start()"
    write_files(tmp_path, files(module=noisy))
    for arguments in (["run", "s.yaml", "--record", "r.mcap"], ["check", "r.mcap", "--checks", "s.yaml"]):
        assert json.loads(support.hil(*arguments, "--json").stdout)["verdict"] == "pass"


def test_a_step_that_would_never_run_is_refused(tmp_path):
    with pytest.raises(hil.InputError, match=r"Mind.step would never run. Write it without `yield`"):
        hil.Run(write_files(tmp_path, files(step="yield")) / "s.yaml")


def test_two_references_to_one_part_of_a_state_stay_one_in_a_resume(tmp_path):
    mind = """
        import dataclasses, hil

        class Mind(hil.Agent):
            @dataclasses.dataclass
            class State:
                jobs: list = dataclasses.field(default_factory=lambda: [{"steps": 0}])
                current: object = None

            def step(self, state, me):
                state.current = state.current or state.jobs[0]
                state.current["steps"] += 1
                me.measure("steps", state.jobs[0]["steps"])
    """
    original = hil.Run(write_files(tmp_path, {"mine.py": mind, "s.yaml": room(ROVER, duration=2)}) / "s.yaml").wait()
    assert hil.resume(original.recording, 1).wait().measures["steps"]["last"] == 101


def test_a_folder_without_init_that_the_program_took_from_another_project_is_not_used(tmp_path, monkeypatch):
    mine = files(module="import lib.gain", step="me.drive(lib.gain.SPEED, 0)") | {"lib/gain.py": "SPEED = 0.4"}
    path = write_files(tmp_path / "b", mine) / "s.yaml"
    with monkeypatch.context() as patches:
        patches.syspath_prepend(write_files(tmp_path / "a", {"lib/gain.py": "SPEED = 0.1"}))
        theirs = importlib.import_module("lib.gain")
    try:
        result = hil.Run(path).wait()
        assert (travelled(result), hil.rerun(result.recording).difference) == (0.5, None)
    finally:
        assert sys.modules.pop("lib.gain") is theirs
        del sys.modules["lib"]


def test_a_hang_at_import_is_refused_with_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr("hil.core.user_code.hangs._PREPARATION_LIMIT", 0.5)
    write_files(tmp_path, files(module="time.sleep(99)"))
    refusal = r"cannot import 'mine': it has not returned within 0.5 s \(.*mine.py, line 3\)"
    with pytest.raises(hil.InputError, match=refusal), Project(tmp_path).running(0.5):
        load_class("mine:Mind", hil.Agent)


@pytest.mark.parametrize("where", ["step", "value"])
def test_a_module_that_the_program_has_imported_is_used_as_it_is_and_may_hang(tmp_path, monkeypatch, write, where):
    path = write_files(tmp_path, files(module="PAUSE = 0", **{where: "PAUSE and PAUSE.wait(30)"})) / "s.yaml"
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "mine", importlib.import_module("mine"))
    sys.modules["mine"].PAUSE = pause = threading.Event()
    try:
        result = hil.Run(path, bench=write("b.yaml", IMPATIENT), clock="lockstep").wait()
    finally:
        pause.set()
        monkeypatch.undo()
        del sys.modules["mine"]
    assert result.verdict == "invalid"
    assert result.problems[0].endswith(f"mine.py, line {LINES[where]})")


SLOW_TO_COMPILE = """
import numba.extending

def one(): ...

@numba.extending.overload(one)
def compile_one():
    time.sleep(1.5)
    return lambda: 1

kernel = numba.njit(lambda: one())
"""


@pytest.mark.parametrize(("value", "verdict"), [("kernel()", "pass"), ("kernel(); time.sleep(30)", "invalid")])
def test_compiling_does_not_count_towards_the_time_limit_of_a_check(tmp_path, write, value, verdict):
    path = write_files(tmp_path, files(module=SLOW_TO_COMPILE, value=value)) / "s.yaml"
    result = hil.Run(path, bench=write("b.yaml", IMPATIENT), clock="lockstep").wait()
    assert (result.verdict, hil.rerun(result.recording).verdict) == (verdict, verdict)


def test_dependencies_on_pythonpath_are_not_the_users_code(tmp_path):
    code = """if True:
        import llvmlite, numpy, mine
        from hil.core.user_code.failures import is_user_code
        print(*(module.__name__ for module in (llvmlite, numpy, mine) if is_user_code(module.__file__)))
    """
    folders = (support.ROOT, sysconfig.get_path("purelib"), write_files(tmp_path, {"mine.py": ""}))
    environment = {"PYTHONPATH": ":".join(map(str, folders))}
    assert subprocess.check_output([sys.executable, "-S", "-c", code], env=environment, text=True) == "mine\n"


def test_a_second_signal_ends_the_process(tmp_path):
    """The first lets the check finish, for which the bench allows a minute."""
    stuck = "open('stuck', 'w'); time.sleep(99)"
    write_files(tmp_path, files(value=stuck) | {"b.yaml": {"timeouts": {"host": "1min"}}})
    with background(*HIL, "run", "s.yaml", "--bench", "b.yaml", "--clock", "lockstep") as run:
        wait_for((tmp_path / "stuck").exists, 120)
        children = descendants(run.pid)
        for number in (signal.SIGTERM, signal.SIGINT):
            run.send_signal(number)
        assert run.wait(20) == 3
        wait_for(lambda: not any(map(support.is_alive, children)))


def test_two_projects_with_the_same_names_stay_apart_and_an_edit_counts(tmp_path):
    def with_speed(speed):
        return files(module="import tuning", step="me.drive(tuning.SPEED, 0)") | {"tuning.py": f"SPEED = {speed}"}

    slow, fast = (hil.Run(write_files(tmp_path / str(v), with_speed(v)) / "s.yaml") for v in (0.2, 0.4))
    with slow, fast:
        results = [slow.wait(), fast.wait()]
    assert [travelled(result) for result in results] == [0.3, 0.5]
    assert [hil.rerun(result.recording).difference for result in results] == [None, None]
    write_files(tmp_path / "0.2", with_speed(0.3))
    assert hil.rerun(results[0].recording).difference.agent == "r"
    assert not {"mine", "tuning"} & sys.modules.keys()
    assert not any(str(tmp_path) in folder for folder in sys.path)


def test_a_sweeps_rows_do_not_depend_on_module_variables(tmp_path):
    counting = files(module="STEPS = []", step="STEPS.append(1); me.measure('steps', len(STEPS))")
    rows = hil.sweep(write_files(tmp_path, counting) / "s.yaml", seeds=3, jobs=1).rows
    assert [row["last.steps"] for row in rows] == [75] * 3


def test_a_sweeps_setup_covers_code_that_lies_elsewhere(tmp_path, monkeypatch):
    path = write_files(tmp_path / "project", files(module="import library")) / "s.yaml"
    monkeypatch.syspath_prepend(write_files(tmp_path / "elsewhere", {"library.py": "GAIN = 1"}))
    hil.sweep(path, seeds=1, csv="rows.csv")
    hil.sweep(path, seeds=1, csv="rows.csv")
    write_files(tmp_path / "elsewhere", {"library.py": "GAIN = 2"})
    with pytest.raises(hil.InputError, match="from before a change"):
        hil.sweep(path, seeds=1, csv="rows.csv")


@pytest.mark.realtime
@pytest.mark.parametrize("slowly", ["time.sleep(0.4)", "sum(range(30_000_000))"])
def test_a_slow_check_does_not_stop_the_devices(tmp_path, slowly):
    slow = files(step="me.drive(0.2, 0)", value=f"scene.t in (0.6, 0.7) and {slowly}")
    write_files(tmp_path, slow | {"b.yaml": {"devices": {"r": {"driver": "create2", "port": "p"}}}})
    done = support.hil("run", "s.yaml", "--bench", "b.yaml", "--fake", "--duration", "4", "--json")
    result = json.loads(done.stdout)
    assert (result["verdict"], result["problems"]) == ("pass", [])
