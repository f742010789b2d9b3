"""Finds the bodies that are on no floor, because they are in a car that moves, or is stuck between two floors."""

import math

import numpy as np

from hil.analysis.timeline import Window
from hil.core.arrays import Flags, Floats
from hil.core.messages import Z
from hil.core.world import World
from hil.models.lift import LIFT


class Riders:
    def __init__(self, world: World) -> None:
        self._shafts = world.shafts
        self._landings = {shaft.name: [world.floor(floor).z for floor in shaft.doors] for shaft in world.shafts}
        self._was_moving = dict.fromkeys(self._landings, False)
        """By lift, at the end of the previous window."""

    def on_their_way(self, window: Window, motion: Floats, times: Floats) -> Flags:
        """For each sample, whether the body is in a lift and on no floor. Call this for every window, in order."""
        flags = np.zeros(len(motion), bool)
        z = motion[:, Z]
        for shaft in self._shafts:
            landings = self._landings[shaft.name]
            rows = np.flatnonzero(shaft.holds(motion) & (min(landings) <= z) & (z <= max(landings)))
            is_level = np.isclose(z[rows, None], landings).any(axis=1)
            flags[rows] = ~is_level | self._is_moving(shaft.name, window, times[rows])
        return flags

    def _is_moving(self, lift: str, window: Window, times: Floats) -> Flags:
        stamps, states = [-math.inf], [self._was_moving[lift]]
        for message in window.messages:
            if message.subject == LIFT and message.sender == lift and isinstance(body := message.body, dict):
                stamps.append(message.t)
                states.append(body.get("motion_state") in ("up", "down"))
        self._was_moving[lift] = states[-1]
        flags: Flags = np.array(states)[np.searchsorted(stamps, times, side="right") - 1]
        return flags
