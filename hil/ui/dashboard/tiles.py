"""The grids of a scene, such as a fire or a gas, as one image for the map."""

import numpy as np
from numpy.typing import NDArray

from hil.core.messages import Z
from hil.core.scenario import Scenario
from hil.core.scene import Scene
from hil.core.tile import TILE, Tile
from hil.ui.dashboard.camera import Camera
from hil.ui.dashboard.canvas import DOTS


class Tiles:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._decoded: dict[str, tuple[int, tuple[Tile, NDArray[np.uint8]] | None]] = {}
        """By sender: the stamp of its latest message, and that message's tile and pixels."""

    def image(self, scene: Scene, camera: Camera) -> NDArray[np.uint8] | None:
        """An RGBA image with one pixel per dot of the map, or None if the scene has no grid."""
        if not (messages := scene.latched.get(TILE)):
            return None
        width, height = DOTS * camera.cells
        image = np.zeros((height, width, 4), np.uint8)
        for sender, message in messages.items():
            if sender not in self._decoded or self._decoded[sender][0] != message.stamp_ns:
                tile = Tile.read(message.body)
                self._decoded[sender] = (message.stamp_ns, None if tile is None else (tile, tile.image()))
            if (found := self._decoded[sender][1]) is not None and self._floor_of(sender) == camera.floor:
                tile, pixels = found
                (left, bottom), (right, top) = camera.project(np.array(tile.area))
                rows = _resample(top, bottom, pixels.shape[0], height)
                columns = _resample(left, right, pixels.shape[1], width)
                image[np.ix_(rows >= 0, columns >= 0)] = pixels[np.ix_(rows[rows >= 0], columns[columns >= 0])]
        return image

    def _floor_of(self, sender: str) -> int:
        z = 0.0
        if (agent := self._scenario.numbers.get(sender)) is not None:
            z = self._scenario.entry_of(agent).starts[0, Z]
        return int(self._scenario.world.floor_at(z))


def _resample(start: float, end: float, pixels: int, dots: int) -> NDArray[np.int64]:
    """For each dot along one axis, the index of the pixel that covers it, or -1 if no pixel does."""
    covering = np.floor((np.arange(dots) + 0.5 - start) / (end - start) * pixels)
    return np.where((covering >= 0) & (covering < pixels), covering, -1).astype(np.int64)
