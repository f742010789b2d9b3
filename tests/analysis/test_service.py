"""The check `service`, on messages written out by hand."""

import pytest

from hil.analysis.judge import Judge
from hil.core.messages import Message, to_json
from hil.core.time import to_ns
from hil.run.files.scenario import load_scenario
from tests.support import room


@pytest.fixture
def judge(write):
    def outcome_of(*news, subject="taxi"):
        check = {"service": {"subject": "taxi", "within": "3s"}}
        scenario = load_scenario(write("s.yaml", room({"id": "a", "kind": "sensor", "at": [1, 1]}, checks=[check])))
        judge = Judge(scenario)
        for number, (t, name, status) in enumerate(news):
            judge.add(
                f"service/{subject}", Message(subject, "a", to_ns(t), number, to_json({"id": name, "status": status}))
            )
        judge.finish(scenario.duration_ns)
        assert not judge.has_seen_all_it_waits_for
        return judge.outcomes()["service"]

    return outcome_of


@pytest.mark.parametrize(("end", "passes"), [(4.1, True), (4.101, False)])
def test_a_request_is_timed_from_its_first_message_to_its_first_completion(judge, end, passes):
    outcome = judge(
        (0, 7, "requested"),
        (1, 7, "completed"),
        (1.1, "slow", "requested"),
        (2, "slow", "requested"),
        (end, "slow", "completed"),
        (9, "slow", "completed"),
    )
    assert (outcome.passed, outcome.value, outcome.t) == (passes, pytest.approx(end - 1.1), end)
    assert outcome.detail.startswith("'slow', requested at 1.10 s, took 3.00 s, the longest of 2")


def test_one_that_is_still_open_fails_however_young(judge):
    outcome = judge((0, "a", "requested"), (1, "a", "completed"), (9, "b", "requested"), (9.5, "b", "accepted"))
    assert not outcome.passed
    assert outcome.detail == "'b', requested at 9.00 s, was not completed by 10.00 s; its last status was 'accepted'"


def test_nothing_to_judge_is_no_pass(judge):
    for outcome in (
        judge((1, "a", "completed")),
        judge((1, ["no id"], "requested"), (2, ["no id"], "completed")),
        judge((1, "a", "requested"), (2, "a", "completed"), subject="tram"),
    ):
        assert (outcome.passed, outcome.detail) == (False, "nothing was requested on the subject 'taxi'")
