import pytest

from hil.hardware.readings import Targets
from tests.hardware.bench import InMemory, settings_of
from tests.hardware.captures import feed, opened

SLOTS = ["0E 03 B1 86 10 00 40 01", "F4 81 D0 87 19 80 68 01", "B0 04 AC 8D 00 00 68 01"]
EMPTY = "00" * 8


def frame(*slots):
    return f"AA FF 03 00 {' '.join(slots)} 55 CC"


def test_the_worked_slots_have_x_ahead_and_y_to_the_left():
    assert feed(opened("ld2450"), frame(*SLOTS)) == [Targets(((1.713, -0.782), (2.0, 0.5), (3.5, -1.2)))]


@pytest.mark.parametrize(("mirror", "left"), [(True, 0.5), (False, -0.5)])
def test_a_stated_mirror_says_on_which_side_its_x_axis_is(mirror, left):
    assert feed(opened("ld2450", mirror=mirror), frame(EMPTY, SLOTS[1], EMPTY)) == [Targets(((2.0, left),))]


def test_empty_slots_are_nobody():
    assert feed(opened("ld2450"), frame(EMPTY, EMPTY, EMPTY)) == [Targets(())]


def test_the_tail_may_occur_in_the_data():
    assert feed(opened("ld2450"), frame("F4 81 D0 87 55 CC 68 01", EMPTY, EMPTY)) == [Targets(((2.0, 0.5),))]


def test_the_reply_to_another_program_s_configuration_hides_nothing():
    reply = "FD FC FB FA 04 00 FE 01 00 00 04 03 02 01"
    assert feed(opened("ld2450"), reply, frame(EMPTY, EMPTY, EMPTY)) == [Targets(())]


@pytest.mark.parametrize("mirror", [False, True])
def test_the_fake_reports_those_in_its_view(mirror):
    with InMemory(settings_of("ld2450", port="unused", mirror=mirror)) as wired:
        wired.fake.people = ((7.0, 0.0), (1.0, 2.0), (3.0, 1.25), (1.0, -0.5))
        wired.until(lambda: Targets(((3.0, 1.25), (1.0, -0.5))) in wired.readings)
