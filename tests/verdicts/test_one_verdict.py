"""Every way to a verdict gives the same one, and every output says the same."""

import html
import json
import random
from pathlib import Path
from xml.etree import ElementTree

import pytest

import hil
from hil.analysis.report.run import render_report
from hil.from_recording.recheck import recheck
from tests.plugin.sessions import Session
from tests.record.support import command
from tests.support import room, thorough

MINDS = """
import sys

import hil

class Driver(hil.Agent):
    does: str = "well"
    at: float = 0

    def step(self, state, me):
        if self.does == "ram":
            return me.drive(0.5, 0)
        me.go_to([5, 1])
        if me.t >= self.at and self.does == "raise":
            raise ValueError("broken")
        if me.t >= self.at and self.does == "exit":
            sys.exit()
"""
CHECKS = [
    {"reaches": {"agent": "rover", "point": [5, 1]}},
    {"reaches": {"agent": "rover", "point": [5, 1], "within": "3s"}},
    {"clearance": {"agent": "rover", "at_least": 0.01}},
    {"speed": {"agent": "rover", "at_most": 2}},
    {"eventually": {"state": {"agent": "gate", "is": "open"}}},
]
FAULTS = [
    {"loss": {"probability": 0.4}},
    {"delay": {"by": "300ms", "receiver": "rover"}},
    {"jitter": {"up_to": "100ms"}},
    {"jam": {"agent": "gate"}},
    {"clock_skew": {"agent": "people", "by": "50ms"}},
    {"dropout": {"agent": "rover", "probability": 0.5}},
]
DAMAGE = ("none", "ram", "raise", "exit", "stop", "cut", "corrupt", "absent host")
DURATION = 12


def scenario(write, does="well", at=0, **more):
    write("drivers.py", MINDS)
    rover = {"id": "rover", "kind": "robot", "at": [1, 1], "sensors": [{"type": "odometry"}], "period": "50ms"}
    rover |= {"mind": "drivers:Driver", "params": {"does": does, "at": at}}
    gate = {"id": "gate", "kind": "door", "between": [[3, 2], [3, 4]]}
    people = {"id": "people", "kind": "pedestrian", "count": 3, "area": [[6, 3], [9, 9]], "goal": "random"}
    walls = [[[3, 0], [3, 2]], [[3, 4], [3, 10]]]
    return write("s.yaml", room(rover, gate, people, walls=walls, duration=DURATION, **more))


def drawn(draw, write, damage, at):
    faults = [
        {kind: keys | {"at": draw.randrange(8), "lasts": draw.randrange(1, 9)}}
        for fault in draw.sample(FAULTS, draw.randrange(3))
        for kind, keys in fault.items()
    ]
    checks = draw.sample(CHECKS, draw.randrange(3))
    does = damage if damage in ("ram", "raise", "exit") else "well"
    return scenario(write, does, at, seed=draw.randrange(100), faults=faults, checks=checks)


def run_with(damage, path, at, write):
    if damage == "absent host":
        bench = write("b.yaml", {"hosts": {"far": {"agents": ["people"], "optional": True}}})
        return hil.Run(path, bench=bench, speed=10).wait()
    with hil.Run(path, paused=True) as run:
        if damage == "stop":
            run.advance(at)
            run.stop()
        return run.wait()


def spoil(recording, damage):
    content = bytearray(Path(recording).read_bytes())
    if damage == "cut":
        del content[len(content) // 2 :]
    else:
        # The middle of the file can lie among the indexes between two chunks, where damage loses nothing.
        chunks = hil.Recording(recording)._index.chunks
        chunk = chunks[len(chunks) // 2]
        middle = chunk.offset + chunk.length // 2
        content[middle : middle + 400] = bytes(400)
    Path(recording).write_bytes(content)


def essence(result):
    return result.verdict, result.problems, result.checks, result.judged_seconds


@pytest.mark.usefixtures("in_one_process")
@pytest.mark.parametrize("seed", [*range(len(DAMAGE) + 3), *thorough(range(len(DAMAGE) + 3, 80))])
def test_a_run_its_check_its_rerun_and_its_resume_agree(seed, write):
    draw = random.Random(seed)
    damage, at = DAMAGE[seed] if seed < len(DAMAGE) else draw.choice(["none"] * 8 + [*DAMAGE]), draw.randrange(2, 9)
    run = run_with(damage, drawn(draw, write, damage, at), at, write)
    assert (run.verdict == "invalid") is (damage in ("raise", "exit", "stop", "absent host")), run.problems
    assert run.verdict == "fail" or damage != "ram"
    if damage in ("cut", "corrupt"):
        spoil(run.recording, damage)
    recording = hil.Recording(run.recording)
    checked = recheck(recording).result
    if damage in ("cut", "corrupt"):
        assert checked.verdict == "invalid"
    else:
        assert (essence(checked), checked.notes) == (essence(run), run.notes)

    if recording.gaps_ns:
        with pytest.raises(hil.InputError, match="cannot be taken through such a gap"):
            hil.rerun(recording)
        return
    again = hil.rerun(recording)
    assert (again.verdict, again.difference) == (checked.verdict, None)
    assert (again.problems, again.judged_seconds) == (checked.problems, checked.judged_seconds)
    if checked.verdict != "invalid":
        assert (essence(again), again.notes) == (essence(run), run.notes)

    # An operator's stop and the end of a cut file lie in the time that an earlier resume takes anew.
    earliest = checked.problem_details[0].t if damage in ("stop", "cut") else 0
    resumed = hil.resume(recording, draw.uniform(earliest, recording.duration), record=False).wait()
    assert resumed.verdict == checked.verdict
    if checked.verdict != "invalid":
        assert (essence(resumed), resumed.digest) == (essence(run), run.digest)


@pytest.mark.usefixtures("in_one_process")
@pytest.mark.parametrize("change", ["world.walls=[]", "agents.rover.radius=0.01", "world.bounds=[[0,0],[20,20]]"])
def test_a_resume_cannot_change_the_geometry_that_the_past_is_judged_by(write, change):
    rammed = hil.Run(scenario(write, "ram")).wait()
    with pytest.raises(hil.InputError, match="a resume cannot change the walls"):
        hil.resume(rammed.recording, 10, set=change)


@pytest.mark.usefixtures("in_one_process")
def test_a_problem_after_the_time_of_a_resume_is_left_behind(write):
    broken = hil.Run(scenario(write, "raise", 6, checks=CHECKS[:1])).wait()
    [problem] = broken.problem_details
    assert (problem.kind, problem.host, problem.t) == ("crash", "sim-1", 6)
    mended = {"agents.rover.params.does": "well"}
    assert hil.resume(broken.recording, 5.9, set=mended, duration=30).wait().verdict == "pass"
    assert hil.resume(broken.recording, broken.sim_seconds, set=mended).wait().problems == broken.problems


@pytest.mark.parametrize(
    ("does", "checks", "verdict", "status", "outcome"),
    [
        ("well", CHECKS[4:], "pass", 0, "passed"),
        ("well", [], "unchecked", 0, "error"),
        ("ram", CHECKS[3:4], "fail", 1, "failure"),
        ("exit", CHECKS[:1], "invalid", 3, "error"),
    ],
)
def test_every_output_says_the_same(write, tmp_path, does, checks, verdict, status, outcome):
    path = scenario(write, does, 2, checks=checks, end_early=True, seed=1)
    done = command("run", path, "--json", "--junit", "run.xml")
    result = json.loads(done.stdout)
    problems, notes, judged = result["problems"], result["notes"], result["judged_seconds"]
    assert (result["verdict"], done.returncode, bool(problems)) == (verdict, status, verdict == "invalid")
    assert notes or verdict == "fail"

    terminal = command("check", result["recording"]).stdout
    assert f"{verdict.upper():<7} {judged:g} s judged" in terminal
    assert "PASS" not in terminal or verdict == "pass"
    assert all(text in terminal for text in (*problems, *notes))

    suite = ElementTree.parse("run.xml").find("testsuite")
    properties = [(each.get("name"), each.get("value")) for each in suite.iter("property")]
    expected = [("verdict", verdict), ("judged_seconds", str(judged))]
    expected += [*(("problem", text) for text in problems), *(("note", text) for text in notes)]
    assert [each for each in properties if each[0] not in ("seed", "digest", "recording")] == expected
    not_passed = sum(int(suite.get(key)) for key in ("failures", "errors", "skipped"))
    assert bool(not_passed) is (verdict != "pass")

    session = Session(tmp_path, path)
    assert session.outcome("s")[0] == outcome
    assert f"s.yaml::s: {verdict}, {judged:g} s judged" in session.output
    assert [(name, value) for name in dict(expected) for value in session.properties("s", f"hil_{name}")] == expected

    swept = hil.sweep(path, seeds=1)
    [row] = swept.rows
    assert (row["verdict"], row["judged"], row["notes"] or "") == (verdict, judged, "; ".join(notes))
    assert (row["problem"] or "") == "; ".join(problems).replace(f"{tmp_path}/", "")
    assert swept.pass_rate.value == (verdict == "pass")

    page = html.unescape(render_report(hil.Recording(result["recording"])))
    assert f'<span id="verdict">{verdict}</span>' in page
    assert all(text in page for text in (*problems, *notes, f"{round(judged, 2):g} s"))
