import numpy as np
import pytest
from scipy.sparse import csgraph, csr_array

from hil.core.geometry.chains import Chains


@pytest.mark.parametrize("seed", range(12))
def test_paths_are_those_of_a_search_through_every_node(seed: int) -> None:
    """Among rings, loops, dead ends, parallel chains and nodes without neighbours."""
    random = np.random.default_rng(seed)
    costs = np.zeros((30, 30))
    order = random.permutation(30)
    for run in np.split(order, [1, 3, 8, 20]):
        costs[run[:-1], run[1:]] = 1
    costs[order[3], order[7]] = 1
    costs[*random.choice(order[8:], (2, seed))] = 1
    costs = np.triu(costs + costs.T, 1) * random.uniform(1, 9, costs.shape)
    graph = csr_array(costs + costs.T)
    chains = Chains(graph)
    for goal, toward_goal in enumerate(csgraph.dijkstra(graph, return_predecessors=True)[1]):
        for start in range(30):
            expected = [start]
            while expected[-1] >= 0 and expected[-1] != goal:
                expected.append(toward_goal[expected[-1]])
            path = chains.path(start, goal)
            assert path is None if expected[-1] < 0 else np.array_equal(path, expected)
