"""Fakes, sweeps and tests stay on loopback and on a private domain, whatever the bench or the environment says."""

import contextlib
import json
import socket
import subprocess
import sys

import pytest

from hil.center.locks.ros_domains import on_private_domains, private_domain
from hil.config.bench import load_bench
from tests.ros2.lab import NAVIGATOR, Lab
from tests.support import room, wait_for, write_yaml

CART = {"id": "cart", "kind": "robot", "at": [1, 3], "goal": [1.6, 3], "sensors": [{"type": "lidar"}]}
SCENARIO = room(CART, duration="3s", checks=[{"reaches": {"agent": "cart", "point": [1.6, 3]}}])
STACK = {"role": "controller", "forward": {"scan": "scan"}, "goal_topic": "goal_pose", "lockstep": True, "period": 0.1}
PROGRAMS = {"nav": {"command": ["python3", str(NAVIGATOR), "--ros-args", "-p", "use_sim_time:=true"]}}
NEIGHBOUR = "10.77.9.2"


@pytest.fixture
def lan(jazzy, tmp_path):
    """The lab, with an environment that leads to a second machine. Each has a listener on the bench's domain."""
    (tmp_path / "far").mkdir()
    with Lab("jazzy", tmp_path / "far", within=jazzy) as far:
        subprocess.run([*jazzy.inside, *f"ip link add lan type veth peer name lan netns {far.pid}".split()], check=True)
        for lab, address in ((jazzy, "10.77.9.1"), (far, NEIGHBOUR)):
            # Without an address, IPv6 does not announce itself.
            commands = f"link set lan addrgenmode none\naddress add {address}/24 dev lan\nlink set lan up"
            subprocess.run([*lab.inside, "ip", "-batch", "-"], input=f"{commands}\n", text=True, check=True)
        wait_for(lambda: state_of_the_lan(jazzy)["operstate"] == state_of_the_lan(far)["operstate"] == "UP")
        jazzy.listeners = [jazzy.node("listener.py").when_ready(), far.node("listener.py", reach="SUBNET").when_ready()]
        jazzy.environment |= {
            "ROS_DOMAIN_ID": str(jazzy.domain),
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET",
            "ROS_STATIC_PEERS": NEIGHBOUR,
            "CYCLONEDDS_URI": f'<Discovery><Peers><Peer address="{NEIGHBOUR}"/></Peers></Discovery>',
        }
        yield jazzy


def state_of_the_lan(lab):
    shown = subprocess.run([*lab.inside, "ip", "-json", "-s", "link", "show", "lan"], check=True, capture_output=True)
    return json.loads(shown.stdout)[0]


def packets_on_the_lan(lab):
    return state_of_the_lan(lab)["stats64"]["tx"]["packets"]


def has_leaked(lab):
    return [line for each in lab.listeners for line in each.lines() if "ready" not in line], packets_on_the_lan(lab)


def bench_on(lab, **keys):
    bench = {"devices": {"cart": lab.device(localhost=False, **keys)}}
    return bench | {"programs": PROGRAMS} if keys else bench


@pytest.mark.realtime
def test_a_paced_fake_is_not_heard_and_a_real_run_is(lan):
    assert lan.run(SCENARIO, bench_on(lan), "--fake")["verdict"] == "pass"
    assert has_leaked(lan) == ([], 0)
    lan.start_run(SCENARIO, bench_on(lan))
    wait_for(lambda: lan.listeners[1].lines("topic") and packets_on_the_lan(lan))


def test_the_programs_of_a_faked_run_a_sweep_and_a_test_are_not_heard(lan, tmp_path):
    scenario = write_yaml(tmp_path / "test_cart.yaml", SCENARIO)
    bench = write_yaml(tmp_path / "stack.bench.yaml", bench_on(lan, **STACK))
    assert lan.run(scenario, bench, "--fake")["verdict"] == "pass"
    sweep = lan.hil("sweep", scenario, "--bench", bench, "--seeds", "2", "--jobs", "2")
    assert sweep.returncode == 0, sweep.stdout + sweep.stderr
    tests = lan.start(sys.executable, "-m", "pytest", scenario, "--hil-bench", bench)
    assert tests.process.wait() == 0
    assert has_leaked(lan) == ([], 0)
    plain = lan.run(scenario, bench, "--speed", "1")  # Only this keeps to the domain that is stated.
    assert (plain.get("verdict"), bool(lan.listeners[1].heard("/odom"))) == ("pass", True), plain


def test_hil_fake_prints_a_private_domain_on_which_it_is_found(lan, tmp_path):
    fake = lan.start(*[sys.executable, "-m", "hil"], "fake", "ros2", "--set", f"domain={lan.domain}")
    bench = tmp_path / "printed.yaml"
    bench.write_text(wait_for(lambda: "localhost: true\n" in fake.text() and fake.text()))
    doctor = lan.hil("doctor", "--bench", bench)
    assert (doctor.returncode, "has 3 topics" in doctor.stdout) == (0, True), doctor.stdout
    assert has_leaked(lan) == ([], 0)


def test_a_private_domain_is_none_that_is_stated_locked_or_in_use(write, monkeypatch):
    with contextlib.ExitStack() as held:
        taken = held.enter_context(private_domain(()))
        with private_domain(()) as stated, private_domain(()) as in_use, private_domain(()) as in_the_environment:
            assert len({taken, stated, in_use, in_the_environment}) == 4
            node = held.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            node.bind(("127.0.0.1", 7412 + 250 * in_use))
        monkeypatch.setenv("ROS_DOMAIN_ID", str(in_the_environment))
        devices = {"a": {"driver": "ros2", "domain": stated}, "b": {"driver": "ros2", "domain": 3}}
        with on_private_domains(load_bench(write("b.yaml", {"devices": devices})), fake=True, is_paced=True) as bench:
            moved = {device.domain for _, device in bench.ros_devices}
    assert (len(moved), moved & {taken, stated, in_use, in_the_environment, 3}) == (2, set())
