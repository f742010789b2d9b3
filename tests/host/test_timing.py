import random

import pytest

from hil.core.time import MILLISECOND, SECOND
from hil.host.clock import CenterClock
from hil.host.timing import PopulationMeter

PERIODS = {"A": 20, "B": 20, "C": 100}
LATENCIES = {"A": {"B": 12, "C": 14}, "C": {"A": 14, "B": 10}}


def timings(agent, compute_ms=0):
    """The worked timeline, with wall time equal to simulation time."""
    meter, period = PopulationMeter(), PERIODS[agent]
    for other, latency in LATENCIES[agent].items():
        for stamp in range(0, 600, PERIODS[other]):
            meter.arrived((stamp + latency) * MILLISECOND, period * MILLISECOND, (stamp + latency) / 1000)
    for t in range(0, 600, period):
        meter.stepped(t * MILLISECOND, t / 1000, (t + compute_ms) / 1000)
    return {step.t_ns // MILLISECOND: step for step in meter.pop_steps(period * MILLISECOND)}


@pytest.mark.parametrize(
    ("agent", "t", "surplus", "rate"), [("A", 20, 0.006, 0.30), ("A", 40, 0.008, 0.40), ("C", 100, 0.006, 0.06)]
)
def test_the_worked_surplus_times(agent, t, surplus, rate):
    step = timings(agent)[t]
    assert (step.surplus_time, step.surplus_rate) == pytest.approx((surplus, rate))


def test_delay_is_positive_for_a_straggler():
    assert [timings("A", compute)[20].delay for compute in (0, 35)] == pytest.approx([-0.032, 0.003])


def test_without_neighbours_they_are_undefined():
    meter = PopulationMeter()
    for t in range(10):
        meter.stepped(t * SECOND, t, t + 0.25)
    load = meter.report("alone", SECOND, 10)
    assert (load.surplus_time, load.surplus_rate, load.delay, load.utilisation) == (None, None, None, 0.25)


def test_offset_and_drift_are_found_through_jitter():
    clock, draw = CenterClock(), random.Random(1)

    def center(local_ns):
        return round(5 * 3600 * SECOND + local_ns * (1 + 80e-6))

    for sent in range(0, 60 * SECOND, 50 * MILLISECOND):
        up, down = (round(MILLISECOND * (0.5 + draw.expovariate(1 / 3))) for _ in range(2))
        replied = sent + up + 20 * MILLISECOND
        clock.add(sent, center(sent + up), center(replied), replied + down)
    assert clock.drift == pytest.approx(80e-6, abs=10e-6)
    assert clock.to_center(61 * SECOND) == pytest.approx(center(61 * SECOND), abs=0.3 * MILLISECOND)
    assert clock.to_local(clock.to_center(61 * SECOND)) == pytest.approx(61 * SECOND, abs=1000)


def test_a_message_that_comes_after_its_step_was_judged_still_counts():
    meter = PopulationMeter()
    for t in range(10):
        meter.stepped(t * SECOND, t, t + 0.1)
    meter.report("rover", SECOND, 10)
    meter.arrived(2 * SECOND, SECOND, 10.5)
    load = meter.report("rover", SECOND, 1)
    assert (load.surplus_time, load.surplus_rate) == (-7.5, -7.5)
    assert meter.report("rover", SECOND, 1).surplus_time is None
