"""A server with its own topics in place of a back end, on real Mosquitto."""

import json
import re
import sys

import pytest

import hil
from hil.config.document import Document
from tests.support import PROGRAMS, SCENARIOS, Spy, background, room, wait_for
from tests.support import hil as cli

pytestmark = pytest.mark.realtime

EXAMPLES = SCENARIOS / "back_ends"
FLEET = EXAMPLES / "fleet.yaml"
SERVER = EXAMPLES / "fleet_server.py"
ADDRESS = ["$HIL_BROKER_HOST", "$HIL_BROKER_PORT"]
STAND_IN = {"id": "server", "kind": "service", "mind": "hil.services:FleetDispatcher"}
ROVER = {"id": "rover", "kind": "robot", "at": [1, 1], "period": "50ms", "reports_to": "server"}
STAYS = {"inside": {"agent": "rover", "region": [[0.99, 0.99], [1.01, 1.01]]}}
MAPPING = {
    "send": {"robot-status": {"topic": "site/$agent/state"}},
    "read": {
        "robot-order": {"topic": "site/$agent/go", "fields": {"id": "n", "target": {"field": "to", "unit": "mm"}}}
    },
}
GO = json.dumps({"n": 1, "to": [3000, 1000]})


@pytest.fixture
def example_bench(write):
    """The example's bench with another command, or with none and the server's own broker."""

    def make(*command, broker=None):
        data = Document(EXAMPLES / "fleet.bench.yaml").data
        data["programs"] = {"server": {"command": ["python", *map(str, command), *ADDRESS]}} if command else {}
        if broker:
            data["outside"]["dispatcher"]["broker"] = broker.url
        return write("b.yaml", data)

    return make


@pytest.fixture
def one_robot(write, broker):
    def make(duration="1min", mapping=(), timeouts=(), **options):
        scenario = room(STAND_IN, ROVER, duration=duration, checks=[STAYS])
        bench = {"outside": {"server": MAPPING | {"broker": broker.url, **dict(mapping)}}, "timeouts": dict(timeouts)}
        return hil.Run(write("s.yaml", scenario), bench=write("b.yaml", bench), **{"arm": True, **options})

    return make


def test_the_example_knows_nothing_of_hil():
    words = set(re.findall(r"[\w-]+", SERVER.read_text().lower()))
    assert not words & {"hil", "hil_broker", "robot-status", "robot-order", "delivery", "pickup", "target", "status"}


@pytest.mark.parametrize(
    ("scenario", "bench"), [(SCENARIOS / "delivery.yaml", "couriers"), (FLEET, "fleet")], ids=["couriers", "fleet"]
)
def test_it_delivers_and_a_rerun_needs_no_server(scenario, bench):
    result = hil.Run(scenario, bench=EXAMPLES / f"{bench}.bench.yaml", speed=2).wait()
    assert (result.verdict, result.dropped) == ("pass", {})
    assert not [note for note in result.notes if "mapping" in note]
    again = hil.rerun(result.recording)
    assert (again.verdict, again.difference, again.digest) == ("pass", None, result.digest)
    slower = hil.rerun(result.recording, set={"agents.west-courier.max_speed": 0.9})
    assert (slower.verdict, slower.departure is not None) == ("invalid", True)


def test_it_delivers_from_a_broker_of_its_own(example_bench, broker):
    with background(sys.executable, SERVER, "127.0.0.1", broker.port), Spy(broker, "#") as spy:
        result = hil.Run(FLEET, bench=example_bench(broker=broker), arm=True, speed=2, duration=9).wait()
    assert result.verdict == "pass"
    assert {topic.partition("/")[0] for _, topic, _ in spy.heard} == {"acme"}
    first = spy.bodies("acme/amr/AMR-01/telemetry")[0]
    assert first["spot"] == {"east": 3000, "north": 1000, "yaw": 137.5}
    assert cli("clip", result.recording, "--anonymous", "--output", "c.mcap").returncode == 0
    assert hil.Recording("c.mcap").header.bench == {"outside": ["dispatcher"]}


@pytest.mark.parametrize(("fault", "place"), [("KeepsTheParcel", "dropoff"), ("ClosesAtOnce", "pickup")])
def test_a_bad_dispatcher_fails(example_bench, fault, place):
    bench = example_bench(PROGRAMS / "bad_fleet_server.py", fault)
    result = hil.Run(FLEET, bench=bench, speed=3, duration=6).wait()
    assert result.verdict == "fail"
    assert f"had been at its {place}" in result.checks[0].detail


def test_a_server_that_never_answers_gives_no_pass_and_bad_messages_move_nothing(one_robot, broker):
    with Spy(broker, "site/rover/state") as server:
        server.publish("site/rover/go", GO, retain=True)
        with one_robot("1500ms") as run:
            for junk in (b"", b"{", b"[]", b'{"n": 1}'):
                server.publish("site/rover/go", junk)
            server.publish("site/other/go", GO)
            result = run.wait()
    assert (result.verdict, result.checks[0].passed, sum(result.dropped.values())) == ("invalid", True, 6)
    assert result.problems[0].startswith("the server 'server' never answered")
    assert hil.rerun(result.recording).verdict == "invalid"


def test_a_refusal_reaches_the_server_and_an_injected_fault_cuts_it_off(one_robot, broker):
    with Spy(broker, "site/rover/state") as server, one_robot() as run:
        server.publish("site/rover/go", b'{"n": 5, "to": [NaN, 1000]}')
        wait_for(lambda: any(each["refused"]["id"] == 5 for each in server.bodies("site/rover/state")))
        since = run.inject({"loss": {"receiver": "server"}})
        server.publish("site/rover/go", GO)
        wait_for(lambda: run.status().t > since + 1.5)
        result = run.finish()
    assert result.verdict == "fail"  # It has obeyed, and the server has heard nothing of that.
    assert all(each["pose"]["x"] < 1.1 for each in server.bodies("site/rover/state"))
    assert any(note.startswith("'rover' was the first robot of 'server' to refuse") for note in result.notes)


@pytest.mark.parametrize("agent", [None, "server"])
def test_a_disarmed_mapping_publishes_nothing_until_it_is_armed(one_robot, broker, agent):
    def times():
        return [each["t"] for each in server.bodies("site/rover/state")]

    timed = {"send": {"robot-status": {"topic": "site/$agent/state", "fields": {"$time": "t"}}}}
    with Spy(broker, "site/rover/state") as server, one_robot(mapping=timed, speed=3) as run:
        wait_for(times)
        with pytest.raises(hil.InputError, match="'rover' is not a device"):
            run.disarm("rover")
        disarmed = run.disarm(agent)
        wait_for(lambda: sum(run.status().dropped.values()) >= 3)
        assert max(times()) <= disarmed
        run.arm(agent)
        wait_for(lambda: max(times()) > disarmed)
        result = run.finish()
    assert min(t for t in times() if t > disarmed) > disarmed + 0.5  # Nothing was kept to be sent later.
    assert any("'server' was disarmed" in note for note in result.notes)


def test_two_runs_cannot_report_to_one_server(one_robot):
    with one_robot() as run:
        with pytest.raises(hil.InputError, match=r"the server 'server' on mqtt://.* is in use by"):
            one_robot("1s").wait()
        one_robot("100ms", mapping={"send": {"robot-status": {"topic": "other/$agent"}}}).wait()
        run.finish()


def test_a_server_that_says_whether_it_is_online(one_robot, broker):
    online = {"online": {"topic": "site/up", "field": "up"}}
    with pytest.raises(hil.InputError, match="did not say that it is online, on 'site/up'"):
        one_robot(mapping=online, timeouts={"join": "200ms"}).wait()
    with Spy(broker) as server:
        server.publish("site/up", '{"up": true}', retain=True)
        with one_robot(mapping=online) as run:
            server.publish("site/up", '{"up": false}')
            assert run.wait().problems[0] == "the server 'server' has gone offline"


def test_a_server_that_crashes_before_it_is_online_is_shown(example_bench):
    result = hil.Run(FLEET, bench=example_bench("-c", "raise SystemExit('no licence')")).wait()
    assert (result.verdict, "no licence" in result.problems[0]) == ("invalid", True)


def test_the_loss_of_its_broker_makes_the_run_invalid(one_robot, broker):
    with one_robot(timeouts={"broker": "300ms"}) as run:
        broker.kill()
        assert "the broker of the server 'server' has been unreachable" in run.wait().problems[0]


def test_lockstep_is_refused_with_the_cause():
    with pytest.raises(hil.InputError, match="keeps to the wall clock and cannot say when it has finished a step"):
        hil.Run(FLEET, bench=EXAMPLES / "fleet.bench.yaml", clock="lockstep")


def test_nothing_reaches_a_shared_broker_without_arming(example_bench, write, broker):
    write("test_fleet.py", f"def test_it(hil_run):\n    hil_run({str(FLEET)!r}, duration=1).wait()\n")
    with Spy(broker, "#") as spy:
        bench = example_bench(broker=broker)
        with pytest.raises(hil.InputError, match="may act on it and move real machines"):
            hil.Run(FLEET, bench=bench)
        with pytest.raises(hil.InputError, match="may act on it and move real machines"):
            hil.Run(FLEET, bench=EXAMPLES / "fleet.bench.yaml", broker=broker.url)
        assert f"others can use the broker {broker.url}" in cli("sweep", FLEET, "--bench", bench, "--seeds", 1).stderr
        with background(sys.executable, "-m", "pytest", "test_fleet.py", "--hil-bench", bench) as session:
            assert "use --hil-arm" in session.communicate()[0]
        assert hil.Run(FLEET, bench=bench, fake=True, clock="lockstep").wait().verdict == "pass"  # by the built-in mind
        started = example_bench(SERVER, broker=broker)
        assert hil.Run(FLEET, bench=started, fake=True, speed=2, duration=2).wait().problems == ()  # It has answered.
    assert spy.heard == []


def test_a_server_that_could_not_find_the_broker_is_refused(example_bench):
    with pytest.raises(hil.InputError, match="could not find this run's private broker"):
        hil.Run(FLEET, bench=example_bench())
