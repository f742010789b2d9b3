"""Whatever dies, the devices stop, and nothing moves again until it is armed."""

import contextlib
import signal
import time

import pytest

from hil import HilError, connect
from hil.hardware.links.fake_server import FakeServer
from hil.host.guard import TIMEOUT as GUARD_TIMEOUT
from hil.wire.host_protocol import CenterHeartbeat
from hil.wire.topics import CENTER_HEARTBEAT
from tests.hardware.bench import settings_of
from tests.support import HIL, LabBroker, Spy, background, descendants, hil, host_process, is_alive, room, wait_for

pytestmark = pytest.mark.realtime

STOP_DEADLINE = 0.3
SERIAL = {"driver": "arduino-diffdrive", "wheel_radius": 0.033, "track": 0.3, "ticks_per_rev": 1920}
MQTT = {"driver": "mqtt-robot", "state_topic": "lab/state", "command_topic": "lab/cmd"}
# What a host does after a freeze depends on where it froze. A signal from outside would choose that place at random.
FREEZING_DRIVER = """
import asyncio, os, pathlib, signal, time
from hil.hardware.drivers.arduino_diffdrive import ArduinoDiffdrive

def freeze():
    time.sleep(0.05)  # The links' threads send what they were given.
    os.kill(os.getpid(), signal.SIGSTOP)

class Driver(ArduinoDiffdrive):
    def opened(self, now):
        super().opened(now)
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR2, freeze)

    def tick(self, now):
        super().tick(now)
        if asyncio.current_task() and (flag := pathlib.Path("freeze within a tick")).exists():
            flag.unlink()
            freeze()
"""


class Rigged:
    """`hil run` with two moving robots that outlive it: one on a serial port, one on a broker of its own."""

    def __init__(self, stack, broker, write, remote_devices=False, geofence=None, **serial):
        own_broker = stack.enter_context(LabBroker())
        self.serial = stack.enter_context(FakeServer(settings_of(**SERIAL, port="unused")))
        stack.enter_context(FakeServer(settings_of(**MQTT), own_broker.address, (1, 8, 0)))
        self.spy = stack.enter_context(Spy(own_broker, "lab/cmd"))
        robots = [{"id": name, "kind": "robot", "at": [1, y], "goal": [99, y]} for name, y in (("a", 2), ("b", 8))]
        shared = {"host": "pi", "limits": {"geofence": geofence}}
        devices = {
            "a": {**SERIAL, **shared, "port": self.serial.settings.port, **serial},
            "b": {**MQTT, **shared, "broker": own_broker.url},
        }
        bench = write(
            "b.yaml", {"broker": broker.url, "hosts": {"pi": {"local": not remote_devices}}, "devices": devices}
        )
        if remote_devices:
            self.host = stack.enter_context(background(*HIL, "host", "pi", "--broker", broker.url))
        scenario = write("s.yaml", room(*robots, size=(100, 10), duration="3min"))
        self.run = stack.enter_context(background(*HIL, "run", scenario, "--bench", bench, "--arm"))
        wait_for(lambda: self.moving() == [True, True] or self.run.poll() is not None)
        assert self.run.poll() is None, self.run.stderr.read()

    def moving(self):
        return [any(self.serial.fake.targets), any(body["v"] for body in self.spy.bodies("lab/cmd")[-1:])]

    def assert_stopped_by(self, fault):
        began = time.monotonic()
        fault()
        wait_for(lambda: self.moving() == [False, False], timeout=5)
        assert time.monotonic() - began < STOP_DEADLINE

    def assert_still_until(self, condition):
        count = len(self.spy.heard)
        wait_for(lambda: any(self.serial.fake.targets) or condition())
        assert not any(self.serial.fake.targets)
        assert not any(body["v"] or body["w"] for body in self.spy.bodies("lab/cmd")[count:])


@pytest.fixture
def rigged(broker, write):
    with contextlib.ExitStack() as stack:
        yield lambda **options: Rigged(stack, broker, write, **options)


def is_ready_again():
    return all(device.problem is None and not device.armed for device in connect().status().devices)


def test_pause_disarm_a_frozen_mind_a_lost_broker_and_stop(rigged, broker):
    """One after the other in one run, which also shows that each can be recovered from."""
    bench = rigged()
    controls, mind = connect(), host_process("device-minds", bench.run.pid)

    def moves_after(command):
        command()
        wait_for(lambda: bench.moving() == [True, True])

    controls.pause()
    wait_for(lambda: bench.moving() == [False, False])
    moves_after(controls.resume)
    controls.pause("a")
    wait_for(lambda: bench.moving() == [False, True])
    moves_after(lambda: controls.resume("a"))
    bench.assert_stopped_by(controls.disarm)
    moves_after(controls.arm)

    bench.assert_stopped_by(mind.suspend)
    mind.resume()
    resumed_at = controls.status().t
    bench.assert_still_until(lambda: controls.status().t > resumed_at + 1)
    moves_after(controls.arm)

    bench.assert_stopped_by(broker.kill)
    with pytest.raises(HilError, match="has not confirmed"):
        controls.arm()  # An order from the outage must not be carried out afterwards, and this takes 5 s to fail.
    lost_at = controls.status().t
    bench.assert_still_until(lambda: controls.status().t > lost_at + 5)
    broker.start()
    bench.assert_still_until(
        lambda: is_ready_again() and all(host.state == "ready" for host in controls.status().hosts)
    )
    back_at = controls.status().t
    with Spy(broker, f"hil/+/{CENTER_HEARTBEAT}") as center:  # It is busy until it has all that the outage held up.
        bench.assert_still_until(
            lambda: center.heard and CenterHeartbeat.decode(center.heard[-1][2]).delivered_ns > (back_at + 1) * 1e9
        )
    moves_after(controls.arm)

    assert hil("ctl", "stop").returncode == 0
    assert (bench.moving(), bench.run.wait(10)) == ([False, False], 3)


def test_a_killed_mind_stops_the_devices(rigged):
    bench = rigged()
    bench.assert_stopped_by(host_process("device-minds", bench.run.pid).kill)
    bench.assert_still_until(lambda: bench.run.poll() == 3)


def test_a_device_host_that_freezes_or_is_killed_leaves_no_robot_moving(rigged, write):
    write("freezing.py", FREEZING_DRIVER)
    bench = rigged(driver="freezing:Driver")
    host = host_process("pi", bench.run.pid)
    [guard] = host.children()
    bench.assert_stopped_by(lambda: host.send_signal(signal.SIGUSR2))
    host.resume()
    bench.assert_still_until(is_ready_again)
    connect().arm()
    wait_for(lambda: bench.moving() == [True, True])

    write("freeze within a tick", "")
    wait_for(lambda: host.status() == "stopped")
    long_enough = time.monotonic() + GUARD_TIMEOUT
    wait_for(lambda: time.monotonic() > long_enough and bench.moving() == [False, False])
    count = len(bench.spy.heard)
    host.resume()
    wait_for(lambda: is_ready_again() and bench.moving() == [False, False], timeout=5)
    assert sum(bool(body["v"]) for body in bench.spy.bodies("lab/cmd")[count:]) <= 1
    assert all("its host stalled" in device.fault for device in connect().status().devices)
    connect().arm()
    wait_for(lambda: bench.moving() == [True, True])

    bench.assert_stopped_by(host.kill)
    bench.assert_still_until(lambda: bench.run.poll() == 3 and not is_alive(guard))


def test_without_the_center_a_host_stops_its_devices_and_local_ones_exit(rigged):
    bench = rigged(remote_devices=True)
    children = descendants(bench.run.pid)
    bench.assert_stopped_by(lambda: bench.run.send_signal(signal.SIGSTOP))  # The mind goes on sending commands.
    bench.run.kill()
    wait_for(lambda: not any(map(is_alive, children)))
    assert (bench.host.poll(), bench.moving()) == (None, [False, False])


@pytest.mark.thorough
def test_without_the_center_a_remote_host_exits_after_30_s(rigged):
    bench = rigged(remote_devices=True)
    killed_at = time.monotonic()
    bench.run.kill()
    assert (bench.host.wait(45), bench.moving()) == (3, [False, False])
    assert time.monotonic() - killed_at > 29
    assert "has not heard from the center for 30 s" in bench.host.stderr.read()


def test_the_geofence_stops_a_robot_inside_it_and_a_silent_robot_goes_stale(rigged):
    bench = rigged(geofence=[[0, 0], [2.2, 10]])
    wait_for(
        lambda: [device.fault for device in connect().status().devices] == ["it was about to leave its geofence"] * 2
    )
    assert bench.moving() == [False, False]
    assert 1.6 < 1 + bench.serial.fake.ticks[0] * bench.serial.settings.metres_per_tick < 2.2 - 0.25
    bench.serial.fake.restart(now=float("inf"))  # It stays in its bootloader.
    wait_for(lambda: connect().status().devices[0].problem == "it has sent no reading for 0.5 s")
    with pytest.raises(HilError, match="'a' stays disarmed: it has sent no reading"):
        connect().arm("a")
    connect().stop()
    assert "'a' is stale: it has sent no reading" in bench.run.communicate()[0]
