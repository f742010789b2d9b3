"""Each limit of the safety gate, from both sides."""

import pytest

from hil import InputError
from hil.hardware.readings import Drive
from hil.hardware.safety.gate import Gate, Refused
from hil.hardware.safety.limiters import limiter_for
from hil.hardware.settings import Limits


def armed(**limits):
    gate = Gate(limiter_for(Drive, Limits(**{"speed": 1, "acceleration": 1000, **limits})))
    gate.arm()
    return gate


def let_through(gate, v, w=0.0, now=0.0, **conditions):
    gate.submit(Drive(v, w), now)
    command = gate.decide(now, **conditions)
    return command and (command.v, command.w)


def test_it_starts_disarmed_and_arming_forgets_earlier_commands():
    gate = Gate(limiter_for(Drive, Limits()))
    assert let_through(gate, 0.1) is None
    gate.arm()
    assert gate.decide(0.01) is None
    assert let_through(gate, 0.01, now=0.02) == (0.01, 0)


@pytest.mark.parametrize(("age", "moves"), [(0.249, True), (0.251, False)])
def test_a_command_expires_and_that_latches(age, moves):
    gate = armed()
    gate.submit(Drive(0.5, 0), 0.0)
    assert (gate.decide(age) is not None) is moves
    assert (let_through(gate, 0.5, now=age) is not None) is moves


def test_an_overtaken_command_changes_nothing():
    gate = armed()
    gate.submit(Drive(0, 0), 1.0)
    gate.submit(Drive(0.5, 0), 0.9)
    assert gate.decide(1.0).v == 0


def test_a_hazard_latches_until_it_is_armed_again():
    gate = armed()
    assert let_through(gate, 0.5, hazard="its link failed") is None
    assert (let_through(gate, 0.5, now=0.1), gate.disarm_reason) == (None, "its link failed")
    gate.arm()
    assert (let_through(gate, 0.5, now=0.2), gate.disarm_reason) == ((0.5, 0), None)


def test_a_pause_stops_without_latching():
    gate = armed()
    assert let_through(gate, 0.5, is_held=True) is None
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


def test_a_refusal_of_its_check_latches_and_keeps_its_kind():
    def check(command):
        if command.v > 0.5:
            raise Refused("too near", "obstacle")
        return command

    gate = armed()
    assert let_through(gate, 0.5, check=check) == (0.5, 0)
    assert let_through(gate, 0.6, now=0.02, check=check) is None
    assert (gate.armed, gate.disarm_reason, gate.disarm_kind) == (False, "too near", "obstacle")


def test_a_command_without_a_limiter_cannot_pass():
    class Grip:
        pass

    with pytest.raises(InputError, match="cannot limit the command Grip"):
        limiter_for(Grip, Limits())
    gate = Gate(None)
    gate.arm()
    assert let_through(gate, 0.1) is None
