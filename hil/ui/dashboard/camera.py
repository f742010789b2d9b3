"""Which part of the world the map shows."""

import numpy as np

from hil.core.arrays import Floats
from hil.core.world import World
from hil.ui.dashboard.canvas import DOTS

_ZOOM_STEP = 1.5
_PAN_STEP = 0.2  # of the map's width or height
_MOST_DOTS_PER_METRE = 200
_FLIP = np.array([1, -1])  # The world's y points up, and the canvas's y points down.


class Camera:
    def __init__(self, world: World) -> None:
        self.floor = world.floors.index(world.floor(None))
        self.cells = (1, 1)
        """The width and the height of the map, in character cells."""
        self._world = world
        self._bounds = np.array(world.bounds, float)
        self.fit()

    @property
    def scale(self) -> float:
        """Dots per metre."""
        return self._zoom * float(((self._dots - 1) / (self._bounds[1] - self._bounds[0])).min())

    def fit(self) -> None:
        self.is_following = False
        self._zoom = 1.0
        self._centre = self._bounds.mean(axis=0)

    def zoom(self, steps: int) -> None:
        if steps < 0 or self.scale < _MOST_DOTS_PER_METRE:
            self._zoom = max(self._zoom * _ZOOM_STEP**steps, 1 / _ZOOM_STEP**2)

    def pan(self, east: int, north: int) -> None:
        self.is_following = False
        self._centre = self._centre + np.array([east, north]) * _PAN_STEP * self._dots / self.scale

    def change_floor(self, floors: int) -> None:
        self.is_following = False
        self.floor = min(max(self.floor + floors, 0), len(self._world.floors) - 1)

    def follow(self, position: Floats) -> None:
        """Centre on the position, but stop at the world's edge unless the position is outside the world."""
        middle = self._bounds.mean(axis=0)
        half = (self._dots - 1) / 2 / self.scale
        leeway = np.maximum(self._bounds[1] - middle, np.abs(position[:2] - middle)) - half
        self._centre = middle + np.clip(position[:2] - middle, -leeway.clip(min=0), leeway.clip(min=0))
        self.floor = int(self._world.floor_at(position[2]))

    def project(self, points: Floats) -> Floats:
        """[..., 2]: where points of the world are on the canvas."""
        dots: Floats = (points[..., :2] - self._centre) * _FLIP * self.scale + self._dots / 2
        return dots

    @property
    def _dots(self) -> Floats:
        dots: Floats = DOTS * np.array(self.cells, float)
        return dots
