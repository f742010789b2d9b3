"""What the state of a device means for the verdict."""

import json
import os
import sys

import pytest

import hil
from hil.config.bench import load_bench
from hil.core.orders import Order
from hil.core.time import to_ns
from hil.from_recording.recheck import recheck
from hil.from_recording.resume import resume_point
from hil.hardware.fakes.mqtt_robot import FakeMqttRobot
from hil.hardware.links.fake_server import FakeServer
from hil.wire.host_protocol import CenterHeartbeat
from hil.wire.operator_protocol import Reply, Request
from tests import support
from tests.plugin.sessions import write_files
from tests.support import SCENARIOS, Spy, background, room, wait_for

ROVER = {"id": "rover", "kind": "robot", "at": [1, 5], "goal": [9, 5]}
CLEAR = {"clearance": {"agent": "rover", "at_least": 0.1}}
ROBOT = {"driver": "mqtt-robot", "state_topic": "rover/state", "command_topic": "rover/command", "stale_after": 0.5}


def kinds(result):
    return [problem.kind for problem in result.problem_details]


def by_every_route(result, at):
    recording = hil.Recording(result.recording)
    return [result, recheck(recording).result, hil.rerun(recording), hil.resume(recording, at, record=False).wait()]


@pytest.fixture
def lab(write, broker):
    """lab(…) starts a run with a robot on the broker, which is `lab.robot`."""
    bench = write("b.yaml", {"broker": broker.url, "devices": {"rover": ROBOT}})

    def start(*faults, duration=3, **options):
        return hil.Run(
            write("s.yaml", room(ROVER, duration=duration, checks=[CLEAR], faults=faults)), bench=bench, **options
        )

    with FakeServer(load_bench(bench).devices["rover"][0], broker.address, (1, 5, 0)) as start.robot:
        yield start


@pytest.fixture
def faked(write):
    """faked(…) makes the same run in lockstep, against the robot's fake."""

    def start(*faults, duration=3, device=ROBOT, **options):
        scenario = write("s.yaml", room(ROVER, duration=duration, checks=[CLEAR], faults=faults))
        bench = write("b.yaml", {"devices": {"rover": device}})
        return hil.Run(scenario, bench=bench, fake=True, clock="lockstep", **options)

    return start


def in_software(recording, at):
    """Resume without the fakes, as a paced run would be."""
    return hil.Run(resume_point(hil.Recording(recording), to_ns(at), [], [], in_lockstep=False))


@pytest.mark.realtime
def test_a_robot_that_is_never_armed_is_invalid_by_every_route(lab):
    for result in by_every_route(lab(duration=1).wait(), at=0.5):
        assert (result.verdict, kinds(result)) == ("invalid", ["disarmed"])


@pytest.mark.parametrize(
    ("orders", "verdict"),
    [
        ({1: "disarm"}, "invalid"),
        ({1: "pause"}, "invalid"),
        ({1: "disarm", 1.5: "arm"}, "pass"),
        ({0.2: "disarm", 2.4: "arm"}, "invalid"),
    ],
)
def test_a_robot_that_an_operator_holds_still_proves_little(faked, orders, verdict):
    with faked(paused=True) as run:
        for t, command in orders.items():
            run.advance(t - run.status().t)
            run.request(command, agent="rover")
        result = run.wait()
    assert (result.verdict, kinds(result)) == (verdict, ["disarmed"] * (verdict == "invalid"))
    assert any("operators kept 'rover' from moving" in note for note in result.notes) is (verdict == "pass")


def test_a_stop_at_the_geofence_fails_by_every_route(faked):
    result = faked(device=ROBOT | {"limits": {"geofence": [[0, 0], [1.8, 10]]}}).wait()
    for each in by_every_route(result, at=2.8):
        assert (each.verdict, [check.name for check in each.failed_checks]) == ("fail", ["geofence:rover"])


@pytest.mark.parametrize(
    "fault",
    [{"corrupt": {"probability": 0.002}}, {"clock_skew": {"by": "10ms"}}, {"dropout": {"probability": 0.2}}],
    ids=str,
)
def test_a_fault_does_not_excuse_a_robot_that_really_falls_silent(faked, fault, monkeypatch):
    tick = FakeMqttRobot.tick
    monkeypatch.setattr(FakeMqttRobot, "tick", lambda fake, now: now < 1 and tick(fake, now))
    result = faked({kind: keys | {"agent": "rover"} for kind, keys in fault.items()}).wait()
    for each in by_every_route(result, at=2.5):
        assert sorted(kinds(each)) == ["device_stopped", "no_data"]


@pytest.mark.parametrize("fault", [{"dropout": {}}, {"corrupt": {"probability": 0.5}}], ids=str)
def test_a_fault_excuses_the_silence_that_it_causes(faked, fault):
    during = {"agent": "rover", "at": 1, "lasts": 1.2}
    result = faked({kind: keys | during for kind, keys in fault.items()}).wait()
    assert (result.verdict, result.judged_seconds) == ("pass", pytest.approx(1.75, abs=0.2)), result.problems
    for each in by_every_route(result, at=2.6):
        assert (each.verdict, each.judged_seconds) == ("pass", result.judged_seconds)


@pytest.mark.realtime
def test_only_the_owner_arms_over_the_broker_and_anybody_disarms(lab, broker, monkeypatch, tmp_path):
    monkeypatch.setenv("HIL_ARM_KEY", key := "a secret of the lab")
    with Spy(broker, "hil/r/control/#") as spy, lab(duration=60, run_id="r") as run:

        def heard(topic, kind):
            return [
                kind.decode(payload) for _, on, payload in list(spy.heard) if on.startswith(f"hil/r/control/{topic}")
            ]

        def is_armed():
            run.advance(0.3)
            return run.status().devices[0].armed

        def elsewhere(command, key):
            environment = os.environ | {"XDG_RUNTIME_DIR": str(tmp_path), "HIL_ARM_KEY": key}
            return support.hil("ctl", command, "--broker", broker.url, env=environment)

        def forge_a_beat(**changes):
            beat = heard("beat", CenterHeartbeat)[-1]
            order = Order(10**6, 0, "arm", 0, 1, beat.wall_ns, **changes)
            spy.publish("hil/r/control/beat", beat.model_copy(update={"serial": 10**9, "orders": (order,)}).encode())

        spy.publish("hil/r/control/request", b'{"id": "1", "command": "arm"}')
        assert "only the run's owner may arm it" in wait_for(lambda: heard("reply", Reply))[0].error
        forge_a_beat()
        assert elsewhere("arm", "not the secret of the lab").returncode == 2
        assert not is_armed()

        assert elsewhere("arm", key).returncode == 0
        assert is_armed()
        assert elsewhere("disarm", "").returncode == 0
        proven = next(
            request
            for request in heard("request", Request)
            if request.proof and request.id in run._center._requests._answers
        )
        spy.publish("hil/r/control/request", proven.model_copy(update={"id": "2"}).encode())
        forge_a_beat(
            proofs=next(
                order.proofs for beat in heard("beat", CenterHeartbeat) for order in beat.orders if order.proofs
            )
        )
        assert not is_armed()
        assert not any(key.encode() in payload for _, _, payload in spy.heard)

        monkeypatch.delenv("HIL_ARM_KEY")
        hil.connect("r", broker.url).arm()
        assert is_armed()


def test_bytes_that_crash_a_driver_at_the_start_are_kept_and_named(tmp_path):
    driver = """
        from hil.hardware.drivers.create2 import Create2
        import sys

        class Brittle(Create2):
            def received(self, packet, now):
                sys.exit(1)
    """
    bench = {"devices": {"rover": {"driver": "brittle:Brittle", "port": "p"}}}
    write_files(tmp_path, {"brittle.py": driver, "b.yaml": bench, "s.yaml": room(ROVER)})
    done = support.hil("run", "s.yaml", "--bench", "b.yaml", "--fake", "--clock", "lockstep", "--record", "r.mcap")
    assert done.returncode == 2
    assert "the driver of 'rover' crashed on b'" in done.stderr
    assert "brittle.py, line 7" in done.stderr
    assert "What the devices sent is kept in r.mcap." in done.stderr
    recording = hil.Recording("r.mcap")
    assert any(raw.body["what"] == "in" for raw in recording.items("log/raw"))
    assert recheck(recording).result.verdict == "invalid"


@pytest.mark.parametrize(("method", "text"), [("stop", "MAY STILL BE MOVING"), ("command", "RuntimeError: broken")])
def test_a_driver_that_fails_later_is_invalid_by_every_route_from_then_on(tmp_path, method, text):
    driver = f"""
        from hil.hardware.drivers.create2 import Create2

        class Brittle(Create2):
            commands = 0

            def tick(self, now):
                self.commands += self._odometry.x > 0.2
                super().tick(now)

            def {method}(self, *arguments):
                if self.commands:
                    raise RuntimeError("broken")
                super().{method}(*arguments)
    """
    bench = {"devices": {"rover": {"driver": "brittle:Brittle", "port": "p"}}}
    write_files(tmp_path, {"brittle.py": driver, "b.yaml": bench, "s.yaml": room(ROVER, duration=2, checks=[CLEAR])})
    result = hil.Run("s.yaml", bench="b.yaml", fake=True, clock="lockstep").wait()
    assert text in result.problems[0]
    again = hil.rerun(result.recording)
    assert (again.verdict, again.departure, again.sim_seconds) == ("invalid", None, result.sim_seconds)
    assert in_software(result.recording, 0.3).wait().verdict == "pass"


def test_a_fault_that_leaves_nothing_to_judge_is_no_pass(faked):
    result = faked({"unplug": {"agent": "rover"}}, duration=2).wait()
    assert (result.verdict, result.judged_seconds < 0.1) == ("invalid", True)


def test_a_bench_run_is_resumed_without_its_map(tmp_path):
    image = b"P5 40 40 255\n" + b"\xfe" * 1600
    files = {"m.pgm": image, "map.yaml": {"image": "m.pgm", "resolution": 0.25, "origin": [0, 0, 0]}}
    files["map.yaml"] |= {"negate": 0, "occupied_thresh": 0.65, "free_thresh": 0.196}
    files["s.yaml"] = room(ROVER, duration=2, checks=[CLEAR]) | {"world": {"map": "map.yaml"}}
    write_files(tmp_path, files | {"b.yaml": {"devices": {"rover": ROBOT | {"commanded": False}}}})
    recording = hil.Run("s.yaml", bench="b.yaml", fake=True, clock="lockstep").wait().recording
    simulated = hil.Run("s.yaml").plan.scenario.entries[0]
    for name in files:
        (tmp_path / name).unlink()
    resumed = in_software(recording, 1)
    entry = resumed.plan.scenario.entries[0]
    assert (entry.parts, entry.real, entry.period_bounds_ns) == (simulated.parts, False, simulated.period_bounds_ns)
    assert resumed.wait().verdict == "pass"


def test_an_unplugging_that_is_still_to_come_stops_the_robot_of_a_resumed_run(faked):
    original = faked({"unplug": {"agent": "rover", "at": 2}}).wait()
    path = hil.Recording(in_software(original.recording, 1).wait().recording).trajectory("rover")
    assert path.speed[(path.t > 1.5) & (path.t < 2)].min() > 0.2
    assert path.speed[path.t > 2].max() == 0


@pytest.mark.parametrize("driver", ["vda5050", "vda5050-vehicle"])
def test_dates_and_ids_in_what_a_driver_writes_are_no_departure(faked, driver):
    result = faked(duration=2, device={"driver": driver, "manufacturer": "m", "serial_number": "1"}).wait()
    again = hil.rerun(result.recording)
    assert (again.verdict, again.difference) == ("pass", None)


@pytest.mark.realtime
def test_a_resume_that_loses_an_outside_programs_open_request_is_invalid(broker):
    options = [
        "--bench",
        SCENARIOS / "delivery.bench.yaml",
        "--broker",
        broker.url,
        "--duration",
        "4",
        "--speed",
        "2",
        "--json",
    ]
    with background(sys.executable, SCENARIOS / "delivery_server.py", broker.url):
        recording = json.loads(support.hil("run", SCENARIOS / "delivery.yaml", *options).stdout)["recording"]
    assert kinds(hil.resume(recording, 3.5, code=SCENARIOS).wait()) == ["requests_lost"]
    assert kinds(hil.resume(recording, 0, code=SCENARIOS).wait()) == []


@pytest.mark.realtime
def test_ticks_that_no_adjustment_helped_with_are_not_excused(tmp_path):
    mind = "import time, hil\nclass Slow(hil.Agent):\n    def step(self, state, me): time.sleep(0.1)"
    write_files(tmp_path, {"slow.py": mind, "s.yaml": room(ROVER | {"mind": "slow:Slow"}, duration=2, checks=[CLEAR])})
    with hil.Run("s.yaml", speed=1) as run:
        run.set_speed("auto")
        run.set_speed(1)
        assert kinds(run.wait()) == ["overload"]
    assert kinds(hil.Run("s.yaml", speed=1, coarsen=True).wait()) == ["overload"]
