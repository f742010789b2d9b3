"""Logs where each member is going, and by which way. docs/decisions.md lists the stages."""

import math
from typing import Any

import numpy as np

from hil.core.arrays import Floats, Ints
from hil.core.messages import Z
from hil.core.step import Step
from hil.core.world import Rectangle, World
from hil.models.navigation.lift_trips import Stage
from hil.models.navigation.routes import Routes

_REACHED = 0.25  # metres; a car parks this near to its goal
_SAME_GOAL = 0.5  # metres. A mind that follows somebody moves its goal a little at every step.

Cause = dict[str, str]


class TravelLog:
    def __init__(self, world: World, exit_area: Rectangle | None) -> None:
        self._world = world
        self._exit = exit_area

    def review(self, routes: Routes, step: Step, to_go: Floats) -> None:
        """Log the goals and the trips by lift that have changed."""
        trips = routes.trips
        columns = (routes.goals.tolist(), trips.stages.tolist(), routes.lengths.tolist(), to_go.tolist())
        for row, (goal, stage, length, left) in enumerate(zip(*columns, strict=True)):
            if stage:
                x, y, z = trips.destinations[row].tolist()
                self._log_goal(routes, step, row, "set", self._describe(x, y, z))
            elif math.isnan(goal[0]):
                step.log_change(row, "goal", state="none")
            else:
                state = "reached" if length and left < _REACHED else "set"
                self._log_goal(routes, step, row, state, self._describe(goal[0], goal[1], step.motion.item(row, Z)))
            if stage or step.logged(row, "ride"):
                self._log_ride(routes, step, row)

    def why_to_plan(self, routes: Routes, step: Step, rows: Ints, blockers: dict[int, str]) -> dict[int, Cause]:
        """Call this before the rows are planned. The route to a new goal is left out, and logged with that goal."""
        causes = {}
        for row in rows.tolist():
            last = routes.lengths[row] - 1
            if row in blockers:
                causes[row] = {"because": "blocked", "by": blockers[row]}
            elif last >= 0:
                is_used_up = routes.current[row] == last and (routes.waypoints[row, last] != routes.goals[row]).any()
                causes[row] = {"because": "next part" if is_used_up else "off its route"}
            elif routes.trips.stages[row] > Stage.CHOOSING:
                causes[row] = {"because": "lift"}
            elif step.logged(row, "route").get("state") == "none":
                causes[row] = {"because": "tried again"}
        return causes

    def planned(self, routes: Routes, step: Step, causes: dict[int, Cause]) -> None:
        for row, cause in causes.items():
            self._log_route(routes, step, row, cause)

    def _describe(self, x: float, y: float, z: float) -> dict[str, Any]:
        if self._exit and self._exit[0][0] <= x <= self._exit[1][0] and self._exit[0][1] <= y <= self._exit[1][1]:
            place: dict[str, Any] = {"exit": self._exit}
        else:
            place = {"point": (round(x, 2), round(y, 2))}
        if len(self._world.floors) > 1:
            place["floor"] = self._world.floor_beneath(z).name
        return place

    def _log_goal(self, routes: Routes, step: Step, row: int, state: str, place: dict[str, Any]) -> None:
        last = step.logged(row, "goal")
        if "point" in last and "point" in place and math.dist(last["point"], place["point"]) < _SAME_GOAL:
            place["point"] = last["point"]
        is_new = not place.items() <= last.items()
        step.log_change(row, "goal", state=state, **place)
        if is_new and not routes.trips.stages[row]:
            self._log_route(routes, step, row, {"because": "new goal"})

    def _log_route(self, routes: Routes, step: Step, row: int, cause: Cause) -> None:
        waypoints = np.round(routes.waypoints[row, routes.current[row] : routes.lengths[row]], 2).tolist()
        way = {"from": step.motion[row, :Z].round(2).tolist(), "waypoints": waypoints} if waypoints else {}
        step.log_change(row, "route", state="planned" if waypoints else "none", **cause, **way)

    def _log_ride(self, routes: Routes, step: Step, row: int) -> None:
        trips = routes.trips
        stage = Stage(trips.stages[row])
        lift = {"lift": self._world.shafts[trips.shafts[row]].name} if stage > Stage.CHOOSING else {}
        step.log_change(row, "ride", state=stage.name.lower(), **lift)
