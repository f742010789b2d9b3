"""A host's subscriptions follow its robot, on its broker and through the gateway."""

import re
import statistics
from collections import Counter

import pytest

import hil
from hil import Run
from hil.record.reader import Recording
from hil.wire.host_records import StepLog
from hil.wire.topics import Log
from tests.slow_link import SlowLink
from tests.support import LabBroker
from tests.zones import zoned_world

LOGGING = ["allow_anonymous true", "set_tcp_nodelay true", "log_type all"]


@pytest.fixture
def counting(write):
    mind = """
        import hil

        class Counter(hil.Agent):
            def step(self, state, me):
                me.send("count", len(me.neighbours()))
    """
    write("counting.py", mind)


def crowd_bytes(broker, verb):
    """By client, the bytes of the crowd's movement that Mosquitto says it has passed."""
    totals = Counter()
    pattern = rf"{verb} (\S+) .*/move/\w+/pedestrian/crowd', \.\.\. \((\d+) bytes"
    for client, size in re.findall(pattern, broker.log.read_text()):
        totals[client] += int(size)
    return totals


def usual_count(recording):
    return statistics.median(each.body for each in Recording(recording).items("service/count"))


def test_a_roaming_host_gets_under_a_third_of_the_movement_with_the_same_digest(write):
    scenario = write("s.yaml", zoned_world(duration="30s"))
    with LabBroker(LOGGING) as broker:
        bench = write("b.yaml", {"broker": broker.url, "hosts": {"pi": {"agents": ["rover"], "local": True}}})
        result = Run(scenario, bench=bench, clock="lockstep", record=False).wait()
        at_the_robot, at_the_center = sorted(crowd_bytes(broker, "Sending PUBLISH to").values())
    assert 0.05 < at_the_robot / at_the_center < 1 / 3
    assert result.problems == ()
    assert result.digest == Run(scenario, set=["agents.rover.sight=1000"], record=False).wait().digest


def test_the_gateway_forwards_only_the_zones_in_sight_and_a_mind_sees_the_same(write, counting):
    scenario = write("s.yaml", zoned_world(duration="20s", sight=3, mind="counting:Counter"))
    with LabBroker(LOGGING) as main, LabBroker(LOGGING) as far:
        hosts = {"pi": {"agents": ["rover"], "local": True, "subnet": "far"}}
        bench = write("b.yaml", {"broker": main.url, "subnets": {"far": far.url}, "hosts": hosts})
        result = Run(scenario, bench=bench, clock="lockstep", record=False).wait()
        [sent], [forwarded] = (crowd_bytes(each, "Received PUBLISH from").values() for each in (main, far))
    assert 0.05 < forwarded / sent < 1 / 3
    assert result.digest == Run(scenario, record=False).wait().digest
    assert result.digest != Run(scenario, set=["agents.rover.sight=1000"], record=False).wait().digest


@pytest.mark.realtime
def test_a_paced_run_reruns_exactly_and_a_changed_rerun_is_not_blind(write, counting, tmp_path, broker):
    data = zoned_world(duration="6s", side=5, people=40, sight=1, max_speed=2, mind="counting:Counter")
    recording, changed = tmp_path / "r.mcap", tmp_path / "changed.mcap"
    with SlowLink(broker, 0.02) as link:
        hosts = {"pi": {"agents": ["rover"], "local": True, "subnet": "far"}}
        bench = write("b.yaml", {"broker": "managed", "subnets": {"far": link.url}, "hosts": hosts})
        result = Run(write("s.yaml", data), bench=bench, speed=1, record=recording).wait()
    assert sum(len(StepLog.decode(each.json).subscribed) for each in Recording(recording).items(Log.STEPS)) > 2
    assert hil.rerun(recording).digest == result.digest
    hil.rerun(recording, set=["agents.rover.sight=1000"], record=changed)
    # Only the few frames that were missed while a subscription was on its way stay missing.
    assert usual_count(recording) < usual_count(changed) == 40
