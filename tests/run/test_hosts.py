"""One run over many processes and subnets."""

import contextlib
import json
import os
import random
import subprocess
import sys
import time

import pytest

from hil import InputError, Run
from hil.record.reader import Recording
from tests.record.support import command
from tests.support import HIL, LOBBY, LabBroker, Spy, background, hil, room, thorough, wait_for


def generated(seed):
    """Periods that do not divide each other, latencies, zones, and agents that come and go."""
    draw = random.Random(seed)

    def entry(name, kind, longest, **keys):
        sees = {"zones": draw.sample(["west", "east", "world"], 2)} if draw.random() < 0.5 else {}
        return {
            "id": name,
            "kind": kind,
            "period": f"{draw.choice([p for p in (17, 30, 70, 110, 130) if p <= longest])}ms",
            **sees,
            **keys,
        }

    west, anywhere = [[1, 1], [5, 7]], [[1, 1], [11, 7]]
    agents = [
        entry("robots", "robot", 70, count=draw.randint(2, 4), area=anywhere, goal="random"),
        entry("crowd", "pedestrian", 130, count=draw.randint(9, 20), area=west, exit=[[8, 0], [12, 8]]),
        entry("late", "pedestrian", 130, count=4, area=anywhere, goal="random", enters=0.7, every=0.45, stays=2.3),
        entry("talkers", "agent", 130, count=draw.randint(3, 6), area=anywhere, mind="gossip:Gossip"),
        entry("dozer", "agent", 30, area=anywhere, mind="gossip:Gossip", perceives=[], heartbeat=0.4),
        entry("door", "door", 130, between=[[6, 3], [6, 5]], opens_in=0.5),
        entry("eye", "sensor", 130, at=[7, 7], noise=0.05),
    ]
    pairs = [draw.choices([agent["id"] for agent in agents], k=2) for _ in range(6)]
    latency = [{"between": pair, "delay": f"{draw.choice([1, 17, 45, 260])}ms"} for pair in pairs]
    walls = [[[6, 0], [6, 3]], [[6, 5], [6, 8]]]
    data = room(*agents, size=(12, 8), walls=walls, duration="6s", seed=seed, latency=latency)
    data["world"]["zones"] = {"west": [[0, 0], [5, 8]], "east": [[7, 0], [12, 8]]}
    return data


@pytest.mark.parametrize("seed", [0, *thorough([1, 2])])
def test_one_digest_for_1_2_and_5_hosts_and_across_two_subnets(seed, write, minds):
    scenario = write("s.yaml", generated(seed))
    far = {
        "subnet": "far",
        "local": True,
        "agents": random.Random(seed).sample(["robots", "crowd", "talkers", "door"], 2),
    }
    bench = write("b.yaml", {"subnets": {"far": "managed"}, "hosts": {"far": far}})
    options = [{"hosts": 1}, {"hosts": 2}, {"hosts": 5}, {"bench": bench, "clock": "lockstep"}]
    runs = [Run(scenario, record=False, **each) for each in options]
    assert [len(run.plan.hosts) for run in runs] == [1, 2, 5, 2]
    results = [run.wait() for run in runs]
    assert {(result.verdict, result.digest, result.agent_steps) for result in results} == {
        ("unchecked", results[0].digest, results[0].agent_steps)
    }


def test_a_host_receives_nothing_from_a_zone_or_kind_that_it_does_not_subscribe_to(write):
    agents = [
        {"id": f"{kind}-{x}", "kind": kind, "at": [x, y]}
        for x in (2, 8)
        for y, kind in ((2, "robot"), (8, "pedestrian"))
    ]
    data = room(
        *agents, {"id": "eye", "kind": "sensor", "at": [2, 5], "zones": ["west"], "perceives": ["robot"]}, duration="1s"
    )
    data["world"]["zones"] = {"west": [[0, 0], [5, 10]]}
    with LabBroker(["allow_anonymous true", "set_tcp_nodelay true", "log_type all"]) as broker:
        bench = write("b.yaml", {"broker": broker.url, "hosts": {"eye": {"agents": ["eye"], "local": True}}})
        assert Run(write("s.yaml", data), bench=bench, clock="lockstep", run_id="r", record=False).wait().problems == ()
        lines = [line.split() for line in broker.log.read_text().splitlines() if "Sending PUBLISH to" in line]
    [client] = {line[4] for line in lines if line[9] == "'hil/r/control/to/eye/assignment'," and line[4] != lines[0][4]}
    assert {line[9] for line in lines if line[4] == client and "/control/" not in line[9]} == {
        "'hil/r/move/west/robot/robot-2',"
    }


def test_two_runs_share_a_broker_unless_they_share_an_id(broker, monkeypatch, tmp_path):
    alone = [Run(LOBBY, seed=seed, duration=20, record=False).wait().digest for seed in (1, 2)]
    with Run(LOBBY, seed=1, duration=20, broker=broker.url, run_id="one", record=False) as first:
        first.pause()
        monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))  # as if on another machine
        with pytest.raises(InputError, match="another run on this broker has the same id"):
            Run(LOBBY, broker=broker.url, run_id="one", record=False).wait()
        with Run(LOBBY, seed=2, duration=20, broker=broker.url, record=False) as second:
            first.resume()
            results = [first.wait(), second.wait()]
    assert [(result.digest, result.dropped) for result in results] == [(digest, {}) for digest in alone]


def test_hosts_that_do_not_fit_are_told_why(broker, write):
    hosts = {"server": {"agents": ["visitors"]}, "pi": {"agents": ["camera"]}}
    bench = write("b.yaml", {"broker": broker.url, "hosts": hosts, "timeouts": {"join": "3min"}})
    run = Run(LOBBY, bench=bench, clock="lockstep", duration=1, record=False)
    run.launch()
    with background(*HIL, "host", "server", "--broker", broker.url):
        wait_for(lambda: any("'server' joined" in event.text for event in run.events))
        for name, complaint in [
            ("server", "a host named 'server' has already joined"),
            ("pie", "the bench has no host 'pie'. Did you mean 'pi'?"),
        ]:
            done = hil("host", name, "--broker", broker.url)
            assert (done.returncode, complaint in done.stderr) == (2, True), done.stderr
        with background(*HIL, "host", "pi", "--broker", broker.url):
            assert run.wait().problems == ()


def test_a_host_that_never_joins_is_named_with_the_reason(broker, write):
    hosts = {"pi": {"agents": ["camera"]}}
    bench = write("b.yaml", {"broker": broker.url, "hosts": hosts, "timeouts": {"join": "5s"}})
    old = "import hil.core.versions as v, hil.ui.cli as c; v.software_version = lambda: '0.0.1'; c.main()"
    with background(sys.executable, "-c", old, "host", "pi", "--broker", broker.url) as host:
        wait_for(lambda: "New client connected" in broker.log.read_text())  # Its start must not use up the timeout.
        with pytest.raises(InputError, match=r"host 'pi' did not join within 5 s.*has hil 0\.0\.1"):
            Run(LOBBY, bench=bench, record=False).wait()
        assert host.wait(30) == 2
        assert "host 'pi' has hil 0.0.1 and the center has" in host.stderr.read()


@pytest.mark.realtime
def test_in_a_paced_run_a_host_joins_late_leaves_and_joins_again(broker, write, minds):
    scenario = room(
        {"id": "w", "kind": "pedestrian", "at": [5, 5]},
        {"id": "l", "kind": "agent", "at": [1, 1], "mind": "gossip:Lookout"},
        duration="5min",
    )
    bench = write("b.yaml", {"broker": broker.url, "hosts": {"laptop": {"agents": ["w"], "optional": True}}})
    with (
        Spy(broker, "hil/r/service/sees/l") as spy,
        Run(write("s.yaml", scenario), bench=bench, run_id="r", record="r.mcap") as run,
    ):

        def sees():
            return wait_for(lambda: spy.bodies("hil/r/service/sees/l"))[-1]["body"]

        assert sees() == {}
        for _ in range(2):
            with background(*HIL, "host", "laptop", "--broker", broker.url) as host:
                wait_for(lambda: sees() == {"w": "fresh"})
                host.terminate()
                assert host.wait(10) == 0
                wait_for(lambda: sees() == {})
        run.stop()
        assert run.wait().problems == ("the run was stopped before its end",)
    events = [event.body["text"] for event in Recording("r.mcap").items("log/event")]
    assert [text for text in events if text.startswith("host")] == ["host 'laptop' joined", "host 'laptop' left"] * 2


@pytest.mark.realtime
def test_a_hosts_own_clock_is_estimated_and_its_wall_clock_does_not_matter(broker, write):
    """The host's monotonic clock is an hour ahead, and its wall clock jumps by a day at every look."""
    skewed = """
import itertools, time, hil.ui.cli
monotonic, days = time.monotonic_ns, itertools.count()
time.monotonic_ns = lambda: monotonic() + 3600 * 10**9
time.monotonic = lambda: time.monotonic_ns() / 1e9
time.time_ns = lambda: 86400 * next(days) * 10**9
time.time = lambda: time.time_ns() / 1e9
hil.ui.cli.main()
"""
    bench = write("b.yaml", {"broker": broker.url, "hosts": {"server": {"agents": ["visitors"]}}})
    with (
        background(sys.executable, "-c", skewed, "host", "server", "--broker", broker.url),
        Run(LOBBY, bench=bench, duration=3, record=False) as run,
    ):
        timing = wait_for(lambda: run.status().hosts[0].timing)
        shown = command("ctl", "status").stdout
        result = run.wait()
    assert timing.clock_offset == pytest.approx(3600, abs=0.01)
    assert "clock +36000" in shown or "clock +35999" in shown
    assert (result.problems, result.ticks + result.missed_ticks) == ((), 151 + 4 * 31)


@contextlib.contextmanager
def namespaces():
    """A center with a link to each of two subnets, which have no route to each other."""
    names = {role: f"hil-{role}-{os.getpid()}" for role in ("center", "a", "b")}
    if subprocess.run(["ip", "netns", "add", names["center"]], capture_output=True).returncode:
        pytest.skip("making network namespaces needs root, or CAP_SYS_ADMIN and CAP_NET_ADMIN")

    def ip(role, words):
        return subprocess.run(["ip", "-n", names[role], *words.split()], check=True, capture_output=True)

    try:
        for number, role in enumerate("ab", start=1):
            subprocess.run(["ip", "netns", "add", names[role]], check=True)
            ip("center", f"link add to-{role} type veth peer name uplink netns {names[role]}")
            for side, device, last in (("center", f"to-{role}", 1), (role, "uplink", 2)):
                ip(side, f"address add 10.77.{number}.{last}/24 dev {device}")
                ip(side, f"link set {device} up")
                ip(side, "link set lo up")
        yield {role: ["ip", "netns", "exec", name] for role, name in names.items()}, ip
    finally:
        for name in names.values():
            subprocess.run(["ip", "netns", "delete", name], capture_output=True)


def test_across_network_namespaces_a_cut_link_does_not_change_the_digest(write):
    with contextlib.ExitStack() as stack:
        inside, ip = stack.enter_context(namespaces())
        a, b = (
            stack.enter_context(LabBroker(address=f"10.77.{n}.2", prefix=inside[role]))
            for n, role in ((1, "a"), (2, "b"))
        )
        with pytest.raises(subprocess.CalledProcessError):
            ip("a", "route get 10.77.2.2")
        hosts = {"pc": {"agents": ["rover", "camera"]}, "pi": {"subnet": "b", "agents": ["visitors", "entrance"]}}
        bench = write("b.yaml", {"broker": a.url, "subnets": {"b": b.url}, "hosts": hosts})
        stack.enter_context(background(*inside["a"], *HIL, "host", "pc", "--broker", a.url))
        stack.enter_context(background(*inside["b"], *HIL, "host", "pi", "--broker", b.url))
        run = stack.enter_context(
            background(*inside["center"], *HIL, "run", LOBBY, "--bench", bench, "--clock", "lockstep", "--json")
        )
        next(line for line in run.stderr if line.startswith("lobby (run"))
        ip("center", "link set to-b down")
        time.sleep(3)  # the length of the cut
        ip("center", "link set to-b up")
        output, shown = run.communicate()
    assert "the broker of subnet 'b' is back" in shown
    assert (json.loads(output)["verdict"], json.loads(output)["digest"]) == (
        "pass",
        Run(LOBBY, record=False).wait().digest,
    )
