"""Commands to a live run."""

import json
import signal
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest

from hil import HilError, Run, connect
from hil.record.reader import Recording
from hil.run.connect import BrokerControls
from hil.wire.host_protocol import CenterHeartbeat
from hil.wire.operator_protocol import Reply
from tests.support import HIL, LOBBY, SCENARIOS, Spy, background, hil, room, wait_for


def paths(file):
    recording, by_agent = Recording(file), defaultdict(dict)
    for frame in recording.items("move/"):
        for agent, motion in zip(frame.agents, frame.motion, strict=True):
            by_agent[recording.scenario.names[agent]][frame.stamp_ns // 10**6] = tuple(motion[:2])
    return by_agent


def test_pausing_and_stepping_a_lockstep_run_is_recorded_and_changes_nothing():
    with Run(LOBBY, duration=30, hosts=2, record="r.mcap") as run:
        paused_at = run.pause()
        steps = [run.step() for _ in range(3)]
        status = run.status()
        with pytest.raises(HilError, match="a lockstep run goes as fast as it can"):
            run.set_speed(2)
        run.resume()
        result = run.wait()
    first = (round(paused_at * 1000) // 20 + 1) * 0.02
    assert steps == pytest.approx([first, first + 0.02, first + 0.04])
    assert (status.state, status.t) == ("paused", steps[-1])
    assert result.digest == Run(LOBBY, duration=30, record=False).wait().digest
    commands = [(record.body["command"], record.body["at"]) for record in Recording("r.mcap").items("log/command")]
    assert commands == [("pause", paused_at), *(("step", at) for at in steps), ("resume", steps[-1])]


def test_one_agent_of_a_crowd_is_paused_stepped_slowed_and_stopped_at_the_stated_times(write):
    crowd = {"id": "p", "kind": "pedestrian", "count": 4, "area": [[1, 1], [3, 99]], "exit": [[990, 0], [1000, 100]]}
    with Run(
        write("s.yaml", room(crowd, size=(1000, 100), duration="20s")), hosts=2, record="r.mcap", paused=True
    ) as run:
        run.advance(1)
        paused, slowed, stopped = run.pause("p-0"), run.set_period("p-1", "300ms"), run.stop("p-2")
        for _ in range(4):
            run.step()
        stepped = round(run.step("p-0") * 1000)
        with pytest.raises(HilError, match=r"must lie between 0\.001 and"):
            run.set_period("p-1", "10s")
        with pytest.raises(HilError, match="Did you mean 'p-3'"):
            run.pause("p_3")
        run.resume()
        assert run.wait().verdict == "unchecked"
    by_agent = paths("r.mcap")
    moved = [t for t in by_agent["p-0"] if t and by_agent["p-0"][t] != by_agent["p-0"][t - 100]]
    assert [t for t in moved if t >= paused * 1000] == [stepped]
    assert {t % 300 for t in by_agent["p-1"] if t >= slowed * 1000} == {0}
    assert stopped * 1000 - 101 < max(by_agent["p-2"]) < stopped * 1000
    assert len(by_agent["p-3"]) == 201


@pytest.mark.realtime
def test_ctl_steers_a_paced_run_locally_and_through_its_broker(broker):
    with Run(LOBBY, broker=broker.url, speed=1, record=False) as run:
        assert hil("ctl", "pause").stdout.startswith("pause: confirmed, at ")
        remote = connect(broker=broker.url)
        held = wait_for(lambda: (t := remote.status().t) == remote.status().t and t)
        assert json.loads(hil("ctl", "step", "--broker", broker.url, "--json").stdout)["at"] == pytest.approx(
            held + 0.01, abs=0.01
        )
        assert (done := hil("ctl", "arm")).returncode == 2
        assert "this run has no devices" in done.stderr
        remote.set_speed(3)
        remote.resume()
        status = wait_for(lambda: (s := remote.status()).t > held + 5 and s)
        [rover] = [load for load in status.hosts[0].timing.populations if load.entry == "rover"]
        assert status.speed == 3
        assert None not in (rover.surplus_time, rover.surplus_rate, rover.delay)
        assert hil("ctl", "stop").returncode == 0
        assert run.wait().problems == ("the run was stopped before its end",)
    assert "no run is live" in hil("ctl", "status").stderr


def test_a_stop_through_the_broker_names_the_remote_host_that_did_not_confirm_it(write, broker):
    scenario = write("s.yaml", room({"id": "rover", "kind": "robot", "at": [1, 5]}, duration="1h"))
    hosts = {"pi": {"agents": ["rover"]}}
    bench = write("bench.yaml", {"broker": broker.url, "hosts": hosts, "timeouts": {"host": 60}})
    with background(*HIL, "host", "pi", "--broker", broker.url) as pi, Run(scenario, bench=bench, record=False):
        controls = connect(broker=broker.url)
        pi.send_signal(signal.SIGSTOP)
        with pytest.raises(HilError, match="host 'pi' did not confirm the stop"):
            controls.stop()
        pi.send_signal(signal.SIGCONT)


def test_an_answer_that_follows_the_last_beat_still_counts(broker):
    last = CenterHeartbeat(center="c", version="v", scenario="s", serial=1, wall_ns=0, phase="ended")
    controls = BrokerControls(broker.address, "r")
    with Spy(broker, "hil/r/control/watch/request") as center, ThreadPoolExecutor() as pool:
        stopping = pool.submit(controls.stop)
        [request, *_] = wait_for(lambda: center.bodies("hil/r/control/watch/request"))
        center.publish("hil/r/control/beat", last.encode())
        asked = len(center.heard)
        wait_for(lambda: len(center.heard) > asked or stopping.done())
        center.publish(f"hil/r/control/reply/{request['asker']}/{request['id']}", Reply(id="0", at=2.5).encode())
        assert stopping.result() == 2.5
    with pytest.raises(HilError, match="the run 'r' has ended"):
        controls.stop()


def slow(seconds, **keys):
    return {
        "id": "thinker",
        "kind": "service",
        "period": "20ms",
        "mind": "gossip:Slow",
        "params": {"seconds": seconds},
        **keys,
    }


@pytest.mark.realtime
def test_auto_speed_finds_what_the_host_can_hold(write, minds):
    with Run(write("s.yaml", room(slow(0.05), duration="1h")), speed="auto", record=False) as run:
        wait_for(lambda: (host := run.status().hosts[0]).timing and host.timing.speed and host.timing.missed_ticks == 0)
        assert run.status().speed < 0.4


@pytest.mark.realtime
def test_a_run_that_cannot_keep_time_is_invalid_unless_asked_to_coarsen(write, minds):
    scenario = write("s.yaml", room(slow(0.03), duration="1h"))
    assert "host 'sim-1' could not keep time" in Run(scenario, speed=1, duration=1, record=False).wait().problems[0]
    with Run(scenario, speed=1, coarsen=True, record=False) as run:
        wait_for(lambda: any(event.text.startswith("period thinker 0.04") for event in run.events))
        wait_for(lambda: run.status().hosts[0].timing.missed_ticks == 0)


@pytest.mark.realtime
def test_with_devices_the_speed_is_1_and_overload_names_the_slow_host(write, minds):
    scenario = room({"id": "rover", "kind": "robot", "at": [2, 2]}, slow(0.05), duration="1min")
    bench = (SCENARIOS / "mqtt-robot.bench.yaml").read_text() + "hosts: {weak: {agents: [thinker]}}"
    with Run(write("s.yaml", scenario), bench=write("b.yaml", bench), fake=True, record=False) as run:
        for speed in (2, "auto"):
            with pytest.raises(HilError, match="the speed must be 1"):
                run.set_speed(speed)
        assert run.wait().problems[0].startswith("host 'weak' cannot keep time")


def test_hosts_hear_the_center_while_it_compiles_its_checks(write, monkeypatch):
    run = Run(write("s.yaml", room({"id": "rover", "kind": "robot", "at": [1, 1]}, duration=1)), record=False)
    conductor, phases = run._center._segment._conductor, []

    def compile_slowly(scenario):
        wait_for(lambda: conductor.serial > 3)
        phases.append(conductor.phase)

    monkeypatch.setattr("hil.center.background_judge.warm_up_checks", compile_slowly)
    assert run.wait().verdict == "unchecked"
    assert phases == ["waiting"]
