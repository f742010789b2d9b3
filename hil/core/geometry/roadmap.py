"""Routes round walls, on the Voronoi diagram of points along them.

The diagram's edges run midway between the walls, and each has a known clearance. A disc can get from one point to
another exactly when it can do so along edges with enough clearance (O'Dunlaing and Yap 1985). So one roadmap serves
every radius and finds gaps of any width. Its size grows with the walls' detail, not with the area of the world.
"""

import functools

import numpy as np
from scipy.sparse import csgraph, csr_array
from scipy.spatial import Delaunay, KDTree

from hil.core.arrays import Floats, Ints
from hil.core.geometry.chains import Chains
from hil.core.geometry.segments import crossings
from hil.core.geometry.wall_sites import wall_sites

_TIGHT_COST = 3.0  # the cost of one metre with less than the preferred clearance, in metres of detour
_NO_GATES = np.empty((0, 4))
_MANY_SITES = 20_000
# scipy's defaults and Q7. In its default order, Qhull takes quadratic time for many points on one line.
_DEPTH_FIRST = "Qbb Qc Qz Q12 Q7"


class Roadmap:
    """For the walls [w, 6] at one height. Its nodes are the centres of the Delaunay triangles' circumcircles."""

    def __init__(self, walls: Floats, corners: Floats) -> None:
        self._origin = corners.mean(axis=0)
        sites, spacings = wall_sites(walls[:, :4] - np.tile(self._origin, 2), corners - self._origin)
        options = _DEPTH_FIRST if len(sites) > _MANY_SITES else None
        self._triangles = triangles = Delaunay(sites, qhull_options=options)
        self._centres = _circumcentres(sites[triangles.simplices])
        # |c|^2 - r^2 of each circumcircle, written in a form that keeps its precision for very large circles.
        corner = sites[triangles.simplices[:, 0]]
        self._power_at_origin = (corner * (2 * self._centres - corner)).sum(axis=1)
        self._from, side = np.nonzero(triangles.neighbors >= 0)
        self._to = triangles.neighbors[self._from, side]
        start = self._centres[self._from]
        span = self._centres[self._to] - self._centres[self._from]
        self._lengths = np.hypot(*span.T) + 1e-9
        left = triangles.simplices[self._from, (side + 1) % 3]
        right = triangles.simplices[self._from, (side + 2) % 3]
        self._spacings = np.maximum(spacings[left], spacings[right])
        site = sites[left]
        share = np.clip(((site - start) * span).sum(axis=1) / self._lengths**2, 0, 1)
        self._clearances = np.hypot(*(start + share[:, None] * span - site).T)
        # Each edge appears in both directions.
        self._opposites = np.empty(len(side), np.int64)
        self._opposites[np.lexsort((self._to, self._from))] = np.lexsort((self._from, self._to))
        self._graph = functools.lru_cache(maxsize=8)(self._build_graph)
        self._chains = functools.lru_cache(maxsize=8)(self._build_chains)

    def connects(self, start: Floats, goal: Floats, radius: float) -> bool:
        """Whether a disc can get from one point to the other. The disc must fit at both points."""
        regions = self._graph(radius, radius, b"")[1]
        return bool(regions[self._node_at(start)] == regions[self._node_at(goal)])

    def regions(self, points: Floats, radius: float) -> Ints:
        """The region number of each point [n, 2]. A disc can move between the points of a region at which it fits."""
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
        """[k, 2] points from start to goal, midway between the walls.

        The path prefers `comfort` metres of clearance, and crosses none of the segments `gates` [g, 4].
        """
        gates = gates - np.tile(self._origin, 2)
        chains = self._chains(radius, comfort, gates.tobytes())
        nodes = chains.path(self._node_at(start, gates), self._node_at(goal, gates))
        if nodes is None:
            return None
        return np.vstack([start[:2], self._centres[nodes] + self._origin, goal[:2]])

    def _node_at(self, point: Floats, gates: Floats = _NO_GATES) -> int:
        """The node with the lowest power among those that no gate hides from the point."""
        if not len(gates) and len(self._triangles.points) > _MANY_SITES:
            return int(self._nodes_at(point[None, :2])[0])
        local = point[:2] - self._origin
        powers = self._powers(slice(None), *local)
        if len(gates):
            powers[(crossings(local[None], self._centres, gates) <= 1).any(axis=1)] = np.inf
        return int(np.argmin(powers))

    def _nodes_at(self, points: Floats) -> Ints:
        """The node of each point, without gates. Testing every node for every point would be too slow.

        The search starts at a nearby triangle and walks to neighbours with a lower power.
        scipy's `find_simplex` calls LAPACK once for every triangle, which takes seconds on a busy machine.
        """
        local = points - self._origin
        triangles = self._triangles
        nodes: Ints = triangles.vertex_to_simplex[self._nearest_site.query(local)[1]]
        walking = np.arange(len(points))
        while len(walking):
            choices = np.column_stack([nodes[walking], triangles.neighbors[nodes[walking]]])
            powers = self._powers(choices, local[walking, :1], local[walking, 1:])
            best = np.where(choices < 0, np.inf, powers).argmin(axis=1)
            nodes[walking] = choices[np.arange(len(walking)), best]
            walking = walking[best > 0]
        return nodes

    def _powers(self, nodes: Ints | slice, x: Floats | float, y: Floats | float) -> Floats:
        """The power of a point with respect to each node's circumcircle, less x^2 + y^2, which all nodes share.

        The triangle that contains the point has the lowest power. The point is relative to `_origin`.
        """
        powers: Floats = self._power_at_origin[nodes] - 2 * x * self._centres[nodes, 0]
        return powers - 2 * y * self._centres[nodes, 1]

    def _build_graph(self, radius: float, comfort: float, gates: bytes) -> tuple[csr_array, Ints]:
        # Clearance is measured to the sites, and a wall can be nearer than that halfway between two sites.
        wide = self._clearances >= np.hypot(radius, self._spacings / 2)
        if gates:
            ends = self._centres[self._from[wide]], self._centres[self._to[wide]]
            wide[wide] = (crossings(*ends, np.frombuffer(gates).reshape(-1, 4)) > 1).all(axis=1)
        wide &= wide[self._opposites]  # Rounding must not open an edge in one direction only.
        costs = self._lengths * np.where(self._clearances < comfort, _TIGHT_COST, 1.0)
        graph = csr_array((costs[wide], (self._from[wide], self._to[wide])), shape=(len(self._centres),) * 2)
        return graph, csgraph.connected_components(graph)[1]

    def _build_chains(self, radius: float, comfort: float, gates: bytes) -> Chains:
        return Chains(self._graph(radius, comfort, gates)[0])

    @functools.cached_property
    def _nearest_site(self) -> KDTree:
        return KDTree(self._triangles.points)


def _circumcentres(triangles: Floats) -> Floats:
    b, c = triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]
    b2, c2 = (b**2).sum(axis=1), (c**2).sum(axis=1)
    offsets = np.stack([c[:, 1] * b2 - b[:, 1] * c2, b[:, 0] * c2 - c[:, 0] * b2], axis=1)
    centres: Floats = triangles[:, 0] + offsets / (2 * (b[:, 0] * c[:, 1] - b[:, 1] * c[:, 0]))[:, None]
    return centres
