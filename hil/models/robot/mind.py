"""A robot's step: route -> course -> wanted motion -> body. A user's mind can take over at each stage.

With a device attached the command goes to the device instead, and the pose comes back from it.
"""

import math
from dataclasses import dataclass

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.errors import StepError
from hil.core.geometry.terrain import Terrain
from hil.core.messages import COMMAND, DOOR, HEADING, TURN, VX, Z
from hil.core.model import Model
from hil.core.random import Random
from hil.core.scenario import ROBOT, Entry, Scenario
from hil.core.step import Step
from hil.core.time import MILLISECOND
from hil.models.lift import stranded_members
from hil.models.navigation.navigator import Navigator, Routes
from hil.models.navigation.passages import HALF_PASSAGE
from hil.models.navigation.route_plans import Steering, route_plans
from hil.models.navigation.surroundings import surroundings_of
from hil.models.robot.bodies import PLAN_TIMES, move_holonomic, move_wheeled
from hil.models.robot.decisions import Choices, DrivingLog
from hil.models.robot.drive_faults import History, active_faults, degrade
from hil.models.robot.lagging import Drivetrains, Lagging
from hil.models.robot.pilot import Fleet, Pilot
from hil.models.robot.planner import GIVES_WAY, KEEP_RIGHT_RANGE, Plans
from hil.models.robot.reasons import Reason
from hil.models.robot.sensing import Sensing, Sightings
from hil.models.robot.settings import Limits, RobotSettings

_PLANNING_NS = 100 * MILLISECOND  # between two choices of a course, the costly part of a step
_ROUTE_MARGIN = 0.15  # metres of room beside a route, in addition to the robot's `margin`
_NO_REASONS = np.empty((0, 3), np.int64)


@dataclass
class RobotState:
    routes: Routes
    plans: Plans
    commands: Floats
    """[n, 2]: the speed and turn rate in force, for wheeled bodies."""
    shunting: Flags
    histories: list[History] | None = None
    """For the fault `lag`. None in a recording of release 0.1.0."""
    drivetrains: Drivetrains | None = None
    """For a body with `dynamics`."""
    sightings: list[Sightings] | None = None
    """For a robot that steers by sensors."""
    paces: Floats | None = None
    """For a robot that sends plans along its route."""


class Robots(Model[RobotSettings, RobotState]):
    kind = ROBOT
    Settings = RobotSettings
    hears = (DOOR,)
    obeys = ("goal", "drive", "velocity")
    period_bounds = (0.001, 0.2)
    makes_plans = True

    def __init__(self, settings: RobotSettings, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self._limits = limits = settings.limits()
        # A car cannot pass close to corners, so its route leaves more room.
        margin = settings.margin + _ROUTE_MARGIN + limits.turning_radius / 4
        self._navigator = Navigator(settings, entry, terrain, margin, _PLANNING_NS)
        self._log = DrivingLog(scenario, limits.speed) if settings.logs_decisions() else None
        largest = float(scenario.radii[scenario.perceived_by(entry)].max(initial=0))
        self._walls = terrain.walls(math.ceil(2 * (limits.reach + limits.margin + limits.look_ahead + largest)) / 2)
        self.range_of_sight = max(self._walls.reach - largest, limits.reach + HALF_PASSAGE)
        if scenario.is_robot.sum() > 1:
            self.range_of_sight = max(self.range_of_sight, KEEP_RIGHT_RANGE * limits.look_ahead)
        # Devices take a speed and a turn rate, whatever else their bodies could do.
        self._is_holonomic = settings.body in ("omnidirectional", "drone") and not entry.real
        self._speeds = slice(3 if self._is_holonomic else 1)
        """The columns of a wanted motion that are a velocity."""
        self._pilot = Pilot(limits, self._is_holonomic, entry, scenario)
        self._sensing = None
        if settings.plans_from or entry.real_sensors:
            self._sensing = Sensing(settings.plans_from, entry, scenario, self._walls)
        self._ground = entry.starts[0, Z] - settings.z
        self._lagging = settings.dynamics and Lagging(settings.dynamics, limits, self._ground)

    def validate(self) -> None:
        self._navigator.validate(self.entry.goals)
        if self._sensing is not None:
            self._sensing.validate()

    def notes(self) -> tuple[str, ...]:
        if self.settings.footprint and "radius" in self.settings.model_fields_set:
            return (f"'{self.entry.id}' has a `footprint`, so its `radius` does not count",)
        return ()

    def start(self, motion: Floats, random: Random) -> RobotState:
        count = len(motion)
        routes = self._navigator.start(motion, random, self.goals_of(random))
        return RobotState(
            routes,
            Plans.none(count),
            commands=np.zeros((count, 2)),
            shunting=np.zeros(count, np.bool_),
            histories=[[] for _ in range(count)],
            drivetrains=[None for _ in range(count)] if self._lagging else None,
            sightings=[{} for _ in range(count)] if self._sensing else None,
            paces=np.zeros(count) if self.scenario.sends_plans[self.entry.number] else None,
        )

    def step(self, state: RobotState, step: Step) -> None:
        targets = self._navigator.steer(state.routes, step)
        wanted = self._steer(state, step, targets)
        if step.intent is not None:
            if self._is_holonomic:
                self._apply_holonomic_intent(step, wanted)
            else:
                self._apply_wheeled_intent(step, wanted)
            if step.intent.top_speed is not None:
                self._slow_down(wanted, step.intent.top_speed)
        limits = self._apply_faults(state, step, wanted) if step.perception.faults else self._limits
        if stranded := stranded_members(step, self.entry, self.scenario.world):
            wanted[stranded] = 0
        if step.pose_is_stale:
            wanted[:] = 0
            state.commands[:] = 0
        step.plans = np.empty((len(wanted), len(PLAN_TIMES), 4))
        if self._is_holonomic:
            self._move_holonomic(state, step, wanted, limits)
        else:
            self._move_wheeled(state, step, wanted, limits)
        if state.paces is not None:
            step.plans = route_plans(state.routes, state.paces, self._steering(state, step), self.entry, step)
        if self.entry.real:
            route = state.routes.waypoints[0, state.routes.current[0] : state.routes.lengths[0]].round(3)
            v, w = state.commands[0].tolist()
            step.send(0, COMMAND, {"v": v, "w": w, "route": route.tolist()})

    def _steering(self, state: RobotState, step: Step) -> Ints:
        """The `Steering` of each robot."""
        if self.entry.real and not state.commands[0, 0]:  # The velocity from noisy poses takes seconds to reach 0.
            return np.array([Steering.STOPPED.value])
        is_off_route = state.shunting | (state.plans.courses[:, GIVES_WAY] > 0)
        if step.intent is not None:
            is_off_route |= ~np.isnan(step.intent.drive[:, 0]) | ~np.isnan(step.intent.velocity[:, 0])
        return np.where(is_off_route, Steering.STRAIGHT if self._is_holonomic else Steering.ARC, Steering.ROUTE)

    def _move_wheeled(self, state: RobotState, step: Step, wanted: Floats, limits: Limits) -> None:
        is_ideal = not (self.entry.real or self._lagging)
        move_wheeled(step.motion, state.commands, wanted, limits, step.dt, is_ideal, step.plans)
        if self._lagging and state.drivetrains is not None:
            if self.entry.real:
                self._lagging.follow_real_bodies(state.drivetrains, state.commands, step)
            else:
                self._lagging.move_wheeled(state.drivetrains, state.commands, step)
                move_wheeled(step.motion, state.commands, wanted, limits, 0.0, False, step.plans)  # only the plans

    def _move_holonomic(self, state: RobotState, step: Step, wanted: Floats, limits: Limits) -> None:
        flies = self.settings.body == "drone"
        dt = step.dt
        if self._lagging and state.drivetrains is not None:
            ideal = self._lagging.as_commanded(state.drivetrains, step.motion)
            move_holonomic(ideal, wanted, limits, dt, flies, self._ground, step.plans)
            self._lagging.move_holonomic(state.drivetrains, ideal[:, VX : TURN + 1], step)
            dt = 0.0  # Only the plans are left to make.
        move_holonomic(step.motion, wanted, limits, dt, flies, self._ground, step.plans)

    def _steer(self, state: RobotState, step: Step, targets: Floats) -> Floats:
        """The wanted motion of each robot, in the columns that its kind of body uses."""
        wanted = np.zeros((len(targets), 4 if self._is_holonomic else 2))
        plans = state.plans
        is_planning = step.is_due(_PLANNING_NS)
        if not is_planning and self._sensing is None and self._pilot.has_nothing_to_do(plans.courses):
            return wanted
        log = self._log if is_planning else None
        reasons = _NO_REASONS if log is None else np.full((len(targets), 3), Reason.NOTHING.value)
        planned = (targets, plans.courses, plans.hold_ups, state.shunting, reasons, wanted)
        fleet = Fleet(step.agents, step.motion, state.commands, *planned)
        random_numbers = step.random.uniform("patience") if is_planning else None
        blind_rows = []
        if self._sensing is None:
            self._pilot.steer(fleet, surroundings_of(step, self._walls, self._walls.reach), random_numbers, step.t)
        else:
            state.sightings = state.sightings or [{} for _ in wanted]
            for row, sightings in enumerate(state.sightings):
                self._sensing.update(sightings, row, step)
                around = self._sensing.surroundings(sightings, row, step)
                own_number = None if random_numbers is None else random_numbers[row : row + 1]
                self._pilot.steer(fleet.only(row), around, own_number, step.t)
                if self._sensing.is_blind(sightings, step.t):
                    wanted[row] = 0
                    blind_rows.append(row)
        if log is not None:
            speeds = [math.hypot(*velocity) for velocity in wanted[:, self._speeds].tolist()]
            choices = Choices(reasons, speeds, wanted[:, -1], plans.courses[:, GIVES_WAY], blind_rows)
            log.review(choices, state.routes, step)
        return wanted

    def _apply_faults(self, state: RobotState, step: Step, wanted: Floats) -> Limits:
        """Returns the limits that the bodies have with these faults."""
        faults = active_faults(step)
        if not faults:
            return self._limits
        state.histories = state.histories or [[] for _ in wanted]
        self._slow_down(wanted, self._limits.speed)
        factor = degrade(wanted, self._present_motion(state, step), self._speeds, state.histories, faults, step)
        return self._limits._replace(speed=factor * self._limits.speed)

    def _present_motion(self, state: RobotState, step: Step) -> Floats:
        """What each robot would have to want in order to move as it does."""
        if self._is_holonomic:
            return step.motion[:, VX : TURN + 1].copy()
        speed, turn = state.commands.T
        return np.column_stack([speed, self._as_wanted(speed, turn)])

    def _as_wanted(self, speed: Floats, turn_rate: Floats) -> Floats:
        """A car wants a curvature instead of a turn rate."""
        if self.settings.body != "car":
            return turn_rate
        curvature: Floats = np.divide(turn_rate, speed, out=np.zeros_like(turn_rate), where=speed != 0)
        return curvature

    def _slow_down(self, wanted: Floats, top_speed: float) -> None:
        velocity = wanted[:, self._speeds]
        velocity *= top_speed / np.maximum(np.linalg.norm(velocity, axis=1, keepdims=True), top_speed)

    def _apply_wheeled_intent(self, step: Step, wanted: Floats) -> None:
        assert step.intent is not None
        moved = np.flatnonzero(~np.isnan(step.intent.velocity[:, 0]))
        if len(moved):
            body = "a device" if self.entry.real else f"a {self.settings.body} body"
            raise StepError(f"'{step.name(moved[0])}' failed at {step.t:g} s: {body} has no move(). Use drive().")
        driven = ~np.isnan(step.intent.drive[:, 0])
        speed, turn = step.intent.drive[driven].T
        wanted[driven, 0] = speed
        wanted[driven, 1] = self._as_wanted(speed, turn)

    def _apply_holonomic_intent(self, step: Step, wanted: Floats) -> None:
        """If a mind calls both, `move` gives the velocity and `drive` gives the turn rate."""
        assert step.intent is not None
        driven = ~np.isnan(step.intent.drive[:, 0])
        moved = ~np.isnan(step.intent.velocity[:, 0])
        (speed, turn) = step.intent.drive[driven].T
        heading = step.motion[driven, HEADING]
        wanted[moved, 3] = 0
        wanted[driven] = np.column_stack([speed * np.cos(heading), speed * np.sin(heading), np.zeros_like(turn), turn])
        wanted[moved, :3] = step.intent.velocity[moved]
