"""Cellular automata: the elementary rules, Life and its relatives, and a forest fire. Each step is one generation."""

import re
from typing import Annotated, Literal, Self, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from hil.core.settings import Fraction, Whole
from hil.core.step import Step
from hil.core.tile import Cells
from hil.models.classic.tiles import Extent, GridSettings, Lots, Tiled, inner, sum_of_neighbours

Count = Annotated[Whole, Field(ge=0, le=26)]


def _text(value: object) -> object:
    if isinstance(value, int | float):
        raise ValueError("this reads as a number, which can lose cells. Put the pattern in quotes.")
    return value


class AutomatonSettings(GridSettings):
    pattern: Annotated[str, BeforeValidator(_text)] = ""
    density: Fraction = 0.0

    @model_validator(mode="after")
    def _pattern_fits(self) -> Self:
        if stray := re.search(r"[^.O0-9\s]", self.pattern):
            raise ValueError(f"a pattern cannot hold '{stray[0]}'. Write . for 0, O for 1, or the digit of a state.")
        cells = self.drawn()
        if any(needed > given for needed, given in zip(cells.shape, (*self.size, 1, 1), strict=False)):
            raise ValueError(
                f"the pattern is {' × '.join(map(str, cells.shape))} cells, which is more than the `size`."
            )
        if cells.max(initial=0) >= self.state_count():
            raise ValueError(f"the pattern holds a {cells.max()}, and the states are 0 to {self.state_count() - 1}.")
        return self

    def state_count(self) -> int:
        return 2

    def drawn(self) -> Cells:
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
    def first(self, columns: range, lots: Lots) -> Cells:
        """Random cells in state 1, and over them the pattern, in the middle of the grid."""
        cells, drawn = (lots("density") < self.settings.density).astype(np.uint8), self.settings.drawn()
        places = np.argwhere(drawn) + (np.array([*self.settings.size, 1, 1][:3]) - drawn.shape) // 2
        is_here = (columns.start <= places[:, 0]) & (places[:, 0] < columns.stop)
        places[:, 0] -= columns.start
        cells[tuple(places[is_here].T[: cells.ndim])] = drawn[drawn > 0][is_here]
        return cells

    def measure(self, cells: Cells, step: Step) -> None:
        step.measure("alive", np.count_nonzero(cells == 1))

    def colours(self) -> tuple[tuple[float, str], ...]:
        return (0, "#2f6fde00"), (1, "#2f6fdeff"), (self.settings.state_count(), "#e0803020")


class ElementarySettings(AutomatonSettings):
    size: tuple[Extent]
    rule: Annotated[Whole, Field(ge=0, le=255)]


class Elementary(Automaton[ElementarySettings]):
    """Read as a binary number, a cell and its two neighbours say which bit of the rule is its next state."""

    kind = "elementary"
    Settings = ElementarySettings

    def following(self, bordered: Cells, columns: range, lots: Lots, step: Step) -> Cells:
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
    """State 1 is alive. With more than two states, a cell that dies goes through the others before it is empty."""

    kind = "life"
    Settings = LifeSettings

    def following(self, bordered: Cells, columns: range, lots: Lots, step: Step) -> Cells:
        settings, cells = self.settings, inner(bordered)
        outcomes = np.repeat((np.arange(settings.states, dtype=np.uint8)[:, None] + 1) % settings.states, 32, axis=1)
        outcomes[0], outcomes[0, settings.born], outcomes[1, settings.survives] = 0, 1, 1
        after: Cells = outcomes.take(cells * np.uint16(32) + settings.count_around(bordered, 1))
        return after if settings.chance == 1 else np.where(lots("chance") < settings.chance, after, cells)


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

    def following(self, bordered: Cells, columns: range, lots: Lots, step: Step) -> Cells:
        settings, cells, lot = self.settings, inner(bordered), lots("fate")
        safety = (1 - settings.lightning) * (1 - settings.spread) ** np.arange(27)
        catches = lot >= safety[settings.count_around(bordered, _FIRE)]
        is_tree = cells == _TREE
        return np.select([is_tree & catches, is_tree | ((cells == _EMPTY) & (lot < settings.growth))], [_FIRE, _TREE])

    def measure(self, cells: Cells, step: Step) -> None:
        step.measure("trees", np.count_nonzero(cells == _TREE))
        step.measure("burning", np.count_nonzero(cells == _FIRE))

    def colours(self) -> tuple[tuple[float, str], ...]:
        return (_EMPTY, "#3c9a5000"), (_TREE, "#3c9a50ff"), (_FIRE, "#f04a20ff")
