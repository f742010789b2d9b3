import pytest

from hil.analysis.run_totals import RunTotals
from hil.center.timekeeping import Timekeeping
from hil.core.findings import Note, Problem
from hil.wire.host_protocol import Timing, Totals


def findings(*reports):
    """Each report is of 1 s and 100 ticks, of which so many are missed. A + after it is an adjustment."""
    timekeeping, totals = Timekeeping(0), RunTotals(1)
    for t, report in enumerate(reports, start=1):
        missed = int(report.rstrip("+"))
        timekeeping.add("sim", t, Timing(seconds=1, ticks=100 - missed, missed_ticks=missed))
        totals.add("sim", Totals(ticks=100 - missed, missed_ticks=missed))
        if report.endswith("+"):
            timekeeping.note_adjustment()
    return [(type(finding), finding.t) for finding in timekeeping.findings(totals)]


@pytest.mark.parametrize(
    ("reports", "expected"),
    [
        ("0 30 0", []),
        ("0 31 0", [(Problem, 1)]),
        ("0 80 80+ 0", [(Note, 0)]),
        ("0 80 80+ 80", [(Problem, 1)]),
        ("0+ 80 80 0", [(Problem, 1)]),
        ("80+ 0 0 80 80", [(Problem, 3)]),
    ],
)
def test_only_ticks_missed_during_an_adjustment_that_helped_are_excused(reports, expected):
    assert findings(*reports.split()) == expected
