"""Each limit of the safety gate, from both sides."""

import pytest

from hil.hardware.driver import Limits
from hil.hardware.gate import Gate
from hil.hardware.readings import Drive, Pose


def armed(**limits):
    gate = Gate(Limits(**{"speed": 1, "acceleration": 1000, **limits}), radius=0.25)
    gate.arm()
    return gate


def let_through(gate, v, w=0.0, now=0.0, **conditions):
    gate.offer(Drive(v, w), now)
    command = gate.decide(now, **conditions)
    return command and (command.v, command.w)


def test_it_starts_disarmed_and_arming_forgets_earlier_commands():
    gate = Gate(Limits())
    assert let_through(gate, 0.1) is None
    gate.arm()
    assert gate.decide(0.01) is None
    assert let_through(gate, 0.01, now=0.02) == (0.01, 0)


@pytest.mark.parametrize(("age", "moves"), [(0.249, True), (0.251, False)])
def test_a_command_expires_and_that_latches(age, moves):
    gate = armed()
    gate.offer(Drive(0.5, 0), 0.0)
    assert (gate.decide(age) is not None) is moves
    assert (let_through(gate, 0.5, now=age) is not None) is moves


def test_an_overtaken_command_changes_nothing():
    gate = armed()
    gate.offer(Drive(0, 0), 1.0)
    gate.offer(Drive(0.5, 0), 0.9)
    assert gate.decide(1.0).v == 0


def test_a_hazard_latches_until_it_is_armed_again():
    gate = armed()
    assert let_through(gate, 0.5, hazard="its link failed") is None
    assert (let_through(gate, 0.5, now=0.1), gate.fault) == (None, "its link failed")
    gate.arm()
    assert (let_through(gate, 0.5, now=0.2), gate.fault) == ((0.5, 0), None)


def test_a_pause_stops_without_latching():
    gate = armed()
    assert let_through(gate, 0.5, paused=True) is None
    assert gate.decide(60.0) is None
    assert let_through(gate, 0.5, now=60.1) == (0.5, 0)


@pytest.mark.parametrize(
    ("asked", "given"), [((1, 1.5), (1, 1.5)), ((2, 1), (1, 0.5)), ((-2, 0), (-1, 0)), ((0.5, -3), (0.25, -1.5))]
)
def test_speeds_are_capped_along_the_same_curve(asked, given):
    assert let_through(armed(), *asked) == pytest.approx(given)


def test_speeding_up_is_capped_and_slowing_down_is_not():
    gate = armed(acceleration=1)
    assert [let_through(gate, 1, now=now)[0] for now in (0, 0.02, 0.04)] == pytest.approx([0.1, 0.12, 0.14])
    assert let_through(gate, 0, now=0.06)[0] == 0
    assert let_through(gate, -1, now=0.08)[0] == pytest.approx(-0.02)


@pytest.mark.parametrize(("x", "v", "moves"), [(4.44, 1, True), (4.46, 1, False), (4.9, -1, True), (0.54, -1, False)])
def test_the_geofence_counts_the_body_the_age_and_the_stopping_distance(x, v, moves):
    gate = armed(geofence=((0, 0), (5, 5)))
    assert (let_through(gate, v, measured=(Pose(x, 2.5, 0.0), 0.2)) is not None) is moves
    assert gate.armed is moves


def test_a_geofence_without_a_pose_lets_nothing_move():
    assert let_through(armed(geofence=((0, 0), (5, 5))), 0.1) is None
