"""The check `service`, on messages written out by hand."""

import pytest

from hil.analysis.judge import Judge
from hil.config.scenario import load_scenario
from hil.core.messages import Message, to_json
from hil.core.time import to_ns
from tests.analysis.evidence import at, judged, said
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
        assert judge.waiting()["service"] is not False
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


@pytest.mark.parametrize(
    ("pickup", "places", "passed", "text"),
    [
        ({"x": 1, "y": 9}, {}, False, "had not been at its pickup, [1, 9]"),
        ("dsek", {"desk": [8, 2]}, False, "has the pickup 'dsek', which is neither a point nor"),
        ("desk", {}, True, "so nothing shows that a body was there"),
    ],
)
def test_no_place_in_a_request_is_passed_over_in_silence(write, pickup, places, passed, text):
    scenario = room({"id": "a", "kind": "robot", "at": [5, 5]}, checks=[{"service": {"subject": "job", "within": 9}}])
    scenario["world"]["places"] = places
    bodies = [{"id": 1, "status": "requested", "pickup": pickup}, {"id": 1, "status": "completed"}]
    news = [said(t, "a", "job", body) for t, body in enumerate(bodies)]
    outcome = judged(write("s.yaml", scenario), [at(0, 0, 5, 5), at(1, 0, 5, 5), *news]).outcome
    assert outcome.passed is passed
    assert text in (outcome.note or outcome.detail)


ORDER = {"id": 1, "status": "requested", "pickup": [2, 2, 0], "dropoff": "desk"}


@pytest.mark.parametrize(
    ("reporter", "stops", "complaint"),
    [
        ("courier", [(2, 2), (8, 2)], None),
        ("courier", [(2, 2), (6.8, 2)], None),
        ("courier", [(2, 2), (6.7, 2)], "courier had not been at its dropoff, desk"),
        ("courier", [(8, 2), (2, 2)], "courier had not been at its dropoff, desk"),
        ("courier", [(5, 5), (8, 2)], "courier had not been at its pickup, [2, 2, 0]"),
        ("idler", [(2, 2), (8, 2)], "idler had not been at its pickup"),
        ("office", [(2, 2), (8, 2)], None),
        ("office", [(2, 2), (5, 5)], "no body that served it had been at its dropoff"),
    ],
)
def test_a_body_must_have_been_at_the_places_that_a_request_names(write, reporter, stops, complaint):
    robots = [{"id": name, "kind": "robot", "at": [5, y], "radius": 0.25} for name, y in (("courier", 5), ("idler", 8))]
    check = {"service": {"subject": "parcel", "within": "9s"}}
    scenario = room(*robots, {"id": "office", "kind": "sensor", "at": [1, 1]}, checks=[check])
    scenario["world"]["places"] = {"desk": [8, 2]}
    path = [at(t, 0, *point) for t, point in enumerate([(5, 5), *stops, (5, 5), (8, 2)])]
    news = [said(0, "office", "parcel", ORDER), said(3, reporter, "parcel", {"id": 1, "status": "completed"})]
    outcome = judged(write("s.yaml", scenario), [*path, at(0, 1, 5, 8), at(2, 1, 5, 8), *news]).outcome
    assert outcome.passed is (complaint is None)
    assert (complaint or "took 3.00 s") in outcome.detail
