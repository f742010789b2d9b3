"""The CSV file: what survives in it, and what is never written over."""

from pathlib import Path

import pytest

from hil import InputError
from hil.sweeps.design import Design
from hil.sweeps.results_file import ResultsFile
from hil.sweeps.statistics.table import Table
from tests.sweeps.support import read

FILE = Path("rows.csv")


def ledger(vary="a=-0.5,=cmd,'=quoted',é", seeds=1):
    design = Design.make(vary, seeds, None, bool)
    return ResultsFile(FILE, design, {"setup": "s0123456789ab"}), design.trials


@pytest.fixture
def rows():
    book, trials = ledger()
    with book:
        for number, trial in enumerate(reversed(trials)):
            book.add(trial, {"verdict": "fail", "digest": "00e1", f"last.m{number // 2}": -1 / 3, "failed": '@a, "é"'})
            assert len(read(FILE)) == number + 1
    return book.table().rows


def test_text_stays_text_and_comes_back_as_it_was(rows):
    assert [row["a"] for row in read(FILE)] == ["-0.5", "'=cmd", "''=quoted'", "é"]
    assert read(FILE)[0]["failed"] == '\'@a, "é"'
    assert Table.read(FILE).rows == rows


def test_a_file_that_is_cut_off_anywhere_in_a_row_keeps_the_whole_rows(rows):
    content = FILE.read_bytes()
    for length in range(content.index(b"\n") + 1, len(content)):
        FILE.write_bytes(content[:length])
        assert Table.read(FILE).rows == rows[: content[: length + 1].count(b"\n") - 1]


def test_a_file_that_a_spreadsheet_has_sorted_and_saved_is_taken_up(rows):
    header, *lines = FILE.read_text().splitlines()
    FILE.write_bytes("\r\n".join([header, *reversed(lines), ",,,", ""]).encode("utf-8-sig"))
    with ledger(seeds=2)[0] as book:
        assert book.table().rows == rows


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: "t,x\n1,2\n", "not a sweep's file"),
        (lambda text: "notes", "not a sweep's file"),
        (lambda text: text.replace(",", ";"), "with commas between"),
        (lambda text: text.replace("-0.5", "7"), r"has a run that is not in this sweep \(seed 1, a=7\)"),
        (lambda text: text.replace("seed,a", "seed,b"), "has a run that is not in this sweep"),
        (lambda text: text.replace("fail,00e1", "fail", 1), "rows.csv:2: this row has"),
        (lambda text: text.replace(str(-1 / 3), '"-0,33"'), "rows.csv:2: '-0,33' under last.m1 is not a number"),
    ],
)
def test_any_other_file_is_refused_and_left_alone(rows, spoil, message):
    FILE.write_text(text := spoil(FILE.read_text()))
    with pytest.raises(InputError, match=message), ledger()[0]:
        pass
    assert FILE.read_text() == text


def test_two_sweeps_cannot_share_a_file():
    with ledger()[0], pytest.raises(InputError, match="another sweep is writing"), ledger()[0]:
        pass
