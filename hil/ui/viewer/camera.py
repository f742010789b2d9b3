"""The three camera modes.

To follow an agent, the world is moved and the camera stays still. So the agent never lags behind the camera, and the
mouse can still orbit the agent, or look around from its eyes.
"""

import math
import time
from asyncio import AbstractEventLoop
from typing import NamedTuple

import numpy as np
from viser import ClientHandle

from hil.core.arrays import Floats
from hil.core.world import WALL_HEIGHT, World
from hil.models.participant.protocol import EYE_LEVEL
from hil.ui.viewer.locations import Location
from hil.ui.viewer.shapes import about_z
from hil.ui.viewer.view import ROOT

OVERVIEW, FOLLOW, FIRST_PERSON = MODES = ("overview", "follow", "first person")

_FIELD_OF_VIEW = 0.8  # radians, from bottom to top
_FIRST_PERSON_FIELD_OF_VIEW = 1.2
_FOLLOW_DISTANCE = 10.0  # metres
_FOLLOW_RADII = 3.0  # A long body is followed from so many times its radius, so that all of it is in view.
_SURROUNDINGS = 3.0  # metres
_NEAR_RATIO = 200  # of the distance to the target, to that of the nearest thing that is drawn
_REPORT_DELAY = 2.0  # seconds for which a tab may still report where its camera was before it was moved
_FROM_THE_SOUTH = np.array([-0.15, -0.66, 0.74])


class _Frame(NamedTuple):
    """What the overview shows."""

    centre: Floats
    size: float
    floor: int | None


class Camera:
    def __init__(self, client: ClientHandle, loop: AbstractEventLoop, world: World) -> None:
        self._camera = client.camera
        self._loop = loop
        self._world = world
        self._root = client.scene.add_frame(ROOT, show_axes=False)
        self._mode: str | None = None
        self._distance = 0.0
        self._moved_at = -math.inf
        self._part: _Frame | None = None
        """If set, the overview shows this instead of the whole."""
        self.size = self._whole(None).size
        """The size of what is in view until the user zooms, in metres."""
        self._camera.far = max(10 * self.size, 1000)

    def show(self, mode: str, location: Location | None, floor: int | None) -> None:
        """If the agent is absent, the camera stays where it is, or shows the overview on the first call."""
        if self._part is not None and self._part.floor != floor:
            self._part = None
        if mode == OVERVIEW or (location is None and self._mode is None):
            mode = OVERVIEW
            centre, size, _ = self._part or self._whole(floor)
            heading = 0.0
        elif location is None:
            return
        else:
            centre = location.position + np.array([0, 0, location.height * EYE_LEVEL])
            size = max(_FOLLOW_DISTANCE, _FOLLOW_RADII * location.radius) if mode == FOLLOW else _FOLLOW_DISTANCE
            heading = location.heading if mode == FIRST_PERSON else 0.0
        cos, sin = math.cos(heading), math.sin(heading)
        self._root.wxyz = about_z(-heading)
        self._root.position = -centre @ [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]
        if mode != self._mode or size != self.size:
            self._mode = mode
            self.size = size
            self.reset()

    def frame(self, points: Floats | None, floor: int | None = None) -> None:
        """Let the overview of this floor show the points [k, 3] and their surroundings. With None, it shows all."""
        if points is None:
            self._part = None
        else:
            low, high = points.min(axis=0), points.max(axis=0) + np.array([0, 0, WALL_HEIGHT])
            self._part = _Frame((low + high) / 2, math.dist(low, high) + _SURROUNDINGS, floor)
        self.reset()

    def zoom(self, factor: float) -> None:
        """Call this on viser's loop, for the reason given in `reset`."""
        if self._mode != FIRST_PERSON:
            camera = self._camera
            target = camera.look_at.copy()
            reported = math.dist(camera.position, target)
            is_report_late = time.monotonic() - self._moved_at < _REPORT_DELAY
            distance = (self._distance if is_report_late else reported) / factor
            camera.position = target + (camera.position - target) * distance / reported
            camera.look_at = target
            self._note_distance(distance)

    def _note_distance(self, distance: float) -> None:
        self._camera.near = distance / _NEAR_RATIO
        self._distance = distance
        self._moved_at = time.monotonic()

    def _whole(self, floor: int | None) -> _Frame:
        (left, bottom), (right, top) = self._world.bounds
        floors = self._world.floors if floor is None else [self._world.floors[floor]]
        low, high = floors[0].z, floors[-1].z
        centre = np.array([left + right, bottom + top, low + high]) / 2
        return _Frame(centre, math.hypot(right - left, top - bottom, high + WALL_HEIGHT - low), floor)

    def reset(self) -> None:
        """Undo what the mouse has done."""
        # viser moves the target with the position, and skips a target that equals the last one that it knows.
        # So a report from the tab between the two settings would leave the camera looking at nothing.
        # viser handles reports on its loop, where none can come between.
        self._loop.call_soon_threadsafe(self._place)

    def _place(self) -> None:
        camera = self._camera
        if self._mode == FIRST_PERSON:
            camera.position = (-0.02, 0, 0.003)
            camera.fov = _FIRST_PERSON_FIELD_OF_VIEW
            camera.near = 0.05
        else:
            overview_distance = 0.6 * self.size / math.tan(_FIELD_OF_VIEW / 2) / min(camera.aspect, 1.0)
            distance = overview_distance if self._mode == OVERVIEW else self.size
            camera.position = _FROM_THE_SOUTH * distance
            camera.fov = _FIELD_OF_VIEW
            self._note_distance(distance)
        camera.look_at = (0, 0, 0)
