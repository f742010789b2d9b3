"""What the map plays: shots of the world at intervals, which widen until the film fits its budget."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hil.core.arrays import Floats, array_to_text
from hil.core.messages import HEADING, POSITION, VELOCITY, Source
from hil.core.scenario import Scenario
from hil.core.scene import Scene
from hil.core.time import NEVER, next_multiple
from hil.models.lift import LIFT

UNIT = 0.005
"""Lengths are whole numbers of this many metres."""

AGENT, SHOT, EAST, NORTH, DEGREES, FLOOR, SOURCE, SPEED = range(8)
"""The columns of a shot's poses. The page gets all but the last."""

Table = NDArray[np.int32]

_COST_OF_A_SHOT = 40  # in poses: it bounds the number of shots where there are few agents
_FURTHEST = 2**29


@dataclass(frozen=True)
class Shot:
    t_ns: int
    poses: Table
    fixtures: Table
    """How far each door is open, in percent, and then the height of each lift's car."""

    @property
    def cost(self) -> int:
        return _COST_OF_A_SHOT + len(self.poses) + len(self.fixtures) // 8


class Reel:
    """The shots of one span of time, at whole intervals from `anchor_ns`. `budget` counts poses."""

    def __init__(self, start_ns: int, anchor_ns: int, end_ns: int, interval_ns: int, budget: int) -> None:
        self.shots: list[Shot] = []
        self.interval_ns = interval_ns
        self._anchor_ns, self._end_ns, self._budget, self._cost = anchor_ns, end_ns, budget, 0
        self.due_ns = self._first_from(start_ns)

    def add(self, shot: Shot) -> None:
        self.shots.append(shot)
        self._cost += shot.cost
        while self._cost > self._budget and len(self.shots) > 2:
            self.interval_ns *= 2
            self.shots = [each for each in self.shots if (each.t_ns - self._anchor_ns) % self.interval_ns == 0]
            self._cost = sum(each.cost for each in self.shots)
        self.due_ns = self._first_from(shot.t_ns + 1)

    def _first_from(self, t_ns: int) -> int:
        due_ns = self._anchor_ns + next_multiple(t_ns - self._anchor_ns, self.interval_ns)
        return due_ns if due_ns <= self._end_ns else NEVER


def shoot(scene: Scene, t_ns: int, scenario: Scenario) -> Shot:
    """A simulated body is moved on from its last step, or one whose period does not divide the interval would jerk."""
    world, motion = scenario.world, scene.motion
    ahead = np.where(scene.sources == Source.SIMULATED, scene.ages, 0.0)
    positions = motion[:, POSITION] + motion[:, VELOCITY] * ahead[:, None]
    poses = np.zeros((len(motion), SPEED + 1))
    poses[:, AGENT], poses[:, SOURCE], poses[:, FLOOR] = scene.agents, scene.sources, world.floor_at(positions[:, 2])
    poses[:, EAST : NORTH + 1] = positions[:, :2] / UNIT
    poses[:, DEGREES] = np.degrees(motion[:, HEADING]) % 360
    poses[:, SPEED] = np.linalg.norm(motion[:, VELOCITY], axis=1) / UNIT
    fixtures = [100 * openness for openness in scene.doors.values()]
    fixtures += [_car_height(scene, shaft.name) / UNIT for shaft in world.shafts]
    return Shot(t_ns, _whole(poses), _whole(np.array(fixtures)))


def splice(shots: Iterable[Shot]) -> tuple[list[Shot], Table]:
    """The shots by time, each once; and all their poses, by agent and then by time."""
    ordered = sorted({shot.t_ns: shot for shot in shots}.values(), key=lambda shot: shot.t_ns)
    poses = np.vstack([shot.poses for shot in ordered])
    poses[:, SHOT] = np.repeat(np.arange(len(ordered)), [len(shot.poses) for shot in ordered])
    return ordered, poses[poses[:, AGENT].argsort(kind="stable")]


def pack(table: Table) -> str:
    """Column after column, each number as its difference from the one before; then deflated, and in base 64."""
    differences = np.diff(table.T.ravel(), prepend=np.int32(0))
    return array_to_text(differences.astype("<i4"), zlib.Z_DEFAULT_COMPRESSION)


def _car_height(scene: Scene, lift: str) -> float:
    state = scene.latched.get(LIFT, {}).get(lift)
    match state and state.body:
        case {"z": float(z) | int(z)}:
            return z
    return -np.inf


def _whole(values: Floats) -> Table:
    return values.round().clip(-_FURTHEST, _FURTHEST).astype(np.int32)
