import math

import numpy as np
import pytest

import hil
from hil.core.messages import COLUMNS, HEADING, NOBODY, VX, Frame, Source
from hil.core.time import to_ns
from hil.core.tracks import Tracks

ONE = np.array([0])


def track(estimator, *samples):
    made = hil.Track(estimator)
    for t, position in samples:
        made.add(t, position)
    return made


def frame(t, x=0.0, heading=0.0, source=Source.SIMULATED, gone=False):
    motion = np.zeros((0 if gone else 1, COLUMNS))
    motion[:, 0], motion[:, HEADING], motion[:, VX] = x, heading, 1.0
    return Frame(
        0, 0, to_ns(t), to_ns(0.1), NOBODY if gone else ONE, motion, gone=ONE if gone else NOBODY, source=source
    )


def estimate(t, *frames):
    tracks = Tracks.empty(1)
    for each in frames:
        tracks.add(each)
    return tracks.estimate(to_ns(t), "linear", ONE)


def test_hold_gives_the_latest_state():
    assert track("hold", (0, [0, 0]), (0.1, [1, 2])).at(0.3).tolist() == [1, 2]


def test_linear_holds_one_state_and_extends_two():
    assert track("linear", (0.1, [1, 2, 3])).at(0.25).tolist() == [1, 2, 3]
    assert track("linear", (0, [9, 9]), (0.1, [0, 0]), (0.2, [1, 2])).at(0.25) == pytest.approx([1.5, 3])


def test_duplicates_and_overtaken_messages_change_nothing():
    samples = [(0, [0, 0]), (0.2, [2, 0]), (0.2, [7, 7]), (0.1, [9, 9])]
    assert track("linear", *samples).at(0.3) == pytest.approx([3, 0])


def test_a_burst_gives_no_slope():
    assert track("linear", (0, [0, 0]), (0.1, [0.1, 0]), (0.100002, [0.11, 0])).at(0.2)[0] == pytest.approx(0.22, 1e-3)


@pytest.mark.parametrize("position", [[1], [1, 2, 3, 4], [math.nan, 0]])
def test_a_bad_position_is_refused(position):
    with pytest.raises(ValueError, match="two or three finite"):
        hil.Track("hold").add(0, position)


def test_an_unknown_estimator_gets_a_suggestion():
    with pytest.raises(ValueError, match="Did you mean 'linear'"):
        hil.Track("lineer")


def test_headings_wrap():
    _, motion, _ = estimate(0.2, frame(0, heading=3.1), frame(0.1, heading=-3.1))
    assert motion[0, HEADING] == pytest.approx(-3.1 + (math.tau - 6.2))


def test_a_dead_agent_does_not_glide_on():
    _, motion, stale = estimate(5, frame(0, x=0), frame(0.1, x=0.1))
    assert (motion[0, 0], motion[0, VX], stale[0]) == (pytest.approx(0.6), 0, True)


def test_a_silent_simulated_agent_is_forgotten_but_a_real_one_is_not():
    assert len(estimate(100, frame(0))[0]) == 0
    assert len(estimate(100, frame(0, source=Source.MEASURED))[0]) == 1


def test_an_estimate_is_no_evidence():
    assert len(estimate(0.1, frame(0, source=Source.EXTRAPOLATED))[0]) == 0


def test_an_agent_that_was_gone_starts_a_new_track():
    assert len(estimate(0.15, frame(0), frame(0.1, gone=True))[0]) == 0
    assert estimate(0.3, frame(0), frame(0.1, gone=True), frame(0.2, x=5))[1][0, 0] == 5


@pytest.mark.parametrize("order", [1, -1])
def test_a_change_of_zone_keeps_the_track_in_either_order(order):
    assert estimate(0.2, frame(0), *[frame(0.1, gone=True), frame(0.1, x=1)][::order])[1][0, 0] == pytest.approx(2)
