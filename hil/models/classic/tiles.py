"""A grid as arrays in tiles. Each tile is one agent, a strip from south to north, so a grid can be spread over hosts.

After each step, a tile sends the cells of its west and east edges to its entry. In the next step its neighbours use
those cells as their border, so the result does not depend on how the grid is cut.
"""

import itertools
import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

import numpy as np
from pydantic import Field, model_validator

from hil.core.arrays import Floats
from hil.core.errors import SettingError
from hil.core.geometry.terrain import Terrain
from hil.core.messages import LARGEST_BODY
from hil.core.model import Model
from hil.core.random import Random, agent_keys
from hil.core.scenario import Entry, Scenario
from hil.core.settings import AgentSettings, Duration, Name, Point, Positive, Whole
from hil.core.step import Step
from hil.core.tile import TILE, Cells, Tile, pack, unpack
from hil.core.time import to_ns
from hil.core.wording import counted
from hil.core.world import Rectangle, inside

EDGES = "edges"

_PADDING: dict[str, Any] = {"fixed": "constant", "periodic": "wrap", "reflecting": "edge"}
_MOST_BYTES = LARGEST_BODY * 0.7  # of one array, so that it fits a message even if it does not compress

Edges = Literal["fixed", "periodic", "reflecting"]
Extent = Annotated[Whole, Field(ge=1, le=1_000_000)]
CellRandom = Callable[[str], Floats]
"""Given a purpose, returns a random number in [0, 1) for each cell of a tile."""


class GridSettings(AgentSettings):
    perceives: tuple[Name, ...] | None = ()
    at: Point | None = (0.0, 0.0)
    size: tuple[Extent, ...]
    cell_length: Positive = 0.1
    edges: Edges = "fixed"
    publish_every: Duration = 0.0

    @model_validator(mode="after")
    def _can_be_tiled(self) -> Self:
        if given := sorted(self.model_fields_set & {"heading", "every", "heartbeat"}):
            raise ValueError(f"a grid cannot be rotated, and its tiles step together, so remove `{given[0]}`.")
        if (self.count or 1) > self.size[0]:
            columns = counted(self.size[0], "column")
            raise ValueError(f"{columns} cannot be cut into {self.count} tiles. Lower the `count`.")
        return self

    def columns(self) -> list[range]:
        """The columns of each tile."""
        tiles = self.count or 1
        boundaries = [tile * self.size[0] // tiles for tile in range(tiles + 1)]
        return [range(start, stop) for start, stop in itertools.pairwise(boundaries)]

    def area_of(self, columns: range) -> Rectangle:
        left, bottom = self.at or (0.0, 0.0)
        length = self.cell_length
        rows = self.size[1] if len(self.size) > 1 else 1
        top = bottom + rows * length
        return (left + columns.start * length, bottom), (left + columns.stop * length, top)

    def agents_from_data(self) -> tuple[tuple[str, ...], Floats, Floats]:
        centres = np.array([self.area_of(columns) for columns in self.columns()]).mean(axis=1)
        return self.names(), np.pad(centres, ((0, 0), (0, 2))), np.zeros(len(centres))


@dataclass
class Strip:
    cells: Cells | None = None
    """[x, y, z], with as many axes as the grid. None until its first step."""
    published_ns: int = 0


Config = TypeVar("Config", bound=GridSettings)


class Tiled(Model[Config, list[Strip]]):
    hears: ClassVar[tuple[str, ...]] = (EDGES,)
    dtype: ClassVar[type[np.generic]] = np.uint8

    def __init__(self, settings: Config, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self._columns = settings.columns()
        # Each column has a random stream of its own, whichever tile it is in.
        self._keys = agent_keys(scenario.seed, (f"{entry.id}/{column}" for column in range(settings.size[0])))

    @abstractmethod
    def initial_cells(self, columns: range, draw: CellRandom) -> Cells:
        """The cells of these columns at the start."""

    @abstractmethod
    def next_cells(self, bordered: Cells, columns: range, draw: CellRandom, step: Step) -> Cells:
        """The cells of these columns after this step. `bordered` is their cells before, plus one on every side."""

    @abstractmethod
    def measure(self, cells: Cells, step: Step) -> None:
        """Add one tile's share to the measures."""

    @abstractmethod
    def colours(self) -> tuple[tuple[float, str], ...]:
        """The colour scale, in the form that a `Tile` has."""

    def validate(self) -> None:
        settings = self.settings
        corners = np.array(settings.area_of(range(settings.size[0])))
        if not inside(corners.round(9), self.scenario.world.bounds).all():
            reach = ", ".join(f"{each:g}" for each in corners[1])
            raise SettingError(
                f"this grid reaches [{reach}], beyond the world's bounds. Shorten `cell_length`.", "size"
            )
        widest = int(_MOST_BYTES // (math.prod(settings.size[1:]) * np.dtype(self.dtype).itemsize))
        if widest < 2:
            raise SettingError(
                "one column of this grid is too large for a message. Put its longest side first.", "size"
            )
        if max(map(len, self._columns)) > widest:
            least = math.ceil(settings.size[0] / widest)
            raise SettingError(
                f"a tile this large does not fit a message. Split the grid with `count: {least}`.", "size"
            )

    def start(self, motion: Floats, random: Random) -> list[Strip]:
        return [Strip() for _ in motion]

    def step(self, state: list[Strip], step: Step) -> None:
        for row, strip in enumerate(state):
            tile = int(step.agents[row]) - self.entry.first
            columns = self._columns[tile]
            is_new = strip.cells is None
            draw = self._cell_random(columns, step)
            if strip.cells is None:
                cells = self.initial_cells(columns, draw)
            else:
                cells = self.next_cells(self._bordered(strip.cells, tile, step), columns, draw, step)
            cells = cells.astype(self.dtype)
            strip.cells = cells
            self.measure(cells, step)
            if len(self._columns) > 1:
                step.send(row, EDGES, pack(cells[[0, -1]]), to=self.entry.id, latched=True)
            if is_new or step.t_ns - strip.published_ns >= to_ns(self.settings.publish_every):
                picture = Tile(self.settings.area_of(columns), cells, self.colours())
                step.send(row, TILE, picture.body(), latched=True)
                strip.published_ns = step.t_ns

    def _cell_random(self, columns: range, step: Step) -> CellRandom:
        random = Random(self._keys[columns.start : columns.stop], step.t_ns)
        return lambda purpose: random.uniform(purpose, *self.settings.size[1:])

    def _bordered(self, cells: Cells, tile: int, step: Step) -> Cells:
        names = self.entry.names
        mode = _PADDING[self.settings.edges]
        wide = np.pad(cells, [(1, 1)] + [(0, 0)] * (cells.ndim - 1), mode)
        for side, other, facing_side in ((0, tile - 1, -1), (-1, tile + 1, 0)):
            is_tile = mode == "wrap" or 0 <= other < len(names)
            if is_tile and (message := step.latest(EDGES).get(names[other % len(names)])):
                wide[side] = unpack(message.body)[facing_side]
        return np.pad(wide, [(0, 0)] + [(1, 1)] * (cells.ndim - 1), mode)


def sum_of_neighbours(bordered: Cells, diagonals: bool) -> Cells:
    """The sum over each inner cell's Moore neighbourhood or, without `diagonals`, its von Neumann neighbourhood."""
    total = np.zeros_like(inner(bordered))
    for offset in itertools.product((-1, 0, 1), repeat=bordered.ndim):
        axes = np.count_nonzero(offset)
        if axes == 1 or (axes > 1 and diagonals):
            total += bordered[tuple(slice(1 + k, n - 1 + k) for k, n in zip(offset, bordered.shape, strict=True))]
    return total


def inner(bordered: Cells) -> Cells:
    return bordered[(slice(1, -1),) * bordered.ndim]
