"""The user's own program as a robot's controller, over a real Mosquitto."""

import json
import shutil
import subprocess

import psutil
import pytest

import hil
from tests.lockstep.support import CONTROLLER, HALL, bench_with, kinds, printed
from tests.support import HIL, PROGRAMS, SCENARIOS, LabBroker, background, descendants, is_alive, wait_for

EXAMPLE = SCENARIOS / "navigation"


@pytest.fixture
def start(write):
    def launch(bench, scenario=HALL, **options):
        return hil.Run(write("s.yaml", scenario), bench=write("b.yaml", bench), **options)

    return launch


def steps_heard(result):
    """What the echoing controller has heard, without repeats."""
    lines = [line.split(" ", 1) for line in dict.fromkeys(printed(result)) if line.startswith("cart/")]
    return [(topic, json.loads(body)) for topic, body in lines]


def test_each_step_has_its_readings_and_then_its_state_and_the_answer_moves_the_body(start, tmp_path):
    result = start(bench_with("echo"), seed=5).wait()
    heard = steps_heard(result)
    states = [body for topic, body in heard if topic == "cart/state"]
    assert [(state["step"], state["t"]) for state in states] == [(step, step / 10) for step in range(10)]
    assert states[0] == {"step": 0, "t": 0, "x": 1, "y": 5, "heading": 0, "v": 0, "w": 0, "readings": ["scan"]}
    assert [state["readings"] for state in states[:4]] == [["scan"], [], ["scan"], []]
    (topic, scan), (_, state) = heard[3:5]
    assert (topic, scan["step"], scan["t"], len(scan["ranges"]), state["step"]) == ("cart/scan", 2, 0.2, 4, 2)
    assert 0 < states[1]["v"] < states[-1]["v"] == 0.4
    assert printed(result)[0].startswith(f"seed 5 in {tmp_path.name} on mqtt://127.0.0.1:")
    assert (result.verdict, result.notes, descendants()) == ("pass", (), [])


def test_neither_sleep_nor_repeats_nor_the_language_change_the_digest(start):
    benches = [
        *map(bench_with, ("well", "sleeps", "twice", "late")),
        bench_with(command=[str(PROGRAMS / "controller.sh")]),
    ]
    results = [start(bench, record=False).wait() for bench in benches]
    assert {(result.verdict, result.digest) for result in results} == {("pass", results[0].digest)}


def test_a_rerun_needs_no_program_and_a_resume_starts_only_that_of_the_project(start, tmp_path, monkeypatch):
    result = start(bench_with(), record="r.mcap").wait()
    assert hil.resume("r.mcap", 0.55, record=False).wait().digest == result.digest
    (tmp_path / "b.yaml").unlink()
    again = hil.rerun("r.mcap")
    assert (again.difference, again.digest, again.verdict) == (None, result.digest, "pass")
    assert hil.rerun("r.mcap", set={"agents.cart.max_speed": 0.1}).departure is not None
    with pytest.raises(hil.InputError, match=r"needs its bench b\.yaml, which is not in the current project"):
        hil.resume("r.mcap", 0.55)
    assert "ran as software" in " ".join(hil.resume("r.mcap", 0.55, speed=5, record=False).wait().notes)


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("exits", "the program 'nav' exited with status 0"),
        ("raises", "ZeroDivisionError: in the planner"),
        ("hangs", "the controller of 'cart' did not answer step 3 within 0.5 s"),
        ("behind", "did not answer step 3 within 0.5 s: its last answer had the step 2"),
        ("ahead", "which has the wrong step"),
        ("unnumbered", "which has no whole number as `step`"),
        ("nan", "NaN"),
        ("expired", "which has no positive number as `ttl`"),
        ("garbage", "answered step 3 with b'<html>', which is not JSON"),
    ],
)
def test_a_bad_program_makes_the_run_invalid_and_is_named_with_its_output(start, how, cause):
    result = start(bench_with(how, timeouts={"host": 0.5 if how in ("hangs", "behind") else 10})).wait()
    assert (result.verdict, set(kinds(result))) == ("invalid", {"program"})
    assert cause in result.problems[0]
    assert "program 'nav'" in result.problems[0]
    assert how == "raises" or "thinking about step 3" in result.problems[0]
    assert 0.3 <= result.problem_details[0].t < 0.31
    assert ("thinking about step 3" in printed(result), descendants()) == (True, [])


@pytest.mark.parametrize(
    "command", ["[printf, '%s;', 1.10, 007, true, no, $HOME, a b]", "printf %s; 1.10 007 true no $HOME 'a b'"]
)
def test_the_words_of_a_command_arrive_as_they_were_typed(start, command):
    assert printed(start(f"programs:\n  nav:\n    command: {command}\n").wait()) == ["1.10;007;true;no;$HOME;a b;"]


def test_the_error_of_a_node_program_is_not_pushed_out_by_the_frames_of_node(start, write):
    write("nav.js", "Error.stackTraceLimit = 30; require('./steer.js')")
    write("steer.js", "throw new Error('no ' + 'map')")
    [problem] = start(bench_with(command=["node", "nav.js"])).wait().problems
    assert ("Error: no map" in problem, "steer.js:1" in problem, "node:internal" in problem) == (True, True, False)


def test_a_program_that_cannot_start_makes_the_run_invalid(start):
    result = start(bench_with(command=["./absent"])).wait()
    assert result.problems == ("the program 'nav' could not be started: ./absent: No such file or directory",)


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_no_process_outlives_the_run(write, ending):
    files = [write("s.yaml", HALL | {"duration": "1h"}), "--bench", write("b.yaml", bench_with("forks"))]
    with background(*HIL, "run", *files, "--no-record") as run:

        def all_started():
            processes = descendants(run.pid)
            return sum("time.sleep(600)" in " ".join(each.cmdline()[:3]) for each in processes) == 2 and processes

        processes = wait_for(lambda: ignoring_exits(all_started))
        getattr(run, ending)()
        wait_for(lambda: not any(map(is_alive, processes)), timeout=15)


def ignoring_exits(look):
    try:
        return look()
    except psutil.NoSuchProcess:
        return None


def test_a_program_gets_the_login_of_the_labs_broker_and_the_recording_does_not(start, tmp_path, monkeypatch):
    (passwords := tmp_path / "passwords").touch(0o600)
    subprocess.run(["mosquitto_passwd", "-b", passwords, "hil", "s3cret"], check=True)
    monkeypatch.setenv("HIL_BROKER_PASSWORD", "s3cret")
    with LabBroker([f"password_file {passwords}", "set_tcp_nodelay true"]) as broker:
        result = start(bench_with("leaks", broker=broker.url.replace("//", "//hil@"))).wait()
    assert "answered step 3 with b'mqtt://hil:***@" in result.problems[0]
    assert printed(result)[0].endswith(f"on mqtt://hil:***@127.0.0.1:{broker.port}")


def test_faults_strike_a_controller_without_being_taken_for_its_failure(start):
    faults = [{"corrupt": {"agent": "cart", "probability": 0.5, "lasts": 1}}, {"unplug": {"agent": "cart", "at": 2}}]
    result = start(bench_with(), HALL | {"duration": "3s", "faults": faults}).wait()
    path = hil.Recording(result.recording).trajectory("cart")
    assert result.verdict == "pass", result.problems
    assert [round(path.speed[path.t <= t][-1], 3) for t in (1, 2, 3)] == [0, 0.4, 0]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"devices": {"cart": CONTROLLER | {"period": "10ms"}}}, "'cart' steps only every 0.02 s"),
        ({"devices": {"cart": CONTROLLER | {"role": "body"}}}, "go with `role: controller`"),
        ({"devices": {"cart": CONTROLLER | {"limits": {"speed": 0.1}}}}, "do nothing for a program"),
        ({"devices": {"cart": CONTROLLER | {"forward": {"scann": "s"}}}}, "publishes 'scann'. Did you mean 'scan'"),
        ({"programs": {"nav": {"command": []}}}, r"programs\.nav\.command"),
        (
            {
                "devices": {
                    "cart": [CONTROLLER, {"driver": "mqtt-robot", "state_topic": "s", "command_topic": "cart/cmd"}]
                }
            },
            "'cart' is commanded on this topic already",
        ),
        ({"devices": {"cart": [CONTROLLER, {"driver": "dwm1001", "port": "p"}]}}, "none of its devices takes commands"),
    ],
)
def test_a_bench_that_cannot_work_is_refused(start, changes, cause):
    with pytest.raises(hil.InputError, match=cause):
        start(bench_with() | changes)


def test_the_example_passes_in_software_and_on_a_fake_base_and_fails_if_it_ignores_its_scan(tmp_path):
    def run(folder, bench, **options):
        return hil.Run(folder / "test_hall.yaml", bench=folder / bench, record=False, **options).wait()

    assert run(EXAMPLE, "ci.bench.yaml").verdict == "pass"
    on_a_base = run(EXAMPLE, "robot.bench.yaml", fake=True, clock="lockstep")
    assert (on_a_base.verdict, on_a_base.checks[0].odometry) == ("pass", True)
    program = shutil.copytree(EXAMPLE, tmp_path / "blind") / "steering.py"
    program.write_text(program.read_text().replace("points = points_of(scan)", "points = []"))
    assert "clearance:cart" in [check.name for check in run(program.parent, "ci.bench.yaml").failed_checks]


@pytest.mark.realtime
def test_a_paced_run_waits_for_the_program_to_start_and_sends_the_same_messages_at_any_speed(start):
    paced = start(
        bench_with(command=["sh", "-c", 'sleep 2; exec "$@"', "sh", HIL[0], str(PROGRAMS / "controller.py"), "echo"]),
        speed=2,
        duration=2,
    ).wait()
    assert paced.verdict == "pass", paced.problems
    heard = steps_heard(paced)
    assert heard[:2] == steps_heard(start(bench_with("echo")).wait())[:2]
    assert [body["step"] for topic, body in heard if topic == "cart/state"][:5] == [0, 1, 2, 3, 4]
    assert hil.Recording(paced.recording).at(2)["cart"].position[0] == pytest.approx(1.7, abs=0.1)
    assert hil.rerun(paced.recording).difference is None


@pytest.mark.realtime
def test_a_program_that_hangs_in_a_paced_run_stops_its_robot_and_is_no_pass(start):
    base = {"driver": "hil-base", "port": "p", "wheel_radius": 0.033, "track": 0.3}
    bench = bench_with("hangs", timeouts={"host": 60}, devices={"cart": [CONTROLLER, base]})
    result = start(bench, fake=True, duration=1.8).wait()
    path = hil.Recording(result.recording).trajectory("cart")
    assert (result.verdict, kinds(result)[0]) == ("invalid", "program")
    assert "did not answer step 3 within 1 s of the run. The program 'nav' last printed" in result.problems[0]
    assert path.speed.max() > 0.1
    assert path.speed[-1] < 0.02
