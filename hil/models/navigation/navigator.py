"""Goals, and the way to them: round walls, through doors and by lift. Avoiding others is left to each kind."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, model_validator

from hil.core.arrays import Flags, Floats, Ints
from hil.core.errors import SettingError, suggest
from hil.core.geometry.terrain import Terrain
from hil.core.messages import Z
from hil.core.random import Random
from hil.core.scenario import Entry
from hil.core.settings import PLACEMENT_KEYS, BodySettings, Name, Point, Rectangle
from hil.core.step import Step
from hil.core.world import inside
from hil.models.navigation.decisions import TravelLog
from hil.models.navigation.lift_trips import Stage, Traveller
from hil.models.navigation.passages import Passages
from hil.models.navigation.route_following import LOOK_INTERVAL, follow
from hil.models.navigation.routes import GATES, Planner, Routes
from hil.models.stages import logs_decisions

__all__ = ["Navigator", "Routes", "TravelSettings"]

_RETRY = 1.0  # seconds before an agent without a route tries again
_RANDOM_GOAL_TOLERANCE = 0.5  # metres from a random goal at which the next goal is drawn
_EXIT_SAMPLES = 7  # points along each side of an exit that are tried as a goal


def _point_or_random(value: object) -> object:
    if isinstance(value, str) and value != "random":
        raise ValueError(
            f"a goal is a point [x, y], one of the world's `places`, or the word random. {suggest(value, ['random'])}"
        )
    return value


class TravelSettings(BodySettings):
    goal: Annotated[Point | Literal["random"], BeforeValidator(_point_or_random)] | None = None
    exit: Rectangle | None = None
    goal_floor: Name | None = None
    log_decisions: bool | None = None
    sends_plans: bool | None = None

    @model_validator(mode="after")
    def _one_destination(self) -> Self:
        if self.goal and self.exit:
            raise ValueError("give either `goal` or `exit`, not both.")
        if self.goal_floor and self.goal == "random":
            raise ValueError("random goals lie on the agent's own floor. Leave out `goal_floor`.")
        return self

    def keys_of_each_agent(self) -> frozenset[str]:
        return PLACEMENT_KEYS | {"goal"} if isinstance(self.goal, tuple) else PLACEMENT_KEYS

    def may_change_floor(self) -> bool:
        return super().may_change_floor() or self.goal_floor not in (None, self.floor)

    def logs_decisions(self) -> bool:
        return logs_decisions(self.log_decisions, self.count or 1)

    def knows_of_others(self) -> bool:
        """Whether a route may make use of the other agents' messages, to avoid a passage that one of them blocks."""
        return True


class Navigator:
    """Keeps each member's route, with `margin` metres of room beside it where the walls allow.

    Changed goals are looked for once in `review_ns`, to log them.
    """

    def __init__(self, settings: TravelSettings, entry: Entry, terrain: Terrain, margin: float, review_ns: int) -> None:
        self._log = TravelLog(terrain.world, settings.exit) if settings.logs_decisions() else None
        self._review_ns = review_ns
        self._settings = settings
        self._entry = entry
        self._world = terrain.world
        self._planner = Planner(terrain, entry.shape, settings.height, entry.radius + margin)
        self._passages = Passages(self._planner, settings.knows_of_others(), settings.logs_decisions())
        self._traveller = Traveller(self._planner, entry, settings.z)
        self._goal_z = self._world.floor(settings.goal_floor or settings.floor, "goal_floor").z
        self._goal_floor = int(self._world.floor_at(self._goal_z))
        self._is_warmed_up = False
        low, high = np.array(settings.exit or np.full((2, 2), np.nan))
        inset = np.minimum((high - low) / 2, self._planner.comfort)
        left, bottom, right, top = np.concatenate([low + inset, high - inset]).tolist()
        self._exit_area = (left, bottom, right, top)
        """The part of the exit that a member aims for, or NaN."""

    def validate(self, own_goals: Floats | None = None) -> None:
        """Refuse a goal or an exit that some member cannot reach. `own_goals` [n, 2] replace the key `goal`."""
        settings = self._settings
        planner = self._planner
        if settings.goal in (None, "random") and not settings.exit:
            return
        key = "exit" if settings.exit else "goal"
        starts = self._entry.starts
        goals = self._fixed_goals(starts) if own_goals is None else own_goals
        if own_goals is not None:
            self._refuse_unfit_goals(goals, self._entry.names)
        elif not settings.exit:
            self._refuse_unfit_goals(goals[:1], (settings.id,))
        is_same_floor = self._world.floor(settings.floor).z == self._goal_z
        rows = np.flatnonzero(~planner.in_plain_view(starts, goals)) if is_same_floor else range(len(starts))
        for row in rows:
            if is_same_floor:
                poses = [starts[row]]
            else:
                shafts = self._traveller.lifts_between(starts[row], self._goal_floor)
                poses = [self._traveller.in_the_car(shaft, self._goal_floor) for shaft in shafts]
            if all(self._usable_goal(pose, goals[row]) is None for pose in poses):
                name = self._entry.names[row]
                (x, y) = starts[row, :2]
                reason = f"walls leave no way that is {2 * planner.radius:g} m wide"
                if settings.footprint:
                    reason += f", as its footprint reaches {planner.radius:g} m to one side of its origin"
                if not poses:
                    reason = f"no lift that it can get into goes to the floor '{settings.goal_floor}'"
                raise SettingError(f"'{name}' cannot reach this {key} from [{x:g}, {y:g}]: {reason}.", key, agent=name)

    def start(self, motion: Floats, random: Random, own_goals: Floats | None = None) -> Routes:
        if not self._is_warmed_up:
            self._warm_up()
        # The members' route checks are spread over time, so that no single step has to do all of them.
        first_looks = random.uniform("first look") * LOOK_INTERVAL
        routes = Routes.empty(first_looks.copy())
        rows = np.arange(len(motion))
        points = self._fixed_goals(motion) if own_goals is None else own_goals
        goals = np.column_stack([points, np.full(len(rows), self._goal_z)])
        self.send_to(routes, motion, rows, goals)
        routes.next_look = first_looks
        self._plan(routes, motion, rows, random, 0.0)
        return routes

    def send_to(self, routes: Routes, motion: Floats, rows: Ints, goals: Floats) -> None:
        """Give these rows the goals [k, 2 or 3]. The third column, unless it is NaN, is a height on another floor.

        A member that is in a lift finishes that ride first.
        """
        trips = routes.trips
        floor_at = self._world.floor_at
        z = motion[rows, Z]
        goal_z = z if goals.shape[1] == 2 else np.where(np.isnan(goals[:, -1]), z, goals[:, -1])
        trips.destinations[rows] = np.column_stack([goals[:, :2], goal_z])
        is_free = trips.stages[rows] < Stage.WAITING
        stays = (floor_at(goal_z) == floor_at(z))[is_free] | np.isnan(goals[is_free, 0])
        trips.stages[rows[is_free]] = np.where(stays, Stage.NONE, Stage.CHOOSING)
        routes.aim(rows[is_free], np.where(stays[:, None], goals[is_free, :2], np.nan))

    def steer(self, routes: Routes, step: Step, may_leave: Flags | bool = True) -> Floats:
        """[n, 3]: the x and y that each member should head for, and its remaining distance (0 without a goal)."""
        settings = self._settings
        motion = step.motion
        planner = self._planner
        if step.intent is not None:
            self._apply_requested_goals(routes, motion, step.intent.goal)
        is_leaving = np.zeros(len(motion), np.bool_)
        if settings.exit:
            is_on_goal_floor = self._world.floor_at(motion[:, Z]) == self._goal_floor
            is_leaving = (routes.trips.stages == Stage.NONE) & is_on_goal_floor & may_leave
            step.leave(inside(motion, settings.exit) & is_leaving)
        if len(self._world.floors) > 1:
            self._traveller.advance(routes, step)
        self._passages.ask_for_doors(routes, step)
        targets = np.zeros((len(motion), 3))
        unplanned = np.zeros(len(motion), np.bool_)
        arrival = _RANDOM_GOAL_TOLERANCE if settings.goal == "random" else -1.0
        route = (routes.goals, routes.waypoints, routes.lengths, routes.current, routes.next_look, routes.gates)
        room = (planner.walls, planner.radius, settings.height, planner.comfort, planner.turning_room)
        leaving = (self._exit_area, is_leaving)
        needs_plans = follow(*route, routes.trips.stages, motion, *room, *leaving, arrival, step.t, targets, unplanned)
        if blockers := self._passages.find_blocked(routes, step, targets):
            unplanned[list(blockers)] = True
        if needs_plans or blockers:
            rows = np.flatnonzero(unplanned)
            causes = {} if self._log is None else self._log.why_to_plan(routes, step, rows, blockers)
            self._plan(routes, motion, rows, step.random, step.t)
            follow(*route, routes.trips.stages, motion, *room, *leaving, -1.0, -1.0, targets, unplanned)
            if self._log is not None:
                self._log.planned(routes, step, causes)
        if self._log is not None and step.is_due(self._review_ns):
            self._log.review(routes, step, targets[:, 2])
        return targets

    def _refuse_unfit_goals(self, goals: Floats, names: tuple[str, ...]) -> None:
        planner = self._planner
        z = self._goal_z + self._settings.z
        for row in np.flatnonzero(~planner.terrain.is_free(goals, z)):
            where = "outside the bounds, off the floor, inside a wall or unknown space of the map, or in a lift"
            raise SettingError(f"'{names[row]}' cannot reach this goal: it lies {where}.", "goal", agent=names[row])
        rooms = planner.rooms(goals, z)
        for row in np.flatnonzero(rooms < planner.radius):
            radius = planner.radius
            size = f"a body {2 * radius:g} m wide" if self._settings.footprint else f"a radius of {radius} m"
            problem = f"this goal is {rooms[row]:.2f} m from a wall, too near for {size}."
            raise SettingError(problem, "goal", agent=names[row])

    def _warm_up(self) -> None:
        x, y, z, _ = self._entry.starts[0]
        heights = [floor.z + self._settings.z for floor in self._world.floors]
        if not self._settings.may_change_floor():
            heights = [z]
        for height in heights:
            self._planner.warm_up(np.array([x, y, height]))
        self._is_warmed_up = True

    def _apply_requested_goals(self, routes: Routes, motion: Floats, asked: Floats) -> None:
        """Only a changed goal is applied, because a mind may ask for the same goal at every step."""
        rows = np.flatnonzero(~np.isnan(asked[:, 0]))
        if not len(rows):
            return
        trips = routes.trips
        floor_at = self._world.floor_at
        goals = np.column_stack([routes.goals[rows], motion[rows, Z]])
        goals = np.where(trips.stages[rows, None] == Stage.NONE, goals, trips.destinations[rows])
        is_new = (asked[rows, :2] != goals[:, :2]).any(axis=1)
        is_new |= ~np.isnan(asked[rows, Z]) & (floor_at(asked[rows, Z]) != floor_at(goals[:, Z]))
        if is_new.any():
            self.send_to(routes, motion, rows[is_new], asked[rows[is_new]])

    def _fixed_goals(self, starts: Floats) -> Floats:
        settings = self._settings
        if settings.exit:
            # The nearest point, rather than the centre, so that a crowd keeps its width.
            return np.clip(starts[:, :2], self._exit_area[:2], self._exit_area[2:])
        return np.full((len(starts), 2), settings.goal if isinstance(settings.goal, tuple) else np.nan)

    def _plan(self, routes: Routes, motion: Floats, rows: Ints, random: Random, t: float) -> None:
        planner = self._planner
        stages = routes.trips.stages
        if self._settings.goal == "random":
            for row in rows[np.isnan(routes.goals[rows, 0]) & (stages[rows] == Stage.NONE)]:
                routes.goals[row] = planner.draw_goal(motion[row], random.of(row))
                routes.gates[row] = np.nan
        rows = rows[~np.isnan(routes.goals[rows, 0])]
        direct = planner.in_plain_view(motion[rows], routes.goals[rows], routes.gates[rows])
        routes.current[rows] = 0
        routes.waypoints[rows[direct], 0] = routes.goals[rows[direct]]
        routes.lengths[rows[direct]] = 1
        for row in rows[~direct]:
            goal = self._usable_goal(motion[row], routes.goals[row], is_final=stages[row] == Stage.NONE)
            waypoints = None if goal is None else self._route(motion[row], goal, routes.gates[row])
            if goal is None or waypoints is None:
                routes.lengths[row] = 0
                routes.next_look[row] = t + _RETRY
            else:
                routes.goals[row] = goal
                routes.lengths[row] = len(waypoints)
                routes.waypoints[row, : len(waypoints)] = waypoints

    def _route(self, pose: Floats, goal: Floats, gates: Floats) -> Floats | None:
        """If the gates leave no route, the oldest gates are removed, because their passages may be free by now."""
        for count in range(GATES - np.count_nonzero(np.isnan(gates[:, 0])), -1, -1):
            gates[count:] = np.nan
            if (waypoints := self._planner.route(pose, goal, gates)) is not None:
                return waypoints
        return None

    def _usable_goal(self, pose: Floats, goal: Floats, is_final: bool = True) -> Floats | None:
        """The goal, if it can be reached. For an exit, any reachable point of the exit can replace the goal."""
        candidates = goal[None]
        if self._settings.exit and is_final:
            low, high = np.array(self._settings.exit)
            shares = (np.mgrid[:_EXIT_SAMPLES, :_EXIT_SAMPLES].reshape(2, -1).T + 0.5) / _EXIT_SAMPLES
            candidates = np.vstack([goal, low + shares * (high - low)])
        return self._planner.first_reachable(pose, candidates, self._planner.radius)
