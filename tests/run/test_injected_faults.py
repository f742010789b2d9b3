"""The faults of a scenario's `faults` list. Those of the testbed itself are in test_faults.py."""

import base64
from collections import Counter

import numpy as np
import pytest

import hil
from hil.config.scenario import load_scenario
from hil.core.errors import InputError
from tests.support import SCENARIOS, Simulated, host_process, room, wait_for

MINDS = """
import hil

class Talker(hil.Agent):
    def step(self, state, me):
        me.move(1.0, 0.0)
        me.send("count", round(me.t * 10))

class Listener(hil.Agent):
    hears = ("count",)

    def step(self, state, me):
        for message in me.inbox:
            me.send("heard", message.body)
        for other in me.neighbours():
            me.send("sees", other.position[0])
"""
TALKER = {"id": "talker", "kind": "agent", "at": [1, 1], "mind": "chat:Talker"}
LISTENER = {"id": "listener", "kind": "agent", "at": [1, 3], "mind": "chat:Listener"}
ROVER = {"id": "rover", "kind": "robot", "at": [1, 5], "goal": [9, 5]}
DOOR = {"id": "entrance", "kind": "door", "between": [[5, 4], [5, 6]]}


@pytest.fixture
def chat(write):
    write("chat.py", MINDS)
    return lambda *faults: Simulated(write("s.yaml", room(TALKER, LISTENER, size=(50, 5), duration=40, faults=faults)))


def delays(run):
    """In steps, by the number of the message."""
    return [(number, round(t * 10) - number) for t, _, number in run.said("heard")]


def test_a_delay_strikes_what_is_stamped_in_its_time(chat):
    found = dict(delays(chat({"delay": {"by": "250ms", "at": 1, "lasts": 1}})))
    assert [found[number] for number in (9, 10, 19, 20)] == [1, 3, 3, 1]


def test_jitter_reorders_and_loses_nothing(chat):
    found = delays(chat({"jitter": {"up_to": "500ms"}}))
    assert {delay for _, delay in found} == {1, 2, 3, 4, 5}
    assert found != sorted(found)
    assert [number for number, _ in sorted(found)][:390] == list(range(390))


@pytest.mark.parametrize(("kind", "copies"), [("loss", 0), ("duplication", 2)])
def test_loss_and_duplication_agree_with_their_probability(chat, kind, copies):
    heard = Counter(number for number, _ in delays(chat({kind: {"probability": 0.3}})))
    assert Counter(heard[number] for number in range(400))[copies] == pytest.approx(120, abs=28)  # three deviations


@pytest.mark.parametrize(
    ("fault", "hears", "sees"),
    [
        ({"partition": {"agents": "listener"}}, False, False),
        ({"partition": {"agents": ["listener", "talker"]}}, True, True),
        ({"loss": {"subject": "movement"}}, True, False),
        ({"loss": {"subject": "count"}}, False, True),
        ({"loss": {"sender": "listener"}}, True, True),
        ({"loss": {"sender": "talker", "receiver": "listener"}}, False, False),
    ],
)
def test_a_fault_strikes_only_what_it_names(chat, fault, hears, sees):
    run = chat(fault)
    assert (bool(run.said("heard")), bool(run.said("sees"))) == (hears, sees)


def test_a_slow_clock_makes_others_extrapolate_too_far(chat):
    run = chat({"clock_skew": {"agent": "talker", "by": "-200ms"}})
    t, _, seen = run.said("sees")[100]
    assert seen == pytest.approx(np.interp(t, *run.path("talker")[:, :2].T) + 0.2)


def test_a_sensor_drops_out_freezes_and_is_biased(write):
    rover = ROVER | {"sensors": [{"type": "position_fix", "period": 0.1}, {"type": "odometry", "period": 0.1}]}
    faults = [
        {kind: {"agent": "rover", "sensor": "fix", "at": at, "lasts": 1, **more}}
        for kind, at, more in (("dropout", 1, {}), ("freeze", 3, {}), ("bias", 5, {"x": 2}))
    ]
    sound, faulty = (Simulated(write("s.yaml", room(rover, duration=7, faults=each))) for each in ([], faults))
    truth, fixes = ({round(t, 1): body["x"] for t, _, body in run.said("fix")} for run in (sound, faulty))
    assert sorted(truth.keys() - fixes.keys()) == [round(1 + 0.1 * n, 1) for n in range(10)]
    assert (fixes[3.9], fixes[4]) == (truth[3], truth[4])
    assert truth[3] != truth[3.9]
    assert (fixes[5.5], fixes[6]) == (pytest.approx(truth[5.5] + 2), truth[6])
    assert faulty.said("odometry") == sound.said("odometry")


def test_a_jammed_door_keeps_a_robot_waiting(write):
    walls, faults = [[[5, 0], [5, 4]], [[5, 6], [5, 10]]], [{"jam": {"agent": "entrance", "lasts": 15}}]
    path = Simulated(write("s.yaml", room(ROVER, DOOR, walls=walls, duration=35, faults=faults))).path("rover")
    assert path[path[:, 0] <= 15, 1].max() < 5
    assert path[-1, 1] > 8.5


def test_faults_leave_one_digest_on_any_number_of_hosts(write, minds):
    crowd = {"id": "crowd", "kind": "agent", "count": 6, "area": [[1, 1], [9, 9]], "mind": "gossip:Gossip"}
    within = {"sender": "crowd", "receiver": "crowd"}
    faults = [{"jitter": {"up_to": 0.3, **within}}, {"loss": {"probability": 0.3, **within}}, {"duplication": {}}]
    scenario = write("s.yaml", room(crowd, ROVER, duration=4, faults=faults))
    one, three = (hil.Run(scenario, hosts=hosts, record=False).wait().digest for hosts in (1, 3))
    assert one == three != hil.Run(scenario, set={"faults": []}, record=False).wait().digest


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (
            {"jam": {"agent": "entrance", "at": "10s"}},
            "would never happen: it is due at 10 s, and the run ends at 10 s",
        ),
        ({"jamm": {"agent": "entrance"}}, "Did you mean 'jam'"),
        ({"jam": {"agent": "rover"}}, "only a door can jam"),
        ({"loss": {"sender": "rovr"}}, "Did you mean 'rover'"),
        ({"loss": {"probability": 30}}, "probability"),
        ({"bias": {"agent": "rover"}}, "say what is biased"),
        ({"freeze": {"agent": "rover", "sensor": "scan"}}, "carries no sensor 'scan'"),
    ],
)
def test_a_fault_that_could_do_nothing_is_refused(write, fault, cause):
    with pytest.raises(InputError, match=rf"s\.yaml:\d+: faults\.0.*{cause}"):
        load_scenario(write("s.yaml", room(ROVER, DOOR, faults=[fault])))


@pytest.mark.parametrize("kind", ["unplug", "corrupt", "dropout", "freeze"])
def test_a_fault_that_needs_a_device_is_refused_without_one(write, kind):
    fault = {kind: {"agent": "rover"}}
    scenario, refusal = write("s.yaml", room(ROVER, faults=[fault])), f"the fault '{kind}' would do nothing"
    for start in (hil.Run, hil.sweep):
        with pytest.raises(InputError, match=refusal):
            start(scenario)
    with hil.Run(scenario, set={"faults": []}, paused=True) as run, pytest.raises(InputError, match=refusal):
        run.inject(fault)


def test_a_corrupted_and_then_unplugged_robot_stops_latches_and_does_not_invalidate_the_run(write):
    faults = [{"corrupt": {"agent": "rover", "lasts": 1}}, {"unplug": {"agent": "rover", "at": 1.5, "lasts": 1}}]
    faults.append({"unplug": {"agent": "entrance", "at": 0.5, "lasts": 1}})
    checks = [{"clearance": {"agent": "rover", "at_least": 0.1}}]
    scenario = write("s.yaml", room(ROVER, DOOR, duration=5, faults=faults, checks=checks))
    with hil.Run(scenario, bench=SCENARIOS / "lobby.bench.yaml", fake=True, clock="lockstep", paused=True) as run:
        run.advance(4)
        rover, door = run.status().devices
        result = run.wait()
    assert door.problem is None
    assert rover.errors
    assert not rover.armed
    assert "unplugged" in rover.fault
    assert result.verdict == "pass", result.problems
    assert 2.5 < result.judged_seconds < 4
    assert any(note.startswith("injected faults kept 'rover' silent for 1.") for note in result.notes), result.notes
    assert any(note.startswith("injected faults stopped 'rover' at 1.5") for note in result.notes)
    assert hil.rerun(result.recording).notes == result.notes
    raws = [(m.stamp_ns / 1e9, m.body) for m in hil.Recording(result.recording).items("log/raw")]
    written = [(t, raw["base64"]) for t, raw in raws if (raw["agent"], raw["what"]) == ("rover", "out")]
    assert {base64.b64decode(data) for t, data in written if 1.7 < t < 2.5} == {b"m 0 0\r"}
    positions = [hil.Recording(result.recording).at(t)["rover"].position[0] for t in (4, 5)]
    assert 1.1 < positions[0] == pytest.approx(positions[1], abs=0.005)


@pytest.mark.realtime
def test_an_injected_fault_does_not_excuse_a_stop_that_has_another_cause(write):
    faults = [{"dropout": {"agent": "rover", "probability": 0.01}}]
    scenario = write("s.yaml", room(ROVER, DOOR, duration=3, faults=faults))
    with hil.Run(scenario, bench=SCENARIOS / "lobby.bench.yaml", fake=True) as run:
        run.advance(0.5)
        mind = host_process("device-minds")
        mind.suspend()
        wait_for(lambda: run.status().devices[0].fault)
        mind.resume()
        result = run.wait()
    assert result.verdict == "invalid"
    assert "'rover' was stopped because its commands stopped coming, and was not armed again" in result.problems
