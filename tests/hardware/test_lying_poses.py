"""A robot whose poses are wrong is stopped, and one that is only sluggish and noisy is not."""

import math

import numpy as np
import pytest

from hil.hardware import calls
from hil.hardware.links import Closed, Opened
from tests.hardware.robots import (
    JSON_ROBOT,
    ODOMETRY_ROBOT,
    SLUGGISH,
    TAG,
    Body,
    JsonRobot,
    OdometryRobot,
    Tag,
    blind,
    rover,
)
from tests.support import thorough

IRREGULAR = {"intervals": (0.03, 0.3), "noise": 0.06}
ROUND_A_WALL = {"walls": [[[4, 3], [4, 10]], [[7, 0], [7, 4.4]], [[7, 5.6], [7, 10]]], "duration": "60s"}
FENCED = JSON_ROBOT | {"limits": {"geofence": [[0, 0], [4, 10]]}}


def stop_time(loop, *peers):
    """When the gate stopped the robot. The run goes on to its end."""
    return min([now for now in loop.steps(*peers) if loop.agent.disarm_reason], default=None)


def frozen_from(t):
    return lambda body, now: body.pose_at(t) if now > t else None


def lagging_from(t, rate):
    return lambda body, now: body.pose_at(now - rate * (now - t)) if now > t else None


@pytest.mark.parametrize("seed", [0, 1, 2, *thorough(range(3, 40))])
def test_a_sluggish_noisy_robot_runs_untroubled(loop_of, seed):
    checks = [{"reaches": {"agent": "rover", "point": [9, 5]}}]
    loop = loop_of({"rover": JSON_ROBOT}, rover(goal=[9, 5]), checks=checks, **ROUND_A_WALL)
    result = loop.run(JsonRobot(Body(1, 5, **SLUGGISH), seed=seed, **IRREGULAR))
    assert (result.verdict, loop.agent.disarm_reason, loop.agent.devices[0].driver.errors) == ("pass", None, 0)


@pytest.mark.parametrize("seed", [0, 1, *thorough(range(2, 20))])
@pytest.mark.parametrize("body", [{}, SLUGGISH, {"gain": 1.2, "turn_gain": 0.5, "lag": 0.2}])
def test_no_way_of_driving_an_honest_robot_is_taken_for_a_lie(loop_of, body, seed):
    draw = np.random.default_rng(seed)
    times = draw.exponential(1.2, 40).cumsum()
    legs = [
        (t - times[0], (draw.choice([-0.5, 0, 0.03, 0.2, 0.5, 0.5]), draw.choice([-1.5, 0, 0, 0.4]))) for t in times
    ]
    loop = loop_of({"rover": JSON_ROBOT}, blind(*legs, x=50, y=50), size=(100, 100), duration="40s")
    loop.run(JsonRobot(Body(50, 50, **body), seed=seed, **(IRREGULAR if seed % 2 else {})))
    assert loop.agent.disarm_reason is None


@pytest.mark.parametrize("options", [{}, IRREGULAR], ids=["exact", "noisy"])
@pytest.mark.parametrize(("body", "frozen_at", "latest"), [({}, 3, 4.3), (SLUGGISH, 3, 4.3), ({}, 0.01, 1.8)])
def test_a_pose_that_freezes_while_its_stamp_advances(loop_of, options, body, frozen_at, latest):
    loop = loop_of({"rover": JSON_ROBOT}, blind(), duration="6s")
    assert frozen_at < stop_time(loop, JsonRobot(Body(1, 5, **body), frozen_from(frozen_at), **options)) < latest
    result = loop.result()
    assert (result.verdict, result.problem_details[0].kind) == ("invalid", "device_stopped")
    assert "its pose is frozen" in result.problems[0]


@pytest.mark.parametrize("since", [0.01, 2, 4, 4.8])
@pytest.mark.parametrize("rate", [0.4, 0.5, 0.8, 1])
def test_poses_that_lag_ever_more_do_not_take_it_far_out_of_its_fence(loop_of, rate, since):
    loop = loop_of({"rover": FENCED}, blind(), duration="12s")
    result = loop.run(robot := JsonRobot(Body(1, 5), lagging_from(since, rate)))
    assert result.verdict in ("invalid", "fail")
    assert robot.body.x + 0.25 < 4 + 0.275 + 0.5  # its stopping distance, and a second's travel


@pytest.mark.parametrize(
    ("errors", "drive", "cause"),
    [
        ({"scale": -1, "turn_scale": -1}, (0.5, 0), "wired backwards"),
        ({"turn_scale": -1}, (0.3, 0.8), "left and right are swapped"),
        ({"scale": 4, "turn_scale": 4}, (0.3, 0), "`ticks_per_rev` is wrong"),
        ({"scale": 0.25, "turn_scale": 0.25}, (0.3, 0), "a scale is wrong"),
        ({"scale": 0, "turn_scale": 0}, (0, 1.0), "frozen"),
    ],
)
def test_encoders_that_are_miswired(loop_of, errors, drive, cause):
    loop = loop_of({"rover": ODOMETRY_ROBOT}, blind((0, drive), x=5), duration="6s")
    assert stop_time(loop, OdometryRobot(Body(5, 5), **errors)) < (2.5 if drive[0] else 4)
    assert cause in loop.agent.disarm_reason


def test_a_robot_that_is_moved_while_disarmed_can_be_armed_again(loop_of):
    loop = loop_of({"rover": JSON_ROBOT}, blind(), duration="8s")
    for now in loop.steps(robot := JsonRobot(Body(1, 5))):
        if now == 2:
            loop.call(calls.ApplyOrder("rover", "disarm", now, loop.t_ns))
        robot.body.y += 0.02 * (3 < now < 4)
        if now == 4.2:
            loop.arm()
    assert (loop.agent.disarm_reason, robot.body.x > 3) == (None, True)


@pytest.mark.parametrize("glitch", [(9, 5, 0), (0, 0, 0)])
def test_one_impossible_pose_is_dropped_and_counted(loop_of, glitch):
    checks = [{"reaches": {"agent": "rover", "point": glitch[:2]}}, {"speed": {"agent": "rover", "at_most": 0.55}}]
    loop = loop_of({"rover": JSON_ROBOT}, blind(), duration="4s", checks=checks)
    result = loop.run(JsonRobot(Body(1, 5), lambda body, now: glitch if 2 <= now < 2.04 else None))
    assert (result.verdict, [check.passed for check in result.checks]) == ("fail", [False, True])
    assert (loop.agent.disarm_reason, loop.agent.devices[0].driver.errors) == (None, 1)


@pytest.mark.parametrize("wrong", [(0, 0, 0), (6, 6, 0)])
@pytest.mark.parametrize("commanded", [True, False])
def test_a_run_of_impossible_poses_is_a_loss_however_long_it_lasts(loop_of, commanded, wrong):
    checks = [{"reaches": {"agent": "rover", "point": wrong[:2]}}]
    loop = loop_of({"rover": JSON_ROBOT | {"commanded": commanded}}, rover(goal=[1, 9]), checks=checks)
    result = loop.run(JsonRobot(Body(1, 5), lambda body, now: wrong if now > 1 else None))
    assert (result.verdict, result.checks[0].passed) == ("invalid", False)
    assert "its poses have jumped" in loop.agent.device_hazard(loop.now)


def test_a_tracked_body_that_really_is_fast_is_believed(loop_of):
    checks = [{"speed": {"agent": "rover", "at_most": 1}}]
    loop = loop_of({"rover": JSON_ROBOT | {"commanded": False}}, rover(), size=(200, 10), checks=checks)
    body = Body(1, 5)
    body.command(15, 0, 0)
    [speed] = loop.run(JsonRobot(body, intervals=(0.2, 0.2))).checks
    assert (speed.passed, speed.value) == (False, pytest.approx(15, rel=0.01))
    assert loop.agent.devices[0].driver.errors == 1


def unplug_between(loop, now, base, start, end):
    if now == start:
        base.is_silent = True
        loop.receive(0, Closed("unplugged"))
    elif now == end:
        base.body.command(0, 0, now)
        base.is_silent, base.counted = False, [0.0, 0.0, 0.0]
        loop.receive(0, Opened())


def test_a_pose_that_is_lost_stays_lost_until_the_user_states_it(loop_of):
    loop, base = loop_of({"rover": ODOMETRY_ROBOT}, blind(), duration="23s"), OdometryRobot(Body(1, 5))
    for now in loop.steps(base):
        unplug_between(loop, now, base, 2, 3.5)
        if now == 20:
            loop.arm()
            assert not loop.agent.devices[0].gate.armed
            assert "its pose is lost" in loop.agent.hazard(now)
            assert loop.measured()[-1].stamp_ns <= 2e9
            assert loop.host.lost_device(now) is None
            loop.call(calls.Place("rover", (base.body.x, base.body.y, 0.0)))
        elif now == 20.2:
            loop.arm()
    assert loop.agent.disarm_reason is None
    assert loop.agent.localizer.pose[0] == pytest.approx(base.body.x, abs=0.03)


def test_a_fix_finds_a_lost_pose(loop_of):
    loop = loop_of({"rover": [ODOMETRY_ROBOT, TAG]}, blind(), duration="5s")
    base = OdometryRobot(body := Body(1, 5))
    for now in loop.steps(base, Tag(body, intervals=(0.1, 0.1), noise=0.02)):
        unplug_between(loop, now, base, 2, 3.5)
    assert loop.agent.hazard(loop.now) is None
    assert loop.agent.localizer.pose[0] == pytest.approx(body.x, abs=0.05)


def test_a_parked_robot_keeps_its_pose_through_an_unplugging(loop_of):
    loop = loop_of({"rover": ODOMETRY_ROBOT}, blind((0, (0.5, 0)), (1, (0, 0))), duration="6s")
    for now in loop.steps(base := OdometryRobot(Body(1, 5))):
        unplug_between(loop, now, base, 4, 5)
    assert loop.agent.hazard(loop.now) is None
    assert loop.agent.localizer.pose[0] == pytest.approx(base.body.x, abs=0.01)


def length_of(points):
    return np.linalg.norm(np.diff(points, axis=0), axis=1).sum()


@pytest.mark.parametrize("seed", [0, 1, *thorough(range(2, 20))])
@pytest.mark.parametrize("scale", [1.0, 1.05])
def test_with_6_cm_of_uwb_noise_the_speed_and_the_path_are_true(loop_of, scale, seed):
    checks = [{"speed": {"agent": "rover", "at_most": 2}}]
    devices = {"rover": [ODOMETRY_ROBOT | {"limits": {"speed": 0.9}}, TAG]}
    loop = loop_of(devices, rover(goal=[9, 9], max_speed=0.9), checks=checks, **ROUND_A_WALL)
    body = Body(1, 5, lag=0.1)
    result = loop.run(OdometryRobot(body, scale, 1.02), Tag(body, intervals=(0.1, 0.1), noise=0.06, seed=seed))
    truth = np.array(body.path)
    assert (result.verdict, result.checks[0].value) == ("pass", pytest.approx(truth[:, 4].max(), rel=0.15))
    judged = [frame.motion[0, :2] for frame in loop.measured()]
    assert length_of(judged) == pytest.approx(length_of(truth[:, 1:3]), rel=0.03)


@pytest.mark.parametrize("seed", [0, 1, *thorough(range(2, 20))])
@pytest.mark.parametrize("speed", [0.5, 0.9])
def test_the_top_speed_is_true_by_a_noisy_tag_alone(loop_of, speed, seed):
    loop = loop_of(
        {"rover": TAG}, rover(), size=(30, 10), duration="30s", checks=[{"speed": {"agent": "rover", "at_most": 2}}]
    )
    body = Body(1, 5, lag=0.3)
    tag = Tag(body, intervals=(0.1, 0.1), noise=0.06, seed=seed)
    for now in loop.steps(tag):
        body.command(speed * (2 < now < 24), 0.3 * math.cos(now) * (now < 24), now)
        body.move(now)
    assert loop.result().checks[0].value == pytest.approx(speed, rel=0.15)


@pytest.mark.parametrize(("body", "judged"), [("drone", 0.5), ("differential", 0.0)])
def test_a_measured_height_counts_for_a_body_that_flies(loop_of, body, judged):
    agent = rover(body=body, z=3 if body == "drone" else 0)
    loop = loop_of({"rover": JSON_ROBOT | {"commanded": False}}, agent, duration="1s")
    loop.run(JsonRobot(Body(1, 5), more={"z": 0.5}))
    assert loop.measured()[-1].motion[0, 2] == judged


@pytest.mark.parametrize("fault", [{"bias": {"agent": "rover", "x": -0.9}}, {"freeze": {"agent": "rover", "at": "1s"}}])
def test_an_injected_fault_misleads_the_mind_but_not_the_fence_or_the_checks(loop_of, fault):
    checks = [{"reaches": {"agent": "rover", "point": [3.2, 5], "within": "10s"}}]
    loop = loop_of({"rover": FENCED}, rover(goal=[3, 5]), faults=[fault], checks=checks)
    result = loop.run(robot := JsonRobot(Body(1, 5)))
    assert {check.name: check.passed for check in result.checks} == {"reaches:rover": True, "geofence:rover": False}
    assert 3.2 < robot.body.x < 3.75
    assert loop.measured()[-1].motion[0, 0] == pytest.approx(robot.body.x)


def test_exact_poses_that_come_seldom_are_not_taken_for_noise(loop_of):
    legs = [(0, (0, 0)), (1, (0.5, 0)), (2.9, (0, 1)), (4, (0.2, 0)), (5, (0, 0))]
    checks = [{"speed": {"agent": "rover", "at_most": 0.3}}]
    loop = loop_of({"rover": JSON_ROBOT}, blind(*legs), duration="7s", checks=checks)
    [speed] = loop.run(JsonRobot(Body(1, 5), intervals=(0.7, 0.7))).checks
    assert speed.value == pytest.approx(0.5, rel=0.15)
