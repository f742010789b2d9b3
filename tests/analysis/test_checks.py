import pytest

from hil.core.findings import Excuse
from hil.core.messages import Source
from tests.analysis.evidence import at, judged, leaves, said
from tests.support import room

AGENTS = [{"id": name, "kind": "robot", "at": [2 + index, 2]} for index, name in enumerate("ab")]
DOOR = {"id": "door", "kind": "door", "between": [[15, 9], [15, 11]]}
CLEARANCE = {"clearance": {"agent": "a", "at_least": 0.1}}
REACHES = {"reaches": {"agent": "a", "point": [10, 10], "tolerance": 0.5, "within": "3s"}}


def door(t, openness):
    return said(t, "door", "door", {"open": openness})


@pytest.fixture
def judge(write):
    def apply(check, *items, real=None, findings=()):
        return judged(write("s.yaml", room(*AGENTS, DOOR, size=(20, 20), checks=[check])), items, real, findings)

    return apply


def test_arrival_is_found_between_two_samples(judge):
    outcome = judge(REACHES, at(0, 0, 8, 10), at(1, 0, 12, 10)).outcome
    assert (outcome.passed, outcome.value) == (True, pytest.approx(0.375))


def test_a_late_arrival_fails_with_its_time_and_none_fails_with_null(judge):
    late = judge(REACHES, *(at(t, 0, 5 + t, 10) for t in range(7))).outcome
    assert (late.passed, late.value, late.margin) == (False, pytest.approx(4.5), pytest.approx(-1.5))
    never = judge(REACHES, at(0, 0, 8, 10), at(1, 0, 9, 10)).outcome
    assert (never.passed, never.value) == (False, None)


def test_contact_between_two_samples_is_caught(judge):
    outcome = judge(CLEARANCE, at(0, 0, 8, 10), at(1, 0, 12, 10), at(0.2, 1, 10, 7), at(0.8, 1, 10, 13)).outcome
    assert (outcome.passed, outcome.value, outcome.t) == (False, pytest.approx(-0.5), pytest.approx(0.5))
    assert outcome.agents == ("a", "b")


def test_clearance_is_edge_to_edge_across_many_windows(judge):
    items = [at(t / 3, 0, 3 + t / 3, 5) for t in range(30)] + [at(t * 0.7, 1, 8.2, 5.8) for t in range(14)]
    outcome = judge(CLEARANCE, *items).outcome
    assert (outcome.passed, outcome.value, outcome.t) == (True, pytest.approx(0.3), pytest.approx(5.2))


@pytest.mark.parametrize(("openness", "gap"), [(0, -0.25), (0.5, 0.25), (1, 3.75)])
def test_door_leaves_count_where_they_stand(judge, openness, gap):
    outcome = judge(CLEARANCE, door(0, openness), at(0, 0, 14, 10), at(1, 0, 16, 10)).outcome
    assert outcome.value == pytest.approx(gap)


def test_an_agent_that_has_left_is_no_obstacle(judge):
    left = leaves(1, 1)
    assert judge(CLEARANCE, at(0, 1, 10, 10), left, *(at(t, 0, 5 + t, 10) for t in range(7))).outcome.passed


def test_an_agent_that_returns_elsewhere_has_not_crossed_the_room(judge):
    left = leaves(0.2, 1)
    outcome = judge(CLEARANCE, at(0.1, 1, 8, 10), left, at(0.5, 1, 12, 10), at(0, 0, 10, 10), at(1, 0, 10, 10)).outcome
    assert outcome.value == pytest.approx(1.5)


@pytest.mark.parametrize(("x", "lacks"), [(15, True), (10, False)])
def test_a_real_door_that_cannot_be_heard_spoils_only_a_check_that_fails(judge, x, lacks):
    unknown = said(0.5, "door", "door", {"state": "unknown", "open": 0})
    judged = judge(CLEARANCE, door(0, 1), unknown, at(0, 0, x, 10), at(1, 0, x, 10), real="door")
    assert ("lacks data" in judged.problems) is lacks


def test_a_door_that_is_unknown_for_no_time_is_not_blamed_on_injected_faults(judge):
    unknown = said(0.5, "door", "door", {"state": "unknown", "open": 0})
    check = {"never": {"state": {"agent": "door", "is": "open"}}}
    judged = judge(check, door(0, 0), unknown, door(0.5, 0), door(1, 0), real="door")
    assert not any("injected" in note for note in judged.result.notes)


@pytest.mark.parametrize("check", [CLEARANCE, REACHES])
def test_extrapolations_are_not_judged_and_nothing_to_judge_is_no_pass(judge, check):
    outcome = judge(check, at(0, 0, 10, 10, Source.EXTRAPOLATED)).outcome
    assert (outcome.passed, outcome.value) == (False, None)


@pytest.mark.parametrize(("silence", "lacks"), [(1.0, False), (1.1, True)])
def test_a_gap_in_measured_poses_is_a_lack_of_data(judge, silence, lacks):
    poses = [at(t, 0, 10, 10, Source.MEASURED) for t in (0, 0.5, 0.5 + silence)]
    assert ("lacks data" in judge(CLEARANCE, *poses, real="a").problems) is lacks


@pytest.mark.parametrize(
    ("agent", "spans", "lacks"),
    [
        ("a", [(2, 10)], False),
        ("a", [(5, 11), (1, 5)], False),
        ("a", [(2.1, 99)], True),
        ("a", [(1, 9.9)], True),
        ("a", [(1, 5), (5.1, 11)], True),
        ("b", [(0, 99)], True),
    ],
)
def test_a_gap_is_no_lack_of_data_if_injected_faults_explain_all_of_it(judge, agent, spans, lacks):
    excuses = [Excuse(start, end, agent) for start, end in spans]
    poses = [at(t, 0, 10, 10, Source.MEASURED) for t in (0, 1, 10, 11)]
    result = judge(CLEARANCE, *poses, real="a", findings=excuses).result
    assert (result.verdict, result.judged_seconds) == ("invalid" if lacks else "pass", 2)
    assert ("injected faults kept 'a' silent for 9.00 s, and that time was not judged" in result.notes) is not lacks
