"""Gives every agent its starting position: inside the world, not shut in, and clear of walls, doors and bodies."""

import itertools
import math
from collections import defaultdict
from typing import NamedTuple, TypeGuard

import numpy as np

from hil.config.start_regions import StartRegions
from hil.core.arrays import Flags, Floats, Ints
from hil.core.errors import SettingError
from hil.core.geometry.segments import at_height
from hil.core.geometry.shape import Shape
from hil.core.geometry.spatial_index import Walls, clearances_at, wall_grid
from hil.core.geometry.terrain import Terrain
from hil.core.random import Random, agent_keys
from hil.core.settings import AgentSettings, BodySettings
from hil.core.wording import counted
from hil.core.world import World, inside

_GAP = 0.2  # metres left between scattered bodies
_TIGHT_GAP = 0.02  # metres left between them if they do not fit with `_GAP`
_ROUNDING = 1e-9  # metres
_ATTEMPTS = 60
_NOTABLE_SHARE = 0.25  # of an area; if walls shut off less, that part is assumed to be shelves and pillars


def is_tangible(settings: AgentSettings) -> TypeGuard[BodySettings]:
    return isinstance(settings, BodySettings) and settings.tangible


def _ring(random: Random, places: Ints, body: BodySettings) -> Floats:
    """[n, 2]: the offset of each member of a group from the group's middle. They stand in a circle."""
    size = body.start_together()
    angles = math.tau * (random.uniform("ring") + places / size)
    radius = (body.radius + _GAP / 2 + _TIGHT_GAP) / math.sin(math.pi / size)
    return np.column_stack([radius * np.cos(angles), radius * np.sin(angles)])


class _Occupant(NamedTuple):
    name: str
    x: float
    y: float
    heading: float
    shape: Shape
    bottom: float
    top: float


class Placer:
    """Place the entries that have a point first, so that the entries with an area can keep clear of them."""

    def __init__(self, world: World, seed: int, largest_radius: float) -> None:
        self._world = world
        self._seed = seed
        self._cell_size = 2 * largest_radius + _GAP
        self._terrain = Terrain(world)
        barriers = np.vstack([world.walls, self._terrain.doorways])
        reach = largest_radius + _GAP
        self._walls = Walls(barriers, wall_grid(barriers, reach), reach)
        self._cells: defaultdict[tuple[int, int], list[_Occupant]] = defaultdict(list)
        self.notes: list[str] = []

    def place(self, settings: AgentSettings, names: tuple[str, ...]) -> Floats:
        """[n, 4]: x, y, z, heading."""
        starts = np.zeros((len(names), 4))
        starts[:, 2:] = self.height_of(settings), settings.heading
        if settings.area is not None:
            starts[:, :2] = self._scatter(settings, names)
        elif (point := settings.place()) is not None:
            starts[:, :2] = point
            if not inside(starts, self._world.bounds).all():
                raise SettingError(f"[{point[0]:g}, {point[1]:g}] is outside the world's bounds.", "at")
            if is_tangible(settings):
                self._claim_point(settings, starts[:1, :2].copy())
        return starts

    def height_of(self, settings: AgentSettings) -> float:
        return self._world.floor(settings.floor).z + settings.z

    def _claim_point(self, body: BodySettings, point: Floats) -> None:
        if not self._terrain.is_free(point, self.height_of(body))[0]:
            where = "the map has no free space there, or a lift is in the way"
            raise SettingError(f"'{body.id}' starts inside a wall: {where}.", "at")
        clearance = clearances_at(self._walls, point, self.height_of(body), body.height)[0]
        if body.footprint:
            barriers = self._walls.around(*point[0].tolist())
            barriers = barriers[at_height(barriers, self.height_of(body), body.height)]
            gaps = body.body_shape().clearances(np.array([[*point[0], body.heading]]), barriers)
            if gaps.min(initial=0) < -_ROUNDING:
                where = f"with its `heading` of {body.heading:g}, its footprint is {-gaps.min():.2f} m inside one"
                raise SettingError(f"'{body.id}' starts inside a wall or a door: {where}.", "at")
        elif clearance < body.radius:
            nearest = f"{clearance:.2f} m from the nearest wall, door or floor's edge"
            where = f"its centre is {nearest}, and its radius is {body.radius:g} m"
            raise SettingError(f"'{body.id}' starts inside a wall or a door: {where}.", "at")
        if not body.enters:
            x, y = point[0].tolist()
            other = self._occupant(x, y, body, 0.0)
            if other is not None:
                raise SettingError(f"'{body.id}' starts on top of '{other}'.", "at")
            self._occupy(x, y, body, body.id)

    def _scatter(self, settings: AgentSettings, names: tuple[str, ...]) -> Floats:
        assert settings.area is not None
        low, high = np.array(settings.area)
        keys = agent_keys(self._seed, names)
        if not is_tangible(settings):
            return low + Random(keys, 0).uniform("place", 2) * (high - low)  # type: ignore[no-any-return]
        regions = self._start_regions(settings)
        # Only agents that start together must keep apart. An agent that enters later waits until its position is free.
        if not settings.every:
            together = len(names)
        elif settings.enters:
            together = 0
        else:
            together = settings.start_together()
        radius = settings.body_shape().radius
        width = 2 * radius + _TIGHT_GAP
        capacity = np.prod(high - low + width) / (width**2 * math.sqrt(3) / 2)  # of a hexagonal lattice
        points = np.zeros((len(names), 2))
        unplaced = np.arange(len(names))
        group_size = settings.start_together()
        is_dense = together > capacity / 3  # Random placement gets stuck at about half of a lattice's capacity.
        for attempt in range(0 if is_dense else _ATTEMPTS):
            gap = _GAP if attempt < _ATTEMPTS // 3 else _TIGHT_GAP
            places = unplaced % group_size
            random = Random(keys[unplaced - places], attempt)
            candidates = low + random.uniform("place", 2) * (high - low)
            if group_size > 1:
                candidates += _ring(random, places, settings)
            points[unplaced] = candidates
            fits = self._fits(candidates, settings, gap) & regions.contain(candidates)
            failed: list[int] = []
            tries = zip(unplaced.tolist(), fits.tolist(), candidates.tolist(), strict=True)
            for _, members in itertools.groupby(tries, lambda each: each[0] // group_size):
                group = list(members)
                present = [(row, x, y) for row, _, (x, y) in group if row < together]
                if all(fit for _, fit, _ in group) and not any(
                    self._occupant(x, y, settings, gap) for _, x, y in present
                ):
                    for row, x, y in present:
                        self._occupy(x, y, settings, names[row])
                else:
                    failed += [row for row, _, _ in group]
            if not failed:
                return points
            unplaced = np.array(failed, np.int64)
        if together <= capacity:
            placed = self._fill_lattice(settings, regions, names, points, unplaced.tolist())
            unplaced = unplaced[placed:]
        if len(unplaced):
            remedy = "Make the area larger, move it clear of walls, or lower the count."
            agents = f"{counted(len(names), 'agent')} of radius {radius:g} m"
            raise SettingError(f"{agents} {'does' if len(names) == 1 else 'do'} not fit in this area. {remedy}", "area")
        return points

    def _start_regions(self, body: BodySettings) -> StartRegions:
        regions = StartRegions(self._terrain, body, lambda points: self._fits(points, body, _TIGHT_GAP))
        if regions.share_left_out > _NOTABLE_SHARE:
            self.notes.append(
                f"walls shut off {regions.share_left_out:.0%} of the `area` of '{body.id}', and nobody starts there. "
                "To fill a closed room, give it an entry whose `area` lies within it"
            )
        return regions

    def _fill_lattice(
        self, body: BodySettings, regions: StartRegions, names: tuple[str, ...], points: Floats, rows: list[int]
    ) -> int:
        """Put these rows on random free sites of a hexagonal lattice. Returns how many rows got a site."""
        assert body.area is not None
        (left, bottom), (right, top) = body.area
        pitch = max(
            2 * body.body_shape().radius + _TIGHT_GAP + 1e-6,
            math.sqrt((right - left) * (top - bottom) / (4 * len(names))),
        )
        xs, ys = np.meshgrid(np.arange(left, right, pitch), np.arange(bottom, top, pitch * math.sqrt(3) / 2))
        xs[1::2] += pitch / 2
        sites = np.column_stack([xs.ravel(), ys.ravel()])
        sites = sites[inside(sites, body.area) & self._fits(sites, body, _TIGHT_GAP) & regions.contain(sites)]
        shuffle = np.argsort(Random(agent_keys(self._seed, [body.id]), 0).uniform("lattice", len(sites))[0])
        placed = 0
        for x, y in sites[shuffle].tolist():
            if placed < len(rows) and self._occupy_if_free(x, y, body, _TIGHT_GAP, names[rows[placed]]):
                points[rows[placed]] = x, y
                placed += 1
        return placed

    def _fits(self, points: Floats, body: BodySettings, gap: float) -> Flags:
        clearances = clearances_at(self._walls, points, self.height_of(body), body.height)
        has_room = clearances >= body.body_shape().radius + gap / 2
        return has_room & self._terrain.is_free(points, self.height_of(body))

    def _occupy_if_free(self, x: float, y: float, body: BodySettings, gap: float, name: str) -> bool:
        is_free = self._occupant(x, y, body, gap) is None
        if is_free:
            self._occupy(x, y, body, name)
        return is_free

    def _cell_at(self, x: float, y: float) -> tuple[int, int]:
        return int(x // self._cell_size), int(y // self._cell_size)

    def _occupy(self, x: float, y: float, body: BodySettings, name: str) -> None:
        z = self.height_of(body)
        self._cells[self._cell_at(x, y)].append(
            _Occupant(name, x, y, body.heading, body.body_shape(), z, z + body.height)
        )

    def _occupant(self, x: float, y: float, body: BodySettings, gap: float) -> str | None:
        column, row = self._cell_at(x, y)
        z = self.height_of(body)
        shape = body.body_shape()
        for cell in itertools.product((column - 1, column, column + 1), (row - 1, row, row + 1)):
            for other in self._cells.get(cell, ()):
                is_near = math.hypot(other.x - x, other.y - y) < shape.radius + gap + other.shape.radius
                if is_near and (shape.footprint or other.shape.footprint):
                    is_near = shape.gap_to((x, y, body.heading), other.shape, (other.x, other.y, other.heading)) < gap
                if is_near and other.bottom < z + body.height and z < other.top:
                    return other.name
        return None
