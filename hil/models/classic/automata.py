"""Cellular automata: the elementary rules, Life and its relatives, and a forest fire. Each step is one generation."""

import re
from typing import Annotated, Literal, Self, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from hil.core.settings import Fraction, Whole
from hil.core.step import Step
from hil.core.tile import Cells
from hil.models.classic.tiles import CellRandom, Extent, GridSettings, Tiled, inner, sum_of_neighbours

Count = Annotated[Whole, Field(ge=0, le=26)]  # A cell of a 3D grid has 26 neighbours.

_TABLE_WIDTH = 32  # of Life's table of next states, which has a column for each count of living neighbours


def _refuse_numbers(value: object) -> object:
    if isinstance(value, int | float):
        raise ValueError("this reads as a number, which can lose cells. Put the pattern in quotes.")
    return value


class AutomatonSettings(GridSettings):
    pattern: Annotated[str, BeforeValidator(_refuse_numbers)] = ""
    density: Fraction = 0.0

    @model_validator(mode="after")
    def _pattern_fits(self) -> Self:
        if stray := re.search(r"[^.O0-9\s]", self.pattern):
            raise ValueError(f"a pattern cannot hold '{stray[0]}'. Write . for 0, O for 1, or the digit of a state.")
        cells = self.pattern_cells()
        if any(needed > given for needed, given in zip(cells.shape, (*self.size, 1, 1), strict=False)):
            raise ValueError(
                f"the pattern is {' × '.join(map(str, cells.shape))} cells, which is more than the `size`."
            )
        if cells.max(initial=0) >= self.state_count():
            raise ValueError(f"the pattern holds a {cells.max()}, and the states are 0 to {self.state_count() - 1}.")
        return self

    def state_count(self) -> int:
        return 2

    def pattern_cells(self) -> Cells:
        """The pattern as [x, y, z]. Its rows go from north to south, and an empty line starts the layer above."""
        layers = [layer.split() for layer in re.split(r"\n\s*\n", self.pattern.strip())]
        width = max((len(row) for layer in layers for row in layer), default=0)
        cells = np.zeros((width, max(map(len, layers)), len(layers)), np.uint8)
        for z, layer in enumerate(layers):
            for y, row in enumerate(layer, start=1):
                cells[: len(row), -y, z] = [int(mark) for mark in row.replace(".", "0").replace("O", "1")]
        return cells


Config = TypeVar("Config", bound=AutomatonSettings)


class Automaton(Tiled[Config]):
    def initial_cells(self, columns: range, draw: CellRandom) -> Cells:
        """Random cells are in state 1. The pattern is drawn over them, in the middle of the grid."""
        cells = (draw("density") < self.settings.density).astype(np.uint8)
        pattern = self.settings.pattern_cells()
        grid_shape = np.array([*self.settings.size, 1, 1][:3])
        indices = np.argwhere(pattern) + (grid_shape - pattern.shape) // 2
        is_in_tile = (columns.start <= indices[:, 0]) & (indices[:, 0] < columns.stop)
        indices[:, 0] -= columns.start
        cells[tuple(indices[is_in_tile].T[: cells.ndim])] = pattern[pattern > 0][is_in_tile]
        return cells

    def measure(self, cells: Cells, step: Step) -> None:
        step.measure("alive", np.count_nonzero(cells == 1))

    def colours(self) -> tuple[tuple[float, str], ...]:
        return (0, "#2f6fde00"), (1, "#2f6fdeff"), (self.settings.state_count(), "#e0803020")


class ElementarySettings(AutomatonSettings):
    size: tuple[Extent]
    rule: Annotated[Whole, Field(ge=0, le=255)]


class Elementary(Automaton[ElementarySettings]):
    """A cell and its two neighbours form a binary number. That bit of the rule is the cell's next state."""

    kind = "elementary"
    Settings = ElementarySettings

    def next_cells(self, bordered: Cells, columns: range, draw: CellRandom, step: Step) -> Cells:
        cells: Cells = self.settings.rule >> (4 * bordered[:-2] + 2 * bordered[1:-1] + bordered[2:]) & 1
        return cells


class SpatialSettings(AutomatonSettings):
    size: Annotated[tuple[Extent, ...], Field(min_length=2, max_length=3)]
    neighbours: Literal["moore", "von-neumann"] = "moore"

    def count_around(self, bordered: Cells, state: int) -> Cells:
        return sum_of_neighbours((bordered == state).view(np.uint8), self.neighbours == "moore")


class LifeSettings(SpatialSettings):
    born: tuple[Count, ...] = (3,)
    survives: tuple[Count, ...] = (2, 3)
    states: Annotated[Whole, Field(ge=2, le=255)] = 2
    chance: Fraction = 1.0

    def state_count(self) -> int:
        return self.states


class Life(Automaton[LifeSettings]):
    """State 1 is alive. With more than two states, a dying cell passes through the higher states to state 0."""

    kind = "life"
    Settings = LifeSettings

    def next_cells(self, bordered: Cells, columns: range, draw: CellRandom, step: Step) -> Cells:
        settings = self.settings
        cells = inner(bordered)
        successors = (np.arange(settings.states, dtype=np.uint8) + 1) % settings.states
        next_states = np.repeat(successors[:, None], _TABLE_WIDTH, axis=1)  # [state, living neighbours]
        next_states[0] = 0
        next_states[0, settings.born] = 1
        next_states[1, settings.survives] = 1
        after: Cells = next_states.take(cells * np.uint16(_TABLE_WIDTH) + settings.count_around(bordered, 1))
        return after if settings.chance == 1 else np.where(draw("chance") < settings.chance, after, cells)


_EMPTY, _TREE, _FIRE = range(3)


class ForestSettings(SpatialSettings):
    neighbours: Literal["moore", "von-neumann"] = "von-neumann"
    spread: Fraction = 1.0
    growth: Fraction = 0.0
    lightning: Fraction = 0.0

    def state_count(self) -> int:
        return 3


class ForestFire(Automaton[ForestSettings]):
    """A tree catches fire from each burning neighbour or from lightning, and burns for one step."""

    kind = "forest_fire"
    Settings = ForestSettings

    def next_cells(self, bordered: Cells, columns: range, draw: CellRandom, step: Step) -> Cells:
        settings = self.settings
        cells = inner(bordered)
        draws = draw("fate")
        # The chance that a tree does not catch fire, for 0 to 26 burning neighbours.
        safe_chance = (1 - settings.lightning) * (1 - settings.spread) ** np.arange(27)
        is_tree = cells == _TREE
        catches_fire = is_tree & (draws >= safe_chance[settings.count_around(bordered, _FIRE)])
        grows = (cells == _EMPTY) & (draws < settings.growth)
        return np.select([catches_fire, is_tree | grows], [_FIRE, _TREE])

    def measure(self, cells: Cells, step: Step) -> None:
        step.measure("trees", np.count_nonzero(cells == _TREE))
        step.measure("burning", np.count_nonzero(cells == _FIRE))

    def colours(self) -> tuple[tuple[float, str], ...]:
        return (_EMPTY, "#3c9a5000"), (_TREE, "#3c9a50ff"), (_FIRE, "#f04a20ff")
