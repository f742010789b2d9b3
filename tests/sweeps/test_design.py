"""Which runs a sweep makes, and what it refuses before making any."""

import numpy as np
import pytest

import hil
from hil.sweeps.design import Design
from tests.sweeps.support import GAIN, logged


def design(vary, seeds=1, sampling=None):
    return Design.make(vary, seeds, sampling, lambda assignment: not assignment.startswith("count"))


def test_a_grid_has_every_combination_for_each_seed():
    trials = design(["a=1,2", "b=x,y,z"], seeds=2).trials
    assert sorted(trials) == [(seed, (a, b)) for seed in (1, 2) for a in (1, 2) for b in "xyz"]


@pytest.mark.parametrize(
    ("vary", "values"),
    [
        ("a=0..1:5", (0, 0.25, 0.5, 0.75, 1)),
        ("a = -0.3 .. 0.3 : 3", (-0.3, 0, 0.3)),
        ("a=20ms..100ms:3", (0.02, 0.06, 0.1)),
        ("count=1..4:9", (1, 2, 3, 4)),
        ("a=[1, 2], [3, 4]", ("[1, 2]", "[3, 4]")),
        ("a=007,0.50,1e-3,../maps/a.yaml,'x, y'", ("007", 0.5, 0.001, "../maps/a.yaml", "'x, y'")),
        ({"a": np.arange(2)}, (0, 1)),
        ({"a": [(1, 2), True, "minds:Bold", "x, y"]}, ("[1,2]", "true", "minds:Bold", '"x, y"')),
    ],
)
def test_the_spellings_of_values(vary, values):
    assert tuple(design(vary).parameters.values()) == (values,)


def test_a_latin_hypercube_has_one_run_in_each_stratum_of_each_parameter():
    trials = design(["a=0..20", "count=1..20", "c=x,y"], seeds=20).trials
    a, count, c = zip(*(trial.values for trial in trials), strict=True)
    assert [trial.seed for trial in trials] == sorted(count) == list(range(1, 21))
    assert sorted(map(int, a)) == list(range(20))
    assert c.count("x") == 10


def test_more_seeds_extend_a_random_sample():
    few, many = (design("a=0..1", seeds, "random").trials for seeds in (5, 500))
    assert many[:5] == few
    assert np.mean([trial.values for trial in many]) == pytest.approx(0.5, abs=0.04)  # three standard errors


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": "agents.player.params.gian=1,2"}, "--vary agents.player.params.gian=1: .*Did you mean 'gain'"),
        ({"vary": "agents.palyer.radius=0.1..0.2"}, "--vary .*Did you mean 'player'"),
        ({"vary": f"{GAIN}=1,2,much"}, "--vary .*=much"),
        ({"vary": "agents.player.radius=-1..1"}, "--vary agents.player.radius=-0"),
        ({"vary": "agents.player.at=[1,1],[50,50]"}, r"\[50,50\]"),
        ({"vary": f"{GAIN}=0,5,0,7"}, "decimals with a point"),
        ({"vary": f"{GAIN}=2..1"}, "lower number to a higher"),
        ({"vary": f"{GAIN}=1..2", "sample": "grid"}, "as in 1..2:5"),
        ({"vary": f"{GAIN}=[1"}, "commas between"),
        ({"vary": GAIN}, "expected PATH="),
        ({"vary": {GAIN: 3}}, "a list of values"),
        ({"vary": [f"{GAIN}=1", f"{GAIN}=2"]}, "varied twice"),
        ({"vary": "seed=1,2"}, "use --seeds"),
        ({"set": {"seed": 2}}, "Use --seeds"),
        ({"seeds": 0}, "--seeds must"),
        ({"jobs": 0}, "--jobs"),
        ({"timeout": "soon"}, "--timeout"),
        ({"against": "missing.csv"}, "cannot read missing.csv"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(game, tmp_path, options, message):
    with pytest.raises(hil.InputError, match=message):
        hil.sweep(game, csv="rows.csv", **options)
    assert not logged(tmp_path)
    assert not (tmp_path / "rows.csv").exists()
