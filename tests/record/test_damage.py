"""Files that are cut short, corrupt, foreign or hostile, in every command that reads a recording."""

import dataclasses
import gzip
import itertools
import json
import random
import resource
import signal
from pathlib import Path

import pytest
from mcap.writer import Writer

from hil import InputError, Recording, connect
from hil.core.scenario import CheckSpec, Part
from tests.record.support import command, record
from tests.support import HIL, background, hil, wait_for

READERS = {
    "export": ["--csv", "t.csv", "--events", "e.csv", "--foxglove", "f.mcap"],
    "replay": ["--speed", "max"],
    "diff": ["r.mcap"],
    "report": [],
}


def read_in_every_command():
    return [command(name, "r.mcap", *options) for name, options in READERS.items()]


def assert_opens_with_a_warning(words):
    for done in read_in_every_command():
        assert done.returncode == 0, done
        assert done.stderr.startswith(f"warning: r.mcap {words}"), done


def assert_is_the_beginning_of(whole, part):
    packets = [packet.payload for packet in part.packets("move", "service")]
    assert packets == [packet.payload for packet in whole.packets("move", "service")][: len(packets)]


@pytest.mark.realtime
def test_a_killed_run_lacks_at_most_its_last_second(hall):
    def time_reached():
        try:
            return connect().status().t
        except InputError:
            return 0

    with background(*HIL, "run", hall, "--speed", 1, "--record", "r.mcap") as run:
        wait_for(lambda: time_reached() > 2.4, timeout=120)
        t = time_reached()
        run.send_signal(signal.SIGKILL)
        run.wait()
    assert Recording("r.mcap").trajectory("rover").t[-1] > t - 1
    assert_opens_with_a_warning("is cut short")


def test_a_full_disk_costs_at_most_the_last_second(hall, recording):
    limit = recording.path.stat().st_size // 2

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    done = hil("run", hall, "--record", "r.mcap", "--json", preexec_fn=fill_disk)
    assert done.returncode == 3
    assert "cannot write the recording" in json.loads(done.stdout)["problems"][0]
    part = Recording("r.mcap")
    assert_is_the_beginning_of(recording, part)
    # All that is lost is the chunk that the disk refused. Where chunks end depends on the wall clock too.
    chunks = recording._index.chunks[1:-1]
    assert max(chunk.end_ns - chunk.start_ns for chunk in chunks) <= 1.05e9
    last = part._index.chunks[-1]
    assert part.duration == last.end_ns / 1e9
    assert limit - (last.offset + last.length) < 2 * max(b.offset - a.offset for a, b in itertools.pairwise(chunks))
    assert_opens_with_a_warning("is cut short")


def test_a_file_cut_anywhere_gives_its_beginning_or_a_message(recording):
    data, reached = recording.path.read_bytes(), 0
    for size in sorted([*range(0, 60, 7), *random.Random(1).sample(range(len(data)), 25), len(data) - 1]):
        Path("r.mcap").write_bytes(data[:size])
        if size < recording._index.chunks[0].offset + recording._index.chunks[0].length:
            with pytest.raises(InputError, match="not a recording"):
                Recording("r.mcap")
            continue
        part = Recording("r.mcap")
        assert part.damage
        assert part.duration >= reached
        assert_is_the_beginning_of(recording, part)
        part.at(reached := part.duration)
    assert reached == 14


def test_what_is_left_can_be_resumed_but_gives_no_verdict_of_its_own(recording):
    Path("r.mcap").write_bytes(recording.path.read_bytes()[: recording.path.stat().st_size // 2])
    Path("c.yaml").write_text("checks: [no_overlap: {}]")
    check, rerun, resume = (
        command(name, "r.mcap", "--json", *options)
        for name, *options in (["check", "--checks", "c.yaml"], ["rerun"], ["resume", "--at", 2, "--no-record"])
    )
    assert all("warning: r.mcap is cut short" in done.stderr for done in (check, rerun, resume))
    assert (check.returncode, rerun.returncode) == (3, 3)
    assert json.loads(resume.stdout)["digest"] == recording.result["digest"]


def test_a_corrupt_stretch_is_named_and_passed_over(recording):
    data, chunk = bytearray(recording.path.read_bytes()), recording._index.chunks[7]
    data[chunk.offset + chunk.length // 2] ^= 1
    Path("r.mcap").write_bytes(data)
    assert_opens_with_a_warning("is corrupt, and lacks")
    [(start_ns, end_ns)] = Recording("r.mcap").gaps_ns
    lost = set(recording.trajectory("rover").t) - set(Recording("r.mcap").trajectory("rover").t)
    assert start_ns / 1e9 <= min(lost) <= max(lost) <= end_ns / 1e9 <= start_ns / 1e9 + 1.1


def test_bytes_spoilt_anywhere_never_change_what_is_read_unannounced(recording):
    data, whole, chance = recording.path.read_bytes(), [p.payload for p in recording.packets()], random.Random(2)
    chunks = recording._index.chunks
    places = [chance.randrange(len(data)) for _ in range(20)] + [len(data) - back for back in range(1, 60, 5)]
    for place in places + [chunks[3].offset + shift for shift in range(-9, 50, 4)]:
        Path("r.mcap").write_bytes(data[:place] + bytes([data[place] ^ 0x55]) + data[place + 1 :])
        if place < chunks[1].offset:
            continue  # the header's chunk, without which it is no recording
        spoilt = Recording("r.mcap")
        read = [packet.payload for packet in spoilt.packets()]
        assert read == whole or (spoilt.damage and set(read) <= set(whole)), place


def foreign_mcap(path, recording):
    with path.open("wb") as file:
        writer = Writer(file)
        writer.start("ros2")
        writer.add_message(writer.register_channel("/odom", "cdr", 0), 0, b"\0\1", 0)
        writer.finish()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path, _: None, "No such file"),
        (lambda path, _: path.mkdir(), "Is a directory"),
        (lambda path, _: path.touch(), "is empty"),
        (lambda path, _: path.write_text("duration: 10s"), "not a recording made by hil"),
        (lambda path, r: path.write_bytes(gzip.compress(r.path.read_bytes())), "not a recording made by hil"),
        (lambda path, r: path.write_bytes(r.path.read_bytes()[:300]), "its beginning is damaged"),
        (foreign_mcap, "not a recording made by hil"),
    ],
)
def test_what_is_no_recording(recording, make, message):
    make(Path("r.mcap"), recording)
    for done in read_in_every_command():
        assert (done.returncode, done.stdout, message in done.stderr) == (2, "", True), done
    assert message in json.loads(command("diff", "r.mcap", "r.mcap", "--json").stdout)["error"]


def test_a_newer_format(recording):
    with pytest.raises(InputError):
        record(Path("r.mcap"), recording.header.model_copy(update={"format": 99}), [])
    for done in read_in_every_command():
        assert (done.returncode, "has format 99" in done.stderr, "Upgrade hil" in done.stderr) == (2, True, True)


def test_no_reader_imports_what_a_recording_names(recording, tmp_path, monkeypatch):
    Path("trap.py").write_text("open('sprung', 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    entries = [dataclasses.replace(entry, parts=(Part("trap:Model", {}),)) for entry in recording.scenario.entries]
    checks = (CheckSpec("trap:Check", "trap", {}),)
    scenario = dataclasses.replace(recording.scenario, entries=tuple(entries), checks=checks)
    header = recording.header.model_copy(update={"scenario": scenario, "bench": {"rover": {"driver": "trap:Driver"}}})
    trapped = record(Path("r.mcap"), header, recording.items("move", "service"))
    assert [done.returncode for done in read_in_every_command()] == [0] * len(READERS)
    assert trapped.at(7)["rover"].kind == "robot"
    assert trapped.agents_in([[0, 0], [10, 10]]) == list(trapped.trajectories())
    assert not Path("sprung").exists()
    __import__("trap")
    assert Path("sprung").exists()
