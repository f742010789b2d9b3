"""`hil rerun`: a paced run with devices, again, from its recording alone."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import hil
from hil.core.errors import InputError
from hil.hardware.drivers.arduino_diffdrive import ArduinoDiffdrive
from tests import support
from tests.support import SCENARIOS, room, write_yaml

pytestmark = pytest.mark.realtime

MIND = """
import hil

class Careful(hil.Agent):
    def step(self, state, me):
        me.drive({speed} if me.position[0] < 1.8 else 0.0, 0.0)
"""
SCENARIO = room(
    {"id": "rover", "kind": "robot", "at": [1, 5], "mind": "careful:Careful"},
    {"id": "entrance", "kind": "door", "between": [[3, 4], [3, 6]]},
    # Nobody can reach the rover in time. How near somebody would pass depends on the wall clock of each run.
    {"id": "crowd", "kind": "pedestrian", "count": 12, "area": [[15, 1], [20, 9]], "goal": "random"},
    size=(21, 10),
    duration="6s",
    faults=[
        {"jitter": {"up_to": "80ms", "receiver": "crowd"}},
        {"loss": {"probability": 0.2, "sender": "crowd"}},
        # It starts after the poses that a resume is compared with. The line has no checksum, so it can falsify one.
        {"corrupt": {"agent": "rover", "probability": 0.002, "at": "2s"}},
        {"bias": {"agent": "rover", "y": 0.05, "at": "1s"}},
    ],
    checks=[{"clearance": {"agent": "rover", "at_least": 0.1}}],
)


@pytest.fixture(scope="module")
def bench_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    (folder / "careful.py").write_text(MIND.format(speed=0.3))
    scenario = write_yaml(folder / "s.yaml", SCENARIO)
    with hil.Run(scenario, bench=SCENARIOS / "lobby.bench.yaml", fake=True, hosts=2, record=folder / "a.mcap") as run:
        run.advance(1)
        with pytest.raises(InputError, match="devices and outside programs cannot go back"):
            run.rewind(0)
        run.pause()
        run.resume()
        run.inject({"unplug": {"agent": "entrance", "at": "4s", "lasts": "500ms"}})
        run.stop("crowd-3")
        result = run.wait()
    assert result.verdict == "pass", result.problems
    return result


def test_it_is_reproduced_exactly_and_so_is_the_rerun(bench_run):
    again = hil.rerun(bench_run.recording, record="again.mcap")
    assert (again.difference, again.digest, again.verdict) == (None, bench_run.digest, "pass")
    assert (again.checks, again.ticks, again.missed_ticks) == (
        bench_run.checks,
        bench_run.ticks,
        bench_run.missed_ticks,
    )
    assert hil.rerun("again.mcap").digest == bench_run.digest


def test_a_worsened_mind_is_caught_by_a_test_made_from_the_recording(bench_run, tmp_path):
    shutil.copy(bench_run.recording, "near-miss.mcap")
    test = "import hil\ndef test_it():\n    assert hil.rerun('near-miss.mcap').difference is None\n"
    (tmp_path / "test_near_miss.py").write_text(test)
    for speed, status in ((0.3, 0), (0.45, 1)):
        (tmp_path / "careful.py").write_text(MIND.format(speed=speed))
        with support.background(sys.executable, "-B", "-m", "pytest", "test_near_miss.py") as tests:
            assert tests.wait() == status, tests.stdout.read()
    done = support.hil("rerun", "near-miss.mcap", "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["verdict"]) == (3, "invalid")
    assert result["recorded_digest"] == bench_run.digest != result["digest"]
    assert (result["departure"]["agent"], result["departure"]["field"]) == ("rover", "command.v")


def test_the_raw_bytes_go_through_the_present_decoders(bench_run, monkeypatch):
    wider = hil.rerun(bench_run.recording, set={"devices.rover.wheel_radius": 0.5})
    assert (wider.difference.agent, wider.difference.field) == ("rover", "x")

    monkeypatch.setattr(ArduinoDiffdrive, "received", lambda *_: 1 / 0)
    broken = hil.rerun(bench_run.recording)
    assert broken.verdict == "invalid"
    assert "a driver failed" in broken.problems[0]


def test_a_changed_setting_is_named_where_it_first_shows(bench_run):
    lab = Path(bench_run.recording).parent
    done = support.hil("rerun", bench_run.recording, "--set", "agents.rover.max_speed=0.2", "--code", lab)
    assert done.returncode == 3
    assert "'rover' differs in command.v" in done.stdout
    assert "were following other commands" in done.stdout


def test_a_change_to_the_gate_or_to_an_encoder_is_a_departure(bench_run, monkeypatch):
    slower = hil.rerun(bench_run.recording, set={"devices.rover.limits.speed": 0.1})
    assert (slower.verdict, slower.departure.agent, slower.departure.field) == ("invalid", "rover", "bytes")
    assert slower.difference == slower.departure

    monkeypatch.setattr(ArduinoDiffdrive, "closing", lambda driver, now: driver.write(b"bye"))
    talkative = hil.rerun(bench_run.recording)
    assert (talkative.verdict, talkative.departure.b) == ("invalid", "bye")


def test_a_recording_that_was_cut_short_is_rerun_as_far_as_it_goes(bench_run, tmp_path):
    whole = hil.Recording(bench_run.recording).path.read_bytes()
    (tmp_path / "cut.mcap").write_bytes(whole[: 2 * len(whole) // 3])
    result = hil.rerun("cut.mcap", code=Path(bench_run.recording).parent)
    assert (result.verdict, result.difference, result.recorded_digest) == ("invalid", None, None)
    assert result.sim_seconds > 2
    assert "cut short" in result.problems[0]


def test_a_bench_run_is_resumed_in_software_from_where_the_devices_were(bench_run):
    resumed = hil.resume(bench_run.recording, 1.5).wait()
    assert resumed.verdict == "pass"
    assert "had no device, and ran as software" in " ".join(resumed.notes)
    real, simulated = (hil.Recording(each.recording).at(1.6)["rover"] for each in (bench_run, resumed))
    assert simulated.source == "simulated"
    assert simulated.position[0] == pytest.approx(real.position[0], abs=0.05)
    assert simulated.position[1] == pytest.approx(5, abs=0.005)  # The bias was only in its mind.
    assert hil.Recording(resumed.recording).at(6)["rover"].position[0] == pytest.approx(1.85, abs=0.1)
    earlier = hil.resume(resumed.recording, 1, record=False)
    assert not any(entry.real for entry in earlier.plan.scenario.entries)


def test_an_overloaded_run_is_reproduced_with_its_missed_ticks_and_late_messages(write):
    crowds = [
        {"id": name, "kind": "pedestrian", "count": 100, "area": area, "goal": "random", "period": period}
        for name, area, period in (("a", [[1, 1], [29, 14]], "20ms"), ("b", [[1, 16], [29, 29]], "30ms"))
    ]
    original = hil.Run(write("s.yaml", room(*crowds, size=(30, 30), duration="60s")), speed=100, hosts=2).wait()
    records = [item.body for item in hil.Recording(original.recording).items("log/seen")]
    assert original.missed_ticks
    assert any(record.get("late") for record in records)
    assert hil.rerun(original.recording).digest == original.digest
