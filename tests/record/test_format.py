"""Any MCAP reader can open a recording, and the manual says what it finds."""

import json
import re

import pytest
from jsonschema import Draft202012Validator
from mcap.reader import make_reader

from hil import Recording, Run
from tests.support import ROOT, SCENARIOS

ROWS = dict(re.findall(r"^\| `(\w+/[\w/]+)` \|(.*)", (ROOT / "docs" / "recordings.md").read_text(), re.MULTILINE))


def check_channels(recording):
    """Returns their names."""
    validators, topics = {}, set()
    with recording.path.open("rb") as file:
        for schema, channel, message in make_reader(file, validate_crcs=True).iter_messages():
            topics.add(topic := channel.topic)
            if topic.startswith("move/"):
                assert (channel.message_encoding, message.data[:4]) == ("hil.frame", b"HILF")
                continue
            content = json.loads(message.data)
            validators.setdefault(schema.id, Draft202012Validator(json.loads(schema.data))).validate(content)
            if not topic.startswith("service/") and topic != "run/result":
                fields = content.get("body", content)
                assert set(fields if isinstance(fields, dict) else ()) <= set(re.findall(r"`(\w+)`", ROWS[topic])), (
                    topic
                )
    return topics


def test_a_lockstep_run(recording):
    assert check_channels(recording) >= {"run/header", "run/keyframe", "run/result", "log/totals", "service/door"}


def test_a_run_with_checkpoints_and_faults(hall):
    faults = [{"jam": {"agent": "gate", "at": 1, "lasts": 2}}]
    with Run(hall, duration=21, set={"faults": faults}, paused=True) as run:
        run.inject({"loss": {"sender": "walkers", "at": 2, "lasts": 5, "probability": 0.5}})
        recording = Recording(run.wait().recording)
    assert check_channels(recording) >= {"log/checkpoint", "log/order", "log/command"}
    assert [(e.t, e.agent, e.id, e.status) for e in recording.events() if e.subject == "fault"] == [
        (1, "gate", "jam", "began"),
        (2, "walkers", "loss", "began"),
        (3, "gate", "jam", "ended"),
        (7, "walkers", "loss", "ended"),
    ]


@pytest.mark.realtime
def test_a_run_with_devices():
    result = Run(SCENARIOS / "demo.yaml", bench=SCENARIOS / "demo.bench.yaml", fake=True, duration=3).wait()
    recording = Recording(result.recording)
    assert check_channels(recording) >= {"log/raw", "log/timing", "log/event", "log/seen", "log/journal"}
    assert recording.trajectory("courier").source == "measured"
    door = {event.status: event.latency for event in recording.events() if event.subject == "door"}
    assert "told to open" in door
    assert door["opening"] > 0
