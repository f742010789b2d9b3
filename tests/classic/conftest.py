import itertools

import numpy as np
import pytest

from hil.analysis.measures import Measures
from hil.core.tile import Tile
from tests.support import Simulated, room


class Trial(Simulated):
    def measure(self, name):
        """Its value at each step."""
        measures = Measures()
        for message in self.messages:
            measures.add(message)
        return measures.series(name)[1]

    def grids(self):
        """The whole grid, each time that its tiles were published."""
        by_time = itertools.groupby(self.said("tile"), key=lambda said: said[0])
        return [np.concatenate([Tile.read(body).cells for *_, body in tiles]) for _, tiles in by_time]


@pytest.fixture
def simulate(write):
    """Takes the arguments of `room`."""
    return lambda *agents, **more: Trial(write("trial.yaml", room(*agents, **more)))
