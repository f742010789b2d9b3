"""Either half of an agent can be real, and one agent can have several devices. test_bench.py has the real body."""

import sys

import numpy as np
import pytest

from hil import Run
from hil.core.messages import Source
from hil.record.reader import Recording
from tests.support import SCENARIOS, Spy, background, room


@pytest.mark.realtime
@pytest.mark.parametrize(("stopping_distance", "duration", "keeps_clear"), [(1.0, 25, True), (0.0, 4, False)])
def test_a_robot_that_drives_itself_reacts_to_a_person_who_is_not_there(
    broker, stopping_distance, duration, keeps_clear
):
    program = [sys.executable, SCENARIOS / "self_driving_robot.py", broker.port, stopping_distance]
    with Spy(broker, "lab/rover/cmd") as spy, background(*program):
        options = {"bench": SCENARIOS / "self-driving.bench.yaml", "broker": broker.url, "arm": True, "record": False}
        result = Run(SCENARIOS / "self-driving.yaml", duration=duration, **options).wait()
    assert (result.problems, result.checks[1].passed, spy.heard) == ((), keeps_clear, [])
    assert result.verdict == ("pass" if keeps_clear else "fail")


def test_a_controller_drives_a_simulated_body():
    result = Run(
        SCENARIOS / "controller.yaml",
        bench=SCENARIOS / "controller.bench.yaml",
        fake=True,
        clock="lockstep",
        record="r.mcap",
    ).wait()
    frames = list(Recording("r.mcap").items("move/world/robot"))
    assert (result.problems, result.verdict) == ((), "pass")
    assert {frame.source for frame in frames} == {Source.SIMULATED}
    assert max(frame.motion[0, 4] for frame in frames) == pytest.approx(0.3)  # the fake's speed, not the scenario's


def test_a_base_with_a_tag_a_relay_with_a_contact_and_a_radar(write):
    agents = [
        {"id": "rover", "kind": "robot", "at": [3.5, 5], "goal": [6, 5]},
        {"id": "door", "kind": "door", "between": [[5, 4], [5, 6]]},
        {"id": "people", "kind": "pedestrian", "count": 6, "area": [[1, 1], [4, 3]]},
        {"id": "camera", "kind": "sensor", "at": [15, 1], "range": 10},
    ]
    checks = [{"reaches": {"agent": "rover", "point": [6, 5]}}, {"clearance": {"agent": "rover", "at_least": 0.05}}]
    scenario = room(
        *agents, size=(20, 10), walls=[[[5, 0], [5, 4]], [[5, 6], [5, 10]]], duration=20, end_early=True, checks=checks
    )
    tag = {"driver": "dwm1001", "port": "b", "frame": [10, 2, 1.0], "mount": [-0.1, 0, 0]}
    devices = {
        "rover": [{"driver": "create2", "port": "a", "limits": {"speed": 0.45}}, tag],
        "door": [
            {"driver": "modbus-relay", "port": "c", "relay": 1},
            {"driver": "zigbee2mqtt", "contact": "magnet"},
        ],
        "people": {"driver": "ld2450", "port": "d", "frame": [15, 1, 1.57]},
    }
    result = Run(
        write("s.yaml", scenario),
        bench=write("b.yaml", {"devices": devices}),
        fake=True,
        clock="lockstep",
        record="r.mcap",
    ).wait()
    assert (result.problems, result.verdict) == ((), "pass")
    early = f"the run was ended at {result.sim_seconds:g} s of 20, by `end_early`"
    assert result.notes[:2] == ("the devices were fakes, not hardware", early)
    estimate, relay = result.notes[2:]
    assert "'door' was open is an estimate" in estimate
    assert "the relay of 'door' was on" in relay
    recording = Recording("r.mcap")
    seen = [
        each
        for message in recording.items("service/detections")
        for each in message.body["objects"]
        if each["kind"] == "pedestrian"
    ]
    assert 1 <= len({each["id"] for each in seen}) <= 3
    assert np.hypot([each["x"] - 15 for each in seen], [each["y"] - 1 for each in seen]).max() < 6
