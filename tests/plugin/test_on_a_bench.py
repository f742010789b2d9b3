import contextlib
import itertools
import json

import pytest

from hil.center.locks.machine import locked
from hil.config.bench import load_bench
from hil.hardware.links.fake_server import FakeServer
from tests.lockstep.support import CONTROLLER, HALL, bench_with
from tests.plugin.sessions import CLEAR, Session, errand, write_files
from tests.support import Spy

NEEDY = """
import pytest

@pytest.mark.hil_device("rover")
def test_marked():
    pass

@pytest.mark.hil_device("arm")
def test_marked_for_another():
    pass

def test_in_lockstep(hil_run):
    hil_run("test_errand.yaml", clock="lockstep")
"""
DRIVING = """
import json, pathlib, time
import pytest

@pytest.mark.parametrize("n", [1, 2])
def test_drives(hil_run, n):
    run = hil_run("errand.yaml")
    began = time.time()
    run.go_to("rover", [9, 1])
    moving = run.wait_until(lambda scene: scene["rover"].speed > 0.1, within="5s")
    assert moving["rover"].source != "simulated"
    pathlib.Path(f"{n}.turn").write_text(json.dumps([began, time.time()]))
"""
STANDING = """
import hil, pytest

def test_stands(hil_run):
    run = hil_run("errand.yaml", expect="invalid", run_id="mine")
    assert run.scene()["rover"].position[:2] == pytest.approx([1, 1])
    for controls in (run, hil.connect("mine"), hil.connect("mine", run.brokers["main"].url)):
        with pytest.raises(hil.InputError, match="--hil-arm"):
            controls.arm()
    run.advance(1)

def test_of_a_silent_robot(hil_run):
    hil_run("other.yaml")

def test_of_the_same_robot(hil_run):
    hil_run("other.yaml")
"""


def robot(name):
    return {"driver": "mqtt-robot", "state_topic": f"{name}/state", "command_topic": f"{name}/command"}


@contextlib.contextmanager
def lab(folder, broker, tests):
    """A bench on which `rover` answers, as a real one would, and `ghost` is switched off."""
    files = {
        "bench.yaml": {"broker": broker.url, "devices": {"rover": robot("rover"), "ghost": robot("ghost")}},
        "errand.yaml": errand(CLEAR, duration="1min"),
        "other.yaml": errand(id="ghost"),
        "test_lab.py": tests,
    }
    [device] = load_bench(write_files(folder, files) / "bench.yaml").devices["rover"]
    with FakeServer(device, broker.address, (1, 1, 0)), Spy(broker, "rover/command") as spy:
        yield spy


@pytest.fixture(scope="module")
def unequipped(tmp_path_factory):
    files = {
        "pytest.ini": "[pytest]",
        "../bench.yaml": {"devices": {"rover": {"driver": "create2", "port": "unplugged"}}},
        "test_errand.yaml": errand(CLEAR),
        "test_elsewhere.yaml": errand(id="cart"),
        "test_needy.py": NEEDY,
    }
    return Session(write_files(tmp_path_factory.mktemp("lab") / "project", files), "--hil-bench", "../bench.yaml")


def test_a_bench_outside_the_project_does_not_hide_its_configuration_unnoticed(unequipped):
    assert f"has not read {unequipped.folder}/pytest.ini" in unequipped.output


@pytest.mark.parametrize(("options", "outcome", "status"), [((), "error", 1), (("--hil-skip-absent",), "skipped", 0)])
def test_a_missing_device_is_an_error_unless_skipping_is_asked_for(unequipped, options, outcome, status):
    session, unplugged = (
        Session(unequipped.folder, "--hil-bench", "../bench.yaml", *options),
        "/unplugged does not exist",
    )
    for name, (expected, reason) in {
        "test_errand": (outcome, unplugged),
        "test_marked": (outcome, unplugged),
        "test_marked_for_another": (outcome, "the bench ../bench.yaml has no device for 'arm'"),
        "test_elsewhere": ("skipped", "the bench ../bench.yaml has no device for any agent of this scenario"),
        "test_in_lockstep": ("skipped", "devices keep to the wall clock"),
    }.items():
        assert session.outcome(name)[0] == expected, session.output
        assert reason in session.outcome(name)[1]
    assert session.status == status
    assert "use --hil-fake" in session.outcome("test_errand")[1]
    assert "hil bench: no test ran with rover" in session.output
    assert not (session.folder / "runs").exists()


def test_a_session_in_which_a_misspelt_agent_skips_every_test_fails(tmp_path):
    files = {"bench.yaml": {"devices": {"rovr": {"driver": "create2", "port": "p"}}}, "test_a.yaml": errand(CLEAR)}
    session = Session(write_files(tmp_path, files), "--hil-bench", "bench.yaml", "--hil-fake")
    assert session.status == 1
    assert "'rover' had no device, and no test used 'rovr'" in session.output
    assert "no test ran with any of its devices" in session.output


def test_a_session_is_refused_a_bench_that_is_in_use(write, tmp_path):
    bench = write("bench.yaml", {"devices": {"rover": {"driver": "create2", "port": "port"}}})
    with locked(load_bench(bench)):
        session = Session(tmp_path, "--hil-bench", bench)
    assert session.status == pytest.ExitCode.USAGE_ERROR
    assert f"the bench {bench} is in use by" in session.output


def test_fakes_and_programs_are_in_lockstep_unless_the_option_says_otherwise(tmp_path):
    tests = """
        def test_default(hil_run, record_property):
            run = hil_run("hall.yaml")
            record_property("clock", run.status().clock)
            run.wait_until(lambda scene: scene["cart"].speed > 0.1, within=5)
    """
    base = {"driver": "hil-base", "port": "p", "wheel_radius": 0.033, "track": 0.3}
    bench = bench_with(devices={"cart": [CONTROLLER, base]})
    write_files(tmp_path, {"bench.yaml": bench, "hall.yaml": HALL | {"duration": 60}, "test_a.py": tests})
    for options, clock in (((), "lockstep"), (("--hil-clock", "paced"), "paced")):
        session = Session(tmp_path, "--hil-bench", "bench.yaml", "--hil-fake", *options)
        assert session.properties("test_default", "clock") == [clock], session.output
        assert session.status == 0 or clock == "paced", session.output
        assert len(list(tmp_path.glob("runs/*.mcap"))) == (clock == "paced")
    refused = Session(tmp_path, "--hil-bench", "bench.yaml", "--hil-clock", "lockstep")
    assert "keep to the wall clock. For lockstep, use --hil-fake" in refused.output


def test_arming_needs_a_bench(tmp_path):
    assert "Name one with --hil-bench" in Session(tmp_path, "--hil-arm").output


@pytest.mark.realtime
def test_workers_take_turns_to_drive_the_robot(tmp_path, broker):
    with lab(tmp_path, broker, DRIVING) as spy:
        session = Session(tmp_path, "--hil-bench", "bench.yaml", "--hil-arm", "-n", "2", "-v")
    assert session.status == 0, session.output
    assert "[gw0] " in session.output
    assert "[gw1] " in session.output
    first, second = sorted(json.loads(path.read_text()) for path in tmp_path.glob("*.turn"))
    assert first[1] < second[0]
    moves = [command["v"] > 0 for command in spy.bodies("rover/command")]
    assert [is_moving for is_moving, _ in itertools.groupby(moves)] == [False, True, False, True, False]
    assert session.properties("test_drives[1]", "hil_device") == ["rover"]
    assert len(list(tmp_path.glob("runs/test_drives*.mcap"))) == 2  # They passed, but cannot be made again.
    assert "hil bench: no test ran with ghost\n" in session.output


@pytest.mark.realtime
def test_nothing_moves_unarmed_and_a_silent_robot_is_waited_for_once(tmp_path, broker):
    with lab(tmp_path, broker, STANDING) as spy:
        session = Session(tmp_path, "--hil-bench", "bench.yaml")
    assert session.outcome("test_stands")[0] == "passed", session.output
    assert {(command["v"], command["w"]) for command in spy.bodies("rover/command")} == {(0, 0)}
    for name in ("test_of_a_silent_robot", "test_of_the_same_robot"):
        assert session.outcome(name)[0] == "error"
        assert "device 'ghost'" in session.outcome(name)[1]
    assert float(session.cases["test_of_the_same_robot"].get("time")) < 10
