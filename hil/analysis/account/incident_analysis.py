"""Finds who was involved in one incident, what is known of each, and what was out of the ordinary."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hil.analysis.account import agent_facts, routes
from hil.analysis.account.decisions import Decisions
from hil.analysis.account.facts import Fact
from hil.analysis.account.incident import Incident
from hil.analysis.account.interventions import faults_that_struck, orders_that_held
from hil.analysis.account.requests import history_of_request
from hil.analysis.account.sensor_facts import sensor_facts_of
from hil.analysis.account.time_slice import Pose, TimeSlice
from hil.analysis.checks import clauses_of
from hil.analysis.injections import Faults
from hil.analysis.outlines import Outline, doorway_of, outlines_of
from hil.core.arrays import Floats
from hil.core.orders import Order
from hil.core.scenario import CheckSpec
from hil.core.time import to_ns
from hil.models.robot.settings import RobotSettings
from hil.record.reader import Recording

_MOST_AGENTS = 5
_ABOUT_MOTION = (
    *("clearance", "no_overlap", "no_collision", "protective_field", "time_to_collision"),
    *("speed", "inside", "outside"),
)


class IncidentAnalysis:
    def __init__(
        self,
        recording: Recording,
        incident: Incident,
        spec: CheckSpec | None,
        decisions: Decisions,
        orders: Sequence[Order],
    ) -> None:
        self._recording = recording
        self._scenario = recording.scenario
        self._incident = incident
        self._spec = spec
        self._decisions = decisions
        self._orders = orders
        self._faults = Faults(recording.scenario, to_ns(recording.duration), orders)
        self.agents = self._involved()
        self._time_slice = TimeSlice(recording, incident.began, self.agents, self._faults.all)
        self.facts = tuple(fact for agent in self.agents for fact in self._facts_of(agent))

    def causes(self) -> tuple[str, ...]:
        incident = self._incident
        held = dict(orders_that_held(self.agents, incident, self._orders, self._scenario))
        causes = [*faults_that_struck(self.agents, incident, self._faults, self._scenario), *held.values()]
        if self._spec is not None and self._spec.type == "service" and incident.since is not None:
            subject = self._spec.settings["subject"]
            causes += history_of_request(self._recording, subject, incident.since, incident.began)
        causes += [str(fact) for fact in self.facts if fact.is_a_cause]
        # The last decisions of an agent that is held or gone say nothing of what it then did.
        active = [each for each in self.agents if each not in held and self._time_slice.truth(each, incident.began)]
        causes += [str(fact) for agent in active for fact in self._decisions.causes(agent)]
        return tuple(causes or self._causes_in_settings())

    def outlines(self) -> tuple[Outline, ...]:
        outlines = [] if self._spec is None else list(outlines_of(self._spec, self._scenario))
        for agent in self.agents:
            outlines += doorway_of(agent, self._scenario)
        for agent in self.agents[:1]:
            if found := self._route_of(agent):
                route, pose = found
                # The name goes half way along the last leg, since a goal has a name of its own.
                points = np.vstack([route[-2:].mean(axis=0), route[::-1]])
                outlines.append(Outline(f"route of {agent}", points, int(self._scenario.world.floor_at(pose.z))))
        return tuple({outline.name: outline for outline in outlines}.values())

    def _involved(self) -> tuple[str, ...]:
        """The incident's agents, those that they wait for, those that these wait for, and so on."""
        agents = list(self._incident.agents[:_MOST_AGENTS])
        for agent in agents:
            others = [other for other in self._decisions.others_named_by(agent) if other not in agents]
            agents += others[: _MOST_AGENTS - len(agents)]
        return tuple(agents)

    def _facts_of(self, agent: str) -> Iterator[Fact]:
        time_slice = self._time_slice
        yield from agent_facts.state_of(agent, time_slice, self._incident.since)
        yield from agent_facts.devices_of(agent, time_slice)
        if other := self._other_body_of(agent):
            yield from agent_facts.bearing_of(other, agent, time_slice)
            if not self._settings_of(agent).get("plans_from"):
                yield from agent_facts.estimate_of(other, agent, time_slice)
            yield from self._attention(agent, other)
        yield from sensor_facts_of(agent, other, time_slice)
        if self._spec is not None and (found := self._route_of(agent)):
            yield from routes.breach_on(*found, agent, self._spec, self._scenario)
        yield from self._decisions.facts(agent)

    def _other_body_of(self, agent: str) -> str | None:
        """The other body of a breach between two, or else the one that holds the agent up."""
        incident = self._incident
        is_a_pair = len(incident.agents) == 2 and agent in incident.agents and incident.since is None
        others = incident.agents if is_a_pair else self._decisions.others_named_by(agent)
        bodies = (name for name in others if self._scenario.radii[self._scenario.numbers[name]])
        return next((name for name in bodies if name != agent and name in self.agents), None)

    def _attention(self, person: str, machine: str) -> Iterator[Fact]:
        """Only a person who logs decisions is known not to have noticed."""
        scenario = self._scenario
        is_person = scenario.is_person[[scenario.numbers[person], scenario.numbers[machine]]].tolist()
        if is_person != [True, False] or not self._decisions.details(person, "goal"):
            return
        if machine not in self._decisions.details(person, "attention").get("noticed", ()):
            where = ", which was behind them" if agent_facts.is_behind(machine, person, self._time_slice) else ""
            yield Fact(person, f"had not noticed {machine}{where}", is_a_cause=True)

    def _causes_in_settings(self) -> Iterator[str]:
        """If nothing was out of the ordinary, the robot's settings are the cause of a breach by its motion."""
        kinds = {kind for kind, _ in clauses_of(self._spec)} if self._spec else set()
        if kinds.isdisjoint(_ABOUT_MOTION) or self._incident.since is not None:
            return
        for agent in self.agents[:1]:
            if speed := self._decisions.speed_of(agent):
                yield f"{agent} {speed}"
                settings = self._settings_of(agent)
                if (other := self._other_body_of(agent)) and not settings.get("plans_from"):
                    margin = settings.get("margin", RobotSettings.model_fields["margin"].default)
                    yield f"it knew where {other} was, and steers for a `margin` of {margin} m"
                if settings.get("dynamics"):
                    yield "its body follows its commands only as its `dynamics` allow"

    def _route_of(self, agent: str) -> tuple[Floats, Pose] | None:
        """The agent's route, and its pose at the start of the incident."""
        route = routes.route_in(self._decisions.details(agent, "route"))
        pose = self._time_slice.truth(agent, self._incident.began)
        return None if route is None or pose is None else (route, pose)

    def _settings_of(self, agent: str) -> dict[str, Any]:
        return self._scenario.entry_of_name(agent).body.settings
