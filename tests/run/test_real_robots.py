"""Whole runs against robots that share no code with `hil`."""

import signal

import pytest

import hil
from tests.hardware.robots import JSON_ROBOT, ODOMETRY_ROBOT, blind, rover
from tests.standins import JsonRobot, Mosquitto, Pose, SerialBase, Traits
from tests.support import PROGRAMS, room, wait_for
from tests.support import hil as command

START = Pose(1.0, 5.0, 0.0)


@pytest.mark.realtime
def test_after_an_unplugging_the_user_states_where_the_robot_is(write, tmp_path):
    world = {"bounds": [[-10, 0], [10, 10]]}
    scenario = write("s.yaml", room(rover(-5, goal=[9, 5]), duration="2min", world=world))
    with SerialBase(tmp_path / "port", Pose(-5.0, 5.0, 0.0), Traits()) as base:
        bench = write("b.yaml", {"devices": {"rover": base.bench_entry()}})
        with hil.Run(scenario, bench=bench, arm=True) as run:
            wait_for(lambda: base.body.latest.v > 0.4)
            with pytest.raises(hil.InputError, match="Disarm it first"):
                run.place("rover", 0, 5, 0)
            base.unplug()
            wait_for(lambda: base.body.latest.v == 0)
            base.plug_in()
            wait_for(lambda: "its pose is lost" in (run.status().devices[0].problem or ""))
            with pytest.raises(hil.InputError, match="stays disarmed: its pose is lost"):
                run.arm()
            x = base.body.latest.pose.x
            assert command("ctl", "place", "rover", f"{x:.3f}", 5, 0).returncode == 0
            assert wait_for(lambda: run.status().devices[0].pose) == pytest.approx((x, 5, 0), abs=0.01)
            run.arm()
            wait_for(lambda: base.body.latest.pose.x > x + 0.1)
            result = run.finish()
    assert any("an operator stated" in note for note in result.notes)
    assert hil.rerun(result.recording).departure is None


def test_to_place_a_robot_that_was_not_lost_cannot_pass_for_driving(write):
    scenario = write(
        "s.yaml", room(rover(), duration="1min", checks=[{"reaches": {"agent": "rover", "point": [8, 5]}}])
    )
    bench = write("b.yaml", {"devices": {"rover": ODOMETRY_ROBOT | {"commanded": False}}})
    with hil.Run(scenario, bench=bench, fake=True, clock="lockstep", paused=True) as run:
        run.place("rover", 8, 5, 0)
        run.advance(0.5)
        result = run.finish()
    assert (result.verdict, [problem.kind for problem in result.problem_details]) == ("invalid", ["placed"])


@pytest.mark.realtime
def test_a_thawed_broker_does_not_move_a_disarmed_robot(write):
    scenario = write("s.yaml", room(rover(goal=[9, 5]), duration="2min"))
    with Mosquitto() as broker, JsonRobot(broker, START, Traits()) as robot:
        with hil.Run(scenario, bench=write("b.yaml", {"devices": {"rover": robot.bench_entry()}}), arm=True) as run:
            wait_for(lambda: robot.body.latest.v > 0.4)
            broker.process.send_signal(signal.SIGSTOP)
            wait_for(lambda: not run.status().devices[0].armed and robot.body.latest.v == 0)
            x, before = robot.body.latest.pose.x, len(robot.commands)
            broker.process.send_signal(signal.SIGCONT)
            wait_for(lambda: run.status().devices[0].problem is None and robot.body.latest.v == 0)
        late = [each.kind for each in robot.commands[before:]]
    assert late.count("move") <= 10
    assert late[-1] == "stop"
    assert robot.body.latest.pose.x - x < 0.02


@pytest.mark.realtime
def test_the_gate_knows_of_simulated_doors_and_of_real_bodies_on_other_hosts(write, tmp_path):
    (tmp_path / "blind.py").symlink_to(PROGRAMS / "blind.py")
    door = {"id": "gate", "kind": "door", "between": [[2, 4], [2, 6]], "opens_in": 0.3}
    scenario = write("s.yaml", room(blind(), door, rover(3, id="parked"), duration="5s"))
    parked = {"driver": "mqtt-robot", "state_topic": "s", "command_topic": "c", "commanded": False, "host": "other"}
    bench = write("b.yaml", {"hosts": {"other": {}}, "devices": {"rover": JSON_ROBOT, "parked": parked}})
    result = hil.Run(scenario, bench=bench, fake=True).wait()
    assert (result.verdict, [check.name for check in result.checks]) == ("fail", ["obstacle:rover"])
    assert "it was about to drive into 'parked'" in result.checks[0].detail
    assert hil.rerun(result.recording).departure is None
