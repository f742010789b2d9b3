"""Gives a mind the readings of its agent's real sensors, in the way that it reads simulated ones."""

import numpy as np

from hil.core.arrays import Floats
from hil.core.beams import is_measured, nearness
from hil.core.model import Model
from hil.core.random import Random
from hil.core.settings import Settings
from hil.core.step import Port, Step
from hil.models.sensors.base import DEFAULT, Reading, real_readings


class RealSensors(Model[Settings, None]):
    """Steps after the simulated sensors. Each of those has already merged the real readings that have its id."""

    Settings = Settings

    def start(self, motion: Floats, random: Random) -> None:
        return None

    def step(self, state: None, step: Step) -> None:
        for subject in self.entry.real_sensors:
            if subject not in step.ports:
                reading = _reading(step, subject)
                step.ports[subject] = Port({} if reading is None else {0: reading}, _refuse_other_modes)


def _reading(step: Step, subject: str) -> Reading | None:
    """The latest new one. Of several range finders it is the nearest, and a switch keeps its state until it changes."""
    readings = real_readings(step, subject)
    if not readings:
        state = step.latest(subject).get(step.name(0))
        return state.body if state is not None and is_measured(state.json) else None
    if ranges := {(*each["origin"], each["angle"]): each for each in readings if "too_near" in each}:
        return min(ranges.values(), key=nearness)
    latest = readings[-1]
    return latest | {"ranges": np.array(latest["ranges"])} if "ranges" in latest else latest


def _refuse_other_modes(row: int, mode: str) -> None:
    if mode != DEFAULT:
        raise ValueError(f"a real sensor has no mode '{mode}'. Give the agent a simulated sensor with the same id.")
