"""Routes round walls, on the Voronoi diagram of points along them.

The diagram's edges run midway between the walls, and each knows how much room it has. A disc can get from one
place to another exactly when it can do so along edges with room for it (O'Dunlaing and Yap 1985). So one roadmap
serves every radius, finds gaps of any width, and grows with the length of the walls, not the area of the world.
"""

import functools

import numpy as np
from scipy.sparse import csgraph, csr_array
from scipy.spatial import Delaunay, KDTree

from hil.core.arrays import Floats, Ints
from hil.core.geometry.segments import crossings
from hil.core.geometry.spatial_index import ranks
from hil.core.random import Random

_SPACING = 0.1  # metres between the points that stand for a wall
_MOST_POINTS = 200_000
_TIGHT_COST = 3.0  # how many metres of detour a metre without comfortable room is worth
_NO_GATES = np.empty((0, 4))


class Roadmap:
    """For the walls [w, 6] at one height. Its nodes are the centres of the Delaunay triangles' circumcircles."""

    def __init__(self, walls: Floats, corners: Floats) -> None:
        self._origin = corners.mean(axis=0)
        sites, self._spacing = _sites(walls[:, :4] - np.tile(self._origin, 2), corners - self._origin)
        self._triangles = triangles = Delaunay(sites)
        self._centres = _circumcentres(sites[triangles.simplices])
        # |c|^2 - r^2 of each circumcircle, written so that it stays exact for the huge ones.
        corner = sites[triangles.simplices[:, 0]]
        self._lift = (corner * (2 * self._centres - corner)).sum(axis=1)
        self._from, side = np.nonzero(triangles.neighbors >= 0)
        self._to = triangles.neighbors[self._from, side]
        start, span = self._centres[self._from], self._centres[self._to] - self._centres[self._from]
        self._lengths = np.hypot(*span.T) + 1e-9
        site = sites[triangles.simplices[self._from, (side + 1) % 3]]
        share = np.clip(((site - start) * span).sum(axis=1) / self._lengths**2, 0, 1)
        self._rooms = np.hypot(*(start + share[:, None] * span - site).T)
        self._graph = functools.lru_cache(maxsize=8)(self._build_graph)
        self._tree = functools.lru_cache(maxsize=32)(self._build_tree)

    def connects(self, start: Floats, goal: Floats, radius: float) -> bool:
        """Whether a disc can get from one point to the other. It must fit at both."""
        regions = self._graph(radius, radius, b"")[1]
        return bool(regions[self._node_at(start)] == regions[self._node_at(goal)])

    def regions(self, points: Floats, radius: float) -> Ints:
        """A number for each of the points [n, 2]. A disc that fits at two can get between them if theirs are equal."""
        numbers: Ints = self._graph(radius, radius, b"")[1][self._nodes_at(points)]
        return numbers

    def region_areas(self, radius: float) -> Floats:
        """In square metres, indexed by the numbers that `regions` gives."""
        corners = self._triangles.points[self._triangles.simplices]
        b = corners[:, 1] - corners[:, 0]
        c = corners[:, 2] - corners[:, 0]
        areas = np.abs(b[:, 0] * c[:, 1] - b[:, 1] * c[:, 0]) / 2
        return np.bincount(self._graph(radius, radius, b"")[1], areas).astype(np.float64)

    def path(self, start: Floats, goal: Floats, radius: float, comfort: float, gates: Floats) -> Floats | None:
        """[k, 2] points from start to goal, midway between the walls. It prefers `comfort` metres of room.

        It passes none of the segments `gates` [g, 4].
        """
        gates = gates - np.tile(self._origin, 2)
        nodes, root = [self._node_at(start, gates)], self._node_at(goal, gates)
        toward_goal = self._tree(root, radius, comfort, gates.tobytes())
        while nodes[-1] != root:
            nodes.append(toward_goal[nodes[-1]])
            if nodes[-1] < 0:
                return None
        return np.vstack([start[:2], self._centres[nodes] + self._origin, goal[:2]])

    def _node_at(self, point: Floats, gates: Floats = _NO_GATES) -> int:
        """The triangle that holds the point is the one whose circumcircle has most power over it."""
        x, y = local = point[:2] - self._origin
        powers = self._lift - 2 * x * self._centres[:, 0] - 2 * y * self._centres[:, 1]
        if len(gates):
            powers[(crossings(local[None], self._centres, gates) <= 1).any(axis=1)] = np.inf
        return int(np.argmin(powers))

    def _nodes_at(self, points: Floats) -> Ints:
        """`_node_at` for many points, by walking from a triangle nearby to neighbours that have more power.

        scipy's `find_simplex` calls LAPACK once for every triangle, which takes seconds on a busy machine.
        """
        local = points - self._origin
        triangles = self._triangles
        nodes: Ints = triangles.vertex_to_simplex[KDTree(triangles.points).query(local)[1]]
        walking = np.arange(len(points))
        while len(walking):
            choices = np.column_stack([nodes[walking], triangles.neighbors[nodes[walking]]])
            powers = self._lift[choices] - 2 * (self._centres[choices] * local[walking, None]).sum(axis=2)
            best = np.where(choices < 0, np.inf, powers).argmin(axis=1)
            nodes[walking] = choices[np.arange(len(walking)), best]
            walking = walking[best > 0]
        return nodes

    def _build_graph(self, radius: float, comfort: float, gates: bytes) -> tuple[csr_array, Ints]:
        wide = self._rooms >= np.hypot(radius, self._spacing / 2)  # A wall passes this near between two sites.
        if gates:
            ends = self._centres[self._from[wide]], self._centres[self._to[wide]]
            wide[wide] = (crossings(*ends, np.frombuffer(gates).reshape(-1, 4)) > 1).all(axis=1)
        costs = self._lengths * np.where(self._rooms < comfort, _TIGHT_COST, 1.0)
        graph = csr_array((costs[wide], (self._from[wide], self._to[wide])), shape=(len(self._centres),) * 2)
        return graph, csgraph.connected_components(graph)[1]

    def _build_tree(self, root: int, radius: float, comfort: float, gates: bytes) -> Ints:
        graph = self._graph(radius, comfort, gates)[0]
        tree: Ints = csgraph.dijkstra(graph, indices=root, return_predecessors=True)[1]
        return tree


def _sites(walls: Floats, corners: Floats) -> tuple[Floats, float]:
    spans = walls[:, 2:] - walls[:, :2]
    lengths = np.hypot(*spans.T)
    spacing = max(_SPACING, float(lengths.sum()) / _MOST_POINTS)
    counts = np.ceil(lengths / spacing).astype(np.int64).clip(1) + 1
    owners = np.repeat(np.arange(len(walls)), counts)
    sites = np.unique(
        (walls[owners, :2] + spans[owners] * (ranks(counts) / (counts[owners] - 1))[:, None]).round(3), axis=0
    )
    # A frame far outside keeps straight walls off the hull, and a jitter keeps four sites off one circle.
    frame = 3 * (np.abs(corners).max() + 1) * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    sites = np.vstack([sites, frame])
    return sites + 1e-4 * (Random(np.zeros(1, np.uint64), 0).uniform("jitter", len(sites), 2)[0] - 0.5), spacing


def _circumcentres(triangles: Floats) -> Floats:
    b, c = triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]
    b2, c2 = (b**2).sum(axis=1), (c**2).sum(axis=1)
    offsets = np.stack([c[:, 1] * b2 - b[:, 1] * c2, b[:, 0] * c2 - c[:, 0] * b2], axis=1)
    centres: Floats = triangles[:, 0] + offsets / (2 * (b[:, 0] * c[:, 1] - b[:, 1] * c[:, 0]))[:, None]
    return centres
