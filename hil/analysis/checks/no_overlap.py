"""No body overlaps another, a wall or a door leaf."""

from hil.analysis.check import CheckSettings, Outcome
from hil.analysis.checks.approach import ApproachCheck
from hil.core.scenario import Scenario
from hil.core.settings import Name


class NoOverlapSettings(CheckSettings):
    agent: Name | None = None


class NoOverlap(ApproachCheck[NoOverlapSettings]):
    Settings = NoOverlapSettings

    def __init__(self, settings: NoOverlapSettings, scenario: Scenario) -> None:
        super().__init__(settings, scenario, settings.agent)

    def outcome(self) -> Outcome:
        outcome = self.judge_against(0.0)
        if outcome.value is None and self.has_seen_a_subject:
            return Outcome(True, None, "nothing else was at the same height")
        return outcome
