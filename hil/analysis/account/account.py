"""Puts together what a recording says of each incident. Like all reading of a recording, it imports no user's code."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from hil.analysis.account.decisions import Decisions
from hil.analysis.account.facts import Fact
from hil.analysis.account.incident import Incident, incidents_of
from hil.analysis.account.incident_analysis import IncidentAnalysis
from hil.analysis.account.repeat_command import command_to_repeat
from hil.analysis.outlines import Outline
from hil.analysis.result import Result
from hil.core.scenario import CheckSpec
from hil.record.orders import recorded_orders
from hil.record.reader import Recording

_MOST_EXPLAINED = 10  # incidents of one run; the rest have no facts


@dataclass(frozen=True, eq=False)
class Account:
    incident: Incident
    command: str
    """The shell command that repeats the run."""
    agents: tuple[str, ...]
    """The incident's agents, and the agents that they waited for."""
    causes: tuple[str, ...] = ()
    facts: tuple[Fact, ...] = ()
    """The facts at the start of the incident, grouped by agent."""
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
        """The lines of the account, without the headline and the command."""
        return [*self.summary(), *map(str, self.facts)]


def accounts_of(recording: Recording, result: Result, checks: Sequence[CheckSpec] | None = None) -> list[Account]:
    """`checks` are those that gave the result, if they are not the recording's own."""
    scenario = recording.scenario
    incidents = incidents_of(result, scenario, recording.start)
    if not incidents:
        return []
    specs = {spec.name: spec for spec in (scenario.checks if checks is None else checks)}
    explained = {incident: Decisions(incident, scenario) for incident in incidents[:_MOST_EXPLAINED]}
    for decision in recording.decisions(end=max(incident.began for incident in explained)):
        for decisions in explained.values():
            decisions.add(decision)
    orders = recorded_orders(recording)
    command = command_to_repeat(recording)

    def account_of(incident: Incident) -> Account:
        if incident not in explained:
            return Account(incident, command, incident.agents)
        spec = None if incident.is_problem else specs.get(incident.title)
        analysis = IncidentAnalysis(recording, incident, spec, explained[incident], orders)
        agents = tuple(dict.fromkeys([*incident.agents, *analysis.agents]))
        return Account(incident, command, agents, analysis.causes(), analysis.facts, analysis.outlines())

    return list(map(account_of, incidents))
