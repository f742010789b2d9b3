"""Whichever way a device host is lost, the message says that its robot may still be driving, and what stops it."""

import contextlib
from types import SimpleNamespace

import pytest

from hil.center.host_supervisor import HostSupervisor
from hil.center.host_table import HostPlan, HostTable
from hil.center.lost_devices import after_no_confirmation
from hil.center.outside_programs import OutsidePrograms
from hil.center.watchdog import Timeouts, Watchdog
from hil.config.scenario import load_scenario
from hil.hardware.links.fake_server import FakeServer
from hil.wire.host_protocol import Assignment, DeviceStatus, HostHeartbeat
from tests.hardware.bench import settings_of
from tests.support import HIL, background, host_process, room, wait_for

ROVER = {"id": "rover", "kind": "robot", "at": [1, 1], "goal": [99, 1]}
REMEDY = (
    ": look, and use the emergency stop. The host's guard process sends a stop, unless the machine or the link is lost "
    "too. Without that stop, only a device's own timeout ends its motion, and some devices have none"
)
DRIVING = f". 'rover' may still be driving{REMEDY}"
KILLED = "host 'pi' was killed by SIGKILL after its last report at 0.19 s"


def heartbeat(serial, phase="ready", failure="", **device):
    keys = {"agent": "rover", "driver": "create2", "link": "a", "fake": False, "actuator": True, "armed": True} | device
    status = DeviceStatus(**keys, problem=None, fault=None, readings=1, errors=0)
    return HostHeartbeat(
        instance="a", serial=serial, phase=phase, failure=failure, progress_ns=187_470_000, devices=(status,)
    )


@pytest.fixture
def center(write):
    """center(**device) has heard once from the host `pi`, about such a device."""
    gate = {"id": "gate", "kind": "door", "between": [[5, 4], [5, 6]]}
    scenario = load_scenario(write("s.yaml", room(ROVER, gate, size=(100, 10))))

    def heard(**device):
        assignment = Assignment(number=0, clock="paced", scenario=scenario, devices={"rover": [{}]})
        hosts = HostTable([HostPlan("pi", "main", assignment)], "0")
        hosts.admit("pi", HostHeartbeat(instance="a", serial=1, phase="joining"), ())
        supervisor = HostSupervisor(hosts, None, None, None, lambda: 0.0, str)
        supervisor.on_heartbeat("pi", heartbeat(2, **device))
        return SimpleNamespace(hosts=hosts, supervisor=supervisor)

    return heard


@pytest.mark.parametrize(
    ("device", "ending"),
    [
        ({}, DRIVING),
        ({"armed": False}, f". 'rover' may still be driving, if armed{REMEDY}"),
        ({"agent": "gate"}, f". 'gate' may still be moving{REMEDY}"),
        ({"fake": True}, ". It drove only fakes, so no real robot is still driving"),
        ({"actuator": False, "armed": False}, ""),
    ],
)
def test_a_host_that_is_killed(center, device, ending):
    problem = center(**device).supervisor.on_exit("pi", "was killed by SIGKILL", lambda host: "")
    assert problem.text == KILLED + ending


def test_a_host_that_is_silent_or_does_not_confirm(center):
    hosts = center().hosts
    watchdog = Watchdog(hosts, OutsidePrograms([]), Timeouts(host=3), lambda text: None, lambda host: "")
    [loss] = watchdog.losses(4, {"main": True}, 0)
    assert loss.text == f"host 'pi' has been silent for 3 s after its last report at 0.19 s{DRIVING}"
    assert (after_no_confirmation(hosts, ["pi"]), after_no_confirmation(hosts, ["sim-1"])) == (DRIVING, "")


@pytest.mark.parametrize(
    ("phase", "text"), [("failed", "the driver crashed"), ("left", "host 'pi' was stopped before the end of the run")]
)
@pytest.mark.parametrize("was_armed", [True, False])
def test_a_host_that_fails_or_is_stopped(center, phase, text, was_armed):
    last = heartbeat(3, phase, "the driver crashed", armed=False)
    [problem] = center(armed=was_armed).supervisor.on_heartbeat("pi", last)
    assert problem.text == text + (DRIVING if was_armed else "")


@pytest.mark.realtime
def test_the_command_prints_the_warning_and_the_guard_does_stop_the_robot(write):
    base = {"driver": "arduino-diffdrive", "wheel_radius": 0.033, "track": 0.3, "ticks_per_rev": 1920}
    scenario = write("s.yaml", room(ROVER, size=(100, 10), duration="3min"))
    with contextlib.ExitStack() as stack:
        robot = stack.enter_context(FakeServer(settings_of(**base, port="unused")))
        bench = write("b.yaml", {"broker": "managed", "devices": {"rover": base | {"port": robot.settings.port}}})
        run = stack.enter_context(background(*HIL, "run", scenario, "--bench", bench, "--arm"))
        wait_for(lambda: any(robot.fake.targets), timeout=120)
        host_process("devices", run.pid).kill()
        output = "".join(run.communicate(timeout=60))
        wait_for(lambda: not any(robot.fake.targets))
    assert "host 'devices' was killed by SIGKILL after its last report at" in output
    assert "'rover' may still be driving" in output
    assert REMEDY in output
