"""Their stack drives our body: nodes of a real ROS 2 are given what a simulator gives."""

import itertools
import math
import sys

import numpy as np
import psutil
import pytest

import hil
from tests.ros2.lab import NAVIGATOR, PEERS, result_of
from tests.support import SCENARIOS, room, wait_for

HALL = SCENARIOS / "navigation" / "test_hall.yaml"
LIDAR = {"type": "lidar", "beams": 90, "range": 4, "period": "100ms"}
CART = {"id": "cart", "kind": "robot", "at": [1, 3], "goal": [3, 3], "sensors": [LIDAR]}
STACK = {"driver": "ros2", "role": "controller", "forward": {"scan": "scan"}, "goal_topic": "goal_pose"}
LOCKSTEP = STACK | {"lockstep": True, "period": "100ms"}


def program(variant=None, *arguments):
    script = [str(NAVIGATOR)] if variant is None else [str(PEERS / "odd_stacks.py"), variant]
    return {"command": ["python3", *script, "--ros-args", "-p", "use_sim_time:=true", *arguments]}


def bench(variant=None, *arguments, device=LOCKSTEP):
    return {"programs": {"nav": program(variant, *arguments)}, "devices": {"cart": device}}


def reaching(*agents, **keys):
    checks = [{"reaches": {"agent": each["id"], "point": each["goal"]}} for each in agents]
    return room(*agents, size=(10, 6), checks=checks, **keys)


def problem_of(result):
    [problem] = result["problem_details"]
    return result["verdict"], problem["kind"], problem["text"]


def test_a_node_avoids_people_by_its_scan_and_fails_if_it_ignores_that(lab):
    good = lab.run(HALL, SCENARIOS / "navigation" / "ros2.bench.yaml")
    assert good["verdict"] == "pass", good
    assert lab.run(HALL, bench(None, "-p", "stamped:=true"))["digest"] == good["digest"]
    again = hil.rerun(good["recording"])
    assert (again.difference, again.departure, again.digest) == (None, None, good["digest"])

    blind = lab.run(HALL, bench("Blind"), "--duration", "6s")
    failed = [(check["name"], *check["agents"]) for check in blind["checks"] if check["passed"] is False]
    assert (blind["verdict"], ("no_collision:cart", "cart", "reader") in failed) == ("fail", True), failed


def test_several_robots_work_under_namespaces(lab):
    carts = [CART | {"id": "a", "goal": [6, 3]}, CART | {"id": "b", "at": [6, 3.3], "heading": 3.14, "goal": [1, 3.3]}]
    scenario = reaching(*carts, duration="25s", end_early=True)
    scenario["checks"].append({"clearance": {"agent": "a", "at_least": 0.05}})
    programs = {name: program(None, "-r", f"__ns:=/{name}") for name in "ab"}
    devices = {name: LOCKSTEP | {"namespace": name} for name in "ab"}
    first, second = (lab.run(scenario, {"programs": programs, "devices": devices}) for _ in range(2))
    assert (first["verdict"], first["digest"]) == ("pass", second["digest"]), first


def test_robots_on_one_domain_publish_each_time_once_unless_a_step_is_repeated(jazzy):
    given = ["a0", "b0", "a1", "b1", "b2", "a2", "a2", "b2", "b4", "a3", "a3"]
    clocks = jazzy.start(sys.executable, PEERS / "shared_clock.py", jazzy.domain, *given)
    clocks.process.wait(60)
    assert clocks.lines() == [{"heard": ["a0", "a1", "b2", "a2", "b2", "b4"]}], clocks.text()


def test_the_clock_of_a_robot_with_a_shorter_period_does_not_change_the_digest(lab):
    def run(variant):
        programs = {"a": program(variant, "-r", "__ns:=/a"), "b": program("Prompt", "-r", "__ns:=/b")}
        devices = {"a": LOCKSTEP | {"namespace": "a"}, "b": LOCKSTEP | {"namespace": "b", "period": "20ms"}}
        carts = [CART | {"id": "a", "goal": [3, 4]}, CART | {"id": "b", "at": [1, 1]}]
        return lab.run(room(*carts, duration="1s"), {"programs": programs, "devices": devices})

    preempted = run("Preempted")
    assert (preempted["problems"], preempted["digest"]) == ([], run(None)["digest"])


def test_a_slow_answer_and_its_repeat_do_not_change_the_digest(jazzy):
    slow, prompt = (jazzy.run(room(CART, duration="3s"), bench(variant)) for variant in ("Slow", "Prompt"))
    assert (slow["problems"], slow["digest"]) == ([], prompt["digest"])
    assert hil.Recording(slow["recording"]).trajectory("cart").position[-1, 0] == pytest.approx(1.3, abs=0.05)


def test_a_node_that_does_not_keep_to_lockstep_is_named(jazzy):
    twice = problem_of(jazzy.run(room(CART), bench("Twice")))
    assert twice[:2] == ("invalid", "program")
    assert "sent a second command for step" in twice[2]
    on_the_wall_clock = problem_of(jazzy.run(room(CART), bench(None, "-p", "use_sim_time:=false")))
    assert "sent commands before any step" in on_the_wall_clock[2]


def test_a_stack_on_another_topic_is_named(jazzy):
    result = jazzy.run(room(CART), bench(None, "-r", "cmd_vel:=cmd_vel_nav") | {"timeouts": {"join": "8s"}})
    assert "nothing publishes /cmd_vel (only /cmd_vel_nav). Set `namespace` or `command_topic`" in str(result)


def test_a_stack_is_not_started_where_a_robot_would_obey_it(jazzy):
    base = jazzy.node("base.py", remap=["odom:=odometry/filtered"]).when_ready()
    result = jazzy.run(reaching(CART), bench(device=LOCKSTEP | jazzy.device()))
    assert "listens to /cmd_vel already" in result["error"]
    assert not base.lines("v")


def test_it_is_resumed_with_its_program(jazzy):
    original = jazzy.run(reaching(CART), bench())
    resumed = jazzy.hil("resume", original["recording"], "--at", "2s", "--json")
    assert original["digest"] in resumed.stdout, resumed.stderr


@pytest.mark.realtime
def test_a_paced_run_gives_all_that_a_simulator_does(lab):
    listener = lab.node("listener.py").when_ready()
    transforms = lab.tf_peer()
    camera = {"type": "camera", "period": "500ms", "resolution": [64, 48], "mount": [0.1, 0, 0], "height": 0.5}
    cart = CART | {"sensors": [LIDAR | {"mount": [0.2, 0, 0]}, camera, {"type": "position_fix", "period": "1s"}]}
    scenario = reaching(cart, duration="8s", walls=[[[4, 1], [4, 5]]])
    forward = {"scan": "scan", "camera": "front", "fix": "fix"}
    result = lab.run(scenario, bench(device=STACK | lab.device(forward=forward)), "--speed", "3")
    assert result["verdict"] == "pass", result

    clock = [each["clock"]["sec"] + each["clock"]["nanosec"] / 1e9 for each in listener.heard("/clock")]
    assert (clock == sorted(clock), clock[-1]) == (True, pytest.approx(8, abs=0.3))
    odometry = listener.heard("/odom")[-1]
    x = odometry["pose"]["pose"]["position"]["x"]
    assert (odometry["header"]["frame_id"], odometry["child_frame_id"]) == ("odom", "base_link")
    assert x == pytest.approx(3, abs=0.2)
    scan = listener.heard("/scan")[-1]
    ahead = round(-scan["angle_min"] / scan["angle_increment"])
    assert (scan["ranges"][ahead], math.inf in scan["ranges"]) == (pytest.approx(4 - 0.2 - x, abs=0.03), True)
    image = listener.heard("/front/depth")[-1]
    depth = np.array(image["data"], np.uint8).view("<u2").reshape(48, 64)
    assert (image["encoding"], depth[20, 32] / 1000) == ("16UC1", pytest.approx(4 - 0.1 - x, abs=0.03))
    assert listener.heard("/front/camera_info")[-1]["k"][2] == 31.5
    assert '"deviation"' in listener.heard("/fix")[-1]["data"]
    [grid] = listener.heard("/map")
    cells = np.reshape(grid["data"], (grid["info"]["height"], grid["info"]["width"]))
    assert (cells.shape, np.flatnonzero(cells[60]).tolist()) == ((121, 201), [0, 80, 200])
    assert any(each["node"].startswith("hil_") for each in listener.lines("node"))

    tree = {
        each["child_frame_id"]: (each["header"]["frame_id"], *each["transform"]["translation"].values())
        for topic in ("/tf", "/tf_static")
        for each in transforms.heard(topic)[-1]["transforms"]
    }
    assert tree == {
        "odom": ("map", 0, 0, 0),
        "base_link": ("odom", pytest.approx(x, abs=0.01), pytest.approx(3, abs=0.05), 0),
        scan["header"]["frame_id"]: ("base_link", 0.2, 0, 0.3),
        image["header"]["frame_id"]: ("base_link", 0.1, 0, 0.5),
    }


@pytest.mark.realtime
@pytest.mark.parametrize(("mishap", "clock"), [*itertools.product(["kill", "suspend"], ["lockstep", "paced"])])
def test_a_stack_that_is_lost_makes_the_run_invalid(lab, mishap, clock):
    listener = lab.node("listener.py").when_ready()
    node = lab.node(NAVIGATOR, use_sim_time=True)
    device = (LOCKSTEP if clock == "lockstep" else STACK) | lab.device()
    checks = [{"no_collision": {"agent": "cart"}}]
    scenario = room(CART | {"goal": [9, 3]}, duration="5s" if clock == "paced" else "1h", checks=checks)
    run = lab.start_run(scenario, {"devices": {"cart": device}})
    wait_for(lambda: any(each["linear"]["x"] for each in listener.heard("/cmd_vel")), timeout=60)
    getattr(psutil.Process(node.process.pid), mishap)()
    verdict, kind, text = problem_of(result_of(run))
    assert (verdict, kind) == ("invalid", "program" if clock == "lockstep" else "lost")
    assert ("did not answer step" if clock == "lockstep" else "a node of its domain has stopped answering") in text


@pytest.mark.realtime
def test_a_stack_that_has_nothing_to_say_is_not_lost(lab):
    lab.node("odd_stacks.py", "Silent")
    scenario = room(CART, duration="3s", checks=[{"no_collision": {"agent": "cart"}}])
    result = lab.run(scenario, {"devices": {"cart": STACK | lab.device()}})
    assert (result["problems"], "stale" in result["shown"]) == ([], False)
