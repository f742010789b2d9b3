"""Real doors in whole runs: what is needed to arm one, and what a request that it ignores leaves behind."""

import csv
import dataclasses
import json

import pytest

import hil
from hil.analysis.judge import Judge
from hil.config.bench import load_bench
from hil.config.scenario import load_scenario
from hil.core.messages import Message, to_json
from hil.core.time import to_ns
from hil.record.events import EventDetector
from tests.record.support import command
from tests.support import Spy, room, wait_for

GATE = {"id": "gate", "kind": "door", "between": [[5, 4], [5, 6]], "opens": "on_request"}
RELAY = {"driver": "shelly", "prefix": "P", "relay": 0}
BUTTON = RELAY | {"pulse": 1}
CONTACT = {"driver": "shelly", "prefix": "P", "contact": 0}
OPEN_END = CONTACT | {"contact": 1, "door_end": "open"}
LINES = {"driver": "serial-lines", "port": "unused", "read": {"state": "s"}, "send": {"open": "go"}}


@pytest.mark.parametrize(
    ("devices", "keys", "lack"),
    [
        ([BUTTON, CONTACT], {}, "opens_in"),
        ([BUTTON, CONTACT], {"opens_in": 1.5}, None),
        ([BUTTON, CONTACT, OPEN_END], {}, None),
        ([{"driver": "shelly", "prefix": "P", "cover": 0}], {}, None),
        ([RELAY], {}, "opens_in"),
        ([RELAY], {"opens_in": 3}, None),
        ([BUTTON], {"opens_in": 3}, "shuts_after"),
        ([BUTTON | {"shuts_after": 4}], {"opens_in": 3}, None),
        ([CONTACT], {}, None),
        ([BUTTON, OPEN_END], {}, "opens_in"),
        ([BUTTON, OPEN_END], {"opens_in": 3}, None),
        ([LINES | {"values": {"0": "closed", "1": "open"}}], {}, "opens_in"),
    ],
)
def test_an_estimate_needs_the_users_own_times(write, devices, keys, lack):
    scenario = load_scenario(write("s.yaml", room(GATE | keys)))
    reason = load_bench(write("b.yaml", {"devices": {"gate": devices}})).why_not_armable(scenario, None)
    assert reason is None if lack is None else f"`{lack}`" in reason


def ended_at_8_s(write, states, **outcome):
    """The judgement and the events' outcomes of a real door with one request, made at 0 s."""
    scenario = load_scenario(write("s.yaml", room(GATE | {"opens_in": 2})))
    scenario = dataclasses.replace(scenario, entries=(dataclasses.replace(scenario.entries[0], real=True),))
    request = {"request": 1, "outcome": "waiting", "waited": 0, "open": 0, "estimated": False} | outcome
    said = [(0, "door_outcome", request), *((t, "door", {"state": state, "open": share}) for t, state, share in states)]
    judge, detector, events = Judge(scenario), EventDetector(scenario), []
    for number, (t, subject, body) in enumerate(said):
        message = Message(subject, "gate", to_ns(t), number, to_json(body))
        judge.add(f"service/{subject}", message)
        events += detector.add(message)
    events += detector.finish(8.0)
    return judge.finish(to_ns(8)), [event.status for event in events if event.subject == "door_outcome"]


@pytest.mark.parametrize(
    ("states", "outcome"),
    [
        ([(0.1, "closed", 0)], "never"),
        ([(0.1, "opening", 0), (0.6, "stopped", 0.15), (7.6, "stopped", 0.15)], "stuck"),
        ([(0.1, "opening", 0)], "stuck"),
        ([(0.1, "opening", 0), (0.6, "closing", 0)], "stuck"),
        ([(6.5, "stopped", 0.3), (7.5, "stopped", 0.6)], "waiting"),
        ([(0.1, "closing", 0), (7.5, "closed", 0)], "waiting"),
    ],
)
def test_a_request_that_the_end_cuts_off_has_an_outcome(write, states, outcome):
    judgement, events = ended_at_8_s(write, states)
    assert (events, "unopened:gate" in judgement.outcomes, judgement.problems) == ([outcome], outcome != "waiting", [])


def test_a_request_that_cannot_be_judged_is_a_problem_and_no_failure(write):
    judgement, events = ended_at_8_s(write, [], outcome="unjudged", reason="state its `opens_in`")
    assert (events, judgement.outcomes) == (["unjudged"], {})
    assert ["`opens_in`" in problem.text for problem in judgement.problems] == [True]


@pytest.mark.realtime
def test_an_ignored_pulse_fails_the_run_and_stays_in_its_recording(broker, write, tmp_path):
    device = {
        "driver": "mqtt-mapping",
        "read": {"online": {"topic": "up"}, "state": {"topic": "reed", "values": {"1": "closed", "0": "open"}}},
        "send": {"open": {"topic": "button", "payload": "press"}},
    }
    bench = write("b.yaml", {"broker": broker.url, "devices": {"gate": device}})
    scenario = write("s.yaml", room(GATE | {"opens_in": 0.5, "stays_open": 1.5}, duration="4s"))
    recording = tmp_path / "run.mcap"
    with Spy(broker, "button") as door:
        door.publish("up", "online", retain=True)
        door.publish("reed", "1", retain=True)
        with hil.Run(scenario, bench=bench, arm=True, record=recording) as run:
            wait_for(lambda: run.scene().t > 0)
            run.send("door_request", {}, to="gate")
            result = run.wait()
    assert (result.verdict, [check.name for check in result.checks]) == ("fail", ["unopened:gate"])
    for name in ("check", "rerun"):
        again = json.loads(command(name, recording, "--json").stdout)
        assert (again["verdict"], again["checks"][0]["detail"]) == ("fail", result.checks[0].detail)
    command("export", recording, "--events", tmp_path / "events.csv")
    with (tmp_path / "events.csv").open() as table:
        assert [row["status"] for row in csv.DictReader(table) if row["subject"] == "door_outcome"] == ["never"]
