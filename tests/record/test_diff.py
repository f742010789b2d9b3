import dataclasses
import json

import numpy as np

from hil import Run
from hil.core.messages import Frame
from hil.core.time import to_ns
from tests.record.support import command, record, said


def test_the_division_between_hosts_is_no_difference(hall, recording):
    other = Run(hall, hosts=2).wait().recording
    done = command("diff", recording.path, other, "--json")
    assert (done.returncode, json.loads(done.stdout), done.stderr) == (0, {"difference": None}, "")


def test_one_bit_is_found(recording, tmp_path):
    items = list(recording.items("move", "service"))
    frame = next(item for item in items if isinstance(item, Frame) and item.stamp_ns == to_ns(3) and item.entry == 1)
    before = frame.motion[-1, 1]
    frame.motion[-1, 1] = after = np.nextafter(before, 99)
    done = command("diff", recording.path, record(tmp_path / "b.mcap", recording.header, items).path, "--json")
    expected = {"t": 3, "agent": recording.scenario.names[frame.agents[-1]], "field": "y", "a": before, "b": after}
    assert (done.returncode, json.loads(done.stdout)["difference"]) == (1, expected)


def test_a_field_of_a_message_is_named(recording, tmp_path):
    for name, speed in (("a", 0.5), ("b", 0.4)):
        record(tmp_path / name, recording.header, [said(1.5, "rover", "command", {"w": 0, "v": speed})])
    assert command("diff", "a", "b").stdout == "at 1.5 s, 'rover' differs in command.v: 0.5 against 0.4\n"


def test_a_shorter_run_agrees_until_its_end(recording, tmp_path):
    header = recording.header.model_copy(
        update={"scenario": dataclasses.replace(recording.scenario, duration_ns=10**9)}
    )
    record(tmp_path / "short", header, recording.items("move", "service", end_ns=10**9 + 1))
    done = command("diff", "short", recording.path)
    assert (done.returncode, done.stdout.splitlines()[1]) == (1, "They agree until short ends, at 1 s.")
