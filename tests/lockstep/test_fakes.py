"""`--fake --clock lockstep`: the drivers, the gates and the fakes in simulated time."""

import numpy as np
import pytest

import hil
from hil.config.bench import load_bench
from hil.core.dynamics import Dynamics
from hil.core.time import MILLISECOND
from hil.hardware.driver import Packet
from hil.hardware.drivers import DRIVERS
from hil.hardware.links.memory import MemoryMqttLink, MemoryNetwork, MemorySerialLink, SimulatedClock
from tests.hardware.bench import settings_of
from tests.support import LOBBY, ROOT, SCENARIOS, room, write_yaml

BENCH = SCENARIOS / "lobby.bench.yaml"
ROVER = {"id": "rover", "kind": "robot", "at": [1, 5], "goal": [3, 5]}
DOOR = {"id": "entrance", "kind": "door", "between": [[2.2, 4], [2.2, 6]], "opens_in": 1.5}
CROWD = {"id": "crowd", "kind": "pedestrian", "count": 4, "period": "35ms", "area": [[4, 1], [9, 9]], "goal": "random"}
CHECKS = [{"reaches": {"agent": "rover", "point": [3, 5]}}, {"clearance": {"agent": "rover", "at_least": 0.05}}]
FAULTS = [
    {"jitter": {"up_to": "80ms", "receiver": "crowd"}},
    {"dropout": {"agent": "rover", "probability": 0.2}},
    {"bias": {"agent": "rover", "y": 0.05, "at": "1s"}},
    {"corrupt": {"agent": "entrance", "at": "5s", "lasts": "100ms"}},
]
PROFILES = sorted((ROOT / "devices").glob("*.yaml"))


def lockstep(scenario, bench=BENCH, **options):
    return hil.Run(scenario, bench=bench, fake=True, clock="lockstep", **options)


def steered(run):
    """The same orders at the same times, on any number of hosts."""
    with run:
        run.advance(1)
        run.disarm("rover")
        assert not run.status().devices[0].armed
        run.advance(0.3)
        run.arm("rover")
        run.inject({"unplug": {"agent": "entrance", "at": "7s", "lasts": "200ms"}})
        return run.wait()


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    data = room(ROVER, DOOR, CROWD, duration="8s", checks=CHECKS, faults=FAULTS)
    return write_yaml(tmp_path_factory.mktemp("fakes") / "s.yaml", data)


@pytest.fixture(scope="module")
def original(scenario):
    result = steered(lockstep(scenario, paused=True, record=scenario.with_suffix(".mcap")))
    assert result.verdict == "pass", (result.problems, result.checks)
    return result


def test_the_whole_lobby_passes_with_its_bench():
    result = lockstep(LOBBY, record=False).wait()
    assert (result.verdict, [check.odometry for check in result.checks]) == ("pass", [True] * 4)


def test_one_digest_on_any_number_of_hosts(scenario, original):
    spread = steered(lockstep(scenario, paused=True, hosts=2, record=False))
    assert (spread.digest, spread.checks, spread.notes) == (original.digest, original.checks, original.notes)


def test_it_is_rerun_exactly_and_a_changed_gate_departs(original):
    again = hil.rerun(original.recording)
    assert (again.difference, again.digest, again.checks) == (None, original.digest, original.checks)
    assert hil.rerun(original.recording, set={"devices.rover.limits.speed": 0.1}).departure.field == "bytes"


@pytest.mark.parametrize("at", [0, 1.105, 7.1])
def test_it_is_resumed_with_its_fakes_to_the_same_result(original, at):
    resumed = hil.resume(original.recording, at).wait()
    assert (resumed.digest, resumed.checks) == (original.digest, original.checks)
    assert set(resumed.notes) - set(original.notes) == {f"up to {at:g} s, this is the run of s.mcap"}
    assert hil.rerun(resumed.recording).digest == original.digest


def test_a_resume_with_another_goal_drives_the_fake_there(original):
    resumed = hil.resume(original.recording, 1.5, set={"agents.rover.goal": [1.5, 6]}).wait()
    path = hil.Recording(resumed.recording).trajectory("rover")
    assert (path.source, resumed.verdict) == ("measured", "fail")
    assert path.position[-1, :2] == pytest.approx([1.5, 6], abs=0.15)


def test_a_resume_is_refused_if_the_fake_would_jump(original, monkeypatch):
    monkeypatch.setattr("hil.hardware.fakes.arduino_diffdrive.SMALL_MOTORS", Dynamics(speed={"lag": 0.3}))
    with pytest.raises(hil.InputError, match=r"the recorded commands now take 'rover' 0\.\d+ m from where it was"):
        hil.resume(original.recording, 0.9).wait()


def test_it_is_rewound_with_its_fakes(scenario):
    with lockstep(scenario, duration=6, paused=True) as run:
        run.advance(2)
        before = run.scene()["rover"].position.tolist()
        run.rewind(1)
        run.advance(1)
        assert run.scene()["rover"].position.tolist() == before


def test_the_digest_covers_readings_that_no_agent_uses(write):
    scenario = write("s.yaml", room(ROVER, duration="1s"))

    def digest(**misbehave):
        bench = write("b.yaml", {"devices": {"rover": {"driver": "tf-luna", "port": "p", "misbehave": misbehave}}})
        return lockstep(scenario, bench, record=False).wait().digest

    assert digest() == digest() != digest(no_echo="500ms")


def test_every_driver_has_a_profile_below():
    drivers = {device.driver for file in PROFILES for each in load_bench(file).devices.values() for device in each}
    assert drivers == set(DRIVERS)


@pytest.mark.parametrize("profile", PROFILES, ids=lambda path: path.stem)
def test_each_driver_is_heard_and_is_rerun(profile, write):
    bench = load_bench(profile)
    agents, world = [], {"bounds": [[0, 0], [10, 10]]}
    for row, name in enumerate(bench.devices, start=1):
        drivers = bench.drivers_of(name)
        if drivers[0].role == "presence":
            agents.append({"id": name, "kind": "pedestrian", "count": 3, "area": [[1, 1], [9, 9]]})
        elif "door" in drivers[0].kinds:
            agents.append(DOOR | {"id": name, "between": [[row, 8], [row, 9]]})
        elif "lift" in drivers[0].kinds:
            agents.append({"id": name, "kind": "lift", "at": [8, 5]})
            world["floors"] = {floor: {"z": 3 * n} for n, floor in enumerate(drivers[0].settings.floors)}
        else:
            agents.append(ROVER | {"id": name, "at": [1, row], "goal": [5, row]})
    with lockstep(write("s.yaml", room(*agents, duration="1s", world=world)), profile, paused=True) as run:
        run.advance(0.9)
        assert {device.problem for device in run.status().devices} == {None}
        result = run.wait()
    again = hil.rerun(result.recording)
    assert (result.problems, again.difference, again.digest) == ((), None, result.digest)


def test_a_real_device_cannot_be_in_lockstep(scenario):
    with pytest.raises(hil.InputError, match=r"the device of 'rover' keeps to the wall clock.* use --fake"):
        hil.Run(scenario, bench=BENCH, clock="lockstep")


def test_a_serial_line_takes_its_time_for_each_byte_and_loses_what_overflows():
    clock, arrivals = SimulatedClock(), []
    near, far = MemorySerialLink.pair(MemoryNetwork(clock), settings_of("nmea", port="p", baud=9600))
    far.open(lambda event, at: isinstance(event, Packet) and arrivals.append(at))
    for size in (96, 960, 4800, 1):
        near.write(Packet(bytes(size)))
    clock.run_until(10_000 * MILLISECOND)
    assert arrivals == pytest.approx([0.101, 1.101, 6.101], abs=1e-4)


def test_the_broker_in_memory_retains_as_mosquitto_does():
    network, heard = MemoryNetwork(clock := SimulatedClock()), []
    sender, receiver = MemoryMqttLink(network, []), MemoryMqttLink(network, ["door/+"])
    for topic, data in (("door/a", b"1"), ("door/b", b"2"), ("door/b", b""), ("lift/a", b"3")):
        sender.write(Packet(data, topic, retained=True))
    receiver.open(lambda event, at: isinstance(event, Packet) and heard.append(event))
    sender.write(Packet(b"4", "door/a", retained=True))
    clock.run_until(10 * MILLISECOND)
    assert heard == [Packet(b"1", "door/a", retained=True), Packet(b"4", "door/a")]


@pytest.mark.realtime
def test_a_paced_run_agrees_with_the_lockstep_one(write):
    """The tolerances are those of docs/ci.md."""
    scenario = write("s.yaml", room(ROVER, DOOR, duration="6s", checks=CHECKS))
    results = [hil.Run(scenario, bench=BENCH, fake=True, clock=clock).wait() for clock in ("lockstep", "paced")]
    assert [result.verdict for result in results] == ["pass", "pass"], results[1].problems
    (arrival, clearance), (paced_arrival, paced_clearance) = ([c.value for c in each.checks] for each in results)
    assert paced_arrival == pytest.approx(arrival, abs=0.3)
    assert paced_clearance == pytest.approx(clearance, abs=0.05)
    fast, paced = (hil.Recording(result.recording).trajectory("rover") for result in results)
    x = np.interp(paced.t, fast.t, fast.position[:, 0])
    y = np.interp(paced.t, fast.t, fast.position[:, 1])
    assert np.hypot(paced.position[:, 0] - x, paced.position[:, 1] - y).max() < 0.15
