"""The check `opens`, and what a real door's outcomes do to a verdict without it."""

import pytest

import hil
from hil.config.scenario import load_scenario
from hil.core.errors import InputError
from hil.record.events import EventDetector
from tests.analysis.evidence import judged, said
from tests.support import room

GATE = {"id": "gate", "kind": "door", "between": [[5, 4], [5, 6]], "opens": "on_request", "opens_in": 1}
OPENS = {"opens": {"agent": "gate", "within": "3s"}}


def request(t, number, outcome, waited, share=0.0):
    start = {"request": number, "outcome": "waiting", "waited": 0, "open": 0, "estimated": False}
    end = start | {"outcome": outcome, "waited": waited, "open": share, "estimated": outcome == "estimated"}
    return [said(t, "gate", "door_outcome", start), said(t + waited, "gate", "door_outcome", end)]


def state(t, word, share=0):
    return said(t, "gate", "door", {"state": word, "open": share})


@pytest.fixture
def result_of(write):
    def judge(*messages, **more):
        path = write("s.yaml", room(GATE, duration="60s", **more))
        return judged(path, [state(0, "closed"), *messages, state(60, "closed")], real="gate").result

    return judge


@pytest.mark.parametrize(
    ("jam", "within", "passes", "counts"),
    [
        (None, 1.1, True, "2 requests: 2 in time"),
        (None, 0.8, False, "2 requests: 2 late"),
        ({"at": 7}, 1.1, False, "2 requests: 1 in time, 1 never"),
        ({"at": 8.3}, 1.1, False, "2 requests: 1 in time, 1 stuck"),
        ({"at": 7, "lasts": 2}, 1.1, False, "2 requests: 1 in time, 1 late"),
    ],
)
def test_a_simulated_door(write, jam, within, passes, counts):
    faults = [{"jam": {"agent": "gate", **jam}}] if jam else []
    scenario = room(GATE, duration="14s", checks=[{"opens": {"agent": "gate", "within": within}}], faults=faults)
    with hil.Run(write("s.yaml", scenario), record=False, paused=True) as run:
        for seconds in (1, 7):
            run.advance(seconds)
            run.send("door_request", {}, to="gate")
        [check] = run.wait().checks
    assert (check.passed, check.detail.partition(";")[0]) == (passes, counts)


@pytest.mark.parametrize(("waited", "passes"), [(3.0, True), (3.01, False)])
def test_a_real_door_is_held_to_the_checks_own_limit(result_of, waited, passes):
    [check] = result_of(*request(1, 1, "estimated", 2, 1), *request(20, 2, "in time", waited, 1), checks=[OPENS]).checks
    assert (check.passed, check.value, check.margin) == (passes, waited, pytest.approx(3 - waited))


def test_a_door_that_nobody_wanted_is_no_pass(result_of):
    assert result_of(checks=[OPENS]).verdict == "fail"


def test_only_a_door_opens(write):
    with pytest.raises(InputError, match="Only a door opens"):
        load_scenario(write("s.yaml", room({"id": "gate", "kind": "robot", "at": [1, 1]}, checks=[OPENS])))


@pytest.mark.parametrize(
    ("outcome", "share", "words"), [("never", 0, "had not moved"), ("stuck", 0.15, "stuck at 15%")]
)
def test_a_request_that_was_never_served_fails_a_run_without_checks(result_of, outcome, share, words):
    [check] = result_of(*request(1, 1, outcome, 10, share), *request(20, 2, "in time", 1, 1)).checks
    assert (check.name, check.passed, check.t) == ("unopened:gate", False, 11)
    assert words in check.detail


@pytest.mark.parametrize(("jam_at", "verdict"), [(5, "unchecked"), (12, "fail")])
def test_a_fault_excuses_only_the_requests_that_it_met(result_of, jam_at, verdict):
    result = result_of(*request(1, 1, "never", 10), faults=[{"jam": {"agent": "gate", "at": jam_at, "lasts": 1}}])
    assert result.verdict == verdict
    assert any("during an injected fault" in note for note in result.notes) == (verdict != "fail")


def test_a_door_that_opens_after_all_leaves_a_note(result_of):
    result = result_of(*request(1, 1, "never", 10), request(1, 1, "late", 14, 1)[1])
    assert result.verdict == "unchecked"
    assert any("took 14.00 s, which is late" in note for note in result.notes)


@pytest.mark.parametrize(("asked_at", "verdict"), [(56, "fail"), (59, "unchecked")])
def test_a_door_that_is_still_shut_when_the_run_ends(result_of, asked_at, verdict):
    assert result_of(request(asked_at, 1, "never", 10)[0]).verdict == verdict


@pytest.mark.parametrize("is_on", [False, True])
def test_a_relay_that_is_left_on_is_named(result_of, is_on):
    switches = [("relay", True), ("relay", is_on), ("occupancy", not is_on)]
    result = result_of(*(said(t, "gate", "switch", {"name": name, "on": on}) for t, (name, on) in enumerate(switches)))
    assert any("the relay of 'gate' was on" in note for note in result.notes) == is_on


def test_outcomes_and_estimates_are_in_the_events_table(write):
    detector = EventDetector(load_scenario(write("s.yaml", room(GATE))))
    messages = [*request(1, 1, "stuck", 4, 0.15), said(6, "gate", "door", {"state": "open", "estimated": True})]
    events = [event for message in messages for event in detector.add(message)]
    assert [(event.status, event.detail) for event in events] == [("stuck", "at 15%"), ("open", "estimated")]
    assert events[0].latency == 4
