import itertools

import numpy as np
import pytest

from hil import InputError
from hil.core.tile import Tile, pack
from tests.classic.conftest import Trial
from tests.support import SCENARIOS

GLIDER = ".O. ..O OOO"


@pytest.fixture
def grow(simulate):
    def run(generations, kind="life", size=(12, 12), **keys):
        grid = {"id": "grid", "kind": kind, "size": size, "period": 1, "count": 3, "cell_length": 0.01, **keys}
        return simulate(grid, duration=generations).grids()

    return run


def rows(grids):
    return ["".join(".O"[cell] for cell in grid) for grid in grids]


def test_rule_30(grow):
    assert rows(grow(4, "elementary", [9], rule=30, pattern="O")) == [
        "....O....",
        "...OOO...",
        "..OO..O..",
        ".OO.OOOO.",
        "OO..O...O",
    ]


def test_rule_110(grow):
    assert rows(grow(5, "elementary", [6], rule=110, pattern=".....O")) == [
        ".....O",
        "....OO",
        "...OOO",
        "..OO.O",
        ".OOOOO",
        "OO...O",
    ]


@pytest.mark.parametrize(("edges", "after"), [("fixed", ".O..."), ("periodic", ".O..O"), ("reflecting", "OO...")])
def test_edges(grow, edges, after):
    assert rows(grow(1, "elementary", [5], rule=90, pattern="O....", edges=edges))[1] == after


@pytest.mark.parametrize(
    ("pattern", "period"),
    [("OO OO", 1), (".OO. O..O .OO.", 1), ("OOO", 2), (".OOO OOO.", 2)],
    ids=["block", "beehive", "blinker", "toad"],
)
def test_still_lifes_and_oscillators(grow, pattern, period):
    first, *later = grow(2, pattern=pattern)
    assert first.sum() == pattern.count("O")
    assert [(grid == first).all() for grid in later].index(True) + 1 == period


def test_a_glider_moves_one_cell_diagonally_in_four_steps_and_all_round_a_torus(grow):
    grids = grow(48, pattern=GLIDER, edges="periodic")
    assert grids[0].sum() == 5
    for moves, grid in enumerate(grids[::4]):
        assert (grid == np.roll(grids[0], (moves, -moves), axis=(0, 1))).all()


def test_gospers_gun_has_a_period_of_30():
    grids = Trial(SCENARIOS / "classic" / "life.yaml", ["duration=9s"]).grids()
    gun = np.s_[27:63, 25:34]
    assert [step for step, grid in enumerate(grids) if (grid[gun] == grids[0][gun]).all()] == [0, 30, 60, 90]
    assert [grid.sum() for grid in grids[::30]] == [36, 41, 46, 51]


def test_the_r_pentomino_settles_at_1103_with_116_cells(simulate):
    grid = {"id": "r", "kind": "life", "size": [540, 560], "count": 2, "cell_length": 0.01, "pattern": ".OO OO. .O."}
    run = simulate(grid | {"period": 1, "publish_every": 1103}, duration=1110)
    alive = run.measure("alive")
    assert alive[1102] != 116
    assert (alive[1103:] == 116).all()
    assert (np.ptp(np.argwhere(run.grids()[1]), axis=0) + 1).tolist() == [501, 525]


def cell_by_cell(grid, neighbours, born, survives, states):
    after = np.zeros_like(grid)
    offsets = [step for step in itertools.product((-1, 0, 1), repeat=grid.ndim) if any(step)]
    offsets = [step for step in offsets if neighbours == "moore" or np.abs(step).sum() == 1]
    for cell, state in np.ndenumerate(grid):
        count = sum(grid[tuple(np.add(cell, step) % grid.shape)] == 1 for step in offsets)
        if state == 0:
            after[cell] = count in born
        else:
            after[cell] = 1 if state == 1 and count in survives else (state + 1) % states
    return after


@pytest.mark.parametrize(
    ("size", "rule"),
    [
        ([7, 6], {"neighbours": "von-neumann", "born": [1, 3], "survives": [2], "states": 2}),
        ([7, 6], {"neighbours": "moore", "born": [2], "survives": [], "states": 3}),
        ([4, 4, 3], {"neighbours": "moore", "born": [5, 6, 7], "survives": [4, 5, 9], "states": 2}),
        ([4, 4, 3], {"neighbours": "von-neumann", "born": [1], "survives": [1, 2], "states": 4}),
    ],
)
def test_variants_against_a_count_cell_by_cell(grow, size, rule):
    grids = grow(3, size=size, density=0.3, edges="periodic", **rule)
    assert grids[2].any()
    for before, after in itertools.pairwise(grids):
        assert (after == cell_by_cell(before, **rule)).all()


def test_a_pattern_is_drawn_north_up_and_in_layers(grow):
    grid = grow(1, size=[3, 2, 2], states=3, pattern="O..\n..2\n\n.O.\n...")[0]
    assert {tuple(cell): grid[tuple(cell)] for cell in np.argwhere(grid)} == {(0, 1, 0): 1, (2, 0, 0): 2, (1, 1, 1): 1}


def test_a_rule_applies_by_chance_to_within_0_02(grow):
    _, after = grow(1, size=[100, 100], density=1, survives=[], chance=0.3)
    assert after.mean() == pytest.approx(0.7, abs=0.02)


def test_a_fire_spreads_one_cell_a_step_and_leaves_nothing(grow):
    grids = grow(6, "forest_fire", [13, 13], density=1, pattern="2")
    distances = np.abs(np.mgrid[-6:7, -6:7]).sum(axis=0)
    for step, grid in enumerate(grids):
        assert (grid == np.select([distances > step, distances == step], [1, 2])).all()


def test_growth_and_lightning_have_their_chances_to_within_0_02(grow):
    before, after = grow(1, "forest_fire", [200, 100], density=0.5, growth=0.2, lightning=0.1)
    assert [(after[before == 0] == 1).mean(), (after[before == 1] == 2).mean()] == pytest.approx([0.2, 0.1], abs=0.02)


def test_the_tiling_does_not_change_even_a_random_automaton(grow):
    keys = {"density": 0.6, "growth": 0.1, "lightning": 0.01, "spread": 0.7, "edges": "periodic"}
    whole, *cut = (np.array(grow(20, "forest_fire", count=count, **keys)) for count in (None, 2, 5, 12))
    assert (whole == 2).any()
    assert all((each == whole).all() for each in cut)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"pattern": "OxO"}, "cannot hold 'x'"),
        ({"pattern": "O" * 13}, "more than the `size`"),
        ({"pattern": 110}, "in quotes"),
        ({"pattern": "2"}, "the states are 0 to 1"),
        ({"count": 13}, "cannot be cut into 13"),
        ({"cell_length": 1}, "beyond the world's bounds"),
        ({"size": [900, 900]}, "`count: 5`"),
    ],
)
def test_mistakes(grow, keys, message):
    with pytest.raises(InputError, match=message):
        grow(1, **keys)


def test_a_tile_is_drawn_north_up_with_blended_colours():
    tile = Tile(((0, 0), (3, 2)), np.array([[0.0, 1], [0, 0], [0.5, 0]]), ((0, "#00000000"), (1, "#c80000ff")))
    assert Tile.read(tile.body()).image()[..., 0].tolist() == [[200, 0, 0], [0, 0, 100]]


@pytest.mark.parametrize("change", [{"shape": [9]}, {"data": "AAAA"}, {"data": "?"}, {"dtype": "object"}])
def test_what_is_no_tile_is_not_read(change):
    body = Tile(((0, 0), (1, 1)), np.zeros(4, np.uint8), ((0, "#00000000"),)).body()
    assert Tile.read(body | {"cells": pack(np.zeros(4, np.uint8)) | change}) is None
