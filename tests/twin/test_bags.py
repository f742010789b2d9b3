"""`hil fit` on ROS bags of a made-up body whose dynamics are known."""

import json
import math
import re
import sys

import numpy as np
import pytest

from tests.bags import (
    EPOCH,
    odometry,
    pose_stamped,
    pose_with_covariance,
    restamped,
    tf,
    transform_stamped,
    twist,
    twist_stamped,
    write_bag,
)
from tests.record.support import command
from tests.support import ROOT
from tests.twin.logs import PLAIN, flat, log_of, random_commands, sampled

SECONDS = 30
CHANGES = random_commands(0, SECONDS)
STREAM = sampled(CHANGES, 0.1, SECONDS)
POSES = log_of(seconds=SECONDS, noise=0.002).poses


def commands(message=twist, rows=STREAM, **keys):
    return [message(*row, **keys) for row in rows.tolist()]


def poses(message=odometry, rows=POSES, **keys):
    return [message(*row, **keys) for row in rows.tolist()]


def late(messages, latency):
    """Most come within 40 ms more, and all in their order."""
    extra = np.random.default_rng(0).exponential(0.015, len(messages))
    times = np.maximum.accumulate([each.received + latency for each in messages] + extra)
    return [each._replace(received=t) for each, t in zip(messages, times + np.arange(len(times)) * 1e-8, strict=True)]


def on_clock(messages, clock):
    return [restamped(each, clock(each.received)) for each in messages]


def fitted(bag, *options):
    done = command("fit", bag, "--json", *options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def is_right(fit, **changes):
    return not fit["poor"] and flat(fit["dynamics"]) == pytest.approx(flat(PLAIN | changes), abs=0.015)


def says(fit, pattern):
    return any(re.search(pattern, note) for note in fit["notes"])


def assert_refused(bag, options, complaint):
    done = command("fit", bag, *options)
    assert done.returncode == 2
    assert re.search(complaint, done.stderr), done.stderr


@pytest.mark.parametrize(
    ("storage", "told", "seen", "is_odometry"),
    [
        ("ros1", twist, odometry, True),
        ("ros1", twist_stamped, transform_stamped, False),
        ("mcap", twist_stamped, pose_stamped, False),
        ("mcap", twist, tf, True),
        ("sqlite3", twist, pose_with_covariance, False),
    ],
)
def test_the_dynamics_are_found_again(storage, told, seen, is_odometry):
    fit = fitted(write_bag("b", commands(told) + late(poses(seen), 0.03), storage))
    assert is_right(fit), fit
    assert says(fit, "cannot show slip") == is_odometry
    assert not says(fit, "fall silent")


def test_a_robots_usual_bag_needs_no_option():
    others = [*poses(tf), tf(0, 0, 0, parent="base_link", child="wheel"), pose_stamped(1, 9, 9, topic="/goal_pose")]
    write_bag("b", [*commands(), *poses(), *others, twist_stamped(1, 0, 0, topic="/tracker/twist")])
    fit = fitted("b/b.mcap")
    assert is_right(fit)
    assert says(fit, "those of /cmd_vel, and the poses those of /odom")


def test_odometry_hides_slip_that_a_tracker_and_the_localisation_show():
    slipping = {"speed": {"lag": 0.3, "gain": 0.72}}
    truth = log_of(PLAIN | slipping, seconds=SECONDS, noise=0.002).poses
    corrections = [
        tf(t, x - ox, y - oy, parent="map", child="odom")
        for (t, x, y, _), (_, ox, oy, _) in zip(truth.tolist(), POSES.tolist(), strict=True)
    ]
    bag = write_bag("b", commands() + corrections + poses(tf) + poses() + poses(pose_stamped, truth))
    assert_refused(bag, [], "Choose with --poses.*/odom, /pose.*odom, base_link")
    for options in (["/odom"], ["base_link", "--fixed-frame", "odom"]):
        fit = fitted(bag, "--poses", *options)
        assert (is_right(fit), says(fit, "slip")) == (True, True)
    for options in (["/pose"], ["base_link"], ["/odom", "--fixed-frame", "map"]):
        fit = fitted(bag, "--poses", *options)
        assert (is_right(fit, **slipping), says(fit, "slip")) == (True, False)


def test_several_topics_of_commands():
    bag = write_bag("b", commands() + commands(rows=STREAM * [1, 2, 2], topic="/cmd_vel_nav") + poses())
    assert_refused(bag, [], "--commands: /cmd_vel, /cmd_vel_nav")
    assert_refused(bag, ["--commands", "/odom"], "no topic with a Twist.*Choose from: /cmd_vel")
    assert is_right(fitted(bag, "--commands", "cmd_vel"))
    assert not is_right(fitted(bag, "--commands", "/cmd_vel_nav"))


@pytest.mark.parametrize(
    ("clock", "note"),
    [
        (lambda t: t + 0.06, "0.06. s before their stamps"),
        (lambda t: t - 3, "3.00. s after their stamps"),
        (lambda t: t - EPOCH + 50, "after their stamps"),
        (lambda t: None, "stamps of /odom are zero"),
        (lambda t: t + 40 * (t > 12), "zero, repeat or jump"),
    ],
)
def test_poses_on_another_clock_than_the_recorders(clock, note):
    fit = fitted(write_bag("b", commands() + on_clock(poses(), clock)))
    assert is_right(fit), fit
    assert says(fit, note), fit


def test_a_simulator_that_is_slower_than_the_recorders_clock():
    messages = commands() + on_clock(poses(), lambda t: t - EPOCH)
    fit = fitted(write_bag("b", [each._replace(received=each.received / 0.6) for each in messages]))
    assert is_right(fit), fit


def test_stamped_commands_share_the_robots_clock_or_have_no_stamps():
    told = commands(twist_stamped)
    seen = late(on_clock(poses(), lambda t: t + 500), 0.02)
    assert is_right(fitted(write_bag("shared", late(on_clock(told, lambda t: t + 500), 0.06) + seen)))
    assert is_right(fitted(write_bag("zero", on_clock(told, lambda t: None) + late(poses(), 0.02))))


def test_late_poses_cannot_be_told_from_a_clock_that_is_behind():
    slow = write_bag("slow", commands() + late(poses(), 0.3))
    behind = write_bag("behind", commands() + on_clock(poses(), lambda t: t - 0.3))
    for bag in (slow, behind):
        assert_refused(bag, [], r"0\.30. s after their stamps.*--stamps keep.*--stamps shift")
    assert is_right(fitted(slow, "--stamps", "keep"))
    assert is_right(fitted(slow, "--stamps", "shift"), delay=0.42)
    assert is_right(fitted(behind, "--stamps", "shift"))


def test_a_clock_that_drifts_beyond_the_usual_latency():
    bag = write_bag("b", commands() + on_clock(poses(), lambda t: t - 0.005 * t))
    assert_refused(bag, [], r"0\.07. s after their stamps.*ranges from 0\.01. to 0\.13. s.*--stamps shift")
    assert is_right(fitted(bag, "--stamps", "shift"))


def test_stamped_commands_that_seem_slower_than_the_poses():
    bag = write_bag("b", on_clock(commands(twist_stamped), lambda t: t - 0.08) + poses())
    assert says(fitted(bag), "0.080 s before their stamps.*latency of the commands, so it is part of `delay`")
    assert is_right(fitted(bag, "--stamps", "shift"))


def test_poses_with_y_up():
    seen = []
    for t, x, y, heading in POSES.tolist():
        sent = pose_stamped(t, x, 0.2, frame="tracker", z=-y)
        sent.fields["pose"]["orientation"] = {"y": math.sin(heading / 2), "w": math.cos(heading / 2)}
        seen.append(sent)
    upright = tf(0, 0, 0, parent="map", child="tracker", topic="/tf_static")
    upright.fields["transforms"][0]["transform"]["rotation"] = {"x": math.sqrt(0.5), "w": math.sqrt(0.5)}
    bag = write_bag("b", [*commands(), *seen, upright])
    assert_refused(bag, [], "as if y were the height.*--fixed-frame")
    assert is_right(fitted(bag, "--fixed-frame", "map"))


def keyboard(timeout):
    """A bag of a sender that falls silent, with no stop, after repeating each command for 0.3 s."""
    sent = np.vstack([[t + repeat, *values] for t, *values in CHANGES[::2].tolist() for repeat in (0, 0.1, 0.2, 0.3)])
    is_silent = np.diff(sent[:, 0], append=SECONDS) > timeout
    obeyed = np.vstack([sent, sent[is_silent] * [1, 0, 0] + [min(timeout, SECONDS), 0, 0]])
    log = log_of(commands=obeyed[obeyed[:, 0].argsort()], seconds=SECONDS, noise=0.002)
    return write_bag("b", commands(rows=sent) + poses(rows=log.poses))


@pytest.mark.parametrize("timeout", [0.2, 0.5, 0.6, 1.5])
def test_a_base_that_stops_when_commands_fall_silent(timeout):
    bag = keyboard(timeout)
    fit = fitted(bag)
    assert is_right(fit), fit
    assert says(fit, f"stops by itself after {timeout} s"), fit


def test_the_timeout_can_be_given():
    bag = keyboard(0.5)
    assert is_right(fitted(bag, "--command-timeout", "500ms"))
    assert not is_right(fitted(bag, "--command-timeout", "1s"))


def test_a_base_that_keeps_its_last_command():
    bag = keyboard(math.inf)
    fit = fitted(bag)
    assert (is_right(fit), says(fit, "keeps its last command")) == (True, True)
    assert is_right(fitted(bag, "--command-timeout", "never"))


def test_one_silence_at_the_end_of_a_stream():
    stream = STREAM[STREAM[:, 0] < 20]
    obeyed = np.vstack([stream, [stream[-1, 0] + 0.5, 0, 0]])
    rows = log_of(commands=obeyed, seconds=SECONDS, noise=0.002).poses
    fit = fitted(write_bag("b", commands(rows=stream) + poses(rows=rows)))
    assert (is_right(fit), says(fit, "stops by itself after 0.[45]")) == (True, True), fit


def test_malformed_messages_are_counted_and_dropped():
    bad = [twist(5.05, math.nan, 0), twist(6.05, 0, 0)._replace(fields=b"\0\1\0\0"), odometry(7, math.inf, 0)]
    fit = fitted(write_bag("b", commands() + poses() + bad))
    assert is_right(fit)
    assert says(fit, r"/cmd_vel were left out \(2 in all\)")
    assert says(fit, r"/odom were left out \(1 in all\)")


@pytest.mark.parametrize(
    ("messages", "options", "complaint"),
    [
        ([odometry(0, 0, 0)], [], r"no commands.*cmd_vel.*/odom \(Odometry\)"),
        ([twist(0, 0, 0)], [], "no poses"),
        ([twist(0, 0, 0), odometry(0, 0, 0)], [], "there is only 1 time in"),
        ([twist(0, 1, 0), odometry(9, 0, 0)], [], "there is only 1 time in"),
        ([twist(0, 0, 0), odometry(0, 0, 0)], ["--poses", "base_link"], "no frame.*topics /odom"),
        ([twist(0, 0, 0), tf(0, 0, 0, child="a"), tf(0, 0, 0, child="b")], [], "several bodies.*--poses.*a, b"),
        ([twist(0, 0, 0), transform_stamped(0, 0, 0), transform_stamped(0, 0, 0, child="b")], [], "'hat', 'b'"),
        ([], ["--agent", "rover"], "--agent is for a recording"),
        ([], ["--command-timeout", "0"], "give `never`"),
        ([], ["--command-timeout", "soon"], "--command-timeout: "),
    ],
)
def test_bad_input(messages, options, complaint):
    assert_refused(write_bag("b", messages), options, complaint)


def test_a_recording_is_not_taken_for_a_bag():
    recording = ROOT / "tests" / "compatibility" / "0.1.0" / "run.mcap"
    assert_refused(recording, [], "no command that left the gate")
    assert_refused(recording, ["--stamps", "keep"], "are for a ROS bag")


def test_without_the_extra(monkeypatch):
    bag = write_bag("b", [])
    monkeypatch.setitem(sys.modules, "rosbags", None)
    assert_refused(bag, [], "needs the extra `ros2`")
