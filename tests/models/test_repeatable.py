"""Between them, the shipped scenarios use every model. None may depend on how its agents are spread over hosts."""

import pytest

from hil.config.scenario import load_scenario
from hil.core.engine import Engine
from hil.core.orders import Share
from hil.core.time import SECOND
from tests.support import SCENARIOS


def hashes(engine, until_ns):
    list(engine.run(until_ns))
    return {agent: value for population in engine.populations for agent, value in population.hashes().items()}


@pytest.mark.parametrize(("name", "seconds"), [("warehouse", 8), ("lift", 18), ("campus", 30), ("tag", 15)])
def test_the_partition_changes_nothing(name, seconds):
    scenario = load_scenario(SCENARIOS / f"{name}.yaml")
    whole = Engine(scenario, [Share(entry.first, entry.agents.stop) for entry in scenario.entries])
    singly = Engine(scenario, [Share(agent, agent + 1) for agent in reversed(range(len(scenario.names)))])
    assert hashes(whole, seconds * SECOND) == hashes(singly, seconds * SECOND)
