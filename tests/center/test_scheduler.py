import random

import pytest

from hil.center.load_policy import OverloadDetector, SpeedAdvisor
from hil.center.scheduler import Scheduler
from hil.core.time import MILLISECOND, SECOND
from hil.wire.host_protocol import Timing


@pytest.mark.parametrize("seed", range(10))
def test_no_command_moves_the_clock_back_or_takes_back_granted_time(seed):
    """A host that hears of each change 50 ms late must still be within what the new schedule allows."""
    draw, scheduler, latest_ns = random.Random(seed), Scheduler(1000 * SECOND, 1.0), -SECOND
    scheduler.start(0)
    for wall_ns in range(0, 20 * SECOND, 10 * MILLISECOND):
        old = scheduler.schedule
        match draw.randrange(40):
            case 0:
                scheduler.pause(wall_ns)
            case 1:
                scheduler.resume(wall_ns)
            case 2:
                scheduler.set_speed(wall_ns, draw.choice([0.5, 1, 8]))
            case 3 if scheduler.paused:
                scheduler.step(wall_ns, [20 * MILLISECOND])
        assert old.sim_at(wall_ns + 50 * MILLISECOND) <= scheduler.schedule.until_ns
        assert scheduler.schedule.sim_at(wall_ns) >= latest_ns
        assert scheduler.schedule.sim_at(wall_ns) - latest_ns <= 8 * 10 * MILLISECOND or latest_ns < 0
        latest_ns = scheduler.schedule.sim_at(wall_ns)


def report(speed, cost, timer_limit, noise):
    utilisation = speed * cost * noise
    missed = max(0.0, 1 - 1 / utilisation, 1 - timer_limit / speed)
    return Timing(
        seconds=0.5,
        ticks=round(1000 * (1 - missed)),
        missed_ticks=round(1000 * missed),
        utilisation=min(utilisation, 1),
    )


def test_auto_speed_settles_and_follows_the_load_both_ways():
    advisor, speed, draw = SpeedAdvisor(), 1.0, random.Random(1)
    for cost in (0.05, 0.2, 0.05):
        speeds = []
        for _ in range(300):
            speed = advisor.advise(
                speed, [report(speed, each, 1000, draw.uniform(0.95, 1.05)) for each in (cost, 0.01)]
            )
            speeds.append(speed)
        assert len(set(speeds[-100:])) == 1
        assert 0.55 < speeds[15] * cost < 0.85


def test_auto_speed_stays_under_a_limit_that_utilisation_does_not_show():
    advisor, speeds = SpeedAdvisor(), [1.0]
    for _ in range(300):
        speeds.append(advisor.advise(speeds[-1], [report(speeds[-1], 0.001, 20, 1)]))
    assert all(13 < speed < 25 for speed in speeds[30:])
    assert sum(speed > 20.5 for speed in speeds[30:]) < 0.1 * 270


def test_overload_must_last():
    watch, bad, good = (
        OverloadDetector(),
        Timing(seconds=0.5, ticks=7, missed_ticks=3),
        Timing(seconds=0.5, ticks=9, missed_ticks=1),
    )
    assert [watch.is_sustained(each) for each in [bad] * 5 + [good] + [bad] * 6] == [False] * 11 + [True]
