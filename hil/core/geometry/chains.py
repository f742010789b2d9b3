"""Shortest paths in a graph that consists mostly of chains, as a roadmap does.

A chain is a run of nodes that have two neighbours each. The search treats it as one node, so its cost grows with the
number of junctions.
"""

import functools
import itertools
import math

import numpy as np
from scipy.sparse import csgraph, csr_array

from hil.core.arrays import Flags, Floats, Ints


class Chains:
    """For a symmetric graph with positive costs. A junction counts as a chain of one node."""

    def __init__(self, graph: csr_array) -> None:
        edges = graph.tocoo()
        is_inner = np.diff(graph.indptr) == 2
        is_inner[_one_node_of_each_ring(graph, is_inner)] = False
        is_within = is_inner[edges.row] & is_inner[edges.col]
        within = csr_array((edges.data[is_within], (edges.row[is_within], edges.col[is_within])), shape=graph.shape)
        count, self._chain_of = csgraph.connected_components(within)
        ends = np.flatnonzero(np.diff(within.indptr) < 2)
        heads = ends[np.unique(self._chain_of[ends], return_index=True)[1]]
        self._along: Floats = csgraph.dijkstra(within, indices=heads, min_only=True)
        """The cost from the head of its chain to each node."""
        self._nodes = np.lexsort((self._along, self._chain_of))
        """Chain by chain, from head to tail."""
        self._places = np.argsort(self._nodes)
        self._starts = np.searchsorted(self._chain_of[self._nodes], np.arange(count + 1))
        self._graph = graph
        self._is_inner = is_inner
        # A path that enters a chain runs through it, so each of the chain's two edges carries half of its cost.
        halves = self._along[self._nodes[self._starts[1:] - 1]] / 2
        one, other = self._chain_of[edges.row[~is_within]], self._chain_of[edges.col[~is_within]]
        costs = edges.data[~is_within] + halves[one] + halves[other]
        self._coarse = csr_array((costs, (one, other)), shape=(count, count))
        self._tree = functools.lru_cache(maxsize=64)(self._build_tree)

    def path(self, start: int, goal: int) -> Ints | None:
        """The nodes of the cheapest path, with both ends."""
        least = math.inf
        best = None
        if self._chain_of[start] == self._chain_of[goal]:
            least = abs(self._along[start] - self._along[goal])
            best = [self._between(start, goal)]
        for (out, out_cost), (back, back_cost) in itertools.product(self._exits(start), self._exits(goal)):
            costs, toward_goal = self._tree(int(self._chain_of[back[-1]]))
            cost = out_cost + costs[self._chain_of[out[-1]]] + back_cost
            if cost < least:
                least = cost
                best = [out[:-1], *self._pieces_from(int(out[-1]), toward_goal), back[-2::-1]]
        return None if best is None else np.concatenate(best)

    def _exits(self, node: int) -> list[tuple[Ints, float]]:
        """The path from a node to each junction at an end of its chain, with its cost."""
        if not self._is_inner[node]:
            return [(np.array([node]), 0.0)]
        exits = []
        for end in {*self._ends(self._chain_of[node])}:
            for edge in range(*self._graph.indptr[end : end + 2]):
                if not self._is_inner[junction := self._graph.indices[edge]]:
                    cost = abs(self._along[end] - self._along[node]) + self._graph.data[edge]
                    exits.append((np.append(self._between(node, end), junction), cost))
        return exits

    def _pieces_from(self, junction: int, toward_goal: Ints) -> list[Ints]:
        pieces = [np.array([junction])]
        chain = self._chain_of[junction]
        while (chain := toward_goal[chain]) >= 0:
            nodes = self._nodes[self._starts[chain] : self._starts[chain + 1]]
            first, end = self._graph.indptr[nodes[0] : nodes[0] + 2]
            is_forward = pieces[-1][-1] in self._graph.indices[first:end].tolist()
            pieces.append(nodes if is_forward else nodes[::-1])
        return pieces

    def _ends(self, chain: int) -> tuple[int, int]:
        return int(self._nodes[self._starts[chain]]), int(self._nodes[self._starts[chain + 1] - 1])

    def _between(self, one: int, other: int) -> Ints:
        """The path between two nodes of one chain."""
        first, last = self._places[one], self._places[other]
        return self._nodes[first : last + 1] if first <= last else self._nodes[last : first + 1][::-1]

    def _build_tree(self, root: int) -> tuple[Floats, Ints]:
        tree: tuple[Floats, Ints] = csgraph.dijkstra(self._coarse, indices=root, return_predecessors=True)
        return tree


def _one_node_of_each_ring(graph: csr_array, is_inner: Flags) -> Ints:
    """A ring has no junction, so one of its nodes must stand in for one."""
    components = csgraph.connected_components(graph)[1]
    firsts = np.unique(components, return_index=True)[1]
    nodes: Ints = firsts[np.bincount(components, ~is_inner) == 0]
    return nodes
