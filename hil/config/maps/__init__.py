"""Readers for the map formats of other tools."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hil.core.arrays import Floats
from hil.core.world import World

MOST_FLOORS = 200
MARGIN = 1.0  # metres between a building and the bounds
EDGE_HEIGHT = 0.02  # metres; a wall this low stops every body on the floor, but does not block sensors or drones


@dataclass(frozen=True)
class Map:
    world: World
    """The world, still without its doorways and shafts."""
    fixtures: list[dict[str, Any]] = field(default_factory=list)
    """The entries for the map's doors and lifts."""
    notes: list[str] = field(default_factory=list)
    """What the reader assumed or left out."""
    description: str = ""
    """What it was read from, such as `a ROS map`."""

    @property
    def doors(self) -> list[dict[str, Any]]:
        """Each has `id`, `floor` and `between`. The landing doors of lifts are not among them."""
        return [{**door, "floor": entry["floor"]} for entry in self.fixtures for door in entry.get("doorways", ())]

    @property
    def lifts(self) -> list[dict[str, Any]]:
        return [entry for entry in self.fixtures if "doorways" not in entry]


def door_entries(doors: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The inverse of `Map.doors`: one entry for each floor that has doors."""
    entries: dict[str, dict[str, Any]] = {}
    for door in doors:
        floor = door["floor"]
        entry = entries.setdefault(floor, {"id": f"{floor}-doors", "floor": floor, "doorways": []})
        entry["doorways"].append({"id": door["id"], "between": door["between"]})
    return list(entries.values())


def with_columns(lines: Floats, *values: float) -> Floats:
    return np.hstack([lines, np.tile(values, (len(lines), 1))])
