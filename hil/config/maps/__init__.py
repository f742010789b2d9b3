"""Readers for the map formats of other tools."""

from dataclasses import dataclass, field
from typing import Any

from hil.core.scenario import World


@dataclass(frozen=True)
class Map:
    world: World
    """The world, still without its doorways and shafts."""
    fixtures: list[dict[str, Any]] = field(default_factory=list)
    """The entries for the map's doors and lifts."""
    notes: list[str] = field(default_factory=list)
    """What the reader assumed or left out."""
