import math
from xml.etree import ElementTree

import numpy as np
import pytest

from hil import InputError
from hil.models.classic.traffic import Road
from tools import fundamental_diagram


def road(cells):
    return {"centre": [50, 50], "cells": cells, "cell_length": 1}


@pytest.fixture
def drive(simulate):
    """Returns the run, and each car's cell at each step."""

    def run(count, cells, steps, *others, **keys):
        cars = {"id": "car", "kind": "vehicle", "count": count, "radius": 0.3, "road": road(cells), **keys}
        trial = simulate(cars, *others, size=(100, 100), duration=steps)
        places = [Road(**road(cells)).locate(trial.path(f"car-{n}")[:, 1:])[0] for n in range(count)]
        return trial, np.rint(places).astype(int).T % cells

    return run


@pytest.mark.parametrize("count", [1, 6, 10, 11, 25, 59, 60])
def test_without_dawdling_the_flow_is_exact(drive, count):
    run, _ = drive(count, 60, 40, dawdling=0)
    assert run.measure("flow")[-1] == pytest.approx(min(5 * count / 60, 1 - count / 60), abs=1e-7)


@pytest.mark.parametrize(("density", "p"), [(0.2, 0.25), (0.5, 0.5), (0.8, 0.25)])
def test_at_one_cell_per_step_the_flow_is_within_0_005_of_the_exact_one(drive, density, p):
    run, _ = drive(int(density * 200), 200, 400, max_cells=1, dawdling=p)
    exact = (1 - math.sqrt(1 - 4 * (1 - p) * density * (1 - density))) / 2
    assert run.measure("flow")[100:].mean() == pytest.approx(exact, abs=0.005)


def test_nobody_collides_or_overtakes(drive):
    run, cells = drive(30, 100, 200, dawdling=0.4)
    headways = (np.roll(cells, -1, axis=1) - cells) % 100
    assert headways.min() == 1
    assert (headways.sum(axis=1) == 100).all()
    assert run.measure("flow").min() > 0


@pytest.mark.parametrize(("aside", "z", "stops"), [(0, 0, True), (0.5, 0, True), (0.6, 0, False), (0, 2, False)])
def test_cars_queue_behind_a_body_that_is_in_the_lane(drive, aside, z, stops):
    at = [50 + 40 / math.tau + aside, 50]  # beside cell 10
    parked = {"id": "parked", "kind": "robot", "body": "drone", "period": 0.2, "at": at, "z": z}
    _, cells = drive(3, 40, 12, parked, spacing=1)
    assert (cells[-1].tolist() == [7, 8, 9]) == stops


def test_two_onlookers_by_hand(drive):
    _, cells = drive(2, 60, 9, kind="onlooker", spacing=4, distraction={"cell": 8})
    # The first slows as cell 8 comes within its next move, and speeds up once past it. The second slows for the first,
    # then for the distraction.
    assert cells[:, 1].tolist() == [4, 7, 8, 9, 12, 15, 18, 21, 24, 27]
    assert cells[:, 0].tolist() == [0, 3, 6, 7, 8, 9, 12, 15, 18, 21]


def test_an_onlooker_stays_slow_for_two_steps(drive):
    _, cells = drive(1, 60, 6, kind="onlooker", distraction={"cell": 6})
    assert cells[:, 0].tolist() == [0, 3, 6, 7, 8, 11, 14]


def test_the_jam_travels_backwards(drive):
    _, cells = drive(50, 200, 50, kind="onlooker", distraction={"cell": 150, "until": 15})
    is_slow = np.diff(cells, axis=0) % 200 < 3
    jams = [cells[step][is_slow[step]] for step in (9, 29, 49)]
    tails, heads = [jam.min() for jam in jams], [jam.max() for jam in jams]
    assert 150 > tails[0] > tails[1] > tails[2]
    assert heads[0] > heads[1] > heads[2]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"spacing": 30}, "take up 61 cells"),
        ({"radius": 0.5}, "needs a `cell_length` over 1 m"),
        ({"at": [1, 1]}, "remove `at`"),
        ({"road": road(400)}, "leaves the world's bounds"),
        ({"kind": "onlooker", "distraction": {"cell": 60}}, "cells 0 to 59"),
        ({"first_cell": 1}, "same cell as one of 'car'"),
    ],
)
def test_mistakes(drive, keys, message):
    bus = {"id": "bus", "kind": "vehicle", "radius": 0.3, "road": road(60), "first_cell": 21}
    with pytest.raises(InputError, match=message):
        drive(3, 60, 1, bus, **keys)


def test_the_fundamental_diagram_puts_its_dots_on_the_exact_curves(monkeypatch):
    monkeypatch.setattr(fundamental_diagram, "DENSITIES", [0.4])
    svg = ElementTree.fromstring(fundamental_diagram.draw(steps=100))
    curves = svg.findall("{*}polyline")
    assert len(curves) == 2
    for curve in curves:
        dot = svg.find(f"{{*}}circle[@fill='{curve.get('stroke')}']")
        xs, ys = np.array([point.split(",") for point in curve.get("points").split()], float).T
        assert float(dot.get("cy")) == pytest.approx(np.interp(float(dot.get("cx")), xs, ys), abs=4)  # its radius
