"""The tiles of grids as pictures for the map, at intervals that widen until they fit their budget."""

import base64
import io
from collections import defaultdict
from typing import Any

from PIL import Image

from hil.core.messages import Message
from hil.core.scenario import Scenario
from hil.core.tile import TILE, Tile
from hil.core.time import MILLISECOND

_BUDGET = 2_000_000  # bytes of tile messages
_COST_OF_A_PICTURE = 1000  # which bounds their number where they compress well


class Grids:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._interval_ns, self._cost = 100 * MILLISECOND, 0
        self._kept = defaultdict[str, dict[int, Message]](dict)
        """By sender, the last of each interval. An interval includes its end, so the first state has one to itself."""

    def add(self, message: Message) -> None:
        if message.subject != TILE or message.sender not in self._scenario.numbers:
            return
        self._keep(message)
        while self._cost > _BUDGET and self._interval_ns < message.stamp_ns:
            messages = [each for kept in self._kept.values() for each in kept.values()]
            self._interval_ns, self._cost = 2 * self._interval_ns, 0
            self._kept.clear()
            for each in messages:
                self._keep(each)

    def data(self) -> list[dict[str, Any]]:
        """For map.js. As in SVG, y points down."""
        tiles = []
        for sender, kept in self._kept.items():
            if pictures := {each.t: _picture(tile) for each in kept.values() if (tile := Tile.read(each.body))}:
                agent = self._scenario.numbers[sender]
                entry = self._scenario.entry_of(agent)
                floor = int(self._scenario.world.floor_at(entry.starts[agent - entry.first, 2]))
                tiles.append({"floor": floor, "times": list(pictures), "pictures": list(pictures.values())})
        return tiles

    def _keep(self, message: Message) -> None:
        kept, interval = self._kept[message.sender], -(-message.stamp_ns // self._interval_ns)
        self._cost += len(message.json) - (len(kept[interval].json) if interval in kept else -_COST_OF_A_PICTURE)
        kept[interval] = message


def _picture(tile: Tile) -> dict[str, Any]:
    """The attributes of an SVG image."""
    ((left, bottom), (right, top)), png = tile.area, io.BytesIO()
    Image.fromarray(tile.image()).save(png, "png")
    href = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    return {"x": left, "y": -top, "width": right - left, "height": top - bottom, "href": href}
