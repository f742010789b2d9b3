"""What the report and the terminal say of a sweep's failures, units, commands and comparison."""

import io
import json
import shlex
from pathlib import Path

import pytest

import hil
from hil.analysis.checks import CHECKS
from hil.analysis.conditions import CONDITIONS
from hil.analysis.figures import FIGURES
from hil.core.scenario import CheckSpec
from hil.sweeps.runner import Runner
from hil.sweeps.statistics import units
from hil.sweeps.statistics.comparison import compare
from hil.sweeps.statistics.table import Table
from hil.sweeps.sweep import Sweep
from hil.ui.console import Console
from hil.ui.sweep_output import show_sweep
from tests.record.support import command
from tests.support import room

ROVER = {"id": "rover", "kind": "robot", "at": [1, 1], "goal": [9, 1]}
HALL_CHECKS = [
    {"reaches": {"agent": "rover", "point": [9, 1]}},
    {"speed": {"name": "slow; always", "agent": "rover", "at_most": 1}},
]
COLUMNS = "seed,verdict,digest,value.reaches:rover,margin.reaches:rover,value.slow; always,margin.slow; always"
# In the form of release 0.1.0. The five worst runs all fail by `reaches` alone, and so hide the other failures.
FAILING = f"""{COLUMNS},failed,problem,setup
1,fail,d,,-0.4,0.5,0.5,reaches:rover,,s0123456789ab
2,fail,d,,-2.5,0.5,0.5,reaches:rover,,s0123456789ab
3,fail,d,,-0.6,0.5,0.5,reaches:rover,,s0123456789ab
4,fail,d,,-0.7,0.5,0.5,reaches:rover,,s0123456789ab
5,fail,d,,-0.8,0.5,0.5,reaches:rover,,s0123456789ab
6,fail,d,8.0,2.0,1.25,-0.25,slow; always; barrier:rover,,s0123456789ab
7,fail,d,8.5,1.5,1.5,-0.5,slow; always,,s0123456789ab
8,pass,d,9.0,1.0,0.9,0.1,,,s0123456789ab
"""
MIXED = f"""{COLUMNS},failed,problem,setup
1,invalid,d,,-3.0,0.5,0.5,reaches:rover,a mind crashed,s0123456789ab
2,fail,d,11.5,-1.5,1.25,-0.25,reaches:rover; slow; always,,s0123456789ab
3,pass,d,5.0,5.0,0.99,0.01,,,s0123456789ab
4,pass,d,9.9,0.1,0.2,0.8,,,s0123456789ab
"""


@pytest.fixture
def hall(write):
    return write("hall.yaml", room(ROVER, name="hall", checks=HALL_CHECKS))


def stored(text):
    Path("old.csv").write_text(text)
    return Table.read(Path("old.csv"))


def shown(sweep):
    output = io.StringIO()
    show_sweep(sweep, [], Console(output))
    return output.getvalue()


def cells(page, section):
    """The texts in each row of the section's table, without the rows of commands."""
    rows = page.locator(f"#{section} tbody tr:not(:has(input))").all()
    return [[text.replace("\xa0", " ") for text in row.locator("td").all_inner_texts()] for row in rows]


def test_every_failed_check_is_counted_although_no_worst_run_shows_it(hall, page):
    sweep = Sweep(Runner(hall), stored(FAILING), None)
    assert {row["failed"] for row in sweep.worst} == {"reaches:rover"}
    page.set_content(sweep.report())
    assert cells(page, "failures") == [
        ["reaches:rover", "5 of 8 runs", "2", "–", "−2.50 m"],
        ["slow; always", "2 of 8 runs", "7", "1.50 m/s", "−0.500 m/s"],
        ["barrier:rover", "1 of 8 runs", "6", "–", "–"],
    ]
    commands = [field.input_value() for field in page.locator("#failures input").all()]
    assert commands == [f"hil run {hall} --seed {seed}" for seed in (2, 7, 6)]
    assert f"failed  in 2 of 8 runs: slow; always: value 1.5 m/s, margin -0.5 m/s\n        {commands[1]}\n" in shown(
        sweep
    )
    assert "failed  in 5 of 8 runs: reaches:rover: no value, margin -2.5 m\n" in shown(sweep)


def test_the_listed_runs_give_value_and_margin(hall, page):
    sweep = Sweep(Runner(hall), stored(MIXED), None)
    page.set_content(sweep.report())
    assert cells(page, "worst") == [
        ["invalid", "1", "a mind crashed"],
        ["fail", "2", "reaches:rover", "11.5 s", "−1.50 s"],
        ["slow; always", "1.25 m/s", "−0.250 m/s"],
        ["pass", "3", "slow; always", "0.990 m/s", "0.0100 m/s"],
        ["pass", "4", "reaches:rover", "9.90 s", "0.100 s"],
    ]
    assert [row[1] for row in cells(page, "failures")] == ["1 of 3 runs"] * 2
    assert "fail    reaches:rover: value 11.5 s, margin -1.5 s\n        slow; always: value 1.25 m/s," in shown(sweep)
    assert "pass    reaches:rover: value 9.9 s, margin 0.1 s\n" in shown(sweep)


def test_every_command_can_be_copied_with_the_keyboard_alone(hall, page):
    sweep = Sweep(Runner(hall, set={"name": """it's "<b>" too"""}), stored(MIXED), None)
    page.set_content(sweep.report() + "<textarea></textarea>")
    wanted = [sweep.command(row) for row in (*(each.worst for each in sweep.failures), *sweep.worst)]
    for link in page.locator("nav a").all():
        page.keyboard.press("Tab")
        assert link.evaluate("link => link === document.activeElement")
    for text in wanted:
        page.keyboard.press("Tab")
        page.keyboard.press("Control+C")
        field = page.evaluate_handle("document.activeElement").as_element()
        page.fill("textarea", "")
        page.keyboard.press("Control+V")
        assert page.input_value("textarea") == text
        field.focus()


def test_figures_have_units_in_tables_and_on_axes(hall, page):
    vary = {"agents.rover.period": ["20ms", "50ms"], "agents.rover.max_speed": [0.3, 0.6]}
    sweep = hil.sweep(hall, seeds=1, duration="2s", vary=vary, jobs=1)
    page.set_content(sweep.report())
    found = {row[0]: row[1] for row in cells(page, "distributions")}
    assert [found[f"value.{check}"] for check in ("reaches:rover", "slow; always")] == ["s", "m/s"]
    assert [found[f"figure.rover.{name}"] for name in ("jerk", "path_length", "spl")] == ["m/s³", "m", ""]
    assert "value.slow; always (m/s)" in page.text_content("#distributions .figures")
    assert "mean of value.slow; always (m/s)" in page.text_content("#responses")
    assert "agents.rover.period (s)" in page.text_content("#responses")
    assert "figure.rover.path_length (m)" in shown(sweep)


def test_each_check_and_figure_has_its_unit_stated():
    assert set(units.OF_CONDITIONS) == set(CONDITIONS)
    assert set(units.OF_FIGURES) == set(FIGURES)
    assert set(CHECKS) - set(units.OF_CHECKS) == {"always", "never", "figure"}


@pytest.mark.parametrize(
    ("kind", "settings", "value", "unit"),
    [
        ("never", {"inside": {"agent": "a"}}, 1.0, "m"),
        ("eventually", {"speed": {"agent": "a"}}, 3.0, "s"),
        ("eventually", {"speed": {"agent": "a"}}, None, "m/s"),
        ("after", {"inside": {"agent": "a"}, "then": {"speed": {"agent": "a"}}}, None, "s"),
        ("no_collision", {"agent": "a"}, 0.2, "m"),
        ("no_collision", {"agent": "a"}, -0.2, "m/s"),
        ("figure", {"agent": "a", "of": "jerk"}, 1.0, "m/s³"),
        ("measure", {"of": "score"}, 1.0, ""),
    ],
)
def test_the_unit_of_a_result_can_depend_on_its_value(kind, settings, value, unit):
    assert units.Units([CheckSpec(kind, "x", settings)]).of_result("x", value) == unit


def test_a_comparison_names_its_two_sides(hall, page):
    hil.sweep(hall, seeds=2, duration="1s", csv="before.csv", jobs=1)
    sweep = hil.sweep(hall, seeds=2, duration="2s", against="before.csv", jobs=1)
    sides = ["this sweep", "2 runs of 'hall', with --set duration=2s"]
    sides += ["before.csv", "2 runs of 'hall', with --set duration=1s"]
    page.set_content(sweep.report())
    assert page.locator("#sides > *").all_inner_texts() == sides
    assert "the pass rate is 0% in this sweep and 0% in before.csv" in page.inner_text("#rates")
    assert page.locator("#comparison th").all_inner_texts()[2:4] == ["Mean in this sweep", "Mean in before.csv"]
    assert (sweep.notes, page.locator("#comparison p.warning").count()) == ((), 0)
    assert "  {}: {}\n  {}: {}\n".format(*sides) in shown(sweep)


def test_a_comparison_with_another_scenario_says_so(hall, write, page):
    yard = write("yard.yaml", room(ROVER, name="yard", duration="1s", checks=HALL_CHECKS[:1]))
    hil.sweep(yard, seeds=1, csv="yard.csv", jobs=1)
    arguments = shlex.split("--seeds 1 --duration 1s --against yard.csv --report a.html --json")
    notes = [
        "yard.csv is of another scenario: 'yard', where this sweep is of 'hall'",
        "only this sweep has the check slow; always",
    ]
    assert json.loads(command("sweep", hall, *arguments).stdout)["notes"] == notes
    page.set_content(Path("a.html").read_text())
    for place in ("header", "#comparison"):
        assert page.locator(f"{place} p.warning").all_inner_texts() == [f"Note: {note}" for note in notes]


def test_a_comparison_with_a_table_of_0_1_0_says_that_its_scenario_is_not_known(hall):
    old = stored(MIXED)
    new = Table((), [row | {"scenario": "hall", "setup": "sffffffffffff"} for row in old.rows])
    sweep = Sweep(Runner(hall), new, compare(old, new, "old.csv"))
    assert "note    old.csv does not name its scenario, so make sure that it is the one you mean\n" in shown(sweep)
