"""What people notice of a robot, how they react to it, and who walks with whom."""

import itertools
import math

import numpy as np
import pytest

import hil
from hil.config.scenario import load_scenario
from hil.core.engine import Engine
from hil.core.errors import InputError
from hil.core.orders import Share
from tests.support import SCENARIOS, Simulated, room

T, X, Y, Z, HEADING, VX, VY, VZ, TURN, AX, AY = range(11)
MALL = SCENARIOS / "mall.yaml"


def person(name="p", **keys):
    return {"id": name, "kind": "pedestrian", "speed_spread": 0, **keys}


@pytest.fixture
def meet(write):
    """People meet a robot that drives east along y = 5 whatever happens."""
    write("blind.py", "import hil\nclass Blind(hil.Agent):\n    def step(self, state, me): me.drive(9, 0)")

    def run(*people, speed=1.0, duration="12s", **more):
        bot = {"id": "bot", "kind": "robot", "at": [1, 5], "max_speed": speed, "mind": "blind:Blind"}
        checks = [{"clearance": {"agent": "bot", "at_least": 0}}]
        return Simulated(write("s.yaml", room(bot, *people, size=(30, 10), duration=duration, checks=checks, **more)))

    return run


def gap(result):
    return result.outcomes()["clearance:bot"].value


def speeds(path):
    return np.hypot(path[:, VX], path[:, VY])


def first_move(path):
    return path[speeds(path) > 0][0, T]


def test_a_person_steps_aside_for_a_robot_that_they_see_but_not_for_one_behind(meet):
    assert gap(meet(person(at=[8, 5.1], heading=math.pi))) > 0.05
    assert gap(meet(person(at=[8, 5.1]))) < -0.1
    assert gap(meet(person(at=[8, 5.1], field_of_view=6.283))) > 0.05
    assert gap(meet(person(at=[14, 5.1], goal=[1, 5.1]))) > 0.05
    assert gap(meet(person(at=[14, 5.1], goal=[1, 5.1], distracted=1))) < -0.1


def test_a_slow_robot_behind_is_heard(meet):
    assert gap(meet(person(at=[3, 5.1]), speed=0.25)) > 0.05


@pytest.mark.parametrize("reaction", [0, 0.48, 1.0])
def test_a_person_reacts_after_the_reaction_time(meet, reaction):
    """The person appears facing the robot, which then covers the way in 2 s."""
    afraid = person(
        at=[6.5, 5.1], heading=math.pi, enters="3s", attitude="afraid", robot_distance=2, reaction_time=reaction
    )
    assert first_move(meet(afraid).path("p")) - 3 == pytest.approx(max(reaction, 0.1), abs=0.11)


@pytest.mark.parametrize("movement", ["collision-free-speed", "social-force"])
@pytest.mark.parametrize("limit", [1.0, None])
def test_nobody_dodges_harder_than_the_limit(meet, movement, limit):
    keys = {"movement": movement, "goal": [1, 5]} | ({"max_acceleration": limit} if limit else {})
    path = meet(person(at=[14, 5], **keys), speed=2).path("p")
    assert np.hypot(path[:, AX], path[:, AY]).max() == pytest.approx(limit or 2.8, rel=0.15)
    assert np.hypot(path[:, AX], path[:, AY]).max() <= (limit or 2.8) + 1e-9


@pytest.mark.parametrize(
    "keys", [{}, {"speed": 2.5}, {"profile": "child"}, {"attitude": "indifferent"}, {"period": 0.4}]
)
def test_nobody_walks_into_a_robot_that_stands_in_plain_sight(write, keys):
    crowd = {"id": "p", "kind": "pedestrian", "count": 25, "area": [[0.3, 0.3], [4.7, 4.7]], "goal": "random", **keys}
    bot = {"id": "bot", "kind": "robot", "at": [2.5, 2.5]}
    data = room(bot, crowd, size=(5, 5), duration="30s", checks=[{"clearance": {"agent": "bot", "at_least": 0}}])
    assert gap(Simulated(write("s.yaml", data))) > 0


def test_nobody_appears_just_ahead_of_a_robot(meet):
    assert meet(person(at=[5.2, 5], enters="3.6s")).path("p")[0, T] > 5


def test_a_share_of_the_people_is_met_exactly(meet):
    row = [person(count=8, area=[[4, 6], [12, 6.5]], heading=-math.pi / 2, attitude={"startled": 0.25, "curious": 0.5})]
    stages = [decision.stage for decision in meet(*row).decisions]
    assert (stages.count("startled"), stages.count("curious")) == (2, 4)


def test_attitudes_set_the_room_that_an_oncoming_person_leaves(meet):
    gaps = [
        gap(meet(person(at=[14, 5.1], goal=[1, 5.1], attitude=each), speed=0.5))
        for each in ("indifferent", "ordinary", "afraid")
    ]
    assert gaps[0] < 0.06 < gaps[1] < 0.5 < gaps[2]
    assert gap(meet(person(at=[14, 5.1], goal=[1, 5.1], robot_distance=0.6), speed=0.5)) > gaps[1] + 0.2


def test_a_startled_person_stops_and_then_goes_on(meet):
    ordinary, startled = (
        meet(person(at=[12, 6], goal=[1, 6], attitude=each)).path("p") for each in ("ordinary", "startled")
    )
    is_under_way = (startled[:, T] > 1) & (startled[:, T] < 8)
    assert speeds(ordinary)[is_under_way].min() > 1
    assert 0.1 * (speeds(startled)[is_under_way] < 0.05).sum() == pytest.approx(1.4, abs=0.4)
    assert startled[-1, X] == pytest.approx(1, abs=0.1)


def test_a_curious_person_comes_to_look_and_then_goes_on(write):
    bot = {"id": "bot", "kind": "robot", "at": [5, 7.5]}
    path = Simulated(
        write("s.yaml", room(bot, person(at=[1, 5], goal=[9, 5], attitude="curious"), duration="16s"))
    ).path("p")
    assert 0.1 * (np.hypot(path[:, X] - 5, path[:, Y] - 7.5) < 0.41 + 0.6).sum() > 4
    assert path[-1, X : Y + 1] == pytest.approx([9, 5], abs=0.1)


def test_an_obstructive_person_gets_in_the_way(meet):
    assert gap(meet(person(at=[8, 6.5], heading=math.pi, attitude="obstructive"), speed=0.6)) < 0
    assert gap(meet(person(at=[8, 6.5], heading=math.pi), speed=0.6)) > 0.7


def test_personal_space_is_the_gap_in_a_queue(write):
    def gaps(space):
        queue = person(count=4, area=[[1, 0.2], [6, 0.3]], goal=[9.7, 0.25], personal_space=space)
        result = Simulated(write("s.yaml", room(queue, size=(10, 0.5), duration="20s")))
        return np.diff(sorted(result.path(f"p-{n}")[-1, X] for n in range(4))) - 0.32

    assert gaps(0.6)[:2].min() > gaps(0.1)[:2].max() + 0.25


def test_profiles_set_defaults_that_keys_override(write):
    people = (
        person("child", at=[1, 1], profile="child", speed=2, goal=[9, 1]),
        person("slow", at=[1, 3], profile="slow", goal=[9, 3]),
    )
    result = Simulated(write("s.yaml", room(*people, duration="3s")))
    assert result.scenario.heights.tolist() == [1.2, 1.75]
    assert speeds(result.path("child"))[-1] == pytest.approx(2)
    assert speeds(result.path("slow"))[-1] == pytest.approx(0.7)


def widest_group(result, size):
    widths = []
    for group in np.reshape(result.scenario.names[-12:], (-1, size)):
        paths = [{round(row[T], 1): row[X : Y + 1] for row in result.path(name)} for name in group]
        for one, other in itertools.combinations(paths, 2):
            widths += [math.dist(one[t], other[t]) for t in one.keys() & other.keys()]
    return max(widths)


@pytest.mark.parametrize(
    "keys", [{"goal": "random"}, {"exit": [[29, 0], [30, 10]]}, {"exit": [[29, 0], [30, 10]], "every": 3}]
)
def test_groups_start_and_stay_together(meet, keys):
    people = person(count=12, area=[[3, 1], [12, 9]], speed_spread=0.3, **keys)
    walls = [[[15, 0], [15, 2]], [[15, 3.5], [15, 4]]]
    together = meet(people | {"group_size": 3}, duration="40s", speed=0.01, walls=walls)
    assert widest_group(together, 3) < 3.5
    assert min(np.hypot(*np.diff(together.path(f"p-{n}")[:, X : Y + 1], axis=0).T).sum() for n in range(12)) > 15
    assert widest_group(meet(people, duration="40s", speed=0.01, walls=walls), 3) > 6


@pytest.mark.parametrize(
    ("when", "t"),
    [
        ({"agent": "bot", "enters": [[4.03, 4], [4.05, 6]]}, 3.5),
        ({"agent": "bot", "within": 5}, 6.5),
        ({"time": "2s"}, 2),
    ],
)
def test_a_trigger_sends_a_person_across_once(meet, when, t):
    trigger = {"when": when, "after": "500ms", "go_to": [11, 9], "speed": 2.5}
    result = meet(person(at=[11, 2], triggers=[trigger]))
    path = result.path("p")
    assert first_move(path) == pytest.approx(t + 0.5, abs=0.25)
    assert speeds(path).max() == pytest.approx(2.5, abs=0.01)
    assert path[-1, X : Y + 1] == pytest.approx([11, 9], abs=0.1)
    assert [decision.stage for decision in result.decisions].count("triggered") == 1


def test_a_trigger_that_runs_out_stops_a_person_without_a_goal(meet):
    trigger = {"when": {"time": 1}, "go_to": [20, 9], "lasts": "1s"}
    assert meet(person(at=[20, 1], triggers=[trigger])).path("p")[-1, Y] == pytest.approx(1 + 1.34, abs=0.1)


def test_after_a_trigger_a_person_goes_on(meet):
    triggers = [{"when": {"time": 1}, "speed": 0, "lasts": "2s"}, {"when": {"time": 4}, "go_to": [12, 9]}]
    path = meet(person(at=[10, 7], exit=[[16, 6], [17, 8]], triggers=triggers), speed=0.01, duration="15s").path("p")
    assert speeds(path)[[9, 25, 39]] == pytest.approx([1.34, 0, 1.34], abs=0.01)
    assert path[:, Y].max() > 8.3
    assert path[-1, T] < 14


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"attitude": "curios"}, "Did you mean 'curious'"),
        ({"attitude": {"afraid": 0.7, "curious": 0.7}}, "add up to 1.4"),
        ({"field_of_view": 200}, "field_of_view"),
        ({"group_size": 2, "count": 2, "every": 1}, "cannot start at one point"),
        ({"triggers": [{"when": {"agent": "p", "within": 1}, "speed": 1}]}, "names the person themselves"),
        ({"triggers": [{"when": {"agent": "bot", "enters": [[40, 4], [50, 5]]}, "speed": 1}]}, "outside the world"),
        ({"group_size": 2}, "needs a `count` of at least 2"),
        ({"triggers": [{"when": {"agent": "bto", "within": 1}, "speed": 1}]}, "when.agent: there is no agent 'bto'"),
        ({"triggers": [{"when": {"agent": "bot", "enters": "hall"}, "speed": 1}]}, "when.enters: there is no zone"),
        ({"triggers": [{"when": {"agent": "bot"}, "speed": 1}]}, "give `agent` with either"),
        ({"triggers": [{"when": {"time": 1}}]}, "say what the person does"),
        ({"triggers": [{"when": {"time": 1}, "goto": [1, 1]}]}, "Did you mean 'go_to'"),
        ({"triggers": [{"when": {"time": 1}, "go_to": [99, 1]}]}, "triggers.0.go_to: 'p' cannot reach"),
        ({"triggers": [{"when": {"time": 99}, "speed": 1}]}, "would never happen"),
        ({"perceives": [], "triggers": [{"when": {"agent": "bot", "within": 1}, "speed": 1}]}, "does not perceive"),
    ],
)
def test_mistakes_are_refused(write, keys, message):
    with pytest.raises(InputError, match=message):
        load_scenario(write("s.yaml", room({"id": "bot", "kind": "robot", "at": [1, 1]}, person(at=[5, 5], **keys))))


def test_dividing_the_people_between_hosts_changes_nothing():
    scenario = load_scenario(MALL, ["agents.shoppers.group_size=3", "duration=25"])
    cuts = sorted({0, 3, 8, 14, 18, len(scenario.names), *(entry.first for entry in scenario.entries)})
    engines = Engine(scenario), Engine(scenario, itertools.starmap(Share, itertools.pairwise(cuts)))
    hashes = []
    for engine in engines:
        list(engine.run(scenario.duration_ns))
        hashes.append({agent: hashed for each in engine.populations for agent, hashed in each.hashes().items()})
    assert hashes[0] == hashes[1]


def test_the_mall_has_one_digest_and_one_set_of_figures_on_two_hosts_and_after_a_resume():
    whole = hil.Run(MALL, record="mall.mcap").wait()
    assert whole.verdict == "pass"
    for other in (hil.Run(MALL, hosts=2, record=False), hil.resume("mall.mcap", at=21, record=False)):
        result = other.wait()
        assert (result.digest, result.figures) == (whole.digest, whole.figures)
