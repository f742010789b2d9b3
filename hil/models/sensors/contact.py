"""A contact switch. It is a bumper round its agent's body, or the contact of a door."""

import math

import numpy as np
from pydantic import Field

from hil.core.arrays import Floats
from hil.core.errors import SettingError, suggest
from hil.core.geometry.segments import at_height, offsets_to
from hil.core.geometry.terrain import Terrain
from hil.core.messages import DOOR, HEADING, X, Y, Z
from hil.core.scenario import Entry, Scenario
from hil.core.settings import Fraction, Name, Settings
from hil.core.step import Step
from hil.models.sensors.base import Reading, Sensor, SensorSettings, SensorState

_TRAVEL = 0.005  # metres by which a bumper stands out from the body


class ContactMode(Settings):
    miss_probability: Fraction = 0.0
    false_probability: Fraction = 0.0


class ContactSettings(SensorSettings, ContactMode):
    id: Name = "switch"
    door: Name | None = None
    modes: dict[Name, ContactMode] = Field(default_factory=dict)


class Contact(Sensor[ContactSettings, SensorState]):
    kind = "contact"
    Settings = ContactSettings
    hears = (DOOR,)
    real_lifetime = math.inf  # A real switch reports its changes, so its reading does not age.

    def __init__(self, settings: ContactSettings, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self.range_of_sight = entry.radius + _TRAVEL

    def validate(self) -> None:
        super().validate()
        door = self.settings.door
        if door is None and not self.entry.radius:
            problem = f"'{self.entry.id}' has no body for a bumper. For the contact of a door, name the `door`."
            raise SettingError(problem, "sensors", self.number)
        if door is not None and door not in self.terrain.door_numbers:
            problem = f"there is no door '{door}'. {suggest(door, self.terrain.door_numbers)}"
            raise SettingError(problem, "sensors", self.number, "door")

    def measure(self, state: SensorState, settings: ContactSettings, row: int, step: Step) -> Reading:
        if settings.door is None:
            is_on = self._is_pressed(row, step)
        else:
            is_on = bool(step.perception.openness[self.terrain.door_numbers[settings.door]] == 0)
        if probability := settings.miss_probability if is_on else settings.false_probability:
            is_on ^= bool(step.random.of(row).uniform(settings.id)[0] < probability)
        return {"name": "bumper" if settings.door is None else "contact", "on": is_on}

    def is_twin_of(self, real: Reading) -> bool:
        return self.settings.door is None and real.get("name") == "bumper"

    def merge(self, simulated: Reading, real: Reading, settings: ContactSettings, row: int, step: Step) -> Reading:
        return simulated | {"on": simulated["on"] or real["on"]}

    def _is_pressed(self, row: int, step: Step) -> bool:
        pose = step.motion[row, [X, Y, HEADING]]
        return self._touches_a_barrier(pose, step.motion[row, Z], step) or self._touches_a_body(pose, row, step)

    def _touches_a_barrier(self, pose: Floats, z: float, step: Step) -> bool:
        entry = self.entry
        reach = entry.radius + _TRAVEL
        barriers = np.vstack([self.terrain.walls(math.ceil(reach)).around(*pose[:2]), step.perception.leaves])
        barriers = barriers[at_height(barriers, z, entry.height) & (np.hypot(*offsets_to(pose, barriers).T) <= reach)]
        return bool(len(barriers) and entry.shape.clearances(pose[None], barriers).min() <= _TRAVEL)

    def _touches_a_body(self, pose: Floats, row: int, step: Step) -> bool:
        entry = self.entry
        others = step.neighbours
        dx, dy, dz = (others.motion[:, :HEADING] - step.motion[row, :HEADING]).T
        is_near = np.hypot(dx, dy) <= entry.radius + others.radii + _TRAVEL
        is_level = (-others.heights < dz) & (dz < entry.height)
        for other in np.flatnonzero(is_near & is_level & (others.agents != step.agents[row])).tolist():
            shape = self.scenario.entries[others.entries[other]].shape
            if entry.shape.gap_to(pose.tolist(), shape, others.motion[other, [X, Y, HEADING]].tolist()) <= _TRAVEL:
                return True
        return False
