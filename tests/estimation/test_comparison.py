"""The report and `hil rerun` compare estimators on a recording."""

import json
import re
from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest

import hil
from hil.analysis.forecasts import Forecasts
from hil.analysis.report.collect import ReportData
from hil.analysis.report.run import render_report
from hil.core.messages import COLUMNS, Frame, Source
from hil.core.time import MILLISECOND
from tests.estimation.support import ROVER, WALKER, misses, on_a_bench, onlooker, scenario
from tests.record.support import command
from tests.support import ROOT

pytestmark = pytest.mark.usefixtures("in_one_process")

RELEASED = ROOT / "tests" / "compatibility" / "0.1.0" / "run.mcap"  # paced, with fakes


def errors_by_hand(recording):
    """The definition in docs/reports.md, for the first entry."""
    frames = [each for each in recording.items("move") if each.entry == 0]
    readings = sorted((each for each in frames if each.source == Source.MEASURED), key=lambda each: each.stamp_ns)
    steps = [each for each in frames if each.source == Source.EXTRAPOLATED]
    errors, intervals = defaultdict(list), set()
    for previous, reading in pairwise(readings):
        since = [step for step in steps if previous.stamp_ns < step.stamp_ns <= reading.stamp_ns]
        if not since or reading.stamp_ns // 10**8 in intervals:
            continue
        intervals.add(reading.stamp_ns // 10**8)
        arrived = [each for each in readings if each.stamp_ns <= since[-1].stamp_ns - since[-1].age_ns]
        assert arrived[-1].sent_ns < reading.stamp_ns
        times, motions = [each.stamp_ns / 1e9 for each in arrived], [each.motion[0] for each in arrived]
        ahead = reading.stamp_ns / 1e9 - times[-1]
        slope = (motions[-1][:3] - motions[-2][:3]) / (times[-1] - times[-2]) if times[1:] else 0
        track = hil.Track()
        for t, motion in zip(times, motions, strict=True):
            track.add(t, motion[:3])
        forecasts = {
            "adaptive": track.at(reading.stamp_ns / 1e9),
            "hold": motions[-1][:3],
            "linear": motions[-1][:3] + ahead * slope,
            "stated": motions[-1][:3] + ahead * motions[-1][4:7],
        }
        for name, forecast in forecasts.items():
            errors[name].append(np.linalg.norm(forecast - reading.motion[0, :3]))
    return errors


@pytest.mark.parametrize("is_paced", [True, False])
def test_the_figures_of_a_device_agree_with_a_calculation_by_hand(tmp_path, is_paced):
    path = RELEASED if is_paced else on_a_bench(scenario(tmp_path, ROVER, duration=3)).wait().recording
    recording = hil.Recording(path)
    [scores] = ReportData(recording).estimators.scored(real=True)
    by_hand = errors_by_hand(recording)
    assert by_hand.keys() == scores.errors.keys()
    table = render_report(recording).partition('id="device-estimators"')[2].partition("</table>")[0]
    for row, (name, errors) in zip(table.split("<tr")[2:], by_hand.items(), strict=True):
        found = scores.errors[name]
        assert (found.count, found.mean, found.greatest) == pytest.approx((len(errors), np.mean(errors), max(errors)))
        assert len(errors) > 25
        shown = float(re.search(r"([\d.]+)\smm", row)[1])
        assert (f"<td>{name}" in row, shown) == (True, pytest.approx(1000 * np.mean(errors), rel=0.01, abs=0.001))


def test_the_figures_of_a_simulated_entry_agree_with_a_calculation_by_hand(tmp_path):
    recording = hil.Recording(hil.Run(scenario(tmp_path, WALKER, duration=6)).wait().recording)
    [scores] = ReportData(recording).estimators.scored(real=False)
    positions = recording.trajectory("walker").position
    now, latest, before = positions[5::5], positions[4:-1:5], positions[3:-2:5]
    assert scores.errors["hold"].mean == pytest.approx(np.linalg.norm(now - latest, axis=1).mean())
    assert scores.errors["linear"].mean == pytest.approx(np.linalg.norm(now - 2 * latest + before, axis=1).mean())


def test_a_reading_is_not_known_before_it_arrived_wherever_it_stands_in_the_file():
    """Readings every 100 ms take 250 ms to arrive, and are recorded then."""

    def frame(ms, source, age_ms=0):
        content = (np.array([0]), np.zeros((1, COLUMNS)))
        return Frame(0, 0, ms * MILLISECOND, 10**9, *content, source=source, age_ns=age_ms * MILLISECOND)

    known, forecast = [], {}
    forecasts = Forecasts(
        on_known=lambda each: known.append(each.stamp_ns // MILLISECOND) if each.source == Source.MEASURED else None,
        on_due=lambda each: forecast.update({each.stamp_ns // MILLISECOND: known[-1]}),
    )
    for ms in range(300, 5000, 100):
        forecasts.add(frame(ms - 300, Source.MEASURED))
        forecasts.add(frame(ms, Source.EXTRAPOLATED, age_ms=300))
    forecasts.finish()
    assert forecast == {ms: ms - 300 for ms in range(300, 4700, 100)}


def test_a_rerun_gives_the_errors_that_the_mind_had_before_and_has_now(tmp_path):
    loss = {"loss": {"sender": "walker", "probability": 1, "at": 2, "lasts": 5}}
    path = scenario(tmp_path, WALKER, onlooker(period="500ms"), duration=8, faults=[loss])
    original = hil.Run(path).wait().recording
    assert hil.rerun(original).estimation == ()
    again = hil.rerun(original, set={"agents.eye.estimator": "stated"}, record="again.mcap")
    [change] = again.estimation
    assert (change.by, change.of, change.before.estimator, change.after.estimator) == (
        "eye",
        "walker",
        "linear",
        "stated",
    )
    for errors, recording in ((change.before, original), (change.after, again.recording)):
        logged = misses(hil.Recording(recording), "eye", "walker", 0, 9)
        assert (errors.count, errors.mean, errors.greatest) == pytest.approx((len(logged), logged.mean(), logged.max()))
    assert change.after.mean < change.before.mean / 3


def test_the_command_compares_estimators_on_a_recording_of_the_first_release():
    changes = ("--set", "devices.rover.estimator=hold", "--set", "agents.visitors.estimator=linear")
    shown = command("rerun", RELEASED, *changes, "--code", RELEASED.parent).stdout
    own = re.search(r"rover, of itself +recorded +adaptive +([\d.]+) .*\n +now +hold +([\d.]+)", shown)
    assert float(own[2]) > 5 * float(own[1]) > 0
    assert "visitors, of each other" in shown
    assert re.search(r"visitors, of rover +recorded +adaptive .*\n +now +hold", shown)
    as_json = command("rerun", RELEASED, *changes[:2], "--code", RELEASED.parent, "--json").stdout
    assert 1000 * json.loads(as_json)["estimation"][0]["after"]["mean"] == pytest.approx(float(own[2]), abs=0.05)


def test_a_rerun_scores_a_device_as_the_report_does():
    by_hand = errors_by_hand(hil.Recording(RELEASED))
    change, *_ = hil.rerun(RELEASED, set={"devices.rover.estimator": "linear"}, code=RELEASED.parent).estimation
    assert change.is_own_pose
    assert change.before.mean == pytest.approx(np.mean(by_hand["adaptive"]))
    assert change.after.mean == pytest.approx(np.mean(by_hand["linear"]))


def test_a_clip_takes_another_estimator_for_its_device(tmp_path):
    recording = on_a_bench(scenario(tmp_path, ROVER, duration=4)).wait().recording
    assert command("clip", recording, "--from", "2", "--to", "3", "--output", "clip.mcap").returncode == 0
    [change] = hil.rerun("clip.mcap", set={"devices.rover.estimator": "hold"}).estimation
    assert change.after.mean > 5 * change.before.mean


def test_a_changed_device_is_also_scored_as_the_others_estimate_it(tmp_path):
    loss = {"loss": {"sender": "rover", "at": 2, "lasts": 3}}
    eyes = (onlooker(), onlooker("follower", estimator="stated"), onlooker("blind", perceives=["pedestrian"]))
    recording = on_a_bench(scenario(tmp_path, ROVER, *eyes, duration=5, faults=[loss])).wait().recording
    own, other = hil.rerun(recording, set={"devices.rover.estimator": "stated"}).estimation
    assert (own.by, own.is_own_pose, other.by, other.of, other.is_own_pose) == ("rover", True, "eye", "rover", False)
    assert other.after.greatest < 0.1 < 1 < other.before.greatest


def test_a_clip_that_begins_in_a_silence_gives_the_errors_that_the_mind_had(tmp_path):
    loss = {"loss": {"sender": "walker", "at": 2, "lasts": 20}}
    path = scenario(tmp_path, WALKER | {"sends_plans": True}, onlooker(period="500ms"), duration=14, faults=[loss])
    recording = hil.Run(path).wait().recording
    assert command("clip", recording, "--from", "11", "--to", "13", "--output", "clip.mcap").returncode == 0
    [change] = hil.rerun("clip.mcap", set={"agents.eye.estimator": "stated"}).estimation
    logged = misses(hil.Recording(recording), "eye", "walker", 11, 13.1)
    assert (change.before.count, change.before.mean) == pytest.approx((len(logged), logged.mean()))
    assert change.after.greatest < 0.3 < 3 < change.before.mean


@pytest.mark.parametrize(
    ("name", "remedy"), [("run.mcap", "Choose from: .*rover"), ("lockstep.mcap", "without a bench")]
)
def test_a_rerun_refuses_a_device_that_the_recording_lacks(name, remedy):
    with pytest.raises(hil.InputError, match=f"no such device.*{remedy}"):
        hil.rerun(RELEASED.with_name(name), set={"devices.guide.estimator": "linear"}, code=RELEASED.parent)
