import numpy as np
import pytest
from scipy.spatial.distance import pdist

from hil.analysis.judge import Judge
from hil.config.scenario import load_scenario
from hil.core.messages import COLUMNS, VX, VY, Frame
from hil.core.time import to_ns
from tests.analysis.evidence import judged
from tests.support import room


@pytest.fixture
def outcome(write):
    def judge_paths(places, **keys):
        """`places` [k, n, 2 or 3] are where the bodies, of radius 0.25, are at each second."""
        places = np.array(places, float)
        _, count, axes = places.shape
        bodies = {"id": "b", "kind": "robot", "count": count, "area": [[0, 0], [200, 200]]}
        judge = Judge(load_scenario(write("s.yaml", room(bodies, size=(200, 200), checks=[{"no_overlap": keys}]))))
        for t, now in enumerate(places):
            judge.add(
                "move", Frame(0, 0, to_ns(t), to_ns(1), np.arange(count), np.pad(now, [(0, 0), (0, COLUMNS - axes)]))
            )
        judge.finish(to_ns(len(places) - 1))
        return next(iter(judge.outcomes().values()))

    return judge_paths


@pytest.mark.parametrize(("apart", "passed"), [(0.5, True), (0.499, False)])
def test_touching_passes_and_overlap_fails(outcome, apart, passed):
    found = outcome([[[9, 9], [8, 9 + apart]], [[9, 9], [10, 9 + apart]]])
    assert (found.passed, found.value, found.t) == (passed, pytest.approx(apart - 0.5), pytest.approx(0.5))


def test_an_agent_narrows_it_to_that_body_and_walls_count(outcome):
    places = [[[50, 50], [9, 9], [9, 9.1], [0.2, 30]]] * 2
    assert [outcome(places, agent=f"b-{index}").passed for index in range(4)] == [True, False, False, False]


def test_a_body_above_everything_passes(outcome):
    assert outcome([[[9, 9, 0], [9, 9, 5]]] * 2, agent="b-1").passed


def test_a_late_dash_into_a_wall_or_a_body_is_caught(outcome):
    pair = [[9, 9], [9, 9.6]]
    for end, gap in (([0.1, 50], -0.15), ([9.3, 9], -0.2)):
        assert outcome([[*pair, [60, end[1]]]] * 3 + [[*pair, end]]).value == pytest.approx(gap)


@pytest.mark.parametrize("seed", range(3))
def test_the_grid_finds_what_trying_every_pair_finds(outcome, seed):
    random = np.random.default_rng(seed)
    places = random.uniform(10, 190, (100, 2)) + random.uniform(-1, 1, (5, 100, 2)).cumsum(axis=0)
    between = np.concatenate([np.linspace(places[t], places[t + 1], 500) for t in range(4)])
    assert outcome(places).value == pytest.approx(min(pdist(now).min() for now in between) - 0.5, abs=0.003)


@pytest.mark.parametrize("seed", range(3))
def test_the_soonest_collision_in_a_crowd_is_that_of_trying_every_pair(write, seed):
    random, count, times = np.random.default_rng(seed), 100, np.arange(0, 3, 0.5)
    starts = 10 + 15 * np.indices((10, 10)).reshape(2, -1).T + random.uniform(-4, 4, (count, 2))
    velocities, motion = random.uniform(-1.5, 1.5, (count, 2)), np.zeros((len(times), count, COLUMNS))
    motion[:, :, :2], motion[:, :, VX : VY + 1] = starts + times[:, None, None] * velocities, velocities
    bodies = {"id": "b", "kind": "robot", "radius": 0.5, "count": count, "area": [[0, 0], [200, 200]]}
    path = write("s.yaml", room(bodies, size=(200, 200), checks=[{"time_to_collision": {"agent": "b", "at_least": 1}}]))
    frames = [Frame(0, 0, to_ns(t), to_ns(1), np.arange(count), now) for t, now in zip(times, motion, strict=True)]
    touches = next(t for t in np.arange(0, 12, 0.005) if pdist(starts + t * velocities).min() < 1)
    assert judged(path, frames).outcome.value == pytest.approx(max(touches - times[-1], 0), abs=0.005)
