"""Odometry and position fixes go wrong by as much as their settings say."""

import math

import numpy as np
import pytest

from tests.support import Simulated, room


def readings(write, sensor, keys, count=1, duration="4s", **more):
    """[time, agent, key]"""
    entry = {"id": "a", "kind": "agent", "count": count, "area": [[1, 1], [49, 49]], "sensors": [sensor], **more}
    result = Simulated(write("s.yaml", room(entry, size=(50, 50), duration=duration)))
    values = np.array([[message.body[key] for key in keys] for message in result.messages])
    return values.reshape(-1, count, len(keys)), result


def test_perfect_odometry_follows_the_body(write, mind):
    sensor = {"type": "odometry", "drift": 0, "heading_drift": 0, "period": "0.1s"}
    keys = ["x", "y", "heading", "v", "w"]
    values, result = readings(write, sensor, keys, kind="robot", heading=2, mind=mind("me.drive(-0.4, 0.8)"))
    assert values[-1, 0] == pytest.approx([*result.path("a-0")[-2, [1, 2, 4]], -0.4, 0.8], abs=1e-3)


def test_odometry_that_veers_bends_a_straight_line(write, mind):
    sensor = {"type": "odometry", "drift": 0, "heading_drift": 0, "veer": 0.1, "scale_error": 0.05}
    values, _ = readings(write, sensor, ["x", "y", "heading"], duration="4.1s", mind=mind("me.move(1, 0)"))
    arc = [10.5 * math.sin(0.4), 10.5 * (1 - math.cos(0.4)), 0.4]
    assert (values[-1] - values[0])[0] == pytest.approx(arc, abs=0.025)


@pytest.mark.parametrize("period", ["0.5s", "2s"])
def test_odometry_drifts_with_the_root_of_the_way_at_any_period(write, mind, period):
    sensor = {"type": "odometry", "drift": 0.1, "heading_drift": 0.02, "period": period}
    values, _ = readings(write, sensor, ["x", "heading"], 300, mind=mind("me.move(2, 0)"), period="0.5s")
    assert (values[-1] - values[0]).std(axis=0) == pytest.approx(math.sqrt(7) * np.array([0.1, 0.02]), rel=0.12)


def test_a_fix_scatters_round_an_offset_that_wanders(write, mind):
    sensor = {"type": "position_fix", "noise": 0.3, "drift": 0.4, "drift_time": "4s"}
    values, result = readings(write, sensor, ["x", "y", "z", "deviation"], 400, mind=mind("pass"), period="2s")
    errors = values[..., :3] - result.scenario.entries[0].starts[:, :3]
    assert errors.std(axis=(1, 2)) == pytest.approx(values[:, 0, 3], rel=0.06)
    assert (errors[0] * errors[2]).mean() == pytest.approx(0.4**2 / math.e, abs=0.02)
