"""Real lifts in whole runs: with the fake in lockstep, and paced against a lift and a robot written on paho."""

import sys

import pytest

import hil
from tests.hardware.lifts import BASE, CHECKS, RIDER, RMF, UPSTAIRS, building
from tests.support import PROGRAMS, Spy, background, wait_for

LOG = "haus/aufzug/protokoll"
PAHO_LIFT = {
    "driver": "mqtt-lift",
    "floors": {"ground": "EG", "first": "OG1", "second": "OG2"},
    "read": {
        "online": {"topic": "haus/aufzug/netz", "values": {"DA": "true", "WEG": "false"}},
        "floor": {"topic": "haus/aufzug/etage"},
        "door": {"topic": "haus/aufzug/tuer", "values": {"AUF": "open", "ZU": "closed", "LAEUFT": "moving"}},
        "motion": {"topic": "haus/aufzug/antrieb", "values": {"STEHT": "stopped", "FAEHRT": "moving"}},
        "mode": {"topic": "haus/aufzug/betrieb", "values": {"NORMAL": "human", "BRANDFALL": "fire"}},
    },
    "send": {
        "go": {"topic": "haus/aufzug/befehl/{floor}"},
        "release": {"topic": "haus/aufzug/befehl/frei"},
        "query": {"topic": "haus/aufzug/befehl/frage"},
    },
}
IMPATIENT = '''
import hil


class Impatient(hil.Agent):
    """It asks for the move as soon as it reaches the doorway, stands there for a while, and then boards."""

    def step(self, state, me):
        x = me.position[0]
        is_open = (me.latest("lift", "lift") or {}).get("door_state") == "open"
        me.drive(0.4 if is_open and x < (4.85 if me.t < 5 else 5.7) else 0, 0)
        floor = "first" if x > 4.7 else "ground"
        me.send("lift_request", {"request_type": "agv", "destination_floor": floor}, to="lift")
'''
WALKER = {"id": "walker", "kind": "pedestrian", "floor": "first", "at": [3, 1], "goal": [2, 1], "goal_floor": "ground"}
WALKS = {"reaches": {"agent": "walker", "point": [2, 1], "floor": "ground"}}


def test_with_its_fake_it_is_spread_over_hosts_rerun_and_resumed(write):
    scenario = write(
        "s.yaml", building(RIDER | UPSTAIRS, WALKER, duration="40s", end_early=True, checks=[*CHECKS, WALKS])
    )
    options = {"bench": write("b.yaml", {"devices": {"lift": RMF}}), "fake": True, "clock": "lockstep"}
    original = hil.Run(scenario, **options).wait()
    assert original.verdict == "pass"
    assert hil.Run(scenario, hosts=2, record=False, **options).wait().digest == original.digest
    again = hil.rerun(original.recording)
    assert (again.difference, again.digest) == (None, original.digest)
    resumed = hil.resume(original.recording, 6).wait()
    assert (resumed.digest, resumed.checks) == (original.digest, original.checks)


@pytest.fixture
def peers(broker):
    """Hears the lift's log. The robot starts at [4.2, 2.5]."""
    with (
        Spy(broker, LOG) as spy,
        background(sys.executable, PROGRAMS / "paho_lift.py", broker.port, 5, RIDER["radius"]),
        background(sys.executable, PROGRAMS / "paho_robot.py", broker.port, 4.2, 2.5),
    ):
        yield spy


def on_the_bench(write, broker, rider, checks):
    scenario = building(RIDER | {"at": [4.2, 2.5]} | rider, duration="40s", end_early=True, checks=checks)
    bench = write("b.yaml", {"broker": broker.url, "devices": {"lift": PAHO_LIFT, "rider": BASE}})
    return hil.Run(write("s.yaml", scenario), bench=bench, arm=True)


@pytest.mark.realtime
def test_a_good_robot_rides_a_lift_written_on_paho(write, broker, peers):
    result = on_the_bench(write, broker, UPSTAIRS, CHECKS).wait()
    assert (result.verdict, result.problems) == ("pass", ())
    assert peers.bodies(LOG) == [{"command": command, "is_wrong": False} for command in ("EG", "OG1", "frei")]
    assert hil.rerun(result.recording).difference is None
    in_the_car = next(each.t for each in hil.Recording(result.recording).events() if each.status == "up") + 0.5
    assert hil.resume(result.recording, in_the_car).wait().verdict == "pass"  # with a simulated lift and robot


@pytest.mark.realtime
def test_that_lift_is_not_moved_for_a_robot_in_its_doorway_and_its_fire_mode_is_a_loss(write, broker, peers):
    write("impatient.py", IMPATIENT)
    with on_the_bench(write, broker, {"mind": "impatient:Impatient"}, CHECKS) as run:
        wait_for(lambda: len(peers.bodies(LOG)) == 2)
        peers.publish("haus/aufzug/befehl/brand", "")
        wait_for(lambda: any(device.fault for device in run.status().devices))
        run.stop()
        result = run.wait()
    assert peers.bodies(LOG) == [{"command": command, "is_wrong": False} for command in ("EG", "OG1")]
    assert result.verdict == "invalid"
    assert "'lift' was stopped because it is in fire mode, and was not armed again" in result.problems


@pytest.mark.parametrize(("paused_for", "moves"), [(1, True), (3, False)])
def test_a_call_that_has_timed_out_during_a_pause_of_the_lift_does_not_move_it(write, paused_for, moves):
    scenario = write("s.yaml", building(duration="8s"))
    bench = write("b.yaml", {"devices": {"lift": RMF}})
    with hil.Run(scenario, bench=bench, fake=True, clock="lockstep", paused=True, record=False) as run:
        run.advance(0.5)
        run.pause("lift")
        run.send("lift_request", {"request_type": "agv", "destination_floor": "first"}, to="lift")
        run.advance(paused_for)
        run.resume("lift")
        run.advance(2.2)
        assert bool(run.scene().doors["lift-door-first"]) == moves
