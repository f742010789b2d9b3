"""Until when an invalid run of 10 s can be believed."""

import pytest
from hil.analysis.report.validity import Validity

from hil import Result
from hil.analysis.timeline import Gap
from hil.run.files.scenario import load_scenario
from hil.wire.control import Timing
from tests.analysis.evidence import said
from tests.support import room

LACK = "no_overlap lacks data: nothing says where 'a' was"
RECORDS = [
    said(1, "center", "event", {"level": "warning", "text": "of something else"}),
    said(4, "devices", "event", {"level": "warning", "text": "of the stop"}),
    said(8, "center", "event", {"level": "error", "text": "announced"}),
    said(10, "devices", "problem", "stopped"),
]


@pytest.mark.parametrize(
    ("problems", "gaps", "misses", "until"),
    [
        (["announced"], [], [], 8),
        (["announced", "stopped"], [], [], 4),
        (["announced", "undated"], [], [], 0),
        (["announced"], [6], [], 6),
        ([LACK], [6], [], 6),
        ([LACK], [], [], 0),
        (["announced"], [], [2, 3], 8),
        (["announced"], [], [2, 6, 7, 8], 5),
        (["announced"], [], [7, 8, 9], 6),
    ],
)
def test_it_is_valid_until_the_first_sign_of_any_problem(write, problems, gaps, misses, until):
    scenario = room({"id": "a", "kind": "robot", "at": [1, 1]}, checks=[{"no_overlap": {}}])
    validity = Validity(load_scenario(write("s.yaml", scenario)))
    for record in RECORDS:
        validity.add(record)
    for t in range(1, 10):
        validity.add_timing("sim", t, Timing(seconds=1, missed_ticks=int(t in misses)))
    result = Result("invalid", "", "s", 1, 10, 1, 0, 0, 0, (), tuple(problems), (), {}, None)
    assert validity.until(result, [Gap(0, start, 10) for start in gaps], 10) == until
