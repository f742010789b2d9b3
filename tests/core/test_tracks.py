import copy
import math

import numpy as np
import pytest
from pydantic import TypeAdapter

import hil
from hil.core.estimation.tracks import Tracks
from hil.core.messages import COLUMNS, HEADING, NOBODY, VX, Frame, Source
from hil.core.time import to_ns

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


def estimate(t, *frames, estimator="linear"):
    tracks = Tracks.empty(1)
    for each in frames:
        tracks.add(each)
    return tracks.estimate(to_ns(t), estimator, ONE)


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


def walk(start=0.0, count=30, speed=1.0, x=0.0):
    return [(start + step / 10, [x + speed * step / 10, 2.0]) for step in range(count)]


def test_adaptive_holds_one_state_and_extends_a_line():
    assert track("adaptive", (0.1, [1, 2, 3])).at(0.25).tolist() == [1, 2, 3]
    assert track("adaptive", *walk()).at(3.1) == pytest.approx([3.1, 2], abs=1e-3)
    assert track("adaptive", *walk()).at(2.8) == pytest.approx([2.8, 2], abs=1e-3)


@pytest.mark.parametrize("noise", [0, 0.02])
@pytest.mark.parametrize("rate", [5, 50, 500])
def test_the_default_meets_the_target_of_the_accuracy_trial_on_a_circle(noise, rate):
    random = np.random.default_rng(4)
    tracks, squares = [hil.Track(), hil.Track("linear")], np.zeros(2)
    for step, t in enumerate(np.cumsum(random.uniform(0.6, 1.4, 300)) / rate):
        reading, later = random.normal([np.cos(t), np.sin(t)], noise), t + 0.2
        for each in tracks:
            each.add(t, reading)
        if step >= 30:
            squares += [math.dist(each.at(later), [np.cos(later), np.sin(later)]) ** 2 for each in tracks]
    assert math.sqrt(squares[0] / squares[1]) <= 0.67


@pytest.mark.parametrize(
    ("speed", "braking", "interval"), [(0.3, 3, 0.04), (0.3, 100, 0.04), (1, 2, 0.05), (1, 2, 0.1)]
)
def test_a_body_that_brakes_and_falls_silent_is_not_carried_back_the_way_it_came(speed, braking, interval):
    made = hil.Track()
    for t in np.arange(-2, 1, interval):
        braked = np.clip(t, 0, speed / braking)
        x = speed * (min(t, 0) + braked) - braking * braked**2 / 2
        made.add(t, [x, 0])
        assert made.at(t + 0.5)[0] > x - 0.06


def test_adaptive_ignores_duplicates_and_overtaken_states_and_takes_the_last_of_a_burst():
    disturbed = []
    for t, position in walk():
        disturbed += [(t - 2e-6, [position[0] - 0.05, 2]), (t, position), (t, [7, 7]), (t - 0.05, [9, 9])]
    assert track("adaptive", *disturbed).at(3.1) == pytest.approx(track("adaptive", *walk()).at(3.1), abs=1e-9)


def test_adaptive_learns_from_a_stream_that_is_one_endless_burst():
    samples = [(step / 2000, [step / 2000, 0]) for step in range(1000)]
    assert track("adaptive", *samples).at(0.7) == pytest.approx([0.7, 0], abs=0.01)


def test_intervals_from_microseconds_to_days_keep_the_estimate_near_the_readings():
    made, random = hil.Track(horizon=1e6), np.random.default_rng(0)
    for t in np.cumsum(10 ** random.uniform(-6, 5, 1500)):
        made.add(t, random.uniform(-0.05, 0.05, 3))
        assert np.abs(made.at(t)).max() < 0.5


def test_a_jump_starts_a_new_track():
    jumped = walk(start=3, speed=-1, x=8)
    assert track("adaptive", *walk(), jumped[0]).at(3.1).tolist() == [8, 2]
    assert track("adaptive", *walk(), *jumped).at(6) == pytest.approx(track("adaptive", *jumped).at(6))


def test_a_stray_reading_leaves_no_velocity_behind():
    assert track("adaptive", *walk(), (3.0, [8, 2]), (3.1, [3.1, 2])).at(3.3).tolist() == [3.1, 2]


@pytest.mark.parametrize("estimator", ["adaptive", "linear", "hold", "stated"])
def test_a_reboot_starts_a_new_track(estimator):
    again = walk(count=5, speed=-1)
    assert track(estimator, *walk(start=500), *again).at(0.5).tolist() == track(estimator, *again).at(0.5).tolist()


@pytest.mark.parametrize("estimator", ["adaptive", "linear"])
def test_unix_stamps_and_map_coordinates_keep_their_precision(estimator):
    far = track(estimator, *walk(start=1.8e9, x=5e6))
    assert far.at(1.8e9 + 3.1) - [5e6, 0] == pytest.approx(track(estimator, *walk()).at(3.1), abs=1e-4)
    assert far.at(1e30).tolist() == far.at(1.8e9 + 5).tolist()


def test_stated_uses_the_velocity_and_acceleration_of_the_latest_message():
    made = hil.Track("stated")
    made.add(0.9, [9, 9], plan=[(2, [0, 0])])
    made.add(1.0, [1, 2], velocity=[2, 0], acceleration=[0, 4])
    assert made.at(1.5) == pytest.approx([2, 2.5])
    assert made.at(100) == pytest.approx([5, 10])


def test_stated_follows_a_plan_to_its_end():
    made = hil.Track("stated")
    made.add(1.0, [0, 0], velocity=[5, 5], plan=[(1.5, [1, 0]), (2.0, [1, 2])])
    assert [made.at(t).tolist() for t in (1.25, 1.75, 2.5)] == [[0.5, 0], [1, 1], [1, 2]]


@pytest.mark.parametrize(("t", "plan"), [(math.nan, []), (math.inf, []), (1, [(1, [0, 0])])])
def test_a_bad_time_is_refused(t, plan):
    with pytest.raises(ValueError, match="finite time"):
        hil.Track("stated").add(t, [0, 0], plan=plan)


def measured(samples):
    return [
        frame(t, x, heading=math.remainder(3.1 * t / 0.9, math.tau), source=Source.MEASURED) for t, (x, _) in samples
    ]


NOISY = [(step / 20, [step / 20 + 0.02 * (-1) ** step, 0]) for step in range(19)]


@pytest.mark.parametrize("estimator", ["adaptive", "linear", "stated"])
def test_runs_estimate_a_measured_position_as_the_default_track_does(estimator):
    _, motion, _ = estimate(0.95, *measured(NOISY), estimator=estimator)
    assert motion[0, :2].tolist() == track("adaptive", *NOISY).at(0.95).tolist()


def test_a_measured_heading_wraps_and_hold_still_holds():
    assert estimate(0.95, *measured(NOISY))[1][0, HEADING] == pytest.approx(3.1 * 0.95 / 0.9 - math.tau)
    assert estimate(0.95, *measured(NOISY), estimator="hold")[1][0, 0] == NOISY[-1][1][0]


def test_a_stale_measured_agent_stands_where_the_horizon_left_it():
    _, motion, stale = estimate(9, *measured(NOISY))
    assert (motion[0, 0], stale[0]) == (track("adaptive", *NOISY).at(1.0)[0], True)


def test_tracks_are_plain_data():
    tracks, as_json = Tracks.empty(1), TypeAdapter(Tracks)
    *earlier, last = measured(NOISY)
    for each in earlier:
        tracks.add(each)
    estimates = set()
    for twin in (tracks, copy.deepcopy(tracks), as_json.validate_json(as_json.dump_json(tracks))):
        twin.add(last)
        estimates.add(twin.estimate(to_ns(0.95), "linear", ONE)[1].tobytes())
    assert len(estimates) == 1
