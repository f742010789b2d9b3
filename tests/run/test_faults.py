"""No run hangs, and none gives a wrong answer quietly."""

import asyncio
import functools
import re
import signal
import struct
import time
import tracemalloc

import pytest

from hil import Run
from hil.record.reader import Recording
from hil.wire.mqtt import MqttBus
from tests.support import LOBBY, LabBroker, Spy, descendants, host_process, room, wait_for


@functools.cache
def lobby_digest():
    return Run(LOBBY, duration=20, record=False).wait().digest


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_lost_host_ends_the_run_and_is_named_with_the_step_it_owed(how):
    with Run(LOBBY, hosts=2, duration="1h", record="r.mcap") as run:
        wait_for(lambda: run.status().t > 2)
        host_process("sim-2").send_signal(how)
        result = run.wait()
    [problem] = result.problems
    owed = re.fullmatch(
        r"host 'sim-2' (?:was killed by SIGKILL|has been silent for 3 s) and owes the step at ([\d.]+) s", problem
    )
    assert (result.verdict, float(owed[1])) == ("invalid", pytest.approx(result.sim_seconds, abs=0.11))
    recording = Recording("r.mcap")
    assert list(recording.items("move/"))
    assert (recording.damage, recording.result["verdict"], descendants()) == (None, "invalid", [])


def test_a_mind_that_never_returns_ends_a_run_on_the_in_memory_bus(write, minds):
    stuck = {"id": "a", "kind": "service", "mind": "gossip:Slow", "params": {"seconds": 10, "after": 0.5}}
    [problem] = Run(write("s.yaml", room(stuck)), record=False).wait().problems
    assert problem.startswith("host 'sim-1' has been silent for 3 s and owes the step at")


def test_lockstep_survives_a_restart_of_the_broker_that_outlasts_the_host_timeout(broker):
    with Run(LOBBY, duration=20, hosts=3, broker=broker.url, record="r.mcap", paused=True) as run:
        run.resume()
        broker.kill()
        time.sleep(3.5)  # the length of the outage
        assert run.status().state == "running"
        broker.start()
        result = run.wait()
    assert (result.problems, result.digest) == ((), lobby_digest())
    assert len(list(Recording("r.mcap").items("move/world/robot"))) == 1001


def test_a_broker_that_stays_away_ends_the_run(broker, write):
    bench = write("b.yaml", {"broker": broker.url, "timeouts": {"broker": "1s"}})
    with Run(LOBBY, bench=bench, clock="lockstep", duration="1h", record=False) as run:
        broker.kill()
        assert run.wait().problems[0] == "the broker of subnet 'main' has been unreachable for 1 s"


@pytest.mark.realtime
def test_a_paced_run_marks_the_missing_stale_reconnects_and_records_the_gap(broker, write, minds):
    agents = [
        {"id": "w", "kind": "pedestrian", "at": [5, 5]},
        {"id": "l", "kind": "agent", "at": [1, 1], "mind": "gossip:Lookout"},
    ]
    with LabBroker() as far:
        hosts = {"far": {"subnet": "far", "agents": ["w"], "local": True}}
        bench = write("b.yaml", {"broker": broker.url, "subnets": {"far": far.url}, "hosts": hosts})
        with Run(write("s.yaml", room(*agents, duration="6s")), bench=bench, record="r.mcap") as run:
            wait_for(lambda: run.status().t > 0.5)
            far.kill()
            wait_for(lambda: run.status().t > 3.5)
            far.start()
            result = run.wait()
    recording = Recording("r.mcap")
    seen = [message.body.get("w") for message in recording.items("service/sees")]
    assert [state for state, before in zip(seen[1:], seen, strict=False) if state != before] == [
        "fresh",
        "stale",
        "fresh",
    ]
    assert any(
        re.search(r"subnet 'far' is back after a gap of [23]\.\d s", event.body["text"])
        for event in recording.items("log/event")
    )
    assert result.verdict == "unchecked"
    assert len(list(recording.items("move/world/pedestrian"))) >= 61 - result.missed_ticks


def test_bad_packets_on_any_topic_are_counted_shown_and_dropped(broker):
    frames = "hil/r/move/world/robot/rover"
    topics = [
        "move/world/pedestrian/visitors",
        "service/door/entrance",
        "log/totals/sim-1",
        "control/beat",
        "control/marker/sim-1",
        "control/request",
        "control/watch/request",
    ]
    topics += [
        f"control/to/{host}/{purpose}" for host in ("center", "sim-1") for purpose in ("assignment", "resend", "repair")
    ]
    with Spy(broker, frames) as spy:
        spy.publish(
            "hil/r/service/door/entrance",
            b'{"t":0,"from":"entrance","seq":0,"origin":[1,0],"body":{"open":1}}',
            retain=True,
        )
        with Run(LOBBY, duration=20, hosts=2, broker=broker.url, run_id="r", record=False, paused=True) as run:
            run.advance(1)
            real = wait_for(lambda: spy.heard)[0][2]
            spy.publish(frames, real)
            spy.publish(frames, real[:56] + struct.pack("<d", float("nan")) + real[64:])
            spy.publish(
                "hil/r/service/door/entrance", b'{"t":1,"from":"entrance","seq":9,"origin":[1,99],"body":{"open":NaN}}'
            )
            for topic in topics:
                for junk in (b"", b"\xff\x00", b"[]", b'{"t": "x"}', b"{" * 3_000_000):
                    spy.publish(f"hil/r/{topic}", junk)
            wait_for(lambda: all(host.timing and host.timing.dropped for host in run.status().hosts))
            run.resume()
            result = run.wait()
            shown = " ".join(event.text for event in run.events)
    assert (result.problems, result.digest) == ((), lobby_digest())
    for cause in (
        "a stale retained message",
        "a duplicate",
        "a frame with NaN or infinity",
        "an oversized message",
        "not a host heartbeat",
    ):
        assert result.dropped[cause] >= 1
        assert f"dropped {cause}" in shown


def test_a_frozen_broker_does_not_make_memory_grow(broker):
    async def flood():
        bus = MqttBus(broker.address, "hil/a/")
        await bus.open(print)
        broker.process.send_signal(signal.SIGSTOP)
        tracemalloc.start()
        for _ in range(400):
            bus.publish("t", bytes(1_000_000))
            await asyncio.sleep(0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        await bus.close()
        return peak

    assert asyncio.run(flood()) < 50_000_000
