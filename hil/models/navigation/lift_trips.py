"""Going to another floor: choosing a lift, calling it, waiting beside its door, boarding, riding and leaving.

The stage is derived from the traveller's position and the lift's latest state. So a lost call, or a door that shuts too
soon, needs no special handling.
"""

import enum
import functools
import math
from typing import Any

import numpy as np

from hil.core.arrays import Floats
from hil.core.messages import Z
from hil.core.scenario import Entry
from hil.core.step import Step
from hil.core.world import Shaft
from hil.models.door import OBSTRUCTION
from hil.models.lift import LIFT, LIFT_REQUEST, standing_points
from hil.models.navigation.routes import Planner, Routes

_DECISION_INTERVAL = 0.099  # seconds between a traveller's decisions
_REPEAT = 1.0  # seconds between a traveller's calls, and between its attempts to find a lift
_CALLING_DISTANCE = 3.0  # metres from its waiting point at which a traveller calls the lift
_LARGEST_SHARING_RADIUS = 0.3  # metres. A larger person rides alone.
_WALL_ROOM = 0.2  # metres
_DOOR_ROOM = OBSTRUCTION + 0.15  # metres between a lone rider and the door
_SETTLED = 0.3  # metres from its standing point at which a lone rider asks the lift to go
_WAITING_POINTS = 12


class Stage(enum.IntEnum):
    NONE = 0
    CHOOSING = 1
    APPROACHING = 2
    WAITING = 3
    BOARDING = 4
    ABOARD = 5
    RIDING = 6
    LEAVING = 7


class Traveller:
    """Moves the members of one entry between floors by lift. `z` is their height above a floor."""

    def __init__(self, planner: Planner, entry: Entry, z: float) -> None:
        self._planner = planner
        self._entry = entry
        self._z = z
        self._world = planner.terrain.world
        self._shares_the_car = entry.kind == "pedestrian" and planner.radius <= _LARGEST_SHARING_RADIUS
        self._waiting_points = functools.cache(self._find_waiting_points)

    def lifts_between(self, pose: Floats, floor: int) -> list[int]:
        """The numbers of the shafts by which a body at `pose` can get to this floor."""
        world = self._world
        planner = self._planner
        ends = {world.floors[number].name for number in (world.floor_at(pose[Z]), floor)}
        return [
            number
            for number, shaft in enumerate(world.shafts)
            if ends <= shaft.doors.keys()
            and planner.first_reachable(pose, self._lone_rider_point(shaft)[None], planner.radius) is not None
        ]

    def in_the_car(self, shaft: int, floor: int) -> Floats:
        """The pose of a body in the car when the car arrives at a floor."""
        return np.array([*self._lone_rider_point(self._world.shafts[shaft]), self._world.floors[floor].z + self._z])

    def advance(self, routes: Routes, step: Step) -> None:
        trips = routes.trips
        rows = np.flatnonzero((trips.stages != Stage.NONE) & (step.t >= trips.next_turn))
        cars = {name: message.body for name, message in step.latest(LIFT).items()} if len(rows) else {}
        for row in rows.tolist():
            trips.next_turn[row] = step.t + _DECISION_INTERVAL
            if trips.stages[row] == Stage.CHOOSING:
                self._choose(routes, row, step)
            elif trips.stages[row] == Stage.APPROACHING:
                is_near = math.dist(step.motion[row, :2], routes.goals[row]) < _CALLING_DISTANCE
                if is_near and routes.current[row] == routes.lengths[row] - 1:
                    trips.stages[row] = Stage.WAITING
            elif car := cars.get(self._world.shafts[trips.shafts[row]].name):
                self._use_the_lift(routes, row, step, car)

    def _choose(self, routes: Routes, row: int, step: Step) -> None:
        trips = routes.trips
        pose = step.motion[row]
        planner = self._planner
        goal = trips.destinations[row, :2]
        floor = int(self._world.floor_at(trips.destinations[row, Z]))
        if floor == self._world.floor_at(pose[Z]):
            trips.stages[row] = Stage.NONE
            routes.aim(row, goal)
            return
        shafts = self.lifts_between(pose, floor)
        if not shafts:
            trips.next_turn[row] = step.t + _REPEAT
            return

        def rank(shaft: int) -> tuple[bool, float]:
            start = self.in_the_car(shaft, floor)
            is_cut_off = planner.first_reachable(start, goal[None], planner.radius) is None
            return is_cut_off, math.dist(pose[:2], start[:2]) + math.dist(start[:2], goal)

        trips.stages[row] = Stage.APPROACHING
        trips.shafts[row] = min(shafts, key=rank)
        trips.floors[row] = floor
        routes.aim(row, self._waiting_point(routes, row, step))

    def _use_the_lift(self, routes: Routes, row: int, step: Step, car: dict[str, Any]) -> None:
        trips = routes.trips
        pose = step.motion[row]
        world = self._world
        shaft = world.shafts[trips.shafts[row]]
        floor = trips.floors[row]
        if shaft.holds(pose) and not self._entry.real:  # A real body's height comes with its measured pose.
            pose[Z] = car["z"] + self._z
        here = world.floor_at(pose[Z])
        is_still_wanted = world.floor_at(trips.destinations[row, Z]) == floor
        if (here == floor or not is_still_wanted) and not shaft.holds(pose, self._planner.reach / 2):
            step.send(row, LIFT_REQUEST, {"request_type": "end_session"}, to=shaft.name)
            trips.stages[row] = Stage.CHOOSING
            self._choose(routes, row, step)
            return
        stage, goal = self._next_leg(routes, row, step, car)
        if stage == Stage.LEAVING and is_still_wanted:
            goal = self._way_out(pose, trips.destinations[row, :2], goal)
        if not np.array_equal(goal, routes.goals[row], equal_nan=True):
            routes.aim(row, goal)
        if stage != trips.stages[row] or step.t >= trips.next_call[row]:
            start, end = world.floors[here].name, world.floors[floor].name
            request = {"request_type": "human" if self._shares_the_car else "agv", "destination_floor": end}
            if stage < Stage.ABOARD:
                if self._shares_the_car:
                    request["from_floor"] = start
                else:
                    request["destination_floor"] = start
            step.send(row, LIFT_REQUEST, request, to=shaft.name)
            trips.stages[row] = stage
            trips.next_call[row] = step.t + _REPEAT

    def _next_leg(self, routes: Routes, row: int, step: Step, car: dict[str, Any]) -> tuple[Stage, Floats]:
        pose = step.motion[row]
        world = self._world
        name = step.name(row)
        shaft = world.shafts[routes.trips.shafts[row]]
        here = world.floor_at(pose[Z])
        is_open = car["door_state"] == "open" and car["current_floor"] == world.floors[here].name
        is_inside = bool(shaft.holds(pose))
        is_served = name in car["serving"]
        if is_inside and not is_open:
            return Stage.RIDING, np.full(2, np.nan)
        if here == routes.trips.floors[row]:
            return Stage.LEAVING, self._waiting_point(routes, row, step)
        if not is_inside and not (is_open and is_served):
            return Stage.WAITING, self._waiting_point(routes, row, step)
        if self._shares_the_car:
            point = standing_points(shaft)[car["serving"].index(name) if is_served else -1]
            is_settled = shaft.offsets(pose)[0] < shaft.depth / 2 - self._planner.reach - OBSTRUCTION
        else:
            point = self._lone_rider_point(shaft)
            is_settled = math.dist(pose[:2], point) < _SETTLED
        return Stage.ABOARD if is_inside and (is_settled or not is_served) else Stage.BOARDING, point

    def _way_out(self, pose: Floats, goal: Floats, landing: Floats) -> Floats:
        """The goal, or the landing if the goal cannot be reached. The traveller must leave the car in either case."""
        return landing if self._planner.first_reachable(pose, goal[None], self._planner.radius) is None else goal

    def _lone_rider_point(self, shaft: Shaft) -> Floats:
        """The middle of the car, unless the tail would then be near the door or the nose near the back wall."""
        shape = self._planner.shape
        clear_of_the_door = shaft.depth / 2 - shape.tail - _DOOR_ROOM
        clear_of_the_wall = shape.nose + _WALL_ROOM - shaft.depth / 2 if shape.footprint else 0.0
        return shaft.points([min(max(clear_of_the_wall, 0.0), clear_of_the_door), 0.0])

    def _waiting_point(self, routes: Routes, row: int, step: Step) -> Floats:
        points = self._waiting_points(int(routes.trips.shafts[row]), int(self._world.floor_at(step.motion[row, Z])))
        point: Floats = points[step.agents[row] % len(points)]
        return point

    def _find_waiting_points(self, number: int, floor: int) -> Floats:
        """[k, 2]: points in view of the door. If there is room, they are beside the path of those who leave the car."""
        shaft = self._world.shafts[number]
        planner = self._planner
        z = self._world.floors[floor].z + self._z
        pitch = 2 * planner.comfort + 0.1
        ahead, aside = np.mgrid[0:6, -7:8].reshape(2, -1) * pitch
        points = shaft.points(np.column_stack([shaft.depth / 2 + planner.comfort + 0.3 + ahead, aside]))
        landing = np.tile([*points[(ahead == 0) & (aside == 0)][0], z], (len(points), 1))
        usable = planner.in_plain_view(landing, points) & planner.is_out_of_the_way(points, z, OBSTRUCTION + 0.1)
        usable &= planner.rooms(points, z) >= planner.comfort
        is_aside = usable & (np.abs(aside) >= shaft.door_width / 2 + planner.reach + 0.5)
        if is_aside.any():
            nearest: Floats = points[is_aside][np.argsort(np.hypot(ahead, aside)[is_aside], kind="stable")]
            return nearest[:_WAITING_POINTS]
        return points[usable][-_WAITING_POINTS:] if usable.any() else landing[:1, :2]
