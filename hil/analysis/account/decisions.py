"""The decisions that were in force when an incident began, and how the time before a time limit was spent."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from hil.analysis.account.facts import Fact, joined_with_and
from hil.analysis.account.incident import Incident
from hil.analysis.decision_text import describe_decision
from hil.core.scenario import Scenario
from hil.record.reader import LoggedDecision

_MOST_STAGES = 50  # of one mind, in case it keeps making up new names
_MOST_SHOWN = 10
_MOST_SHARES = 3
_LEAST_SHARE = 0.1  # of a time limit, from which something counts as having used it up
# How a robot drives under each limit to its speed. Any other limit is an agent.
_UNDER_A_LIMIT = {
    "top speed": "at its top speed",
    "turn": "turning",
    "goal": "at its goal",
    "wall": "slowed by walls",
    "lift": "waiting for or in a lift",
    "no goal": "without a goal",
    "no route": "without a route",
    "drive": "not moving as it was told",
    "mind": "driven by its own mind",
    "stale pose": "stopped by a stale pose",
    "silent sensor": "stopped by a silent sensor",
}


class Decisions:
    def __init__(self, incident: Incident, scenario: Scenario) -> None:
        self._incident = incident
        self._scenario = scenario
        self._latest = defaultdict[str, dict[str, LoggedDecision]](dict)
        self._spent = defaultdict[str, Counter[str]](Counter)
        """By agent, for how many seconds each thing limited its speed, without the latest decision."""

    def add(self, decision: LoggedDecision) -> None:
        """Add the next one. A repeat keeps the time of the first."""
        if decision.t > self._incident.began:
            return
        stages = self._latest[decision.agent]
        last = stages.get(decision.stage)
        if last is not None and last.details == decision.details:
            return
        if last is not None:
            self._spent[decision.agent].update(self._time_spent(last, decision.t))
            del stages[decision.stage]
        stages[decision.stage] = decision
        if len(stages) > _MOST_STAGES:
            del stages[next(iter(stages))]

    def details(self, agent: str, stage: str) -> dict[str, Any]:
        decision = self._latest[agent].get(stage)
        return {} if decision is None else decision.details

    def others_named_by(self, agent: str) -> list[str]:
        """The agents that hold this one up, or that it waits for."""
        progress, ride = self.details(agent, "progress"), self.details(agent, "ride")
        names = [progress.get("by"), progress.get("to"), ride.get("lift"), *self._shares(agent)]
        for shaft in (shaft for shaft in self._scenario.world.shafts if shaft.name == agent):
            names += [door for door in shaft.doors.values() if self.details(door, "leaves").get("state") == "jammed"]
            names += self.details(agent, "serving").get("callers", ())
        known = (name for name in names if isinstance(name, str) and name in self._scenario.numbers)
        return list(dict.fromkeys(known))

    def facts(self, agent: str) -> Iterator[Fact]:
        for decision in list(self._latest[agent].values())[-_MOST_SHOWN:]:
            text = describe_decision(decision.stage, decision.details)
            yield Fact(agent, f"decided at {decision.t:.2f} s: {text}")

    def causes(self, agent: str) -> Iterator[Fact]:
        stages = self._latest[agent]
        for decision in stages.values():
            if predicate := _trouble(decision):
                yield Fact(agent, f"{predicate} since {decision.t:.2f} s", is_a_cause=True)
        if shares := self._shares(agent):
            times = [f"{seconds:.1f} s {_under(limit)}" for limit, seconds in shares.items()]
            yield Fact(agent, f"spent {joined_with_and(times)}", is_a_cause=True)

    def speed_of(self, agent: str) -> str | None:
        """Describes the agent's speed, in words that can follow its name."""
        last = self._latest[agent].get("speed")
        if last is None or (limit := _limit_in(last)) is None:
            return None
        return f"was {_under(limit)}"

    def _shares(self, agent: str) -> dict[str, float]:
        incident = self._incident
        if incident.since is None or (last := self._latest[agent].get("speed")) is None:
            return {}
        spent = self._spent[agent] + self._time_spent(last, incident.began)
        least = _LEAST_SHARE * (incident.began - incident.since)
        return {limit: seconds for limit, seconds in spent.most_common(_MOST_SHARES) if seconds > least}

    def _time_spent(self, decision: LoggedDecision, until: float) -> Counter[Any]:
        since = self._incident.since
        if since is None or (limit := _limit_in(decision)) is None:
            return Counter()
        return +Counter({limit: until - max(decision.t, since)})


def _under(limit: str) -> str:
    return _UNDER_A_LIMIT.get(limit, f"slowed by {limit}")


def _limit_in(decision: LoggedDecision) -> str | None:
    """The agent that limits a robot's speed, or else the word for what does."""
    limit = decision.details.get("by") or decision.details.get("limit")
    return limit if decision.stage == "speed" and isinstance(limit, str) else None


def _trouble(decision: LoggedDecision) -> str | None:
    match decision.stage, decision.details:
        case "progress", {"state": "held up", "by": by}:
            return f"had been held up by {by}"
        case "progress", {"state": "giving way", "to": to}:
            return f"had been giving way to {to}"
        case "route", {"state": "none"}:
            return "had found no route to its goal"
        case "speed", {"limit": "stale pose" | "silent sensor" | "mind" as limit}:
            return f"had been {_under(limit)}"
        case "ride", {"state": "waiting", "lift": lift}:
            return f"had been waiting for {lift}"
        case "serving", {"callers": [str(caller)]}:
            return f"had been kept for {caller}"
        case "leaves", {"state": "jammed"}:
            return "had been jammed"
        case "car", {"state": "waiting for its doors"}:
            return "had been waiting for its doors to shut"
    return None
