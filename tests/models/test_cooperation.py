"""The bus service tells the delivery service of a delay, and the robot is sent again."""

import pytest

from tests.support import SCENARIOS, Simulated

MEETING = SCENARIOS / "back_ends" / "meeting.yaml"
DELAYS = {"late": ["agents.first-bus.max_speed=1", "duration=50s"], "missed": ["agents.visitor.speed=0.4"]}


def failed(run):
    return {name for name, outcome in run.outcomes().items() if not outcome.passed}


def dispatches(run):
    return [details["to"] for _, details in run.decided("delivery-service", "dispatch")]


def test_for_a_bus_on_time_the_robot_goes_once():
    run = Simulated(MEETING, ["duration=35s"])
    assert (failed(run), run.said("delay"), dispatches(run)) == (set(), [], ["meeting-point", "post-room"])


@pytest.mark.parametrize("cause", DELAYS)
def test_after_a_delay_the_robot_is_sent_again(cause):
    run = Simulated(MEETING, DELAYS[cause])
    assert failed(run) == set()
    assert {body["cause"] for _, _, body in run.said("delay")} == {cause}
    assert dispatches(run) == ["meeting-point", "post-room"] * 2


@pytest.mark.parametrize("cause", DELAYS)
def test_without_cooperation_the_guest_waits(cause):
    run = Simulated(MEETING, [*DELAYS[cause], "agents.bus-service.params.tells=null"])
    assert failed(run) - {"reaches:guest"} == {"hand-over", "the robot is there when the guest is"}


def test_the_robot_stays_at_home_once_no_bus_is_left():
    one_bus = "agents.bus-service.params.departures=[{bus: first-bus, arrives: {library: 24s}}]"
    run = Simulated(MEETING, [*DELAYS["missed"], one_bus, "duration=25s"])
    assert run.said("delay")[-1][2] == {"passenger": "visitor", "cause": "missed"}
    assert dispatches(run) == ["meeting-point", "post-room"]


@pytest.mark.parametrize(("at", "lasts"), [(14, 10), (17, 10), (20, 15)])
def test_the_robot_is_there_for_a_bus_that_stalls_and_then_recovers(at, lasts):
    stall = f"faults=[{{stall: {{agent: first-bus, at: {at}s, lasts: {lasts}s}}}}]"
    run = Simulated(MEETING, [stall, "duration=45s"])
    assert failed(run) - {"reaches:guest"} == set()
    assert {body["cause"] for _, _, body in run.said("delay")} == {"late"}
