"""Whether an agent touches anything by its own motion."""

import math

import numpy as np

from hil.analysis.approach import WALL
from hil.analysis.check import CheckSettings
from hil.analysis.condition import Condition, Sample, Trace
from hil.analysis.contacts import Contacts
from hil.analysis.encounters import WIDEST, find_encounters
from hil.analysis.timeline import DataGap, Window
from hil.core.scenario import Scenario
from hil.core.settings import Name
from hil.core.wording import counted

_RANGE = 2.0  # metres within which the gap to a body is always found


class NoCollisionSettings(CheckSettings):
    agent: Name


class NoCollision(Condition[NoCollisionSettings]):
    """A leg's value is the least gap to a body that the agent moves towards, in metres.

    During a contact that the agent caused, the value is minus the speed at which it ran into the other.
    """

    Settings = NoCollisionSettings
    requirement = "clear of all that it moves towards"

    def __init__(self, settings: NoCollisionSettings, scenario: Scenario) -> None:
        super().__init__(settings, scenario)
        self.subjects = self.select_bodies(settings.agent)
        self._contacts = Contacts(scenario, self.subjects)

    def trace(self, window: Window) -> Trace:
        near = find_encounters(window, self.scenario, self.subjects, _RANGE, WIDEST)
        values = np.full(len(window.times), math.inf)
        times = window.since.copy()
        extras = np.full(len(window.times), None)
        closing = (window.velocities(near.legs) * near.starts).sum(axis=1)
        is_ahead = closing > window.standing_speeds[near.agents] * np.hypot(*near.starts.T)
        if self.scenario.has_footprint[self.subjects[0]]:  # Its corners move towards all sides when it turns.
            swing = np.abs(window.turn_rates(near.legs)) * self.scenario.radii[near.agents]
            is_ahead |= swing > window.standing_speeds[near.agents]
        rows = near.least_on_each_leg(np.where(is_ahead & (near.gaps >= 0), near.gaps, math.inf))
        values[near.legs[rows]] = near.gaps[rows]
        extras[near.legs[rows]] = near.others[rows]
        for touch, contact in self._contacts.observe(window, near):
            if -contact.speed < values[touch.leg]:
                values[touch.leg] = -contact.speed
                times[touch.leg] = touch.since
                extras[touch.leg] = touch.other
        legs = window.legs(self.subjects)
        return Trace(window.owners[legs], times[legs], values[legs], extras[legs])

    def describe(self, sample: Sample) -> str:
        name, *other = self.involved(sample)
        if sample.value < 0:
            return f"{name} ran into {other[0] if other else 'a wall'} with {-sample.value:.2f} m/s"
        if other:
            return f"{name} moved to {sample.value:.3f} m from {other[0]}"
        return f"{name} moved towards no body nearby"

    def involved(self, sample: Sample) -> tuple[str, ...]:
        return tuple(self.scenario.names[agent] for agent in (sample.agent, sample.extra) if agent not in (None, WALL))

    def note(self) -> str | None:
        suffered = [contact for contact in self._contacts.all if not contact.is_at_fault]
        if not suffered:
            return None
        first = min(suffered, key=lambda contact: contact.t)
        other = "a wall" if first.other == WALL else self.scenario.names[first.other]
        further = len(suffered) - 1
        contacts = f"{'was' if further == 1 else 'were'} {counted(further, 'more such contact')}"
        more = f", and there {contacts}" if further else ""
        name = self.scenario.names[first.agent]
        return f"{other} touched {name} at {first.t:.2f} s, not by the motion of {name}{more}"

    def why_no_samples(self) -> str:
        return f"{self.settings.agent} was never in the world"

    def is_affected_by(self, gap: DataGap) -> bool:
        return bool(self.scenario.radii[gap.agent])
