"""A lift's reports of its floor are believed unless its other reports rule them out."""

import pytest

from hil.hardware.lifts.floors import FloorFilter
from hil.hardware.readings import LiftPosition

HEIGHTS = {"B": -3.0, "G": 0.0, "1": 3.0, "2": 6.0}


def reasons(reports):
    """Reports come a second apart, and `-` is one that is lost."""
    floors = FloorFilter(HEIGHTS, stale_after=3.5)
    timed = enumerate(report.split() for report in reports.split(", "))
    return [floors.check(LiftPosition(*words), t) for t, words in timed if words != ["-"]]


@pytest.mark.parametrize(
    "reports",
    [
        "G open stopped, G closed up, 1 closed up, 2 closed stopped, 2 closed down, G open stopped",
        "G closed moving, B closed stopped",
        "G closed up, G closed down, B closed stopped",
        "G closed up, 1 closed up, G closed down",
        "G closed up, -, -, -, B closed stopped",
        "G open stopped, -, -, 1 open stopped",
        "G closed up, G closed stopped, G open stopped, 1 open stopped",
        "G closed up, 1 closed up, 1 open stopped, G closed stopped, G closed down",
        "G open up, G closed up, 1 open stopped",
    ],
)
def test_a_possible_trip_is_believed_whatever_is_lost_or_comes_late(reports):
    assert not any(reasons(reports))


@pytest.mark.parametrize(
    ("reports", "reason"),
    [
        ("G closed up, B closed stopped", "went up from 'G' to 'B'"),
        ("G closed down, G closed stopped, 1 closed stopped", "went down from 'G' to '1'"),
        ("G closed up, 2 closed up, 1 closed up", "went up from '2' to '1'"),
        ("G open stopped, 1 open stopped", "while its door was said to be open"),
        ("G open up, G open up, 1 open stopped", "while its door was said to be open"),
    ],
)
def test_an_impossible_floor_is_not_believed_however_often_it_is_repeated(reports, reason):
    *before, last = reports.split(", ")
    found = reasons(", ".join([*before, *[last] * 6]))
    assert not any(found[: len(before)])
    assert all(reason in each for each in found[len(before) :])


def test_one_wrong_report_is_forgotten():
    assert [bool(each) for each in reasons("G open stopped, 2 open stopped, G open stopped")] == [False, True, False]
