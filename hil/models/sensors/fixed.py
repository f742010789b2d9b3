"""The kind `sensor`: a fixed detector that no agent carries. It reports the agents in its view as service messages."""

from hil.core.arrays import Floats
from hil.core.geometry.terrain import Terrain
from hil.core.model import Model
from hil.core.random import Random
from hil.core.scenario import Entry, Scenario
from hil.core.settings import AgentSettings, Point
from hil.core.step import Step
from hil.models.sensors.detector import DETECTIONS, Detector, DetectorMode, DetectorSettings


class FixedSensorSettings(AgentSettings, DetectorMode):
    at: Point

    def fixed_range(self) -> float:
        return self.range


class Sensors(Model[FixedSensorSettings, None]):
    kind = "sensor"
    Settings = FixedSensorSettings
    hears = Detector.hears

    def __init__(self, settings: FixedSensorSettings, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        keys = settings.model_dump(include=DetectorMode.model_fields.keys() - {"heading"})  # The agent itself turns.
        self._detector = Detector(DetectorSettings(type=Detector.kind, **keys), entry, scenario, terrain)

    def validate(self) -> None:
        self.settings.refuse_unseen_kinds(self.entry)

    def start(self, motion: Floats, random: Random) -> None:
        return None

    def step(self, state: None, step: Step) -> None:
        for row in range(len(step.agents)):
            agents, positions = self._detector.locate(self._detector.settings, row, step)
            objects = self._detector.describe(agents, ("x", "y"), positions[:, :2], self.settings)
            if reading := step.sensed(row, DETECTIONS, {"objects": objects}):
                step.send(row, DETECTIONS, reading)
