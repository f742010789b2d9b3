import pytest

from hil.analysis.measures import Measures
from tests.support import Simulated, room


class Trial(Simulated):
    def measure(self, name):
        """Its value at each step."""
        measures = Measures()
        for message in self.messages:
            measures.add(message)
        return measures.series(name)[1]


@pytest.fixture
def simulate(write):
    """Takes the arguments of `room`."""
    return lambda *agents, **more: Trial(write("trial.yaml", room(*agents, **more)))
