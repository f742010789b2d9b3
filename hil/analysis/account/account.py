"""Puts together what a recording says of each incident. Like all reading of a recording, it imports no user's code."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hil.analysis.account import beliefs
from hil.analysis.account.decisions import Decisions
from hil.analysis.account.facts import Fact
from hil.analysis.account.incident import Incident, incidents_of
from hil.analysis.account.moment import Moment
from hil.analysis.account.repeat import command_to_repeat
from hil.analysis.account.requests import history_of_request
from hil.analysis.account.sightings import sightings_by
from hil.analysis.checks import clauses_of
from hil.analysis.injections import Faults
from hil.analysis.outlines import Outline, doorway_of, outlines_of, region_in
from hil.analysis.result import Result
from hil.core.arrays import Floats
from hil.core.messages import Message
from hil.core.scenario import CheckSpec, inside
from hil.core.time import to_ns
from hil.models.navigation.route_following import resample
from hil.models.robot.settings import RobotSettings
from hil.record.reader import Recording
from hil.wire.topics import Log

MOST_EXPLAINED = 10  # incidents of one run; the rest have no facts

_MOST_AGENTS = 5
_ABOUT_MOTION = (
    *("clearance", "no_overlap", "no_collision", "protective_field", "time_to_collision"),
    *("speed", "inside", "outside"),
)
_LEAD_UP = 5.0  # seconds before a breach within which a fault may have caused it
_ROUTE_SPACING = 0.05  # metres


@dataclass(frozen=True, eq=False)
class Account:
    incident: Incident
    command: str
    """The one that makes the run again."""
    agents: tuple[str, ...]
    """Those of the incident, and those that held them up."""
    causes: tuple[str, ...] = ()
    facts: tuple[Fact, ...] = ()
    """As of the time at which it began, agent by agent."""
    outlines: tuple[Outline, ...] = ()

    @property
    def cause(self) -> str:
        return f"{'; '.join(self.causes)}." if self.causes else ""

    @property
    def facts_by_agent(self) -> dict[str, list[Fact]]:
        return {agent: list(own) for agent, own in itertools.groupby(self.facts, key=lambda fact: fact.agent)}

    def summary(self) -> list[str]:
        cause = [f"Cause: {self.cause}"] if self.cause else []
        return [f"{self.incident.timing}.", *cause]

    def lines(self) -> list[str]:
        """All but the headline and the command."""
        return [*self.summary(), *map(str, self.facts)]


def accounts_of(recording: Recording, result: Result, checks: Sequence[CheckSpec] | None = None) -> list[Account]:
    """`checks` are those that gave the result, if they are not the recording's own."""
    scenario = recording.scenario
    incidents = incidents_of(result, scenario)
    if not incidents:
        return []
    specs = {spec.name: spec for spec in (scenario.checks if checks is None else checks)}
    faults = Faults(scenario, to_ns(recording.duration))
    for record in recording.items(Log.ORDER):
        assert isinstance(record, Message)
        faults.add(record)
    explained = [Decisions(incident, scenario) for incident in incidents[:MOST_EXPLAINED]]
    last = max(incident.began for incident in incidents[:MOST_EXPLAINED])
    for decision in recording.decisions(end=last):
        for decisions in explained:
            decisions.add(decision)
    command = command_to_repeat(recording)
    accounts = [
        _Inquiry(recording, incident, specs.get(incident.title), decisions, faults).account(command)
        for incident, decisions in zip(incidents, explained, strict=False)
    ]
    return accounts + [Account(incident, command, incident.agents) for incident in incidents[MOST_EXPLAINED:]]


class _Inquiry:
    def __init__(
        self, recording: Recording, incident: Incident, spec: CheckSpec | None, decisions: Decisions, faults: Faults
    ) -> None:
        self._recording = recording
        self._scenario = recording.scenario
        self._incident = incident
        self._spec = None if incident.is_problem else spec
        self._decisions = decisions
        self._faults = faults
        named = incident.agents[:_MOST_AGENTS]
        others = (other for agent in named for other in decisions.others_named_by(agent))
        self._agents = tuple(dict.fromkeys([*named, *others]))[:_MOST_AGENTS]
        self._moment = Moment(recording, incident.began, self._agents, faults.all)

    def account(self, command: str) -> Account:
        facts = [fact for agent in self._agents for fact in self._facts_of(agent)]
        decided = [fact for agent in self._agents for fact in self._decisions.causes(agent)]
        causes = [*self._faults_in_force(), *self._history_of_the_request()]
        causes += [str(fact) for fact in (*facts, *decided) if fact.is_a_cause]
        agents = tuple(dict.fromkeys([*self._incident.agents, *self._agents]))
        outlines = tuple({outline.name: outline for outline in self._outlines()}.values())
        return Account(self._incident, command, agents, (*(causes or self._without_trouble()),), (*facts,), outlines)

    def _facts_of(self, agent: str) -> Iterator[Fact]:
        moment = self._moment
        yield from beliefs.state_of(agent, moment)
        yield from beliefs.devices_of(agent, moment)
        if other := self._opposite_of(agent):
            yield from beliefs.bearing_of(other, agent, moment)
            if not self._entry_settings(agent).get("plans_from"):
                yield from beliefs.estimate_of(other, agent, moment)
            yield from self._attention(agent, other)
        yield from sightings_by(agent, other, moment)
        yield from self._route_into_the_region(agent)
        yield from self._decisions.facts(agent)

    def _opposite_of(self, agent: str) -> str | None:
        """The other body of a breach between two, or else the one that holds the agent up."""
        incident = self._incident
        is_a_pair = len(incident.agents) == 2 and agent in incident.agents and incident.since is None
        others = incident.agents if is_a_pair else self._decisions.others_named_by(agent)
        bodies = (name for name in others if self._scenario.radii[self._scenario.numbers[name]])
        return next((name for name in bodies if name != agent and name in self._agents), None)

    def _attention(self, person: str, machine: str) -> Iterator[Fact]:
        """Only a person who logs decisions is known not to have noticed."""
        scenario = self._scenario
        is_person = scenario.is_person[[scenario.numbers[person], scenario.numbers[machine]]].tolist()
        if is_person != [True, False] or not self._decisions.details(person, "goal"):
            return
        if machine not in self._decisions.details(person, "attention").get("noticed", ()):
            where = ", which was behind them" if beliefs.is_behind(machine, person, self._moment) else ""
            yield Fact(person, f"had not noticed {machine}{where}", is_a_cause=True)

    def _route_into_the_region(self, agent: str) -> Iterator[Fact]:
        if self._spec is None or (route := self._route_of(agent)) is None:
            return
        for kind, settings in clauses_of(self._spec):
            if kind in ("inside", "outside") and (region := region_in(settings, self._scenario)):
                is_inside = inside(resample(route, _ROUTE_SPACING), region.area)
                if is_inside.any() and not is_inside.all():
                    yield Fact(agent, f"followed a route that crosses the edge of {region.name}", is_a_cause=True)

    def _route_of(self, agent: str) -> Floats | None:
        """[k, 2]: from where the agent was a second before, along what is left of its last logged route."""
        pose = self._moment.truth(agent, max(self._incident.began - 1, 0.0))
        try:
            waypoints = np.array(self._decisions.details(agent, "route")["waypoints"], np.float64).reshape(-1, 2)
        except (KeyError, ValueError, TypeError):  # A mind may log something else at this stage.
            return None
        if pose is None or not len(waypoints):
            return None
        here = np.array([pose.position.real, pose.position.imag])
        is_passed = ((here - waypoints[:-1]) * np.diff(waypoints, axis=0)).sum(axis=1) > 0
        return np.vstack([here, waypoints[int(is_passed.cumprod().sum()) :]])

    def _faults_in_force(self) -> Iterator[str]:
        incident = self._incident
        since = incident.began - _LEAD_UP if incident.since is None else incident.since
        for injection in self._faults.striking(self._agents, to_ns(since), to_ns(incident.began)):
            yield f"the injected fault {injection}"

    def _history_of_the_request(self) -> Iterator[str]:
        spec, incident = self._spec, self._incident
        if spec is not None and spec.type == "service" and incident.since is not None:
            yield from history_of_request(self._recording, spec.settings["subject"], incident.since, incident.began)

    def _without_trouble(self) -> Iterator[str]:
        """If nothing was out of the ordinary, a breach by a robot's motion comes of how that robot is set up."""
        kinds = {kind for kind, _ in clauses_of(self._spec)} if self._spec else set()
        if kinds.isdisjoint(_ABOUT_MOTION):
            return
        for agent in self._agents[:1]:
            if speed := self._decisions.speed_of(agent):
                yield f"{agent} {speed}"
                settings = self._entry_settings(agent)
                if (other := self._opposite_of(agent)) and not settings.get("plans_from"):
                    margin = settings.get("margin", RobotSettings.model_fields["margin"].default)
                    yield f"it knew where {other} was, and steers for a `margin` of {margin} m"

    def _outlines(self) -> Iterator[Outline]:
        if self._spec is not None:
            yield from outlines_of(self._spec, self._scenario)
        for agent in self._agents:
            yield from doorway_of(agent, self._scenario)
        for agent in self._agents[:1]:
            pose = self._moment.truth(agent, self._incident.began)
            if pose is not None and (route := self._route_of(agent)) is not None:
                # The name goes half way along the last leg, since a goal has a name of its own.
                points = np.vstack([route[-2:].mean(axis=0), route[::-1]])
                yield Outline(f"route of {agent}", points, int(self._scenario.world.floor_at(pose.z)))

    def _entry_settings(self, agent: str) -> dict[str, object]:
        return self._scenario.entry_of(self._scenario.numbers[agent]).body.settings
