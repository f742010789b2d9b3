import math

import numpy as np
import pytest

from hil import InputError

XY, VELOCITY = slice(1, 3), slice(5, 7)


def bird(name, at, **more):
    return {"id": name, "kind": "boid", "at": at, "heading": 0, "field_of_view": math.tau, "range": 3, **more}


def flock(count, size, **more):
    return {"id": "flock", "kind": "boid", "count": count, "area": [[0, 0], size], **more}


def test_three_birds_by_hand(simulate):
    run = simulate(
        bird("a", [5, 5]), bird("b", [6, 5], heading=math.pi / 2), bird("c", [5, 7], speed=0), duration="100ms"
    )
    separation = np.array([-1, 0]) / 1 + np.array([0, -2]) / 4
    alignment = np.array([0, 0.5]) - [1, 0]
    cohesion = np.array([5.5, 6]) - [5, 5]
    velocity = [1, 0] + 0.1 * (1.5 * separation + alignment + cohesion)
    assert velocity == pytest.approx([0.8, 0.075])
    assert run.path("a")[1, VELOCITY] == pytest.approx(velocity)
    assert run.path("a")[1, XY] == pytest.approx([5.08, 5.0075])


@pytest.mark.parametrize(("other", "is_seen"), [([6, 5], True), ([5, 6], True), ([4, 5], False), ([8.1, 5], False)])
def test_a_bird_minds_only_those_in_its_range_and_field_of_view(simulate, other, is_seen):
    run = simulate(bird("a", [5, 5], field_of_view=4), bird("b", other), duration="100ms")
    assert (run.path("a")[1, VELOCITY].tolist() != [1, 0]) == is_seen


def test_alignment_rises_and_speed_is_capped(simulate):
    run = simulate(flock(100, [16, 16], edges="periodic", min_speed=1, max_speed=1.4), size=(16, 16), duration="40s")
    alignment = run.measure("alignment")
    assert alignment[0] < 0.25
    assert alignment[-1] > 0.9
    speeds = np.hypot(*np.vstack([run.path(name) for name in run.scenario.names])[:, VELOCITY].T)
    assert (speeds.min(), speeds.max()) == pytest.approx((1, 1.4))


def test_a_bird_at_rest_stays_there_even_on_top_of_another(simulate):
    twins = [bird(name, [5, 5], speed=0, enters=0.1) for name in "ab"]
    assert (simulate(*twins, duration="1s").path("a")[:, 1:] == [5, 5, *[0] * 9]).all()


@pytest.mark.parametrize(("edges", "end"), [("periodic", [1.05, 1]), ("reflecting", [8.75, -1])])
def test_edges(simulate, edges, end):
    run = simulate(bird("a", [9.05, 5], edges=edges), duration="2s")
    assert run.path("a")[-1, [1, 5]] == pytest.approx(end)


def test_an_absorbing_edge_takes_a_bird_out_of_the_world(simulate):
    assert simulate(bird("a", [9.05, 5], edges="absorbing"), duration="2s").path("a")[-1, 0] == 0.9


def test_birds_see_each_other_across_a_periodic_edge(simulate):
    def first_step(a, b):
        birds = bird("a", a, edges="periodic"), bird("b", b, edges="periodic")
        return simulate(*birds, duration="100ms").path("a")[1, VELOCITY]

    assert first_step([9.5, 9.6], [0.5, 0.2]) == pytest.approx(first_step([4.5, 4.6], [5.5, 5.2]))


def test_a_bird_goes_round_a_body_and_never_through_a_wall(simulate):
    post = {"id": "post", "kind": "robot", "at": [5, 5.1], "period": 0.1}
    path = simulate(bird("a", [1, 5], min_speed=1), post, duration="8s").path("a")
    assert np.hypot(*(path[:, XY] - [5, 5.1]).T).min() > 0.35
    run = simulate(flock(20, [4, 10], avoidance=0, min_speed=2), walls=[[[5, 0], [5, 10]]])
    assert 4.8 < max(run.path(name)[:, 1].max() for name in run.scenario.names) < 5


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"leader": "flok-1"}, "Did you mean 'flock-1'"),
        ({"leader": "flock"}, "must be one agent"),
        ({"edges": "periodic", "range": 5}, "under half of the world's shorter side"),
        ({"min_speed": 3}, "cannot be over"),
    ],
)
def test_mistakes(simulate, keys, message):
    with pytest.raises(InputError, match=message):
        simulate(flock(3, [10, 10], **keys))
