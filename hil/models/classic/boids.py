"""Boids, after Reynolds: each bird avoids the birds that it sees, matches their velocity, and flies to their centre."""

import math
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from hil.core.arrays import Flags, Floats, Ints
from hil.core.errors import InputError, SettingError
from hil.core.geometry.primitives import crossing, in_the_way, norm, offset_to_wall
from hil.core.geometry.spatial_index import Walls, slots_at, wall_grid
from hil.core.geometry.terrain import Terrain
from hil.core.kernel import kernel, subroutine
from hil.core.messages import HEADING, VX, VY, X, Y, Z
from hil.core.model import Model
from hil.core.random import Random
from hil.core.scenario import Entry, Scenario
from hil.core.settings import Name, NonNegative, Positive
from hil.core.step import Step
from hil.core.world import World
from hil.models.classic.arena import (
    Arena,
    ArenaSettings,
    NeighbourSearch,
    apply_edge_rule,
    find_neighbours,
    set_start_velocity,
)

_NEAREST = 0.01  # metres; the repulsion does not grow below this distance


class BoidSettings(ArenaSettings):
    radius: Annotated[Positive, Field(le=10)] = 0.1
    height: Positive = 0.2
    field_of_view: Annotated[Positive, Field(le=6.2832)] = 1.5 * math.pi
    separation: NonNegative = 1.5
    alignment: NonNegative = 1.0
    cohesion: NonNegative = 1.0
    avoidance: NonNegative = 3.0
    following: NonNegative = 1.0
    leader: Name | None = None
    speed: NonNegative = 1.0
    min_speed: NonNegative = 0.0
    max_speed: Positive = 2.0

    @model_validator(mode="after")
    def _speeds_are_in_order(self) -> Self:
        if self.min_speed > self.max_speed:
            raise ValueError("`min_speed` cannot be over `max_speed`.")
        return self


class _Bird(NamedTuple):
    """The settings that the kernel needs."""

    radius: float
    height: float
    field_of_view: float
    separation: float
    alignment: float
    cohesion: float
    avoidance: float
    min_speed: float
    max_speed: float


class Boids(Model[BoidSettings, None]):
    kind = "boid"
    Settings = BoidSettings
    estimator = "hold"  # Extrapolating a bird's jump across a periodic edge would put it far outside the world.
    synchronous = True

    def __init__(self, settings: BoidSettings, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self._arena = Arena.of(scenario.world, settings)
        self._bird = _Bird(*(float(getattr(settings, name)) for name in _Bird._fields))
        self._is_boid = np.array([other.kind == self.kind for other in scenario.entries])[scenario.entry_numbers]
        walls = _inner_walls(scenario.world)
        self._walls = Walls(walls, wall_grid(walls, settings.range), settings.range)

    def validate(self) -> None:
        if (name := self.settings.leader) is None:
            return
        try:
            agents = self.scenario.select(name)
        except InputError as error:
            raise SettingError(str(error), "leader") from None
        if name not in self.scenario.numbers or agents[0] not in self.scenario.perceived_by(self.entry):
            raise SettingError(f"the leader must be one agent that the flock perceives, and '{name}' is not.", "leader")

    def rates(self) -> dict[str, complex]:
        settings = self.settings
        return {"alignment": -2 * settings.alignment - (settings.following if settings.leader else 0)}

    def start(self, motion: Floats, random: Random) -> None:
        set_start_velocity(motion, random, self.settings, min(self.settings.speed, self.settings.max_speed))

    def step(self, state: None, step: Step) -> None:
        others = step.neighbours
        is_boid = self._is_boid[others.agents]
        scene = (NeighbourSearch.around(step, self._arena), is_boid, others.radii, self._arena, self._walls)
        velocities = np.zeros((len(step.agents), 3))
        _compute_velocities(
            step.agents, step.motion, self._pull_of_leader(step), self._bird, *scene, step.dt, velocities
        )
        step.move(velocities)
        apply_edge_rule(step, self._arena, self.settings)
        alignment = _alignment(others.motion, is_boid)
        if is_boid.any():
            step.measure("alignment", np.full(len(step.agents), alignment), mean=True)

    def _pull_of_leader(self, step: Step) -> Floats:
        """[n, 2]: the acceleration towards the leader's position and velocity. It acts at any distance."""
        number = self.scenario.numbers.get(self.settings.leader or "", -1)
        leader = step.neighbours.motion[step.neighbours.agents == number]
        if not len(leader):
            return np.zeros((len(step.agents), 2))
        ahead = leader[0] - step.motion
        offsets = ahead[:, :Z]
        if self._arena.is_periodic:
            size = np.ptp(self.scenario.world.bounds, axis=0)
            offsets = offsets - size * np.rint(offsets / size)
        pull: Floats = self.settings.following * (offsets + ahead[:, VX : VY + 1])
        return pull


def _inner_walls(world: World) -> Floats:
    """The walls that do not lie along the bounds. At the bounds, the setting `edges` applies instead."""
    ends = world.walls[:, :4].reshape(-1, 2, 1, 2)
    inner: Floats = world.walls[~(ends == np.array(world.bounds)).all(axis=1).any(axis=(1, 2))]
    return inner


@kernel
def _compute_velocities(
    agents: Ints,
    motion: Floats,
    pulls: Floats,
    bird: _Bird,
    search: NeighbourSearch,
    is_boid: Flags,
    radii: Floats,
    arena: Arena,
    walls: Walls,
    dt: float,
    velocities: Floats,
) -> None:
    """Fill in the new `velocities` [n, 3]. The row of a bird that would hit a wall is left as it is."""
    # A bird sees another if the cosine of its bearing is at least this. Every cosine is over -2.
    least_cosine = math.cos(bird.field_of_view / 2) if bird.field_of_view < math.tau else -2.0
    for row in range(len(agents)):
        pose = motion[row]
        ahead_x, ahead_y = _facing(pose)
        ax, ay = _push_of_walls(walls, pose, bird)
        seen = 0
        join_x, join_y = 0.0, 0.0
        for near in range(find_neighbours(search, arena, agents[row], pose, bird.height)):
            other = search.rows[near]
            dx, dy = search.offsets[near, 0], search.offsets[near, 1]
            distance = max(norm(dx, dy), _NEAREST)
            push = 0.0
            if not is_boid[other]:
                push = _avoidance(bird, distance - radii[other], arena.range) / distance
            elif dx * ahead_x + dy * ahead_y >= least_cosine * distance:
                push = bird.separation / (distance * distance)
                seen += 1
                join_x += bird.cohesion * dx + bird.alignment * (search.motion[other, VX] - pose[VX])
                join_y += bird.cohesion * dy + bird.alignment * (search.motion[other, VY] - pose[VY])
            ax, ay = ax - push * dx, ay - push * dy
        vx = pose[VX] + dt * (ax + join_x / max(seen, 1) + pulls[row, 0])
        vy = pose[VY] + dt * (ay + join_y / max(seen, 1) + pulls[row, 1])
        desired_speed = norm(vx, vy)
        if desired_speed > 0:
            ahead_x, ahead_y = vx / desired_speed, vy / desired_speed
        speed = min(max(desired_speed, bird.min_speed), bird.max_speed)
        # The target is kept within the bounds. Otherwise a bird could pass round the end of a wall that meets them.
        x = min(max(pose[X] + ahead_x * speed * dt, arena.left), arena.right)
        y = min(max(pose[Y] + ahead_y * speed * dt, arena.bottom), arena.top)
        if not _hits_a_wall(walls, pose, bird, x, y):
            velocities[row, 0], velocities[row, 1] = speed * ahead_x, speed * ahead_y


@kernel
def _alignment(motion: Floats, is_boid: Flags) -> float:
    """The length of the mean of the unit headings. It is 1 if all birds fly in the same direction."""
    east, north = 0.0, 0.0
    count = 0
    for row in range(len(motion)):
        if is_boid[row]:
            x, y = _facing(motion[row])
            east += x
            north += y
            count += 1
    return norm(east, north) / max(count, 1)


@subroutine
def _facing(pose: Floats) -> tuple[float, float]:
    speed = norm(pose[VX], pose[VY])
    return (pose[VX] / speed, pose[VY] / speed) if speed > 0 else (math.cos(pose[HEADING]), math.sin(pose[HEADING]))


@subroutine
def _avoidance(bird: _Bird, to_edge: float, reach: float) -> float:
    """The repulsion of an obstacle whose edge is `to_edge` metres away. It falls to 0 at the end of the range."""
    return bird.avoidance * max(1 / max(to_edge - bird.radius, _NEAREST) - 1 / reach, 0.0)


@subroutine
def _push_of_walls(walls: Walls, pose: Floats, bird: _Bird) -> tuple[float, float]:
    """Only the nearest wall repels, so the force does not depend on how many segments a wall is drawn with."""
    least = walls.reach
    to_x, to_y = 0.0, 0.0
    for slot in slots_at(walls.grid, pose[X], pose[Y]):
        dx, dy = offset_to_wall(pose[X], pose[Y], walls.segments, walls.grid.items[slot])
        if norm(dx, dy) < least and in_the_way(walls.segments, walls.grid.items[slot], pose[Z], bird.height):
            least = max(norm(dx, dy), _NEAREST)
            to_x, to_y = dx, dy
    push = _avoidance(bird, least, walls.reach) / least
    return -push * to_x, -push * to_y


@subroutine
def _hits_a_wall(walls: Walls, pose: Floats, bird: _Bird, x: float, y: float) -> bool:
    for slot in slots_at(walls.grid, pose[X], pose[Y]):
        wall = walls.grid.items[slot]
        is_crossed = crossing(pose[X], pose[Y], x, y, walls.segments, wall) <= 1
        if is_crossed and in_the_way(walls.segments, wall, pose[Z], bird.height):
            return True
    return False
