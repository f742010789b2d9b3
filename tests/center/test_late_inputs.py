"""Inputs that come too late: the verdict, the checks of surplus time and delay, and the automatic speed."""

import contextlib

import pytest

import hil
from hil import InputError, Run
from hil.analysis.judge import Judge
from hil.center.late_inputs import LateInputs
from hil.center.load_policy import SpeedAdvisor
from hil.config.scenario import load_scenario
from hil.core.messages import Message
from hil.core.time import SECOND
from hil.wire.host_protocol import InputCount, PopulationTiming, Timing
from hil.wire.topics import Log
from tests.slow_link import SlowLink
from tests.support import room, wait_for

ROVER = {"id": "rover", "kind": "robot", "at": [1, 1], "goal": "random", "period": "50ms"}
PEOPLE = {"id": "people", "kind": "pedestrian", "count": 3, "area": [[3, 3], [9, 9]], "goal": "random"}
SURPLUS = {"surplus_time": {"name": "surplus", "agent": "rover", "at_least": "-200ms"}}
DELAY = {"delay": {"name": "delay", "at_most": "200ms"}}


@pytest.mark.parametrize(
    ("reports", "expected"),
    [
        ("0 50 50 50 50 50", []),
        ("0 0 100 100 0 0", []),
        ("0 0 60 60 60 0 0 0", [("late_inputs", 2)]),
        ("100 100", [("late_inputs", 0)]),
        ("100 100 0 100 100 0", [("late_inputs", 0)]),
        ("100+ 100+ 100+ 100+ 0", [("note", 0)]),
        ("0 100! 0 0", [("outage", 1)]),
        ("0 100! 0 0 100! 0", [("late_inputs", 1)]),
        ("0 30! 0 0 30! 0 0 0", [("outage", 1)]),
        ("0+ 100+ 100+ 100+", [("late_inputs", 1)]),
    ],
)
def test_lateness_must_last_or_be_the_rule(reports, expected):
    """A report is of 1 s and 100 packets, of which so many are late. A + after it is an adjustment, a ! a gap."""
    inputs = LateInputs(0)
    for t, report in enumerate(reports.split(), start=1):
        inputs.add(
            "pi",
            "sim",
            t,
            1.0,
            InputCount(expected=100, late=int(report.rstrip("+!")), longest_gap=2 * ("!" in report)),
        )
        if report.endswith("+"):
            inputs.note_adjustment()
    assert [(getattr(finding, "kind", "note"), finding.t) for finding in inputs.findings()] == expected


def report_of(entry="rover", **figures):
    load = PopulationTiming(entry=entry, period=0.05, utilisation=0.7, **figures)
    return Timing(seconds=0.5, ticks=10, utilisation=0.7, populations=(load,))


@pytest.mark.parametrize(
    ("figures", "slows"),
    [({"surplus_rate": -0.4, "delay": -0.01}, False), ({"surplus_rate": -0.6}, True), ({"delay": 0.001}, True)],
)
def test_auto_speed_heeds_surplus_and_delay(figures, slows):
    advisor = SpeedAdvisor()
    assert [advisor.advise(2, [report_of(**figures)]) for _ in range(2)] == [2, 1.5 if slows else 2]


@pytest.mark.parametrize(
    ("report", "passed"),
    [
        (report_of(surplus_time=-0.2, delay=0.2), [True, True]),
        (report_of(surplus_time=-0.21, delay=0.2), [False, True]),
        (report_of(surplus_time=0.01, delay=0.21), [True, False]),
        (report_of("people", surplus_time=-5, delay=5), [True, False]),
    ],
)
def test_the_checks_judge_the_worst_report(write, report, passed):
    judge = Judge(load_scenario(write("s.yaml", room(ROVER, PEOPLE, checks=[SURPLUS, DELAY]))))
    good = report_of(surplus_time=0.02, delay=-0.02)
    for second, each in enumerate([good, report, good], start=1):
        judge.add(Log.TIMING, Message(Log.TIMING.subject, "pi", second * SECOND, second, each.encode()))
    outcomes = judge.finish(10 * SECOND).outcomes
    assert [outcomes[name].passed for name in ("surplus", "delay")] == passed


def test_in_lockstep_the_checks_hold_with_a_note(write, tmp_path):
    scenario = write("s.yaml", room(ROVER, PEOPLE, duration="1s", checks=[SURPLUS, DELAY]))
    result = Run(scenario, record=tmp_path / "r.mcap").wait()
    assert result.verdict == hil.rerun(tmp_path / "r.mcap").verdict == "pass"
    assert "the surplus time is measured only in a paced run" in result.to_json()


def test_one_member_of_an_entry_is_refused(write):
    check = {"delay": {"agent": "people-1", "at_most": 0}}
    with pytest.raises(InputError, match="measured for a whole entry"):
        load_scenario(write("s.yaml", room(ROVER, PEOPLE, checks=[check])))


@pytest.fixture
def over_a_link(write, broker):
    """A run whose robot is on a subnet that packets take `delay` seconds to reach."""

    @contextlib.contextmanager
    def start(delay, duration, speed, **more):
        with SlowLink(broker, 0) as link:
            hosts = {"pi": {"agents": ["rover"], "local": True, "subnet": "far"}}
            bench = write("b.yaml", {"broker": "managed", "subnets": {"far": link.url}, "hosts": hosts})
            scenario = write("s.yaml", room(ROVER, PEOPLE, duration=duration, checks=[SURPLUS], **more))
            with Run(scenario, bench=bench, speed=speed, record=False) as run:
                link.delay = delay / 2  # Both the gateway and the host reach the broker by this link.
                yield run

    return start


@pytest.mark.realtime
def test_a_fast_link_passes(over_a_link):
    with over_a_link(0.01, "3s", 1) as run:
        assert run.wait().verdict == "pass"


@pytest.mark.realtime
def test_a_run_whose_inputs_keep_coming_late_is_invalid(over_a_link):
    with over_a_link(0.7, "5s", 1) as run:
        result = run.wait()
    assert result.verdict == "invalid"
    assert any("the inputs of host 'pi' kept coming too late" in problem for problem in result.problems)
    assert result.checks[0].value == pytest.approx(-0.65, abs=0.15)


@pytest.mark.realtime
def test_auto_speed_slows_down_for_a_slow_link(over_a_link):
    with over_a_link(0.15, "1h", "auto") as run:
        wait_for(lambda: run.status().speed < 0.6)


@pytest.mark.realtime
def test_modelled_latency_hides_a_slow_link(over_a_link):
    with over_a_link(0.4, "4s", 1, latency=[{"between": ["rover", "people"], "delay": "1s"}]) as run:
        assert run.wait().verdict == "pass"


@pytest.mark.realtime
def test_lost_frames_have_no_surplus_and_the_robot_is_not_blamed(over_a_link, broker):
    with over_a_link(0, "7s", 1) as run:
        wait_for(lambda: run.status().t > 1)
        broker.kill()
        wait_for(lambda: run.status().t > 2.5)
        broker.start()
        result = run.wait()
    assert result.checks[0].value < -1
    assert result.verdict == "invalid"
    assert any("host 'pi' lacked the movement from 'sim-1'" in problem for problem in result.problems)
