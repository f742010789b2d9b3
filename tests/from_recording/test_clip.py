"""`hil clip`: a part of a recording that can be checked, reported and rerun."""

import csv
import getpass
import json
import shutil
from pathlib import Path

import pytest
from mcap.reader import make_reader

import hil
from hil.from_recording.recheck import recheck
from tests import failures
from tests.record.support import command
from tests.support import ROOT, SCENARIOS, room, write_yaml


@pytest.fixture(scope="module")
def lobby(tmp_path_factory):
    changes = {"checks.1.clearance.at_least": 0.8}
    return hil.Run(SCENARIOS / "lobby.yaml", set=changes, record=tmp_path_factory.mktemp("lobby") / "run.mcap").wait()


def clip(recording, start, end, *options, output="clip.mcap"):
    done = command("clip", recording, "--from", start, "--to", end, "--output", output, "--json", *options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_is_rerun_exactly(result, path="clip.mcap"):
    again = hil.rerun(path)
    assert (result["difference"], again.difference, again.departure) == (None, None, None)
    assert (again.digest, again.verdict) == (result["digest"], result["verdict"])
    assert again.checks == recheck(hil.Recording(path)).result.checks


def found_in(path, *words):
    with Path(path).open("rb") as file:
        text = b"\n".join(message.data for _, _, message in make_reader(file).iter_messages()).lower()
    return [word for word in words if word.lower().encode() in text]


def test_a_near_miss_fails_in_its_clip_as_it_did_in_the_run(lobby):
    result = clip(lobby.recording, "16.53s", "21s")
    assert result["bytes"] < 200_000
    checked = recheck(hil.Recording("clip.mcap")).result
    assert (checked.verdict, checked.failed_checks, checked.judged_seconds) == ("fail", lobby.failed_checks, 4.47)
    assert "these checks need more of the run, and were not judged: reaches:rover" in checked.notes
    assert_is_rerun_exactly(result)
    explained = [
        command("check", each).stdout.split("\npass")[0].split("\nfail")[0] for each in ("clip.mcap", lobby.recording)
    ]
    assert explained[0] == explained[1]


def test_a_span_without_the_breach_passes_and_a_door_that_was_open_before_is_open(lobby):
    assert clip(lobby.recording, 25, 27, output="later.mcap")["verdict"] == "pass"
    result = clip(lobby.recording, "16.2s", "16.6s")
    assert abs(hil.Recording("clip.mcap").at(16.2)["rover"].position[0] - 10) < 0.2
    assert [each["name"] for each in result["checks"] if "entrance" in each["agents"]] == []


def test_a_rerun_notices_a_change(lobby):
    clip(lobby.recording, 17, 20)
    slower = hil.rerun("clip.mcap", set={"agents.rover.max_speed": 0.3}, record="slower.mcap")
    assert (slower.difference.agent, slower.difference.t) == ("rover", 17)
    assert recheck(hil.Recording("slower.mcap")).result.checks == slower.checks


def test_a_clip_of_the_whole_run_has_its_checks_and_its_digest(lobby):
    assert command("clip", lobby.recording, "--output", "all.mcap").returncode == 0
    whole = recheck(hil.Recording("all.mcap")).result
    assert (whole.checks, whole.digest) == (lobby.checks, lobby.digest)


def test_a_clip_can_be_clipped_and_exported(lobby):
    clip(lobby.recording, 15, 25, output="first.mcap")
    assert_is_rerun_exactly(clip("first.mcap", 18, 19))
    assert command("export", "clip.mcap", "--csv", "a.csv", "--foxglove", "a.mcap").returncode == 0
    times = [float(row["t"]) for row in csv.DictReader(Path("a.csv").read_text().splitlines())]
    assert (times[0], times[-1]) == (18, 19)
    assert command("replay", "clip.mcap", "--speed", "max").returncode == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["clip", "clip.mcap", "--from", "18.5", "--to", "18.2", "--output", "b"], "must be after --from"),
        (["clip", "clip.mcap", "--to", "30", "--output", "b"], "ends at 19 s, before 30 s"),
        (["clip", "clip.mcap", "--from", "3", "--output", "b"], "is a clip that begins at 18 s"),
        (["clip", "clip.mcap", "--output", "clip.mcap"], "never overwritten"),
        (["resume", "clip.mcap", "--at", "18.5"], "Resume the whole recording"),
    ],
)
def test_what_cannot_be_done_is_refused(lobby, arguments, message):
    clip(lobby.recording, 18, 19)
    done = command(*arguments)
    assert (done.returncode, message in done.stderr, Path("b").exists()) == (2, True, False), done.stderr
    assert hil.Recording("clip.mcap").damage is None


def test_a_request_is_judged_only_if_the_clip_has_its_beginning(tmp_path):
    late = failures.record("late delivery", tmp_path)
    verdicts = [
        clip(late.recording, *span, output=f"{span}.mcap")["verdict"] for span in ((0.5, 12), (0.5, 9), (5, 25))
    ]
    assert verdicts == ["fail", "unchecked", "unchecked"]


def test_fakes_in_lockstep_their_faults_and_an_operators_orders_are_rerun(write):
    rover = failures.ROVER | {"sensors": [{"type": "lidar", "beams": 20, "period": "200ms"}]}
    crowd = {"id": "crowd", "kind": "pedestrian", "count": 4, "area": [[1, 6], [9, 9]], "goal": "random"}
    bench = write("b.yaml", {"devices": {"rover": {"driver": "ros2"}}})
    scenario = write("s.yaml", room(rover, crowd, checks=[{"clearance": {"agent": "rover", "at_least": 0.1}}]))
    with hil.Run(scenario, bench=bench, fake=True, clock="lockstep", paused=True) as run:
        run.advance(1)
        run.inject({"jitter": {"up_to": "300ms"}})
        run.pause("crowd-1")
        run.advance(4)
        run.go_to("rover", (5, 1))
        result = run.wait()
    assert_is_rerun_exactly(clip(result.recording, 3.013, 7))
    assert hil.rerun("clip.mcap", set={"agents.rover.max_speed": 0.2}).departure.field == "command.v"
    with pytest.raises(hil.InputError, match="`devices` cannot be changed"):
        hil.rerun("clip.mcap", set={"devices.rover.stale_after": 2})


def test_a_problem_spoils_only_what_follows_it(write):
    bench = write("b.yaml", {"devices": {"rover": {"driver": "ros2", "misbehave": {"dead_lidar": "3s"}}}})
    scenario = write("s.yaml", room(failures.ROVER, checks=[{"clearance": {"agent": "rover", "at_least": 0.1}}]))
    result = hil.Run(scenario, bench=bench, fake=True, clock="lockstep").wait()
    verdicts = [clip(result.recording, *span, output=f"{span}.mcap")["verdict"] for span in ((1, 2), (3, 5), (7, 8))]
    assert (result.verdict, verdicts) == ("invalid", ["pass", "invalid", "invalid"])


def test_decisions_and_states_from_before_count_from_its_start(write):
    def speed(limit):
        return {"decided": {"agent": "rover", "stage": "speed", "details": {"limit": limit}}}

    checks = [
        {"always": {"decided": {"agent": "rover", "stage": "progress", "details": {"state": "free"}}}},
        {"after": {**speed("top speed"), "then": speed("goal"), "within": "1s"}},
        {"never": speed("top speed")},
    ]
    clip(hil.Run(write("s.yaml", room(failures.ROVER | {"heading": 3}, checks=checks))).wait().recording, 5, 8)
    always, never = recheck(hil.Recording("clip.mcap")).result.checks
    assert (always.passed, never.passed, never.began) == (True, False, 5)


def test_a_crash_spoils_a_clip_that_reaches_it_and_its_words_are_not_given_away(write):
    step = "        assert me.t < 4, 'see My Maps on benchpc'\n"
    write("minds.py", f"import hil\nclass Own(hil.Agent):\n    def step(self, state, me):\n{step}")
    changes = {"name": "/home/Alice Smith/trial.txt"}
    crashed = hil.Run(
        write("s.yaml", room(failures.ROVER | {"mind": "minds:Own"})), set=changes, record="a.mcap"
    ).wait()
    assert clip("a.mcap", 1, 3, output="before.mcap")["problems"] == []
    result = clip("a.mcap", 1, crashed.sim_seconds, "--anonymous")
    assert (result["verdict"], [each["kind"] for each in result["problem_details"]]) == ("invalid", ["crash"])
    assert (found_in("a.mcap", "benchpc", "Alice"), found_in("clip.mcap", "benchpc", "Alice")) == (
        ["benchpc", "Alice"],
        [],
    )


def test_it_says_if_todays_code_is_not_what_made_the_recording(write):
    mind = "import hil\nclass Own(hil.Agent):\n    def step(self, state, me):\n        me.drive({}, 0)\n"
    write("minds.py", mind.format(0.3))
    recording = hil.Run(write("s.yaml", room(failures.ROVER | {"mind": "minds:Own"}))).wait().recording
    write("minds.py", mind.format(0.25))
    assert clip(recording, 2, 3)["difference"]["agent"] == "rover"


@pytest.mark.parametrize("name", ["lockstep", "run"])
def test_a_recording_of_the_first_release_is_clipped(name):
    for file in (ROOT / "tests" / "compatibility" / "0.1.0").iterdir():
        shutil.copy(file, ".")
    clip(f"{name}.mcap", 1.01, 2)
    again = hil.rerun("clip.mcap")
    assert (again.problems, again.departure) == ((), None)
    assert again.difference is None or again.difference.a == pytest.approx(again.difference.b, abs=1e-9)


@pytest.mark.realtime
def test_a_paced_run_is_rerun_from_any_time_and_gives_nothing_away(tmp_path):
    folder = tmp_path / "Secret Project"
    folder.mkdir()
    shutil.copy(SCENARIOS / "lobby.yaml", folder)
    device = {"driver": "mqtt-robot", "state_topic": "s", "command_topic": "c", "broker": "mqtt://alice@10.1.2.3"}
    door = {"driver": "hil-door", "port": "/dev/serial/by-id/usb-secret"}
    hosts = {"secret-laptop": {"local": True, "agents": ["visitors"]}}
    bench = write_yaml(folder / "secret.yaml", {"hosts": hosts, "devices": {"rover": device, "entrance": door}})
    with hil.Run(folder / "lobby.yaml", bench=bench, fake=True, duration=4, run_id="secret", record="a.mcap") as run:
        run.advance(0.5)
        run.pause("visitors-3")
        run.wait()
    secrets = ("secret", "alice", "10.1.2.3", "/dev/", str(tmp_path), f"/{getpass.getuser()}/")
    for start in (1, 1.507, 2.24):
        assert_is_rerun_exactly(clip("a.mcap", start, start + 1, output=f"{start}.mcap"), f"{start}.mcap")
    assert_is_rerun_exactly(clip("a.mcap", 1, 3, "--anonymous"))
    assert (found_in("1.mcap", *secrets)[:4], found_in("clip.mcap", *secrets)) == (list(secrets[:4]), [])
    assert hil.rerun("clip.mcap", set={"agents.rover.max_speed": 0.2}).departure.agent == "rover"


def test_the_table_has_a_devices_estimates_with_their_age_or_its_measured_poses(tmp_path):
    stale = failures.record("stale device", tmp_path)

    def rows(*options):
        assert command("export", stale.recording, "--csv", "a.csv", *options).returncode == 0
        return [(float(row["t"]), row["source"], float(row["age"])) for row in csv.DictReader(Path("a.csv").open())]

    estimates, measured = rows(), rows("--measured")
    assert ({row[1] for row in estimates}, max(row[2] for row in estimates)) == (
        {"extrapolated", "stale"},
        pytest.approx(3.1, abs=0.1),
    )
    assert ({row[1:] for row in measured}, [t for t, *_ in measured if 2.1 < t < 4.9]) == ({("measured", 0)}, [])
    assert len(measured) == sum(1 for each in hil.Recording(stale.recording).items("move") if each.source == 1)
