"""Each member's route on one floor, and the planner that finds it."""

import math
from dataclasses import dataclass

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.geometry.segments import at_height, offsets_to
from hil.core.geometry.shape import Shape
from hil.core.geometry.spatial_index import clearances_at
from hil.core.geometry.terrain import Terrain
from hil.core.messages import Z
from hil.core.random import Random
from hil.models.navigation.narrows import split_at_narrows
from hil.models.navigation.resampling import LONG_PATH, distances_along, resample, resample_within
from hil.models.navigation.route_following import mark_visible, straighten

WAYPOINTS = 8  # kept per agent. A longer route is planned again at the last of them.
GATES = 4  # blocked passages that an agent remembers on its way to one goal

_SHORT_WALLS = 100.0  # metres in all, whose roadmap takes only milliseconds to build
_POINT_SPACING = 0.25  # metres between the points that a route is straightened over
_TURNING_MARGIN = 0.05  # metres
_DRAWS = 32  # random points that are tried in one step to find a random goal
_DOORWAY_ROOM = 1.0  # metres that a body at a random goal leaves to every doorway


@dataclass
class Trips:
    """Each member's trip by lift to another floor."""

    stages: Ints
    """A `Stage`; 0 for no trip."""
    destinations: Floats
    """[n, 3]: the goal, with the z of its floor."""
    shafts: Ints
    floors: Ints
    """The floor to which the lift must take each member."""
    next_turn: Floats
    next_call: Floats


@dataclass
class Routes:
    goals: Floats
    """[n, 2]; NaN for none. During a trip, the goal is the end of the current leg."""
    waypoints: Floats
    """[n, WAYPOINTS, 2]"""
    lengths: Ints
    """How many waypoints each route has; 0 for no route."""
    current: Ints
    next_look: Floats
    """The time at which each member next checks its route, or tries again to plan a route."""
    gates: Floats
    """[n, GATES, 4]: the passages that each member has found blocked, the latest first; NaN for none."""
    marks: Floats
    """[n, 5]: the time of the next progress review, the time and the remaining distance at the last progress, and the
    x and y at the last review.
    """
    trips: Trips

    @classmethod
    def empty(cls, first_looks: Floats) -> "Routes":
        count = len(first_looks)

        def unknown(*shape: int) -> Floats:
            return np.full((count, *shape), np.nan)

        lengths, current, stages, shafts, floors = np.zeros((5, count), np.int64)
        trips = Trips(stages, unknown(3), shafts, floors, np.zeros(count), np.zeros(count))
        marks = np.column_stack([first_looks, unknown(4)])
        waypoints = np.zeros((count, WAYPOINTS, 2))
        return cls(unknown(2), waypoints, lengths, current, first_looks, unknown(GATES, 4), marks, trips)

    def aim(self, rows: int | Ints, goals: Floats | float) -> None:
        """Give these rows new goals on the floor that they are on. Their routes are planned at the next check."""
        self.goals[rows] = goals
        self.lengths[rows] = 0
        self.next_look[rows] = 0.0
        self.gates[rows] = self.marks[rows, 1:] = np.nan


class Planner:
    """For bodies of one size, which want `comfort` metres from their centre to the walls. A pose is x, y, z, ..."""

    def __init__(self, terrain: Terrain, shape: Shape, height: float, comfort: float) -> None:
        self.terrain = terrain
        self.shape = shape
        self.radius = shape.half_width
        """The room that the body needs beside its route."""
        self.reach = shape.radius
        """The radius of its outer circle."""
        self.turning_room = shape.radius + _TURNING_MARGIN if shape.footprint else 0.0
        """With less room than this, a body that has a footprint must keep to the middle of a passage."""
        self.height = height
        self.comfort = comfort
        self.walls = terrain.walls(math.ceil(comfort + 0.5))

    def route(self, pose: Floats, goal: Floats, gates: Floats) -> Floats | None:
        """The first waypoints of a way that passes none of the gates."""
        roadmap = self.terrain.roadmap(pose[Z], self.height)
        path = roadmap.path(pose, goal, self.radius, self.comfort, gates[~np.isnan(gates[:, 0])])
        if path is None:
            return None
        if not self.turning_room:
            return self._straightened(path, gates, pose[Z])[1 : WAYPOINTS + 1]
        pieces = split_at_narrows(path, self.walls, pose[Z], self.height, self.turning_room, self.radius)
        waypoints = [
            (piece if is_narrow else self._straightened(piece, gates, pose[Z]))[1:] for piece, is_narrow in pieces
        ]
        return np.vstack(waypoints)[:WAYPOINTS]

    def shortest_distance(self, pose: Floats, goal: Floats) -> float:
        """The length of the shortest way, or NaN if there is none."""
        if self.in_plain_view(pose[None], goal[None])[0]:
            return math.dist(pose[:2], goal)
        no_gates = np.empty((0, 4))
        path = self.terrain.roadmap(pose[Z], self.height).path(pose, goal, self.radius, self.comfort, no_gates)
        if path is None:
            return math.nan
        return float(np.hypot(*np.diff(self._straightened(path, no_gates, pose[Z]), axis=0).T).sum())

    def _straightened(self, path: Floats, gates: Floats, z: float) -> Floats:
        # A pass from the goal finds the lines that just clear the corners. A pass from the start then trims them.
        spacing = _POINT_SPACING * max(distances_along(path)[-1] / LONG_PATH, 1.0)
        for _ in range(2):
            path = self._needed_points(resample(path[::-1], spacing), gates, z)
        if spacing > _POINT_SPACING:  # A long path has had fewer points, so its turns are not yet tight.
            for _ in range(2):
                path = path[::-1]
                turns = distances_along(path)[:, None] + [-4 * spacing, 4 * spacing]
                path = self._needed_points(resample_within(path, _POINT_SPACING, turns), gates, z)
        return path

    def _needed_points(self, path: Floats, gates: Floats, z: float) -> Floats:
        kept = np.zeros(len(path), np.bool_)
        straighten(path, gates, self.walls, z, self.height, self.comfort, kept)
        return path[kept]

    def warm_up(self, pose: Floats) -> None:
        """Build the roadmap at this height and load the kernels, so that the first route does not stall the run."""
        no_gates = np.full((GATES, 4), np.nan)
        self.rooms(pose[None, :2], pose[Z])
        walls = self.terrain.world.walls
        if np.hypot(*(walls[:, 2:4] - walls[:, :2]).T).sum() > _SHORT_WALLS:
            self.route(pose, pose[:2], no_gates)
        else:  # Many runs need no route, and then need not import scipy.
            self._straightened(np.array([pose[:2], pose[:2] + 1]), no_gates, pose[Z])

    def first_reachable(self, pose: Floats, points: Floats, room: float) -> Floats | None:
        roadmap = self.terrain.roadmap(pose[Z], self.height)
        roomy = points[self.rooms(points, pose[Z]) >= room]
        return next((point for point in roomy if roadmap.connects(pose, point, self.radius)), None)

    def draw_goal(self, pose: Floats, random: Random) -> Floats:
        """A random reachable point that blocks no doorway, or NaN if none of this step's random points is suitable."""
        low, high = np.array(self.terrain.world.bounds)
        points = low + random.uniform("goal", _DRAWS, 2)[0] * (high - low)
        goal = self.first_reachable(pose, points[self.is_out_of_the_way(points, pose[Z], _DOORWAY_ROOM)], self.comfort)
        return np.full(2, np.nan) if goal is None else goal

    def is_out_of_the_way(self, points: Floats, z: float, room: float) -> Flags:
        """Which points lie in free space, where a body leaves this much room to every doorway."""
        doors = np.unique(self.terrain.doors_near(points, self.reach + room))
        doorways = self.terrain.doorways[doors[doors >= 0]]
        doorways = doorways[at_height(doorways, z, self.height)]
        distances = np.linalg.norm(offsets_to(points, doorways), axis=-1).min(axis=1, initial=np.inf)
        flags: Flags = self.terrain.is_free(points, z) & (distances >= self.reach + room)
        return flags

    def rooms(self, points: Floats, z: float) -> Floats:
        return clearances_at(self.walls, points, z, self.height)

    def in_plain_view(self, poses: Floats, goals: Floats, gates: Floats | None = None) -> Flags:
        visible = np.zeros(len(poses), np.bool_)
        gates = np.empty((len(poses), 0, 4)) if gates is None else gates
        mark_visible(poses, goals, gates, self.walls, self.radius, self.height, self.comfort, visible)
        return visible
