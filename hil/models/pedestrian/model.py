"""A pedestrian's step: triggers -> route -> group -> noticed machines -> attitude -> movement."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from hil.core.arrays import Floats, Ints
from hil.core.errors import SettingError
from hil.core.geometry.spatial_index import body_grid
from hil.core.geometry.terrain import Terrain
from hil.core.messages import DOOR, PEDESTRIAN_DELAY
from hil.core.model import Model
from hil.core.parallel import begin, in_parts
from hil.core.random import Random, agent_keys
from hil.core.scenario import PERSON, Entry, Scenario
from hil.core.step import Step
from hil.core.time import MILLISECOND
from hil.core.world import Point
from hil.models import KINDS
from hil.models.navigation.navigator import Navigator, Routes
from hil.models.navigation.route_plans import Steering, route_plans
from hil.models.navigation.surroundings import Surroundings, surroundings_of
from hil.models.pedestrian import collision_free, social_force
from hil.models.pedestrian.attention import AGENT, Senses, attend, no_attention
from hil.models.pedestrian.attitudes import Attitude, apply_attitudes, share_out
from hil.models.pedestrian.decisions import WalkingLog, noticed_machines
from hil.models.pedestrian.groups import GROUP_GOAL, Groups
from hil.models.pedestrian.itinerary import Itinerary, ItineraryState
from hil.models.pedestrian.right_of_way import favoured_direction, walk_round_footprints
from hil.models.pedestrian.settings import PedestrianSettings
from hil.models.pedestrian.stepping import ARRIVED, Walkers
from hil.models.pedestrian.triggers import Traits, Triggers, TriggerState
from hil.models.pedestrian.view import MOST_MACHINES, View, Walker, facings_of

_MOVEMENTS = {"collision-free-speed": collision_free.walk, "social-force": social_force.walk}
_PLAYBACK_CLEARANCE = 0.05  # metres of extra room for a person who may not make way
_MARGIN = 0.04  # metres from a route to a corner; with more, a crowd leaves the sides of a doorway unused
_SIGHT_AHEAD = 2.2  # metres from edge to edge, within which a person reacts to people in front
_SIGHT_BEHIND = 0.3
_DELAYING_GAP = 2.0  # metres beyond `robot_distance`, from which a machine costs an ordinary person no time to speak of
_HURRY = 1.3  # the speed of a person who catches up, as a multiple of the mean free speed
_LARGEST_DEVIATION = 2.5  # standard deviations by which a person's free speed may differ from the mean
_REVIEW_NS = 500 * MILLISECOND  # between two looks at what has changed, for the log
_GIVING_WAY = 0.25  # the share of their headway that a person gives up for a machine


@dataclass
class Reactions:
    attention: Floats
    episodes: Floats
    """When each person's attitude last made them stop for a machine or go up to one."""
    group_goals: Floats
    triggers: TriggerState


@dataclass
class PedestrianState:
    routes: Routes
    free_speeds: Floats
    progress: ItineraryState | None
    reactions: Reactions | None = None
    """None in a recording of release 0.1.0."""
    paces: Floats | None = None
    """For people who send plans."""


class Pedestrians(Model[PedestrianSettings, PedestrianState]):
    kind = PERSON
    Settings = PedestrianSettings
    hears = (DOOR, GROUP_GOAL)
    obeys = ("goal",)
    synchronous = True
    makes_plans = True
    period_bounds = (0.001, 0.4)

    def __init__(self, settings: PedestrianSettings, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self._navigator = Navigator(settings, entry, terrain, _MARGIN, _REVIEW_NS)
        self._sends_plans = scenario.sends_plans[entry.number]
        self._log = WalkingLog(entry, scenario) if settings.logs_decisions() else None
        policy = (settings.itinerary, settings.floor, settings.patience)
        self._itinerary = Itinerary(*policy, scenario.world, self._navigator) if settings.itinerary else None
        self._triggers = Triggers(settings.triggers, entry, scenario, self._navigator)
        self._groups = Groups(settings.group_size, entry, scenario.world, self._navigator)
        self._clearances = np.array([_extra_clearance_from(other) for other in scenario.entries])[
            scenario.entry_numbers
        ]
        perceived = scenario.perceived_by(entry)
        people = perceived[scenario.is_person[perceived]]
        self._slots = min(len(perceived) - len(people), MOST_MACHINES)
        self._is_machine = ~scenario.is_person
        self._touching = settings.radius + float((scenario.radii + self._clearances)[people].max(initial=0))
        self._edge_of_view = math.cos(min(settings.field_of_view / 2, math.pi))
        self._senses = Senses(settings.radius, settings.height, self._edge_of_view, settings.reaction_time)
        self._attitudes = np.zeros(len(entry.names), np.int64)
        if settings.attitude.keys() != {"ordinary"}:
            self._attitudes = share_out(settings.attitude, self._quantiles("attitude"))
        self._is_distracted = np.zeros(len(entry.names), np.bool_)
        if settings.distracted:
            self._is_distracted = self._quantiles("distracted") < settings.distracted
        if settings.group_size > 1:
            leaders = self._groups.leaders_of(np.array(entry.agents)) - entry.first
            self._group_speeds = self._free_speeds(Random(agent_keys(scenario.seed, entry.names), 0))[leaders]

    def validate(self) -> None:
        self._navigator.validate(self.entry.goals)
        for index, goal in enumerate(self._itinerary.located if self._itinerary else ()):
            self._refuse_if_unreachable(*goal, "itinerary", index, "at")
        for index, goal in self._triggers.goals.items():
            self._refuse_if_unreachable(*goal, "triggers", index, "go_to")

    def start(self, motion: Floats, random: Random) -> PedestrianState:
        routes = self._navigator.start(motion, random, self.goals_of(random))
        progress = self._itinerary.start(routes) if self._itinerary else None
        paces = np.zeros(len(motion)) if self._sends_plans else None
        return PedestrianState(routes, self._free_speeds(random), progress, self._no_reactions(len(motion)), paces)

    def step(self, state: PedestrianState, step: Step) -> None:
        reactions = state.reactions = state.reactions or self._no_reactions(len(step.agents))
        # The tracks are in this core's cache, so it is the other work that goes to another core.
        intentions = begin(functools.partial(self._decide, state, reactions, step), len(step.agents))
        sight = self._look_around(step)
        people, traits = intentions()
        avoided = self._move(people, *sight, reactions, traits, step)
        if self._log is not None and step.dt and step.is_due(_REVIEW_NS):
            self._log.review(people, avoided, step)
        if state.paces is not None:
            steering = np.full(len(people.agents), Steering.ROUTE.value)
            step.plans = route_plans(state.routes, state.paces, steering, self.entry, step)

    def _decide(self, state: PedestrianState, reactions: Reactions, step: Step) -> tuple[Walkers, Traits]:
        """Where each person wants to go, and how."""
        members = step.agents - self.entry.first
        is_grouped = self.settings.group_size > 1
        speeds = self._group_speeds[members] if is_grouped else state.free_speeds.copy()
        traits = Traits(speeds, self._attitudes[members], self._is_distracted[members])
        self._triggers.apply(reactions.triggers, state.routes, traits, step)
        if self._itinerary and state.progress:
            targets = self._itinerary.steer(state.progress, state.routes, step)
        else:
            targets = self._navigator.steer(state.routes, step)
        people = Walkers(
            agents=step.agents,
            motion=step.motion,
            targets=targets,
            speeds=speeds,
            attention=reactions.attention,
            rooms=np.full(len(members), self.settings.robot_distance),
            makes_way=np.ones(len(members), np.bool_),
            desired=np.empty((len(members), 2)),
        )
        if is_grouped:
            if self.settings.goal == "random":
                self._groups.share_random_goals(reactions.group_goals, state.routes, targets, step)
            self._groups.keep_together(people, step)
        return people, traits

    def _look_around(self, step: Step) -> tuple[Walker, Surroundings, Floats]:
        """This reads nothing that `_decide` changes, so it can be done meanwhile."""
        walker = self._walker(min(step.dt or self.settings.period, self.period_bounds[1]))
        around = surroundings_of(step, self.terrain.walls(math.ceil(walker.sight)), walker.sight / 2)
        return walker, around, facings_of(around)

    def _move(
        self,
        people: Walkers,
        walker: Walker,
        around: Surroundings,
        facings: Floats,
        reactions: Reactions,
        traits: Traits,
        step: Step,
    ) -> dict[int, int]:
        """Returns, by row, the machine to which a person gives way."""
        if not self._slots:
            self._walk(people, walker, around, facings, step)
            return {}
        # A machine reaches a person's view only by their attention. Without a height it is not found as a neighbour.
        around.heights[self._is_machine[around.agents]] = -math.inf
        machines = surroundings_of(step, around.walls, 2 * walker.sight, self._is_machine)
        footprints = self.scenario.footprints
        senses = (traits.is_distracted, self._senses)
        noticed = None if self._log is None else noticed_machines(people.attention)
        slots, gaps = attend(people.attention, step.motion, *senses, machines, footprints, step.dt)
        if self._log is not None and noticed is not None:
            self._log.attended(noticed, people.attention, step)
        has_attitudes = traits.attitudes.any()
        rows = np.flatnonzero(gaps < (math.inf if has_attitudes else _DELAYING_GAP + self.settings.robot_distance))
        rows = rows[people.targets[rows, 2] >= ARRIVED]
        without_attention = people._replace(attention=no_attention(len(gaps), 0))
        alone = Walkers._make(column.take(rows, axis=0) for column in without_attention)
        if has_attitudes:
            nearest = people.attention[np.arange(len(slots)), slots]
            for row in apply_attitudes(people, nearest, gaps, traits.attitudes, reactions.episodes, step.t):
                step.log(row, Attitude(traits.attitudes[row]).name)
        if footprints is not None:
            walk_round_footprints(people, walker, machines, footprints)
        self._walk(people, walker, around, facings, step)
        if not (len(rows) and step.dt):
            return {}
        self._walk(alone, walker, around, facings, step)
        culprits = people.attention[rows, slots[rows], AGENT].astype(np.int64)
        gives_way = self._publish_delays(people.desired[rows], alone, culprits, step) > _GIVING_WAY * step.dt
        return dict(zip(rows[gives_way].tolist(), culprits[gives_way].tolist(), strict=True))

    def _walk(self, people: Walkers, walker: Walker, around: Surroundings, facings: Floats, step: Step) -> None:
        walk = _MOVEMENTS[self.settings.movement]
        rules = (self._clearances, favoured_direction(step.t), step.dt or 1.0)

        def walk_part(first: int, end: int) -> None:
            # People are taken in grid order, so that each finds its neighbours still in the processor's cache.
            rows = first + body_grid(people.motion[first:end], walker.sight / 2).items
            walk(people, rows, walker, around, View.of(around, facings), *rules)

        # The first step moves nobody. It still calls the kernel, so that no later step has to wait for its loading.
        in_parts(walk_part, len(people.agents) if step.dt else 0)

    def _publish_delays(self, desired: Floats, alone: Walkers, machines: Ints, step: Step) -> Floats:
        """A person loses that share of a step by which machines reduce their headway. One who queues loses less.

        Returns the seconds that each has lost.
        """
        speeds = np.maximum(np.linalg.norm(alone.desired, axis=1), 1e-9)
        headway = (desired * alone.desired).sum(axis=1) / speeds
        seconds: Floats = step.dt * (speeds - headway) / np.maximum(speeds, alone.speeds / 2)
        is_delayed = seconds > 1e-6
        names = [self.scenario.names[machine] for machine in machines[is_delayed].tolist()]
        step.add_up(PEDESTRIAN_DELAY, zip(names, seconds[is_delayed].tolist(), strict=True))
        return seconds

    def _walker(self, dt: float) -> Walker:
        """A person looks mostly ahead. Behind, they need to see only as far as two people can close in one step."""
        settings = self.settings
        fastest = settings.speed + _LARGEST_DEVIATION * settings.speed_spread
        longest_step = dt * max(fastest, _HURRY * settings.speed, *(each.speed or 0.0 for each in settings.triggers))
        behind = self._touching + max(2 * longest_step, _SIGHT_BEHIND, 2 * settings.personal_space)
        ahead = max(self._touching + _SIGHT_AHEAD, behind)
        return Walker(
            radius=settings.radius,
            height=settings.height,
            sight=(ahead + behind) / 2,
            longest_step=(behind - self._touching) / 2,
            sight_ahead=(ahead - behind) / 2,
            edge_of_view=self._edge_of_view,
            acceleration=settings.max_acceleration,
            personal_space=settings.personal_space,
        )

    def _no_reactions(self, count: int) -> Reactions:
        never = np.full(count, -np.inf)
        return Reactions(
            no_attention(count, self._slots), never, np.full((count, 2), np.nan), self._triggers.start(count)
        )

    def _free_speeds(self, random: Random) -> Floats:
        deviations = np.clip(random.normal("free speed"), -_LARGEST_DEVIATION, _LARGEST_DEVIATION)
        return np.maximum(self.settings.speed + deviations * self.settings.speed_spread, self.settings.speed / 4)

    def _quantiles(self, purpose: str) -> Floats:
        """Evenly spaced numbers between 0 and 1 in a random order, so that a share of the people is met exactly."""
        draws = Random(agent_keys(self.scenario.seed, (*self.entry.names, f"{self.entry.id}/")), 0).uniform(purpose)
        quantiles: Floats = (draws[:-1].argsort().argsort() + draws[-1]) / len(self.entry.names)
        return quantiles

    def _refuse_if_unreachable(self, point: Point, floor: str, *path: str | int) -> None:
        as_goal = self.settings.model_copy(update={"goal": point, "goal_floor": floor, "exit": None})
        try:
            Navigator(as_goal, self.entry, self.terrain, _MARGIN, _REVIEW_NS).validate()
        except SettingError as error:
            raise SettingError(str(error), *path, agent=error.agent) from None


def _extra_clearance_from(other: Entry) -> float:
    ignores_others = other.real or other.body.model in (KINDS["playback"], KINDS["participant"])
    return _PLAYBACK_CLEARANCE if other.kind == PERSON and ignores_others else 0.0
