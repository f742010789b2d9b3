import json
import time

import pytest

from hil.wire.codec import decode
from tests.record.support import command, record, said
from tests.support import HIL, Spy, background, wait_for

PREFIX = "hil/replay:hall/"


def published(broker, *arguments):
    with Spy(broker, "#") as spy:
        done = command("replay", *arguments, "--broker", broker.url)
        spy.publish("end", "")
        wait_for(lambda: spy.heard and spy.heard[-1][1] == "end")
    assert all(topic.startswith(PREFIX) for _, topic, _ in spy.heard[:-1])
    return done, [(topic.removeprefix(PREFIX), data) for _, topic, data in spy.heard[:-1] if "/echo/" not in topic]


def test_it_publishes_the_packets_as_they_travelled(recording, broker):
    done, heard = published(broker, recording.path, "--speed", "max", "--duration", 4)
    expected = recording.packets("move", "service", end_ns=4 * 10**9 + 1)
    assert done.returncode == 0
    assert [data for topic, data in heard if not topic.startswith("state/")] == [packet.payload for packet in expected]
    assert [json.loads(data)["t"] for topic, data in heard if topic == "state/rover"] == [n / 50 for n in range(201)]


def test_what_was_current_is_restored_first(recording, broker):
    t = next(event.t for event in recording.events() if event.status == "open") + 0.011
    done, heard = published(broker, recording.path, "--at", t, "--duration", 0)
    heard = [(topic, data) for topic, data in heard if not topic.startswith("state/")]
    items = {topic: decode(topic.rpartition("/")[0], data, recording.scenario)[0] for topic, data in heard}
    assert items["service/door/gate"].body == {"state": "open", "open": 1}
    assert (items["move/world/robot/rover"].motion[0, :3] == recording.at(t)["rover"].position).all()
    assert "gate 100% open" in done.stdout


@pytest.mark.parametrize("at", [0, 2])
def test_it_never_publishes_a_command(recording, broker, tmp_path, at):
    items = [
        said(t, "rover", subject, {"v": 1}, latched=True)
        for t in (1, 3)
        for subject in ("command", "control", "log/raw", "news")
    ]
    record(tmp_path / "r.mcap", recording.header, items)
    _, heard = published(broker, "r.mcap", "--speed", "max", "--at", at)
    assert [topic for topic, _ in heard] == ["service/news/rover"] * 2


@pytest.mark.parametrize("sender", ["a/b", "#", "\0"])
def test_a_name_cannot_choose_another_topic(recording, broker, tmp_path, sender):
    record(tmp_path / "r.mcap", recording.header, [said(1, sender, "news", {})])
    done, heard = published(broker, "r.mcap", "--speed", "max")
    assert (done.returncode, heard) == (2, [])
    assert "cannot be a topic" in done.stderr


def test_nothing_is_published_before_its_time(recording, broker):
    with Spy(broker, f"{PREFIX}state/rover") as spy:
        began = time.monotonic()
        command("replay", recording.path, "--at", 10, "--speed", 8, "--broker", broker.url)
        wait_for(lambda: len(spy.heard) == 202)
    assert all(at - began >= (json.loads(data)["t"] - 10) / 8 - 0.002 for at, _, data in spy.heard)


def test_a_lost_broker_ends_it(recording, broker):
    with background(*HIL, "replay", recording.path, "--speed", 0.1, "--broker", broker.url) as replay:
        assert replay.stdout.readline() == f"publishing under {PREFIX}\n"
        broker.kill()
        assert (replay.wait(30), replay.stderr.read()) == (3, f"error: lost the broker at {broker.url}.\n")


def test_the_terminal_shows_events_and_keeps_text_as_text(recording, tmp_path):
    lines = command("replay", recording.path, "--speed", "max").stdout.splitlines()
    assert lines[0].split() == ["0.00", "s", "rover", "(1.00,", "5.00)"]
    assert [line[13:] for line in lines if ": " in line] == [f"{e.agent}: {e}" for e in recording.events()]
    line = {"level": "info", "text": "\x1b[2J東\u3000西"}
    record(tmp_path / "r.mcap", recording.header, [said(1, "a", "log/event", line)])
    assert "a: info (\\x1b[2J東\u3000西)" in command("replay", "r.mcap", "--speed", "max").stdout


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--speed=0", "not a speed"),
        ("--speed=nan", "not a speed"),
        ("--speed=fast", "not a speed"),
        ("--at=15", "ends at 14 s"),
        ("--duration=soon", "not a duration"),
        ("--broker=memory", "give the URL"),
    ],
)
def test_a_bad_option(recording, option, message):
    done = command("replay", recording.path, option)
    assert (done.returncode, message in done.stderr) == (2, True)
