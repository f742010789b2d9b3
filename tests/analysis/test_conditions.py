"""Each condition and each way to combine them, passing and failing."""

import dataclasses

import numpy as np
import pytest

from hil.analysis.conditions.position import Outside, SideSettings
from hil.analysis.timeline import Timeline
from hil.config.scenario import load_scenario
from hil.core.errors import InputError
from hil.core.messages import Source
from hil.core.time import SECOND
from hil.models.lift import LIFT_REQUEST
from tests.analysis.evidence import at, judged, leaves, said, walk

WORLD = """\
duration: 20s
world:
  bounds: [[0, 0], [20, 20]]
  floors: {ground: {z: 0}, first: {z: 3}}
  zones: {porch: [[10, 9], [12, 11]]}
agents:
  - {id: a, kind: robot, at: [2, 2]}
  - {id: b, kind: robot, at: [3, 2]}
  - {id: pair, kind: pedestrian, count: 2, area: [[1, 4], [5, 6]], goal: random}
  - {id: door, kind: door, between: [[15, 9], [15, 11]]}
  - {id: lift, kind: lift, at: [17, 17]}
checks:
"""
CROSSES = walk(0, (5, 10), (1, 0), 9)  # in the porch from 5 to 7 s
PORCH = "{agent: a, region: porch}"


@pytest.fixture
def judge(write):
    return lambda check, *items, real=None: judged(write("s.yaml", f"{WORLD}  - {check}\n"), items, real)


@pytest.fixture
def facts(judge):
    """passed, value, margin, time and agents"""

    def of(*arguments, **keys):
        found = judge(*arguments, **keys).outcome
        numbers = (None if each is None else round(each, 6) for each in (found.value, found.margin, found.t))
        return found.passed, *numbers, " ".join(found.agents)

    return of


def door(t, state):
    return said(t, "door", "door", {"state": state, "open": float(state == "open")})


def test_speed(facts):
    moves = [at(0, 0, 5, 10, v=(0.3, 0.4)), at(1, 0, 11, 10, v=(0.2, 0)), at(2, 0, 13, 10, v=(0.1 + 0.2, 0))]
    assert facts("speed: {agent: a, at_most: 0.4}", *moves) == (False, 0.5, -0.1, 0, "a")
    assert facts("speed: {agent: a, at_least: 0.25, at_most: 1}", *moves) == (False, 0.2, -0.05, 1, "a")
    assert facts("speed: {agent: a, at_most: 0.25, region: porch}", *moves) == (True, 0.2, 0.05, 1, "a")
    assert facts("speed: {agent: a, at_most: 0.3}", *moves[1:]) == (True, 0.3, 0, 2, "a")
    assert facts("speed: {agent: a, at_most: 9, floor: first}", *moves) == (False, None, None, None, "")


def test_a_corner_that_is_cut_between_two_samples_is_caught(facts):
    cuts, misses = ([at(0, 0, 9, y), at(1, 0, 11, y + 2)] for y in (9.5, 10.5))
    for check in (f"outside: {PORCH}", f"never: {{inside: {PORCH}}}"):
        assert facts(check, *cuts) == (False, -0.25, -0.25, 0.625, "a")
        assert facts(check, *misses)[:3] == (
            True,
            pytest.approx(0.125**0.5, abs=1e-6),
            pytest.approx(0.125**0.5, abs=1e-6),
        )


def test_the_nearest_point_and_the_entry_are_those_of_a_fine_search(write):
    scenario = load_scenario(write("s.yaml", f"{WORLD}  - outside: {PORCH}\n"))
    times = np.linspace(0, 1, 10_001)
    for start, end in np.random.default_rng(1).uniform((8, 7), (14, 13), (100, 2, 2)):
        beyond = abs(start + times[:, None] * (end - start) - (11, 10)) - 1
        distances = np.hypot(*beyond.clip(0).T) + beyond.max(axis=1).clip(max=0)
        timeline = Timeline(scenario)
        assert [*timeline.add(at(0, 0, *start)), *timeline.add(at(1, 0, *end))] == []
        trace = Outside(SideSettings(agent="a", region="porch"), scenario).trace(timeline.finish(SECOND))
        assert trace.values.min() == pytest.approx(distances.min(), abs=1e-3)
        assert trace.times[trace.values <= 0][:1] == pytest.approx(times[distances <= 0][:1], abs=1e-3)


def test_inside_and_floors(facts):
    assert facts("inside: {agent: a, region: [[4, 8], [15, 12]]}", *CROSSES) == (True, -1, 1, 0, "a")
    assert facts("inside: {agent: a, region: [[4, 8], [13, 12]]}", *CROSSES) == (False, 1, -1, 9, "a")
    assert facts("inside: {agent: a, region: first}", *CROSSES) == (False, None, None, 0, "a")
    assert facts("outside: {agent: a, region: porch, floor: first}", *CROSSES)[0]


def test_time_to_collision(facts):
    check, a = "time_to_collision: {agent: a, at_least: 2s}", walk(0, (5, 10), (1, 0), 3)
    assert facts(check, *a, *walk(1, (13.5, 10), (-1, 0), 3, 0.3)) == (False, 1, -1, 3, "a b")
    assert facts(check, *a, *walk(1, (17.5, 10), (-1, 0), 3, 0.3)) == (True, 3, 1, 3, "a b")
    assert facts(check, *a, *walk(1, (9, 10.6), (-1, 0), 3))[:2] == (True, None)
    assert facts(check, *a, *walk(1, (5.1, 10), (1, 0), 3))[:2] == (False, 0)
    assert facts(check, *a)[:2] == (False, None)


def test_density_counts_those_who_are_there_at_once(facts):
    check = "density: {region: porch, floor: ground, at_most: 0.3}"
    assert facts(check, *CROSSES, *walk(1, (4.05, 10.5), (1, 0), 9)) == (False, 0.5, -0.2, 6, "a b")
    assert facts(check, *CROSSES, at(0, 1, 11, 10), leaves(4.5, 1)) == (True, 0.25, 0.05, 0, "b")


def test_the_state_of_a_door(judge, facts):
    cycle = [door(0, "closed"), door(2, "opening"), door(3, "open")]
    assert facts("state: {agent: door, is: [closed, opening, open]}", *cycle)[0]
    assert facts("never: {state: {agent: door, is: open}}", *cycle) == (False, 1, None, 3, "door")
    unheard = judge("never: {state: {agent: door, is: open}}", door(0, "unknown"), door(2, "closed"), real="door")
    assert "nothing says where 'door' was" in unheard.problems


def test_the_state_of_a_lift(facts):
    rows = [("stopped", "open", "ground", 0), ("up", "closed", "ground", 1), ("stopped", "open", "first", 3)]
    keys = ("motion_state", "door_state", "current_floor", "z")
    ride = [said(t, "lift", "lift", dict(zip(keys, row, strict=True))) for t, row in enumerate(rows)]
    assert facts("eventually: {state: {agent: lift, is: open, floor: first}}", *ride) == (True, 2, 18, 2, "lift")
    assert facts("state: {agent: lift, is: stopped}", *ride) == (False, 1, None, 1, "lift")
    assert facts("never: {state: {agent: lift, is: down}}", *ride)[0]


@pytest.mark.parametrize("opens_at", ["ground", "first"])
def test_a_lift_whose_only_caller_gave_up_has_served_nobody(facts, opens_at):
    car = {"z": 0, "serving": ["a"], "waiting": [], "door_state": "open", "current_floor": opens_at}
    call, end = (
        dataclasses.replace(
            said(t, "a", LIFT_REQUEST, {"request_type": kind, "destination_floor": "ground"}), to="lift"
        )
        for t, kind in ((1, "agv"), (3, "end_session"))
    )
    expected = (True, 1) if opens_at == "ground" else (False, 2)
    assert facts("lift: {agent: lift}", call, said(2, "lift", "lift", car), end)[:2] == expected


def test_a_silent_sensor_hides_everyone_that_it_tracks(judge):
    poses = [at(t, agent, 5, 5, Source.MEASURED, entry=2) for t in (0, 3) for agent in (2, 3)]
    assert "where 'pair-1' was" in judge("outside: {agent: pair-1, region: porch}", *poses, real="pair").problems


def test_the_age_of_a_pose(judge, facts):
    check = "reading_age: {agent: a, at_most: 500ms}"
    poses = [at(t, 0, 5, 5, Source.MEASURED) for t in (0, 0.4, 0.8, 5.8, 6)]
    assert facts(check, *poses[:3], real="a") == (True, 0.4, 0.1, 0.4, "a")
    assert facts(check, *poses, real="a") == (False, 5, -4.5, 5.8, "a")
    assert judge(check, *poses, real="a").problems == ""
    assert facts(check, *poses[:3], door(9, "closed"), real="a") == (False, 8.2, -7.7, 9, "a")
    assert facts(check, *poses[:3], leaves(1.1, 0), door(9, "closed"))[0]


def test_the_age_of_a_sensors_reading(facts):
    scans = [said(t, "a", "lidar", {}) for t in (0, 0.5, 3.5)] + [said(2, "a", "other", {}), said(2, "b", "lidar", {})]
    assert facts("reading_age: {agent: a, subject: lidar, at_most: 1s}", *scans) == (False, 3, -2, 3.5, "a")
    assert facts("reading_age: {agent: a, subject: lidar, at_most: 3s}", *scans)[0]


def test_a_door_that_cannot_be_heard_gives_no_reading(facts):
    states = [door(0, "closed"), *(door(t, "unknown") for t in (1, 2, 3)), door(4, "closed")]
    assert facts("reading_age: {agent: door, at_most: 2s}", *states, real="door") == (False, 4, -2, 4, "door")


def test_missed_ticks(facts):
    populations = [{"entry": "a", "period": 0.02, "utilisation": 1}]
    reports = [said(t, "host", "timing", {"seconds": 1, "missed_ticks": 2, "populations": populations}) for t in (1, 2)]
    assert facts("missed_ticks: {at_most: 4}", *reports) == (True, 4, 0, 2, "")
    totals = said(3, "host", "totals", {"missed_ticks": 5})
    assert facts("missed_ticks: {at_most: 4}", *reports, totals) == (False, 5, -1, 3, "")


def test_a_measure_is_judged_once_all_its_shares_are_in(judge, facts):
    shares = [said(t, "pair", "measure", {"ill": ill}) for t, ill in ((0, 1), (0, 3), (5, 9), (5, -4), (7, 2))]
    assert facts("measure: {of: ill, at_least: 2, at_most: 6}", *shares) == (True, 2, 0, 7, "")
    assert facts("measure: {of: ill, at_most: 4}", *shares) == (False, 5, -1, 5, "")
    assert "Did you mean 'ill'?" in judge("measure: {of: il, at_most: 4}", *shares).outcome.detail


def test_eventually(judge, facts):
    assert facts(f"eventually: {{inside: {PORCH}, within: 6s}}", *CROSSES) == (True, 5, 1, 5, "a")
    assert facts(f"eventually: {{inside: {PORCH}, within: 4s}}", *CROSSES) == (False, 5, -1, 5, "a")
    assert facts(f"eventually: {{inside: {PORCH}}}", *CROSSES[:7]) == (False, None, -2, 3, "a")
    assert judge(f"eventually: {{inside: {PORCH}}}", *CROSSES).waiting() == {"eventually:inside:a": False}


def test_each_agent_of_an_entry_must_get_there_and_none_may_for_never(facts):
    first, second = ([at(t, agent, x + t, 10, entry=2) for t in range(10)] for agent, x in ((2, 8), (3, 4)))
    inside = "{inside: {agent: pair, region: porch}}"
    assert facts(f"eventually: {inside}", *first, *second) == (True, 6, 14, 6, "pair-1")
    assert facts(f"eventually: {inside}", *first) == (False, None, None, None, "pair-1")
    assert facts(f"never: {inside}", *first, *second[:3]) == (False, -1, -1, 3, "pair-0")


OPENS = f"after: {{inside: {PORCH}, then: {{state: {{agent: door, is: open}}}}, within: 2s}}"


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        ({6.5: "open"}, (True, 1.5, 0.5, 6.5, "a door")),
        ({7: "open"}, (True, 2, 0, 7, "a door")),
        ({8: "open"}, (False, 3, -1, 8, "a door")),
        ({1: "open"}, (True, 0, 2, 5, "a door")),
        ({1: "open", 4: "closed"}, (False, 4, -2, 9, "a door")),
    ],
)
def test_after(facts, states, expected):
    assert facts(OPENS, *CROSSES, door(0, "closed"), *(door(*each) for each in states.items())) == expected


def test_after_judges_every_time_but_one_that_the_end_cuts_short(facts):
    again = [*CROSSES, door(6, "open"), door(8, "closed"), at(10, 0, 11, 10), at(11, 0, 11, 10)]
    assert facts(OPENS, *again)[:2] == (True, 1)
    assert facts(OPENS, *again, at(12, 0, 11, 10))[0] is False
    assert facts(OPENS, *CROSSES[:12])[:2] == facts(OPENS, *CROSSES[:5], door(1, "open"))[:2] == (False, None)


@pytest.mark.parametrize(("stops", "passed"), [(2, True), (3, False)])
def test_after_holds_each_agent_to_its_own_cause(facts, stops, passed):
    check = "after: {clearance: {agent: pair, at_most: 0.5}, then: {speed: {agent: pair, at_most: 0}}, within: 1s}"
    moves = [
        at(t, agent, 5, y, v=(0 if agent == stops and t > 2 else 1, 0), entry=2)
        for t in np.arange(0, 6, 0.5)
        for agent, y in ((2, 5), (3, 15))
    ]
    comes_near = [at(t, 0, max(5.6, 9 - 2 * t), 5) for t in np.arange(0, 6, 0.5)]
    found = facts(check, *moves, *comes_near)
    assert (found[0], found[-1]) == (passed, "pair-0 a")


@pytest.mark.parametrize(
    "condition",
    [
        "reaches: {agent: a, point: [5, 5]}",
        f"inside: {PORCH}",
        f"outside: {PORCH}",
        "clearance: {agent: a, at_least: 0}",
        "no_overlap: {}",
        "time_to_collision: {agent: a, at_least: 1}",
        "speed: {agent: a, at_most: 1}",
        "density: {region: ground, at_most: 1}",
        "state: {agent: door, is: closed}",
        "reading_age: {agent: a, at_most: 99}",
        "reading_age: {agent: door, at_most: 99}",
        "missed_ticks: {at_most: 1}",
        "measure: {of: ill, at_most: 1}",
    ],
)
def test_nothing_to_judge_is_no_pass(facts, condition):
    after = f"after: {{{condition}, then: {{{condition}}}, within: 1s}}"
    for check in (*(f"{word}: {{{condition}}}" for word in ("always", "never", "eventually")), after):
        assert facts(check, said(5, "b", "news", {}))[:2] == (False, None)


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ("sped: {agent: a}", "checks.0.sped: there is no check 'sped'. Did you mean 'speed'?"),
        ("speed: {agent: a}", "give a limit"),
        ("speed: {agent: a, at_least: 2, at_most: 1}", "nothing is at least 2 and at most 1"),
        ("speed: {agent: door, at_most: 1}", "'door' is a door"),
        ("never: {insde: {agent: a}}", "unknown key 'insde'. Did you mean 'inside'?"),
        ("never: {}", "give one condition"),
        (f"never: {{inside: {PORCH}, outside: {PORCH}}}", "not inside and outside"),
        ("never: {inside: {agent: a, region: porhc}}", "never.inside.region: there is no zone 'porhc'. Did you mean"),
        ("eventually: {reaches: {agent: a, point: [1, 1], within: 1s}}", "`within` belongs to the whole check"),
        (OPENS.replace("is: open", "is: opened"), "then.state.is: a door has no state 'opened'. Did you mean 'open'?"),
        (OPENS.replace("is: open", "iss: open"), "unknown key 'iss'. Did you mean 'is'?"),
        (OPENS.replace(", within: 2s", ""), "the key 'within' is missing"),
        ("state: {agent: a, is: open}", "Only a door or a lift"),
        ("state: {agent: lift, is: open, floor: frist}", "Did you mean 'first'?"),
        ("density: {region: porch, at_most: 1}", "several floors"),
    ],
)
def test_a_mistake_is_shown_where_it_is(write, check, message):
    with pytest.raises(InputError, match=r"s\.yaml:13: ") as caught:
        load_scenario(write("s.yaml", f"{WORLD}  - {check}\n"))
    assert message in str(caught.value)


def test_time_to_collision_says_that_it_does_not_count_walls_and_doors(judge):
    check = "time_to_collision: {agent: a, at_least: 2s}"
    assert judge(check, *walk(0, (5, 10), (1, 0), 3), door(0, "closed")).outcome.detail == (
        "there was nothing to judge, as no other body was in the world with a. "
        "Walls and doors do not count here: check those with `no_collision` or `clearance`"
    )
    assert judge(check, *walk(1, (5, 10), (1, 0), 3)).outcome.detail == "a was never in the world"
