"""Runs that had no checks, notes, and the tables of release 0.1.0."""

import io
import math
from pathlib import Path

import pytest

import hil
from hil.sweeps.runner import Runner
from hil.sweeps.statistics.comparison import compare
from hil.sweeps.statistics.summary import distributions, pass_rate
from hil.sweeps.statistics.table import Table
from hil.sweeps.sweep import Sweep
from hil.ui.console import Console
from hil.ui.sweep_output import show_sweep
from tests.record.support import command
from tests.support import room

CHECKED_IN_0_1_0 = """seed,verdict,digest,value.reaches:rover,margin.reaches:rover,failed,problem,setup
1,pass,d1,8.0,2.0,,,s0123456789ab
2,fail,d2,11.5,-1.5,reaches:rover,,s0123456789ab
3,fail,d3,,-0.4,reaches:rover,,s0123456789ab
"""
UNCHECKED_IN_0_1_0 = """seed,verdict,digest,last.score,mean.score,failed,problem,setup
1,pass,d1,1.0,0.5,,,s0123456789ab
2,pass,d2,2.0,1.5,,,s0123456789ab
"""
WITH_NOTES = """seed,verdict,digest,last.score,mean.score,failed,problem,notes,setup
1,unchecked,d1,1.0,0.5,,,12,s0123456789ab
2,unchecked,d2,2.0,1.5,,,"it ended early, at 6 s",s0123456789ab
"""


@pytest.fixture
def scenario(write):
    return write("s.yaml", room({"id": "rover", "kind": "robot", "at": [1, 1]}, duration="100ms"))


def read(text):
    Path("a.csv").write_text(text)
    return Table.read(Path("a.csv"))


def shown(sweep):
    output = io.StringIO()
    show_sweep(sweep, [], Console(output))
    return output.getvalue()


def test_a_table_of_0_1_0_with_checks_keeps_its_verdicts(scenario):
    old = read(CHECKED_IN_0_1_0)
    sweep = Sweep(Runner(scenario), old, compare(old, old, "a.csv"))
    assert ([row["seed"] for row in sweep.worst], sweep.pass_rate.value) == ([3, 2, 1], 1 / 3)
    assert "on the 3 seeds that both have: pass rate 33.3% in this sweep, 33.3% in a.csv (p 1)" in shown(sweep)


@pytest.mark.parametrize("text", [UNCHECKED_IN_0_1_0, WITH_NOTES], ids=["0.1.0", "now"])
def test_a_run_without_checks_is_never_shown_as_passed(text, scenario, page):
    runs = read(text)
    sweep = Sweep(Runner(scenario), runs, compare(read(CHECKED_IN_0_1_0), runs))
    assert (sweep.verdict, sweep.pass_rate.value, len(sweep.worst)) == ("unchecked", 0, 2)
    assert math.isnan(sweep.comparison.p)
    assert "0 passed, 0 failed, 0 invalid, 2 unchecked" in shown(sweep)
    assert "pass" not in shown(sweep).lower().replace("0 passed", "")
    page.set_content(sweep.report())
    assert (page.text_content("#verdict"), page.inner_text("#summary")) == ("unchecked", "0 of 2 runs passed.")
    assert "%" not in page.inner_text("header")


def test_one_unchecked_run_keeps_a_sweep_from_passing(scenario):
    rows = [{"seed": 1, "verdict": "pass"}, {"seed": 2, "verdict": "unchecked"}]
    assert (Sweep(Runner(scenario), Table((), rows), None).verdict, pass_rate(rows).value) == (
        "unchecked",
        0.5,
    )


def test_notes_are_text_and_no_figure():
    old, new = read(UNCHECKED_IN_0_1_0), read(WITH_NOTES)
    assert (new.rows[0]["notes"], new.columns[-3:]) == ("12", ["problem", "notes", "setup"])
    figures = compare(old, new).figures
    assert list(figures) == list(distributions(new)) == ["last.score", "mean.score"]
    assert [each.findings for each in figures.values()] == [[], []]


def test_the_command_exits_with_0_for_unchecked_rows(scenario):
    hil.sweep(scenario, seeds=1, csv="a.csv")
    done = command("sweep", scenario, "--seeds", 1, "--csv", "a.csv")
    assert (done.returncode, "UNCHECKED" in done.stdout, "PASS" in done.stdout) == (0, True, False)
