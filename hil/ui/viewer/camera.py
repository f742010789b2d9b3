"""The three cameras.

To go with an agent, it is the world that is moved. So the agent never lags behind the camera, and the mouse can
still orbit it, or look round from its eyes.
"""

import math
from asyncio import AbstractEventLoop

import numpy as np
from viser import ClientHandle

from hil.core.scenario import WALL_HEIGHT, Scenario
from hil.core.scene import AgentState
from hil.models.participant.protocol import EYE_LEVEL
from hil.ui.viewer.shapes import about_z
from hil.ui.viewer.view import ROOT

OVERVIEW, FOLLOW, FIRST_PERSON = MODES = ("overview", "follow", "first person")

_FIELD_OF_VIEW, _WIDE = 0.8, 1.2  # radians, from bottom to top
_FROM_THE_SOUTH = np.array([-0.15, -0.66, 0.74])


class Camera:
    def __init__(self, client: ClientHandle, loop: AbstractEventLoop, scenario: Scenario) -> None:
        self._camera, self._loop, self._scenario = client.camera, loop, scenario
        self._root = client.scene.add_frame(ROOT, show_axes=False)
        self._mode: str | None = None
        (left, bottom), (right, top) = scenario.world.bounds
        low, high = scenario.world.floors[0].z, scenario.world.floors[-1].z + WALL_HEIGHT
        self._centre = np.array([left + right, bottom + top, low + high - WALL_HEIGHT]) / 2
        self._size = math.hypot(right - left, top - bottom, high - low)
        self._camera.far = max(10 * self._size, 1000)

    def show(self, mode: str, agent: AgentState | None) -> None:
        """Without its agent it stays where it is, or begins as an overview."""
        if mode == OVERVIEW or (agent is None and self._mode is None):
            mode, centre, heading = OVERVIEW, self._centre, 0.0
        elif agent is None:
            return
        else:
            eye = self._scenario.heights[self._scenario.numbers[agent.name]] * EYE_LEVEL
            centre, heading = agent.position + np.array([0, 0, eye]), agent.heading if mode == FIRST_PERSON else 0.0
        cos, sin = math.cos(heading), math.sin(heading)
        self._root.wxyz, self._root.position = about_z(-heading), -centre @ [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]
        if mode != self._mode:
            self._mode = mode
            self.reset()

    def reset(self) -> None:
        """Undo what the mouse has done."""
        # viser moves the target along with the position, and then sends ours only if it differs from the last that
        # it knows of. A report from the tab between the two would leave the camera looking at nothing. Reports are
        # taken in on viser's loop, so there none can come between.
        self._loop.call_soon_threadsafe(self._place)

    def _place(self) -> None:
        camera = self._camera
        if self._mode == FIRST_PERSON:
            camera.position, camera.fov, camera.near = (-0.02, 0, 0.003), _WIDE, 0.05
        else:
            fits = 0.55 * self._size / math.tan(_FIELD_OF_VIEW / 2) / min(camera.aspect, 1.0)
            distance = fits if self._mode == OVERVIEW else 10.0
            camera.position, camera.fov, camera.near = _FROM_THE_SOUTH * distance, _FIELD_OF_VIEW, distance / 200
        camera.look_at = (0, 0, 0)
