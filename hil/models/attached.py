"""The models that a bench puts in place of a mind or a body that is real, or beside them."""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import ConfigDict

from hil.core.arrays import Floats
from hil.core.messages import COMMAND, CONTROL, HEADING, NEARBY, X, Y, Z
from hil.core.model import Model
from hil.core.random import Random
from hil.core.settings import Settings
from hil.core.step import Intent, Step
from hil.core.time import MILLISECOND, SECOND, to_seconds

_AT_GOAL = 0.08  # metres within which a body turns to the goal's heading. Robots stop a little nearer than this.
_TURN_GAIN = 3.0  # per second
_GOAL_INTERVAL_NS = SECOND
_NEARBY_INTERVAL_NS = 100 * MILLISECOND
_MOST_NEARBY = 200


class _IgnoredSettings(Settings):
    """Accepts and ignores the keys of the model that is replaced."""

    model_config = ConfigDict(extra="ignore")


class _Stateless(Model[Settings, None]):
    Settings = _IgnoredSettings

    def start(self, motion: Floats, random: Random) -> None:
        return None


class Tracked(_Stateless):
    """A real body that moves by itself. The sensors that the scenario gives it still work."""

    obeys = ("goal", "drive", "velocity")

    def step(self, state: None, step: Step) -> None:
        """A mind's commands have no effect on this body."""


class RealController(_Stateless):
    """A device that acts as the mind of a simulated body. Without a valid command the body stops."""

    hears = (CONTROL,)

    def step(self, state: None, step: Step) -> None:
        intent = step.intent = Intent.none(1)
        message = step.latest(CONTROL).get(step.name(0))
        command = {} if message is None else message.body
        world = self.scenario.world
        pose = step.motion[0]
        floor = command.get("floor")
        if command.get("point") is not None:
            z = np.nan if floor is None else world.floor(floor).z
            intent.goal[0] = *command["point"], z
            intent.top_speed = command.get("speed")
            is_on_its_floor = floor is None or world.floor_at(z) == world.floor_at(pose[Z])
            is_there = is_on_its_floor and math.dist(command["point"], (pose[X], pose[Y])) <= _AT_GOAL
            if is_there and command.get("heading") is not None:
                intent.drive[0] = 0.0, _TURN_GAIN * math.remainder(command["heading"] - pose[HEADING], math.tau)
        elif floor is not None:
            intent.goal[0] = pose[: Z + 1]  # A body that kept its goal on another floor would go on holding the lift.
            intent.drive[0] = 0.0
        elif message is not None and step.t - to_seconds(message.stamp_ns) <= command.get("ttl", 0.0):
            intent.drive[0] = command.get("v", 0.0), command.get("w", 0.0)
        else:
            intent.drive[0] = 0.0


class GoalSettings(Settings):
    subject: str


@dataclass
class SentGoal:
    points: Floats
    """[1, 2]: NaN without a goal."""
    headings: Floats
    """[1]: the direction in which the goal lay when it was given. NaN until it has been sent."""


class GoalSender(Model[GoalSettings, SentGoal]):
    """Passes the goal of the scenario, a mind or an operator on to software that finds the way itself."""

    Settings = GoalSettings
    obeys = ("goal",)

    def start(self, motion: Floats, random: Random) -> SentGoal:
        return SentGoal(np.array([self.entry.body.settings.get("goal") or (np.nan, np.nan)]), np.full(1, np.nan))

    def step(self, state: SentGoal, step: Step) -> None:
        asked = state.points[0] if step.intent is None else step.intent.goal[0, :2]
        if not np.isnan(asked[0]) and (asked != state.points[0]).any():
            state.points[0] = asked
            state.headings[0] = np.nan
        if np.isnan(state.points[0, 0]):
            return
        if is_new := np.isnan(state.headings[0]):
            east, north = state.points[0] - step.motion[0, :2]
            state.headings[0] = math.atan2(north, east)
        # A command must keep coming, or the gate takes the mind to be lost.
        if is_new or self.settings.subject == COMMAND or _has_passed(step, _GOAL_INTERVAL_NS):
            step.send(0, self.settings.subject, {"point": state.points[0], "heading": state.headings[0]})


class NearbyBodies(_Stateless):
    """Tells a device where the others on its floor are, in its body's frame, so that it can show them."""

    def step(self, state: None, step: Step) -> None:
        if step.pose_is_stale or not _has_passed(step, _NEARBY_INTERVAL_NS):
            return
        others = step.neighbours
        x, y, z, heading = step.motion[0, : HEADING + 1].tolist()
        floor_at = self.scenario.world.floor_at
        offsets = (others.motion[:, X] - x + 1j * (others.motion[:, Y] - y)) * np.exp(-1j * heading)
        rows = np.flatnonzero((others.agents != step.agents[0]) & (floor_at(others.motion[:, Z]) == floor_at(z)))
        bodies = [
            {
                "id": self.scenario.names[others.agents[row]],
                "is_person": self.scenario.is_person[others.agents[row]],
                "x": round(offsets[row].real, 3),
                "y": round(offsets[row].imag, 3),
                "radius": others.radii[row],
                "height": others.heights[row],
            }
            for row in rows[np.abs(offsets[rows]).argsort(kind="stable")[:_MOST_NEARBY]]
        ]
        step.send(0, NEARBY, {"bodies": bodies, "stamp": step.pose_time})


def _has_passed(step: Step, interval_ns: int) -> bool:
    """An agent's first step counts too, whenever it is."""
    return not step.dt or step.is_due(interval_ns)
