"""Sweeps on this machine's processes."""

import json
import re
import shlex
import signal
from pathlib import Path

import pytest

import hil
from tests.record.support import command
from tests.support import HIL, background, descendants, is_alive, wait_for
from tests.sweeps.support import GAIN, logged, read

SIDES = "agents.player.params.sides"


def test_each_run_is_a_row_that_its_command_gives_again(game, tmp_path):
    result = hil.sweep(game, seeds=8, vary={GAIN: "0..2", SIDES: "4..11"}, set={"name": "it's"}, jobs=1, csv="a.csv")

    assert sorted(row[SIDES] for row in result.rows) == list(range(4, 12))
    assert len({row[GAIN] for row in result.rows}) == 8
    for row in result.rows:
        assert row[GAIN] <= row["last.score"] < row[GAIN] + 1
        assert row["value.=enough"] == pytest.approx(row["last.score"])
        assert (row["verdict"], row["failed"]) == (("pass", None) if row["last.score"] >= 1 else ("fail", "=enough"))
        assert row["last.bonus"] == (1 if row[GAIN] > 1 else None)
    assert {row["failed"] for row in read("a.csv")} == {"", "'=enough"}
    assert len({process for _, process, *_ in logged(tmp_path)}) == 1
    assert (
        hil.sweep(game, seeds=8, vary={GAIN: "0..2", SIDES: "4..11"}, set={"name": "it's"}, csv="a.csv").rows
        == result.rows
    )

    worst = result.worst[0]
    assert worst["last.score"] == min(row["last.score"] for row in result.rows)
    again = command(*shlex.split(result.command(worst))[1:], "--json")
    assert (again.returncode, json.loads(again.stdout)["digest"]) == (1, worst["digest"])


def test_a_run_that_crashes_or_hangs_is_a_row_and_the_sweep_goes_on(game):
    before = descendants()
    vary = "agents.player.params.trouble=raises,dies,sticks,none"
    result = hil.sweep(game, seeds=1, vary=vary, set={GAIN: 1}, jobs=1)
    raises, dies, sticks, sound = result.rows
    assert "ValueError: no dice (dice.py, line" in raises["problem"]
    assert dies["problem"] == "the run crashed: its process was killed by SIGKILL"
    assert "has been silent" in sticks["problem"]
    assert (sound["verdict"], result.verdict, result.pass_rate.value) == ("pass", "invalid", 0.25)

    [hung] = hil.sweep(game, seeds=1, set={"checks.1.python.params.hangs": True}, timeout=0.5).rows
    assert hung["verdict"] == "invalid"
    assert re.fullmatch(r"the run hung \(dice.py, line \d+\), or needs a --timeout of over 0.5 s", hung["problem"])
    assert descendants() == before


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "killed"])
def test_an_interrupted_sweep_goes_on_where_it_stopped(game, tmp_path, ending):
    arguments = ["sweep", game, "--seeds", 1, "--vary", f"{GAIN}=-1,1,2,3", "--csv", "a.csv", "--jobs", 1]
    (tmp_path / "gate").touch()
    with background(*HIL, *arguments) as first:
        wait_for(lambda: len(logged(tmp_path)) == 3 and len(read("a.csv")) == 2, timeout=120)
        runners = descendants(first.pid)
        first.send_signal(ending)
        _, errors = first.communicate()
        wait_for(lambda: not any(map(is_alive, runners)))
    if ending == signal.SIGINT:
        assert (first.returncode, "--csv a.csv" in errors) == (3, True)
    kept = read("a.csv")
    assert [row["verdict"] for row in kept] == ["fail", "pass"]

    (tmp_path / "gate").unlink()
    second = command(*arguments, "--report", "a.html")
    assert second.returncode == 1
    assert "3 passed, 1 failed, 0 invalid: pass rate 75.0% (95% interval 0.6% to 100.0%)" in second.stdout
    assert f"hil run {game} --seed 1 --set {GAIN}=-1" in second.stdout
    assert [float(gain) for gain, *_ in logged(tmp_path)] == [-1, 1, 2, 2, 3]
    assert [row[GAIN] for row in read("a.csv")] == ["-1", "1", "2", "3"]
    assert [row["digest"] for row in read("a.csv")[:2]] == [row["digest"] for row in kept]
    assert "3 of 4 runs passed" in Path("a.html").read_text()


def test_rows_are_not_mixed_with_those_from_before_a_change(game, tmp_path):
    unchecked = {"checks": []}
    assert hil.sweep(game, seeds=1, csv="a.csv", set=unchecked).notes == ("the scenario has no checks",)
    content = Path("a.csv").read_bytes()
    with pytest.raises(hil.InputError, match="before a change"):
        hil.sweep(game, seeds=2, csv="a.csv", set={**unchecked, GAIN: 1})
    (tmp_path / "pips" / "weight.txt").write_text("2")
    with pytest.raises(hil.InputError, match="before a change"):
        hil.sweep(game, seeds=2, csv="a.csv", set=unchecked)
    assert Path("a.csv").read_bytes() == content


@pytest.mark.parametrize("option", ["--arm", "--broker=managed"])
def test_a_sweep_cannot_be_given_hardware(game, option):
    done = command("sweep", game, option)
    assert (done.returncode, "No such option" in done.stderr) == (2, True)
