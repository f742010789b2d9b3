"""The main job, in software."""

import csv
import json
import subprocess
from pathlib import Path

import pytest
from mcap.reader import make_reader

from hil import Run
from hil.analysis.judge import Judge
from hil.record.reader import Recording
from hil.wire.topics import stream_for
from tests.record.support import command
from tests.support import LOBBY, background, thorough


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return Run(LOBBY, record=tmp_path_factory.mktemp("lobby") / "lobby.mcap").wait()


@pytest.mark.parametrize("seed", [1, *thorough(range(2, 21))])
def test_the_lobby_passes_with_one_digest_on_both_buses(seed):
    in_memory, managed = (Run(LOBBY, seed=seed, broker=broker, record=False).wait() for broker in ("memory", "managed"))
    assert (in_memory.verdict, managed.verdict) == ("pass", "pass")
    assert in_memory.digest == managed.digest


def test_the_digest_follows_the_seed_and_the_smallest_change():
    changes = [{}, {"seed": 8}, {"agents.rover.max_speed": 0.500000001}, {"agents.camera.range": 5}]
    assert len({Run(LOBBY, duration="3s", set=change, record=False).wait().digest for change in changes}) == 4


def test_a_run_can_end_once_its_goals_are_reached():
    result = Run(LOBBY, set={"end_early": True}, record=False).wait()
    assert result.verdict == "pass"
    assert result.checks[0].value < result.sim_seconds < result.checks[0].value + 4


def test_the_stock_reader_opens_the_recording(recorded):
    with Path(recorded.recording).open("rb") as file:
        messages = [(channel.topic, message) for _, channel, message in make_reader(file).iter_messages()]
    assert sum(topic == "move/world/robot" for topic, _ in messages) == 4501
    assert json.loads(messages[0][1].data)["scenario"]["seed"] == 7
    assert json.loads(messages[-1][1].data)["digest"] == recorded.digest


def test_checks_give_the_same_on_the_recording_as_live(recorded):
    recording = Recording(recorded.recording)
    judge = Judge(recording.scenario)
    for item in recording.items("move/", "service/"):
        judge.add(stream_for(item, recording.scenario), item)
    judge.finish(recording.scenario.duration_ns)
    assert [outcome.value for outcome in judge.outcomes().values()] == [check.value for check in recorded.checks]


def test_export_has_one_row_per_moving_agent_per_step(recorded, tmp_path):
    assert command("export", recorded.recording, "--csv", "out.csv").returncode == 0
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header == ["t", "agent", "kind", "x", "y", "z", "heading", "speed", "source", "age"]
    assert rows[0] == ["0.0", "rover", "robot", "2.0", "6.0", "0.0", "0.0", "0.0", "simulated", "0.0"]
    assert [float(row[0]) for row in rows if row[1] == "rover"] == [step / 50 for step in range(4501)]
    assert {row[2] for row in rows} == {"robot", "pedestrian"}


def test_a_name_cannot_become_a_formula(write, tmp_path):
    Run(write("s.yaml", LOBBY.read_text().replace("rover", "=1*2")), duration=0.1, record="s.mcap").wait()
    command("export", "s.mcap", "--csv", "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1].startswith("0.0,'=1*2,")


def test_mosquitto_sub_shows_the_documented_topics(broker):
    expected = {
        "hil/bench1/state/rover": {"t", "x", "y", "z", "heading", "vx", "vy", "vz", "source", "age"},
        "hil/bench1/service/door/entrance": {"t", "from", "seq", "latched", "origin", "body"},
        "hil/bench1/service/detections/camera": {"t", "from", "seq", "origin", "body"},
    }
    with Run(LOBBY, broker=broker.url, run_id="bench1", speed=1, set={"agents.rover.json_state": True}, record=False):
        for topic, keys in expected.items():
            with background(
                "mosquitto_sub", "-h", "127.0.0.1", "-p", broker.port, "-t", topic, "-C", 1, stderr=subprocess.STDOUT
            ) as sub:
                assert json.loads(sub.communicate(timeout=20)[0]).keys() == keys
