"""Grids on the map."""

import io

import numpy as np
from PIL import Image

from hil import Run
from hil.analysis.report import grids
from tests.support import SCENARIOS, Simulated, room


def test_the_map_plays_a_grid(show, write):
    blinker = {"id": "board", "kind": "life", "count": 2, "size": [5, 5], "cell_length": 2, "pattern": "OOO"}
    page = show(Run(write("s.yaml", room(blinker, duration="1s"))).wait().recording)

    def extent_at(t):
        page.locator("#time").fill(str(t))
        pixels = np.asarray(Image.open(io.BytesIO(page.locator("#map .floor-plan").screenshot())).convert("RGB"))
        height, width = np.ptp(np.argwhere((pixels == (0x2F, 0x6F, 0xDE)).all(axis=2)), axis=0)
        return round(width / height, 1)

    assert [extent_at(t) for t in (0, 0.1, 0.25)] == [3.0, 0.3, 3.0]


def test_pictures_are_thinned_to_their_budget_but_keep_the_first_and_the_last(monkeypatch):
    monkeypatch.setattr(grids, "_BUDGET", 30_000)
    run = Simulated(SCENARIOS / "classic" / "life.yaml", ["duration=5s"])
    kept = grids.Grids(run.scenario)
    for message in run.messages:
        kept.add(message)
    assert [tile["times"] for tile in kept.data()] == [[0, 0.8, 1.6, 2.4, 3.2, 4, 4.8, 5]] * 3
