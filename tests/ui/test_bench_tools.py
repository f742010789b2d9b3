"""hil probe, hil fake and hil doctor."""

import json
import random
import re
import signal
import subprocess
import sys
import time

import pytest

from hil.config.bench import load_bench
from hil.hardware.driver import Packet
from hil.hardware.links.fake_server import FakeServer
from hil.hardware.links.pty import PtyLink
from hil.hardware.probe import IntervalStatistics
from tests.hardware.bench import settings_of
from tests.record.support import command
from tests.support import HIL, LabBroker, Spy, background

BASE = ["arduino-diffdrive", "--set", "wheel_radius=0.033", "--set", "track=0.3"]
ROBOT = ["mqtt-robot", "--set", "state_topic=r/state", "--set", "command_topic=r/cmd"]


def test_probe_shows_raw_beside_decoded_and_moves_nothing():
    with FakeServer(settings_of("arduino-diffdrive", port="none", wheel_radius=0.033, track=0.3)) as server:
        shown = command("probe", *BASE, "--port", server.link.name, "--duration", "2.9s").stdout
        assert server.fake.targets == [0, 0]
    assert re.search(r"0 0\\r\\n +\| Pose x=0.000 y=0.000", shown)
    assert re.search(r"Pose: \d+ readings, [\d.]+ Hz, jitter [\d.]+ ms", shown)
    assert "hint" not in shown


def test_probe_neither_stops_a_robot_nor_changes_its_mode():
    with FakeServer(settings_of("create2", port="none")) as server:
        with server.lock:
            server.fake.received(Packet(bytes.fromhex("80 84 91 00 72 00 72")), time.monotonic())
        assert "Pose: " in command("probe", "create2", "--port", server.link.name, "--duration", "1s").stdout
        assert (server.fake.mode, server.fake.speeds) == (3, [114, 114])


def test_rate_and_jitter():
    cadence = IntervalStatistics()
    for t in (5.0, 5.1, 5.4, 5.5, 5.8):
        cadence.add(t)
    assert (cadence.interval, cadence.jitter, cadence.longest) == pytest.approx((0.2, 0.1, 0.3))


def test_probe_reads_captured_messages_and_shows_their_text_as_text(tmp_path):
    (tmp_path / "log").write_bytes(b'r/state \x1b[2J[bold]wiped\nr/state {"x": 1, "y": 2, "heading": 0}\n')
    shown = command("probe", *ROBOT, "--file", "log").stdout
    assert re.search(r"r/state \\x1b\[2J\[bold\]wiped +\| error: not JSON", shown)
    [reading] = map(json.loads, command("probe", *ROBOT, "--file", "log", "--json").stdout.splitlines())
    assert (reading["type"], reading["x"], reading["y"], "lat" in reading) == ("Pose", 1, 2, False)


def test_probe_gives_a_receivers_log_as_fixes(reference_data):
    log = reference_data / "nmea" / "mt3339.log"
    fixes = list(map(json.loads, command("probe", "nmea", "--file", log, "--json").stdout.splitlines()))
    reports = (json.loads(line) for line in log.with_suffix(".log.chk").read_text().splitlines() if '"TPV"' in line)
    expected = {(round(report["lat"], 6), round(report["lon"], 6)) for report in reports if "lat" in report}
    assert {(round(fix["lat"], 6), round(fix["lon"], 6)) for fix in fixes} == expected
    assert all({"x", "y"} <= fix.keys() for fix in fixes)


def test_noise_earns_a_hint_at_the_baud_rate_without_loading_numba(tmp_path):
    (tmp_path / "noise").write_bytes(random.Random(0).randbytes(2000))
    probe = [sys.executable, "-X", "importtime", "-m", "hil", "probe", *BASE, "--file", "noise", "--json"]
    done = subprocess.run(probe, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
    assert "Is the baud rate 57600?" in done.stderr
    assert not re.search(r"\| +numba$", done.stderr, re.MULTILINE)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (BASE, "give either --port or --file"),
        ([*ROBOT, "--port", "p"], "give either --broker or --file"),
        ([*BASE, "--file", "absent"], "cannot read absent"),
        ([*BASE, "--port", "absent"], "absent does not exist (ports here"),
        ([*BASE, "--port", "usb:ffff:0000"], "the port usb:ffff:0000 does not exist"),
        ([*BASE, "--port", "p", "--set", "bad=9600"], "--set bad=9600: unknown key 'bad'. Did you mean 'baud'?"),
    ],
)
def test_probe_explains_bad_input(arguments, complaint):
    done = command("probe", *arguments, "--json")
    assert done.returncode == 2
    assert complaint in json.loads(done.stdout)["error"]


@pytest.mark.parametrize(("device", "key"), [(BASE, "port"), (ROBOT, "broker")], ids=["serial", "mqtt"])
def test_a_fake_prints_a_bench_that_reaches_it(device, key, write):
    with background(*HIL, "fake", *device) as fake:
        printed = "".join(fake.stdout.readline() for _ in range(7 if key == "port" else 8))
        [[settings]] = load_bench(write("bench.yaml", printed)).devices.values()
        address = settings.port if key == "port" else settings.broker.url
        with background(*HIL, "probe", *device, f"--{key}", address, "--json") as probe:
            assert json.loads(probe.stdout.readline())["x"] == 0
            probe.send_signal(signal.SIGINT)
            assert (probe.wait(10), "Pose: " in probe.stderr.read()) == (0, True)
        fake.send_signal(signal.SIGINT)
        assert fake.wait(10) == 0


def test_probe_publishes_nothing_to_a_robot(broker):
    with Spy(broker, "#") as spy:
        assert "nothing came on r/state" in command("probe", *ROBOT, "--broker", broker.url, "--duration", "0.3").stdout
        assert spy.heard == []


def test_doctor_tells_a_broker_with_nagle_from_one_without(broker, write):
    with LabBroker(["allow_anonymous true"]) as untuned:
        done = command("doctor", "--broker", broker.url, "--bench", write("bench.yaml", {"broker": untuned.url}))
    lines = done.stdout.splitlines()
    assert ["set_tcp_nodelay" in line for line in lines if "round trip" in line] == [False, True]
    assert (done.returncode, lines[0][:18], "timers: a 20 ms timer is" in lines[-1]) == (0, "ok      mosquitto:", True)


def test_doctor_names_what_a_bench_lacks(write, tmp_path, dead_broker):
    (tmp_path / "acl").write_text("topic read hil/#\n")
    base, terminal = {"driver": "arduino-diffdrive", "wheel_radius": 0.03, "track": 0.3}, PtyLink()
    terminal.open(lambda *_: None)
    devices = {"here": {**base, "port": terminal.name}, "gone": {**base, "port": "absent"}}
    with LabBroker(["allow_anonymous true", f"acl_file {tmp_path / 'acl'}"]) as strict:
        bench = write("bench.yaml", {"broker": strict.url, "devices": devices})
        done = command("doctor", "--bench", bench, "--broker", dead_broker)
    terminal.close()
    assert done.returncode == 2
    for finding in ("cannot reach the broker", "does not pass messages on", "ok      here:", "problem gone: the port"):
        assert finding in done.stdout
