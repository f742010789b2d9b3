"""Locks between machines. A second name for the broker keeps this machine's own locks out of the way."""

import concurrent.futures
import contextlib
import getpass
import signal
import socket
import subprocess
import sys
import threading
import time

import pytest

from hil import InputError, Run
from hil.center.locks.broker import BrokerLocks, brokers_of
from hil.config.bench import load_bench
from hil.hardware.links.fake_server import FakeServer
from tests.plugin.sessions import CLEAR, Session, errand
from tests.support import LabBroker, Spy, background, wait_for

USERS = "hil/.bench/users/+"
HOLDER = """
import sys
from hil.center.locks.broker import BrokerLocks, brokers_of
from hil.config.bench import load_bench
bench = load_bench(sys.argv[1])
with BrokerLocks(bench, brokers_of(bench)) as locks:
    print(flush=True)
    locks.report_to(lambda finding: print(finding.text, flush=True))
    input()
"""
LOSING = """
import json
from paho.mqtt.publish import single

def test_first(hil_run):
    run = hil_run("errand.yaml")
    run.advance(0.1)
    devices = [{"agent": "cart", "topics": ["r/state"]}]
    earlier = {"role": "run", "owner": "a", "holder": "Ada", "devices": devices, "since": 1}
    single("hil/.bench/users/a", json.dumps(earlier), hostname="127.0.0.1", port=PORT)
    run.wait()

def test_second(hil_run):
    hil_run("errand.yaml").wait()
"""
ROBOT = {"driver": "mqtt-robot", "state_topic": "r/state", "command_topic": "r/cmd"}


@pytest.fixture
def bench(write):
    def make(broker, device=ROBOT, name="mine"):
        url = broker.url if name == "mine" else broker.url.replace("127.0.0.1", "127.1")
        return write(f"{name}.yaml", {"broker": url, "devices": {"rover": device}})

    return make


def locks(path):
    bench = load_bench(path)
    return BrokerLocks(bench, brokers_of(bench))


def findings_of(held):
    held.report_to((findings := []).append)
    return findings


@contextlib.contextmanager
def holder_of(path):
    with background(sys.executable, "-c", HOLDER, path, stdin=subprocess.PIPE) as holder:
        assert holder.stdout.readline(), holder.stderr.read()
        yield holder


def retained(broker):
    with Spy(broker, USERS, "last") as spy:
        spy.publish("last", "x")
        wait_for(lambda: any(topic == "last" for _, topic, _ in spy.heard))
        return [payload for _, topic, payload in spy.heard if topic != "last"]


def test_a_run_and_a_session_are_told_who_has_the_device_until_it_is_killed(broker, bench, write, tmp_path):
    theirs = bench(broker, name="theirs")
    with holder_of(bench(broker)) as holder:
        name = rf"'rover' .* in use by {getpass.getuser()} since .* on {socket.gethostname()} in process {holder.pid} "
        with pytest.raises(InputError, match=name):
            Run(write("a.yaml", errand(CLEAR)), bench=theirs, record=False).wait()
        session = Session(tmp_path, "--hil-bench", theirs)
        assert (session.status, f"in process {holder.pid} " in session.output) == (pytest.ExitCode.USAGE_ERROR, True)
        holder.kill()
        wait_for(lambda: not retained(broker))
    with locks(theirs) as held:
        assert findings_of(held) == []
    assert retained(broker) == []


@pytest.mark.parametrize(
    ("mine", "theirs", "is_the_same"),
    [
        (ROBOT, ROBOT | {"state_topic": "r/odometry"}, True),
        (ROBOT, ROBOT | {"state_topic": "s/state", "command_topic": "s/cmd"}, False),
        (ROBOT, ROBOT | {"role": "controller"}, False),
        ({"driver": "zigbee2mqtt", "contact": "front"}, {"driver": "zigbee2mqtt", "contact": "back"}, False),
        ({"driver": "zigbee2mqtt", "relay": "gate"}, {"driver": "zigbee2mqtt", "relay": "gate", "pulse": 1}, True),
    ],
)
def test_what_counts_as_the_same_device(broker, bench, mine, theirs, is_the_same):
    outcome = pytest.raises(InputError, match="in use") if is_the_same else contextlib.nullcontext()
    with locks(bench(broker, mine)), outcome, locks(bench(broker, theirs, "theirs")) as held:
        assert findings_of(held) == []


def test_exactly_one_of_those_who_ask_at_once_gets_it(broker, bench):
    path, together = bench(broker), threading.Barrier(3)

    def take(taker):
        together.wait()
        with contextlib.ExitStack() as stack:
            try:
                findings = findings_of(stack.enter_context(taker))
            except InputError:
                findings = None
            together.wait()
            return findings

    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        for _ in range(20):
            outcomes = list(pool.map(take, [locks(path) for _ in range(3)]))
            assert [findings for findings in outcomes if findings is not None] == [[]]


@pytest.mark.realtime
def test_a_free_device_is_locked_without_a_wait(broker, bench):
    def seconds(taker):
        began = time.monotonic()
        with taker:
            return time.monotonic() - began

    assert min(seconds(locks(bench(broker))) for _ in range(5)) < 0.05


@pytest.mark.realtime
def test_a_holder_that_falls_silent_loses_it_and_learns_so(broker, bench):
    with holder_of(bench(broker)) as holder:
        holder.send_signal(signal.SIGSTOP)  # Its connection stays open, as when its machine is lost.
        with locks(bench(broker, name="theirs")) as held:
            holder.send_signal(signal.SIGCONT)
            assert "the lock on the device 'rover' was lost" in holder.stdout.readline()
            assert findings_of(held) == []


@pytest.mark.realtime
def test_a_lock_that_the_broker_brings_back_from_disk_is_cleared(bench, tmp_path):
    with LabBroker(["allow_anonymous true", "persistence true", f"persistence_location {tmp_path}/"]) as broker:
        with holder_of(bench(broker)):
            broker.process.send_signal(signal.SIGUSR1)
            wait_for((tmp_path / "mosquitto.db").exists)
            broker.kill()
        broker.start()
        assert len(retained(broker)) == 1
        with locks(bench(broker, name="theirs")):
            pass
        assert retained(broker) == []


def test_the_lock_outlasts_a_restart_of_the_broker(broker, bench):
    with locks(bench(broker)) as held:
        broker.kill()
        broker.start()
        wait_for(lambda: retained(broker))
        with pytest.raises(InputError, match="in use"), locks(bench(broker, name="theirs")):
            pass
        assert findings_of(held) == []


def test_a_broker_that_comes_up_late_gets_the_lock_then(broker, bench):
    broker.kill()
    with locks(bench(broker)) as held:
        assert "were not locked" in findings_of(held)[0].text
        broker.start()
        wait_for(lambda: retained(broker))
        with pytest.raises(InputError, match="in use"), locks(bench(broker, name="theirs")):
            pass


@pytest.mark.realtime
def test_a_session_that_loses_its_lock_ends_its_run_and_starts_no_other(broker, bench, write, tmp_path):
    write("errand.yaml", errand(CLEAR, duration="1min"))
    write("test_a.py", LOSING.replace("PORT", str(broker.port)))
    [device] = load_bench(path := bench(broker)).devices["rover"]
    with FakeServer(device, broker.address, (1, 1, 0)):
        session = Session(tmp_path, "--hil-bench", path, "--hil-arm")
    for name, cause in {"test_first": "was lost", "test_second": "this session no longer has its bench"}.items():
        outcome, text = session.outcome(name)
        assert (outcome, cause in text, "to Ada" in text) == ("error", True, True), session.output


def test_junk_among_the_locks_is_ignored(broker, bench):
    with Spy(broker) as spy:
        for number, junk in enumerate([b"\xff", b"{}", b'{"role": "run", "devices": 1}']):
            spy.publish(f"hil/.bench/users/{number}", junk, retain=True)
    with locks(bench(broker)) as held:
        assert findings_of(held) == []


@pytest.mark.realtime
def test_a_run_goes_ahead_with_a_note_if_the_acl_forbids_locks(write, tmp_path):
    (tmp_path / "acl").write_text("topic readwrite door/#\n")
    door = {"id": "gate", "kind": "door", "between": [[6, 4], [6, 6]]}
    scenario = errand(CLEAR, duration="0.3s")
    scenario["agents"] += (door,)
    with LabBroker(["allow_anonymous true", f"acl_file {tmp_path / 'acl'}"]) as broker, Spy(broker) as device:
        device.publish("door/state", "closed", retain=True)
        gate = {"driver": "mqtt-mapping", "broker": broker.url, "read": {"state": {"topic": "door/state"}}}
        result = Run(write("a.yaml", scenario), bench=write("b.yaml", {"devices": {"gate": gate}}), record=False).wait()
    assert result.verdict == "pass", result.problems
    assert any("does not let this account read and write hil/.bench/#" in note for note in result.notes)
