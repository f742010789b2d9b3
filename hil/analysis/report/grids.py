"""The tiles of grids as pictures for the map, at an interval that is doubled until they fit a size budget."""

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
_COST_OF_A_PICTURE = 1000  # bytes; it limits the number of pictures where the tiles compress well


class Grids:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._interval_ns = 100 * MILLISECOND
        self._cost = 0
        self._kept = defaultdict[str, dict[int, Message]](dict)
        """By sender and interval, the last message. An interval includes its end, so the state at 0 s is kept."""

    def add(self, message: Message) -> None:
        if message.subject != TILE or message.sender not in self._scenario.numbers:
            return
        self._keep(message)
        while self._cost > _BUDGET and self._interval_ns < message.stamp_ns:
            messages = [each for kept in self._kept.values() for each in kept.values()]
            self._interval_ns *= 2
            self._cost = 0
            self._kept.clear()
            for each in messages:
                self._keep(each)

    def data(self) -> list[dict[str, Any]]:
        """The data for map.js. As in SVG, y points down."""
        tiles = []
        for sender, kept in self._kept.items():
            pictures = {}
            for message in kept.values():
                if tile := Tile.read(message.body):
                    pictures[message.t] = _picture(tile)
            if pictures:
                agent = self._scenario.numbers[sender]
                entry = self._scenario.entry_of(agent)
                floor = int(self._scenario.world.floor_at(entry.starts[agent - entry.first, 2]))
                tiles.append({"floor": floor, "times": list(pictures), "pictures": list(pictures.values())})
        return tiles

    def _keep(self, message: Message) -> None:
        kept = self._kept[message.sender]
        interval = -(-message.stamp_ns // self._interval_ns)  # rounded up
        if interval in kept:
            self._cost -= len(kept[interval].json)
        else:
            self._cost += _COST_OF_A_PICTURE
        self._cost += len(message.json)
        kept[interval] = message


def _picture(tile: Tile) -> dict[str, Any]:
    """The attributes of an SVG image."""
    (left, bottom), (right, top) = tile.area
    png = io.BytesIO()
    Image.fromarray(tile.image()).save(png, "png")
    href = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    return {"x": left, "y": -top, "width": right - left, "height": top - bottom, "href": href}
