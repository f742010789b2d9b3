"""An agent keeps its distance from other bodies, walls and door leaves."""

from hil.analysis.check import CheckSettings, Outcome
from hil.analysis.checks.approach import ApproachCheck
from hil.core.scenario import Scenario
from hil.core.settings import Name, NonNegative


class ClearanceSettings(CheckSettings):
    agent: Name
    at_least: NonNegative


class Clearance(ApproachCheck[ClearanceSettings]):
    Settings = ClearanceSettings

    def __init__(self, settings: ClearanceSettings, scenario: Scenario) -> None:
        super().__init__(settings, scenario, settings.agent)

    def outcome(self) -> Outcome:
        return self.judge_against(self.settings.at_least)
