"""The figures of social navigation, for each robot. docs/figures.md defines them.

A robot's trip lasts until it first reaches its goal, or else to the end of the run. Contacts and the delay to people
count for the whole run, and the other figures for the trip.
"""

import math
from collections import Counter
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from hil.analysis.approach import Approaches
from hil.analysis.conditions.position import Distance, Inside, Reaches, ReachesOwnGoal, ReachesSettings, SideSettings
from hil.analysis.contacts import Contacts
from hil.analysis.encounters import Encounters, find_encounters
from hil.analysis.timeline import Window
from hil.core.arrays import Floats, Ints
from hil.core.geometry.terrain import Terrain
from hil.core.messages import MEASURE_PARTS, PEDESTRIAN_DELAY, VX, VZ, Z
from hil.core.scenario import Entry, Scenario
from hil.core.time import MILLISECOND, to_seconds
from hil.models.navigation.routes import Planner

FigureName = Literal[
    "success", "time", "path_length", "spl", "intimate_time", "personal_time", "frozen_time", "jerk",
    "contacts_caused", "contacts_suffered", "delay_caused",
]  # fmt: skip
FIGURES: tuple[FigureName, ...] = get_args(FigureName)
Summary = dict[str, dict[str, float | None]]
"""By the id of an entry of robots, and then by the figure's name."""

_INTIMATE_SPACE = 0.45  # metres from edge to edge, after Hall (1966)
_PERSONAL_SPACE = 1.2
_JERK_INTERVAL_NS = 250 * MILLISECOND  # It is fixed, so that the figure does not depend on a robot's period.
_TOTALS = ("contacts_caused", "contacts_suffered", "delay_caused")  # An entry has the mean of every other figure.


class Figures:
    def __init__(self, scenario: Scenario, agents: Ints) -> None:
        """`agents` are in ascending order."""
        self._scenario = scenario
        self._agents = agents
        self._contacts = Contacts(scenario, agents)
        self._approaches = Approaches(scenario)
        self._goals: list[Distance[Any]] = []
        for number in np.unique(scenario.entry_numbers[agents]):
            self._goals += _goals_of(scenario.entries[number], scenario)
        count = len(scenario.names)
        self._arrivals = np.full(count, math.nan)
        """By agent, like all arrays here. Infinity until the agent arrives, and NaN if it has no known goal."""
        self._goal_of = np.full(count, -1)
        for index, goal in enumerate(self._goals):
            self._goal_of[goal.subjects] = index
            self._arrivals[goal.subjects] = math.inf
        self._first_seen = np.full(count, math.nan)
        self._sums = {
            name: np.zeros(count) for name in ("path_length", "intimate_time", "personal_time", "frozen_time")
        }
        self._velocities = np.full((2, count, 2), math.nan)
        """At the last two multiples of the jerk's interval."""
        self._squared_jerks = np.zeros(count)
        self._jerk_counts = np.zeros(count)
        self._delays: Counter[str] = Counter()

    @property
    def has_goals(self) -> bool:
        return not np.isnan(self._arrivals[self._agents]).any()

    @property
    def is_under_way(self) -> bool:
        return bool(np.isinf(self._arrivals[self._agents]).any())

    @cached_property
    def shortest_paths(self) -> Floats:
        """The length of each agent's shortest way to its goal, among walls alone. It can take a second to compute."""
        lengths = np.full(len(self._arrivals), math.nan)
        terrain = Terrain(self._scenario.world)
        for agent in self._agents[self._goal_of[self._agents] >= 0].tolist():
            goal = self._goals[self._goal_of[agent]]
            entry = self._scenario.entry_of(agent)
            start = entry.starts[agent - entry.first]
            if goal.region.floor in (None, terrain.world.floor_at(start[Z])):
                planner = Planner(terrain, entry.shape, entry.height, entry.shape.half_width)
                length = planner.shortest_distance(start, goal.nearest_point(agent, start[:Z]))
                lengths[agent] = np.maximum(length - goal.threshold, 0.0)
        return lengths

    def observe(self, window: Window) -> None:
        legs = window.legs(self._agents)
        self._add_delays(window)
        if not len(legs):
            return
        near = find_encounters(window, self._scenario, self._agents, _PERSONAL_SPACE, among=self._scenario.is_person)
        self._contacts.observe(window, near)
        self._note_arrivals(window)
        owners = window.owners[legs]
        np.fmin.at(self._first_seen, owners, window.since[legs])
        if (self._arrivals[owners] < window.start).all():  # Every trip is over.
            return
        seconds = np.fmin(window.until[legs], self._arrivals[owners]) - window.since[legs]
        spans = window.until[legs] - window.since[legs]
        shares = np.clip(seconds / np.maximum(spans, 1e-12), 0, 1)
        self._add("path_length", owners, shares * np.hypot(*window.displacements(legs)[1]))
        is_standing = np.hypot(*window.velocities(legs).T) <= window.standing_speeds[owners]
        self._add("frozen_time", owners, shares * spans * is_standing)
        near = near.take(np.flatnonzero(self._scenario.is_person[near.others]))
        near = near.take(np.flatnonzero(~self._approaches.are_separated(window, near.legs, near.starts, near.since)))
        for name, space in (("intimate_time", _INTIMATE_SPACE), ("personal_time", _PERSONAL_SPACE)):
            if len(rows := np.flatnonzero(near.gaps < space)):
                self._add_time_near(name, near.take(rows))
        self._add_jerks(window, legs)

    def values(self, name: FigureName) -> Floats:
        """The figure of each of the agents so far, or NaN where it has none."""
        agents = self._agents
        arrivals = self._arrivals[agents]
        success = np.where(np.isnan(arrivals), math.nan, np.isfinite(arrivals))
        if name == "success":
            return success
        if name == "time":
            return np.where(success == 1, arrivals - self._first_seen[agents], math.nan)
        if name == "spl":
            if not (success == 1).any():
                return success
            shortest = self.shortest_paths[agents] + 1e-12
            return np.where(success == 1, shortest / np.maximum(self._sums["path_length"][agents], shortest), success)
        if name == "jerk":
            counts = self._jerk_counts[agents]
            return np.sqrt(self._squared_jerks[agents] / np.where(counts > 0, counts, math.nan))
        if name == "delay_caused":
            return np.array([self._delays[self._scenario.names[agent]] / MEASURE_PARTS for agent in agents])
        if name in ("contacts_caused", "contacts_suffered"):
            culprits = Counter(
                each.agent for each in self._contacts.all if each.is_at_fault == (name == "contacts_caused")
            )
            return np.array([culprits[agent] for agent in agents.tolist()], np.float64)
        return self._sums[name][agents]

    def summary(self) -> Summary:
        summary: Summary = {}
        entries = self._scenario.entry_numbers[self._agents]
        for name in FIGURES:
            values = self.values(name)
            is_known = ~np.isnan(values)
            counts = np.bincount(entries, is_known)
            totals = np.bincount(entries, np.where(is_known, values, 0.0))
            for number in np.unique(entries).tolist():
                value = totals[number] / (1 if name in _TOTALS else max(counts[number], 1))
                figures = summary.setdefault(self._scenario.entries[number].id, {})
                figures[name] = round(float(value), 6) if counts[number] else None
        return summary

    def _add(self, name: str, agents: Ints, amounts: Floats) -> None:
        np.add.at(self._sums[name], agents, amounts)

    def _note_arrivals(self, window: Window) -> None:
        for index, goal in enumerate(self._goals):
            if np.isinf(self._arrivals[goal.subjects]).any():
                trace = goal.trace(window)
                rows = np.flatnonzero((goal.margins(trace) >= 0) & (self._goal_of[trace.agents] == index))
                np.minimum.at(self._arrivals, trace.agents[rows], trace.times[rows])

    def _add_time_near(self, name: str, near: Encounters) -> None:
        """Add the time that the stretches cover. Where those of several people overlap, it counts once."""
        order = np.lexsort((near.since, near.agents))
        agents = near.agents[order]
        # Each agent's times are moved to a range of their own, so that one running maximum serves all agents.
        shifts = np.cumsum(np.diff(agents, prepend=agents[0]) > 0) * (near.until.max() - near.since.min() + 1)
        since = near.since[order] + shifts
        until = np.fmin(near.until[order], self._arrivals[agents]) + shifts
        covered = np.concatenate([[-math.inf], np.maximum.accumulate(until)[:-1]])
        self._add(name, agents, np.maximum(until - np.maximum(since, covered), 0.0))

    def _add_jerks(self, window: Window, legs: Ints) -> None:
        interval = to_seconds(_JERK_INTERVAL_NS)
        legs = legs[~(self._arrivals[window.owners[legs]] < window.start)]
        begins = window.times[legs]
        ends = window.times[window.following[legs]]
        for t in window.ticks(_JERK_INTERVAL_NS) if len(legs) else ():
            rows = legs[(begins <= t) & (t < ends)]
            rows = rows[~(self._arrivals[window.owners[rows]] < t)]
            agents = window.owners[rows]
            following = window.following[rows]
            shares = (t - window.times[rows]) / (window.times[following] - window.times[rows])
            before = window.motion[rows, VX:VZ]
            now = before + shares[:, None] * (window.motion[following, VX:VZ] - before)
            earlier, last = self._velocities[:, agents]
            squares = (((now - 2 * last + earlier) / interval**2) ** 2).sum(axis=1)
            self._squared_jerks[agents] += np.fmax(squares, 0.0)  # NaN counts as 0.
            self._jerk_counts[agents] += ~np.isnan(squares)
            self._velocities[:, agents] = last, now

    def _add_delays(self, window: Window) -> None:
        for message in window.messages:
            if message.subject == PEDESTRIAN_DELAY and isinstance(body := message.body, dict):
                self._delays.update({name: parts for name, parts in body.items() if isinstance(parts, int)})


def _goals_of(entry: Entry, scenario: Scenario) -> list[Distance[Any]]:
    """The conditions that say where the entry's agents are going. For each agent, the last that names it counts."""
    keys = entry.body.settings
    floor = keys.get("goal_floor") or keys.get("floor")
    goals: list[Distance[Any]] = []
    if keys.get("exit"):
        goals.append(Inside(SideSettings(agent=entry.id, region=keys["exit"], floor=floor), scenario))
    elif entry.goals is not None:
        goals.append(ReachesOwnGoal(entry, floor, scenario))
    elif isinstance(keys.get("goal"), list | tuple):
        goals.append(Reaches(ReachesSettings(agent=entry.id, point=keys["goal"], floor=floor), scenario))
    for check in scenario.checks:
        reaches = {"reaches": check.settings, "eventually": check.settings.get("reaches")}.get(check.type)
        if reaches and scenario.select(reaches["agent"]).start in entry.agents:
            goals.append(Reaches(ReachesSettings.model_validate(reaches), scenario))
    return goals
