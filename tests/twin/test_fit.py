"""The fit, on logs of bodies whose dynamics are known."""

import dataclasses
import math

import numpy as np
import pytest

from hil.core.dynamics import Drivetrain, Dynamics
from hil.core.errors import InputError
from hil.twin.axis_model import predict
from hil.twin.fit import fit
from hil.twin.log_tables import read_tables
from hil.twin.motion_log import MotionLog
from hil.twin.signals import Signal
from tests.support import thorough
from tests.twin.logs import PLAIN, flat, log_of, random_commands, sampled

LOG = log_of()
SAMPLED = dataclasses.replace(LOG, commands=sampled(LOG.commands))
TIMES = np.arange(0, 60, 0.05)
WAVES = np.column_stack([TIMES, 0.3 + 0.2 * np.sin(0.3 * TIMES), 0.5 * np.sin(0.2 * TIMES)])


def finds(log, dynamics=PLAIN, within=0.015, **span):
    result = fit(log, **span)
    Dynamics.model_validate(result.dynamics)
    assert flat(result.dynamics) == pytest.approx(flat(dynamics), abs=within)
    return result


def kinds(result):
    return {(warning.kind, warning.key) for warning in result.warnings}


def without(rows, start, end):
    return rows[(rows[:, 0] < start) | (rows[:, 0] > end)]


def changed(log=SAMPLED, commands=lambda rows: rows, poses=lambda rows: rows):
    return MotionLog(commands(log.commands), poses(log.poses))


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"lag": 0.3, "gain": 0.9},
        {"lag": 0.1, "dead_band": 0.1, "limit": 0.3, "acceleration": 0.4},
        {"acceleration": 0.5, "braking": 0.2},
        {"lag": 0.2, "braking": 0.3},
    ],
)
def test_the_compiled_model_moves_as_a_drivetrain_does(keys):
    dynamics = Dynamics.model_validate({"delay": 0.137, "speed": keys})
    commands = random_commands(1, 20)
    times = np.sort(np.random.default_rng(0).uniform(0, 20, 200))
    drivetrain = Drivetrain.steady(0.0, [0.0, 0.0], [0.0, 0.0])
    for t, *values in commands.tolist():
        drivetrain.command(t, values)
    expected = np.cumsum([drivetrain.advance(dynamics, t, list)[0] for t in times])
    signal = Signal("speed", *commands.T[:2].copy(), times, expected, np.ones(200, bool))
    assert predict(signal, flat({"delay": 0.137, "speed": keys})) == pytest.approx(expected, abs=1e-9)


def test_a_plain_body_is_found_with_no_further_key_and_no_warning():
    result = finds(LOG)
    assert (result.warnings, result.poor) == ((), False)
    assert all(error.fitted < error.ideal / 2 for error in result.error.values())


@pytest.mark.parametrize(
    ("dynamics", "options", "within"),
    [
        (PLAIN, {"noise": 0}, 0.002),
        (PLAIN, {"noise": 0.05}, 0.05),
        (PLAIN, {"intervals": (0.1, 0.5)}, 0.02),
        ({"delay": 0, "speed": {"lag": 0, "gain": 1}, "turn": {"lag": 0, "gain": 1}}, {"noise": 0}, 0.002),
        ({"delay": 0.9, "speed": {"lag": 1.5, "gain": 0.7}, "turn": {"lag": 1, "gain": 0.7}}, {}, 0.03),
    ],
    ids=["exact", "noisy", "sparse", "ideal", "very slow"],
)
def test_other_bodies_and_trackers(dynamics, options, within):
    assert not finds(log_of(dynamics, **options), dynamics, within).poor


@pytest.mark.parametrize(
    "keys",
    [
        {"dead_band": 0.12},
        {"acceleration": 0.4, "braking": 1.0, "limit": 0.35},
        *thorough([{"limit": 0.3}, {"acceleration": 0.5}, {"braking": 0.5}]),
    ],
    ids=" ".join,
)
def test_optional_keys_are_found_where_the_body_has_them(keys):
    dynamics = PLAIN | {"speed": PLAIN["speed"] | keys}
    finds(log_of(dynamics, noise=0.003), dynamics, within=0.03)


@pytest.mark.parametrize(
    ("options", "seeds"),
    [({"wander": 0.1, "seconds": 30}, 16), *thorough([({"wander": 0.1}, 100), ({"noise": 0.05}, 100)])],
)
def test_the_intervals_hold_the_truth_and_are_not_needlessly_wide(options, seeds):
    """Speeds that wander make errors that last for seconds, and a textbook interval far too narrow."""
    truth = flat(PLAIN)
    results = [fit(log_of(seed=seed, **options)) for seed in range(seeds)]
    shares = np.abs([[(flat(r.dynamics)[k] - truth[k]) / flat(r.uncertainty)[k] for k in truth] for r in results])
    assert (shares <= 1).mean() >= 0.88
    assert np.median(shares) > 0.2  # An exact 95% interval gives 0.34.


def test_a_sluggish_body_that_moves_against_quick_commands_is_not_taken_to_be_reversed():
    dynamics = {"delay": 0.4, "speed": {"lag": 0.5, "gain": 0.8}, "turn": {"lag": 0.5, "gain": 0.8}}
    commands = np.column_stack([np.arange(60), np.resize([0.4, -0.4], 60), np.resize([1, -1], 60)])
    assert not finds(log_of(dynamics, commands=commands, noise=0.003), dynamics).poor


def test_a_sampled_command_holds_from_its_stamp():
    """Joining the samples by lines would take 50 ms from the delay."""
    exact = log_of(noise=0)
    finds(dataclasses.replace(exact, commands=sampled(exact.commands, 0.1)), within=0.002)


def test_order_repeats_and_unix_times_change_nothing():
    def disorder(rows):
        rows = np.random.default_rng(0).permutation(np.vstack([rows, rows[::7]]))
        return np.column_stack([rows[:, 0] + 1.7e9, rows[:, 1:]])

    finds(changed(commands=disorder, poses=disorder), fit(SAMPLED).dynamics, within=0.001)


def test_a_log_may_begin_and_end_in_motion():
    finds(changed(commands=lambda rows: rows[(rows[:, 0] > 10.3) & (rows[:, 0] < 45)]), within=0.02)


def test_short_gaps_and_jumps_are_left_out():
    poses = without(LOG.poses, 20, 21.5)
    poses[100, 1:] = 0
    poses[500:, 1] += 2
    result = finds(MotionLog(without(SAMPLED.commands, 30, 31.9), poses))
    assert ["gaps" in result.notes[0], "(3 in all)" in result.notes[1]] == [True, True]


def test_a_sender_may_fall_silent_after_a_stop():
    commands = np.vstack([without(LOG.commands, 20, 30), [20, 0, 0]])
    commands = commands[commands[:, 0].argsort()]
    poses = without(log_of(commands=commands).poses, 24, 28)
    finds(MotionLog(without(sampled(commands), 20.01, 30), poses), within=0.02)


def test_a_part_of_a_log_avoids_a_long_gap():
    assert finds(changed(poses=lambda rows: without(rows, 5, 10)), within=0.02, start=12).seconds < 48


def test_an_axis_that_was_not_driven_is_left_out_and_named():
    result = finds(log_of(commands=random_commands(0, turn_rate=0)), {"delay": 0.12, "speed": PLAIN["speed"]}, 0.03)
    assert kinds(result) == {("not_driven", "turn")}


def test_slow_waves_tell_only_the_sum_of_delay_and_lag():
    result = fit(log_of(commands=WAVES, noise=0.03))
    assert ("delay_or_lag", "turn.lag") in kinds(result)
    assert result.dynamics["delay"] + result.dynamics["turn"]["lag"] == pytest.approx(0.27, abs=0.05)


def test_a_steady_command_tells_only_the_gain():
    commands = np.column_stack([TIMES, np.full((len(TIMES), 2), 0.3)])
    result = finds(log_of(commands=commands), {"speed": {"gain": 0.9}, "turn": {"gain": 1.1}}, start=10)
    assert kinds(result) == {("uncertain", "speed.lag"), ("uncertain", "turn.lag")}


def test_a_body_that_the_model_does_not_describe_is_a_poor_fit():
    result = fit(log_of(wander=0.5))
    assert result.poor
    assert ("poor_fit", "speed") in kinds(result)


def test_a_gain_far_from_one_is_pointed_out():
    assert kinds(fit(changed(commands=lambda rows: rows / [1, 2, 1]))) == {("odd_gain", "speed.gain")}


def scaled(commands=1, poses=1, log=SAMPLED):
    return changed(log, lambda rows: rows * commands, lambda rows: rows * poses)


DEGREES = math.degrees(1)
BAD_LOGS = {
    "no commands": (scaled([1, 0, 0], [1, 0, 0, 0]), "no motion"),
    "frozen poses": (scaled(poses=[1, 0, 0, 0]), "next to no motion"),
    "only noise": (changed(poses=lambda _: log_of(commands=np.zeros((1, 3))).poses), "next to no motion"),
    "gap in poses": (changed(poses=lambda rows: without(rows, 20, 25)), "gap of 5.* s in the poses, from 19.8"),
    "gap in commands": (changed(commands=lambda rows: without(rows, 20, 25)), "gap of 5.1 s in the commands"),
    "gap in waves": (changed(log_of(commands=WAVES), lambda rows: without(rows, 20, 25)), "gap of 5.1 s"),
    "two clocks": (changed(poses=lambda rows: np.add(rows, [1.7e9, 0, 0, 0])), "do not overlap"),
    "little overlap": (changed(poses=lambda rows: np.add(rows, [61, 0, 0, 0])), "overlap"),
    "few poses": (changed(poses=lambda rows: rows[:5]), "only 5"),
    "ms": (scaled([1000, 1, 1], [1000, 1, 1, 1]), "milliseconds"),
    "commands in ms": (scaled([1000, 1, 1]), "milliseconds"),
    "changes in ms": (scaled([1000, 1, 1], log=LOG), "milliseconds"),
    "unix ms": (changed(poses=lambda rows: np.add(rows, [1.7e12, 0, 0, 0])), "not seconds"),
    "mm": (scaled(poses=[1, 1000, 1000, 1]), "millimetres"),
    "cm": (scaled(poses=[1, 100, 100, 1]), "centimetres"),
    "inches": (scaled(poses=[1, 39.37, 39.37, 1]), "unit of x and y"),
    "gain of 5": (scaled(poses=[1, 5, 5, 1]), "over 3 times"),
    "degrees": (scaled(poses=[1, 1, 1, DEGREES]), "unit degrees"),
    "mm/s": (scaled([1, 1000, 1]), "mm/s"),
    "slow cm/s": (scaled([1, 50, 1]), "cm/s"),
    "deg/s": (scaled([1, 1, DEGREES]), "degrees per second"),
    "all in degrees": (scaled([1, 1, DEGREES], [1, 1, 1, DEGREES]), "degrees"),
    "clockwise": (scaled([1, 1, -1]), "anticlockwise"),
    "backwards": (scaled([1, -1, 1]), "180 degrees to its heading"),
    "heading from north": (changed(poses=lambda rows: rows - [0, 0, 0, math.pi / 2]), "90 degrees to its heading"),
    "two robots": (changed(poses=lambda rows: np.vstack([rows, np.add(rows, [0, 1, 0, 0])])), "one robot"),
    "infinite": (changed(poses=lambda rows: np.vstack([rows, [70, math.inf, 0, 0]])), "too large"),
}


@pytest.mark.parametrize(("log", "cause"), BAD_LOGS.values(), ids=BAD_LOGS)
def test_a_bad_log_is_refused_with_the_cause(log, cause):
    with pytest.raises(InputError, match=cause):
        fit(log)


def test_a_heading_that_is_not_wrapped_is_not_taken_for_degrees():
    finds(changed(poses=lambda rows: np.column_stack([rows[:, :3], np.unwrap(rows[:, 3]) + 4 * math.tau])))


@pytest.mark.parametrize(("offset", "lever", "words"), [(0.45, 0, "0.45 rad to the left"), (-0.3, 0.2, "to the right")])
def test_a_steady_offset_of_the_heading_is_taken_out(offset, lever, words):
    result = finds(MotionLog(LOG.commands, marked(LOG.poses, offset, lever)))
    assert words in result.notes[0]


def marked(poses, offset=0.0, lever=0.0):
    """As seen by a marker that is set askew, and ahead of the axle."""
    t, x, y, heading = poses.T
    return np.column_stack([t, x + lever * np.cos(heading), y + lever * np.sin(heading), heading + offset])


def test_a_marker_ahead_of_the_axle_is_no_offset_of_the_heading():
    log = log_of(commands=np.abs(LOG.commands), noise=0.003)
    assert finds(MotionLog(log.commands, marked(log.poses, lever=0.2))).notes == ()


def test_an_offset_that_a_circle_cannot_tell_is_named():
    log = log_of(commands=np.column_stack([TIMES, np.full((len(TIMES), 2), 0.3)]))
    assert "8% too low" in fit(MotionLog(log.commands, marked(log.poses, 0.4)), start=10).notes[0]


@pytest.mark.parametrize(
    ("shift", "cause"),
    [(-0.2, r"0\.0[789] s before"), (-0.62, r"0\.(49|5[01]) s before"), (-4.12, "s before"), (3, "s after")],
)
def test_poses_on_another_clock_are_refused_with_the_offset(shift, cause):
    with pytest.raises(InputError, match=cause):
        fit(changed(LOG, poses=lambda rows: np.add(rows, [shift, 0, 0, 0])))


def steady(dynamics=PLAIN, **options):
    """With 25 poses a second, rounded as in a table, so that a body at rest repeats its pose."""
    return changed(log_of(dynamics, intervals=(0.04, 0.04), **options), poses=lambda rows: rows.round(4))


def held(log, rows):
    return changed(
        log, poses=lambda poses: np.column_stack([poses[:, 0], poses[np.arange(len(poses)) // rows * rows, 1:]])
    )


@pytest.mark.parametrize("rows", [2, 8])
def test_rows_that_repeat_an_old_pose_are_left_out(rows):
    [note] = finds(held(steady(noise=0.003), rows)).notes
    assert "repeat an old pose" in note


def test_a_tracker_that_freezes_leaves_a_gap():
    log = steady(noise=0.003)
    for first in range(100, 1400, 200):
        log.poses[first : first + 20, 1:] = log.poses[first, 1:]
    assert "repeat an old pose" in finds(log).notes[0]


@pytest.mark.parametrize("rows", [1, 5])
def test_a_body_that_really_stands_keeps_its_repeats(rows):
    dynamics = PLAIN | {"speed": {"lag": 0.1, "gain": 0.9, "dead_band": 0.15}}
    speeds = np.resize([0, 0.4, 0.1, -0.3, -0.1, 0.2], 15)
    log = steady(dynamics, commands=np.column_stack([np.arange(0, 60, 4), speeds, 0 * speeds]), noise=0)
    result = finds(held(log, rows), {"delay": 0.12, "speed": dynamics["speed"]})
    assert len(result.notes) == (rows > 1)


def test_a_pose_that_is_held_for_over_a_second_is_refused():
    with pytest.raises(InputError, match=r"repeat each pose for 1\.6 s"):
        fit(held(steady(), 40))


def test_the_error_of_a_nearly_exact_fit_is_small():
    """The half of the log that lacks its first moments must not make up the speed before them."""
    log = log_of(seconds=14, noise=0, wander=0.002)
    assert all(error.fitted < 0.002 for error in fit(log).error.values())


def test_the_create_of_mrclam(reference_data):
    """An independent fit gave 0.08 s, 0.13 s and 0.95 for the turn, and errors of 0.079 and 0.048 rad/s."""
    folder = reference_data / "motion" / "mrclam"
    result = fit(read_tables(folder / "Robot1_Odometry.dat", folder / "Robot1_Groundtruth.dat"))
    delay, turn = result.dynamics["delay"], result.dynamics["turn"]
    assert turn == {"lag": pytest.approx(0.13, abs=0.04), "gain": pytest.approx(0.95, abs=0.02)}
    assert (delay, delay + turn["lag"]) == (pytest.approx(0.08, abs=0.04), pytest.approx(0.21, abs=0.02))
    assert (result.error["turn"].ideal, result.error["turn"].fitted) == pytest.approx((0.079, 0.048), abs=0.006)
    assert kinds(result) == {("slow", "speed")}


def test_the_racing_car_of_f1tenth_is_a_poor_fit(reference_data):
    commands, odometry = (
        np.loadtxt(reference_data / "motion" / "f1tenth" / name, delimiter=",", skiprows=1).T
        for name in ("commandData.csv", "odomData.csv")
    )
    _, seconds, nanoseconds, speed, steering = commands
    turn_rate = speed * np.tan(steering) / 0.33  # the wheelbase of such a car
    commands = np.column_stack([seconds + nanoseconds / 1e9, speed, turn_rate])
    _, seconds, nanoseconds, *_, x, y, _, _, qz, qw = odometry
    poses = np.column_stack([seconds + nanoseconds / 1e9, x, y, 2 * np.arctan2(qz, qw)])
    result = fit(MotionLog(commands, poses))
    assert result.dynamics["speed"] == {"lag": pytest.approx(0.33, abs=0.05), "gain": pytest.approx(0.98, abs=0.03)}
    assert result.error["speed"].fitted == pytest.approx(0.75, abs=0.05)
    assert ("poor_fit", "speed") in kinds(result)
