"""Real doors in whole runs: what is needed to arm one, and what a request that it ignores leaves behind."""

import csv
import json

import pytest

import hil
from hil.run.files.bench import load_bench
from hil.run.files.scenario import load_scenario
from tests import support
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
        ([LINES | {"values": {"0": "closed", "1": "open"}}], {}, "opens_in"),
    ],
)
def test_an_estimate_needs_the_users_own_times(write, devices, keys, lack):
    scenario = load_scenario(write("s.yaml", room(GATE | keys)))
    reason = load_bench(write("b.yaml", {"devices": {"gate": devices}})).unstated(scenario, None)
    assert reason is None if lack is None else f"`{lack}`" in reason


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
    for command in ("check", "rerun"):
        again = json.loads(support.hil(command, recording, "--json", cwd=tmp_path).stdout)
        assert (again["verdict"], again["checks"][0]["detail"]) == ("fail", result.checks[0].detail)
    support.hil("export", recording, "--events", tmp_path / "events.csv")
    with (tmp_path / "events.csv").open() as table:
        assert [row["status"] for row in csv.DictReader(table) if row["subject"] == "door_outcome"] == ["never"]
