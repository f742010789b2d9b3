"""Makes a failing scenario smaller while the same check still fails: less time, fewer agents, fewer faults."""

import itertools
import json
import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any

from hil.analysis.checks import build_check
from hil.analysis.checks.always import Always
from hil.analysis.result import CheckResult
from hil.config.gltf_models import agent_names
from hil.config.scenario_source import ScenarioSource
from hil.core.errors import InputError
from hil.core.scenario import Entry, Scenario
from hil.core.time import NEVER, to_ns, to_seconds
from hil.sweeps.runner import Runs
from hil.sweeps.worker_process import Outcome

MOST_RUNS = 200
_AFTERMATH = 0.5  # seconds that a shrunk scenario goes on after its failure

Data = dict[str, Any]
Candidates = Iterator[tuple[str, Data]]
"""Each change of the scenario's data, with a description that identifies it."""


@dataclass(frozen=True)
class Failure:
    source: ScenarioSource
    check: CheckResult

    @property
    def data(self) -> Data:
        data: Data = json.loads(self.source.text)
        return data


def shrink(failure: Failure, runs: Runs, batch: int, keep: Collection[str], on_run: Callable[[], None]) -> Failure:
    """`keep` are the entries that the bench needs. The result does not depend on how many processes make the runs."""
    tried: set[str] = set()
    made = 0
    while made < MOST_RUNS:
        untried = ((name, data) for name, data in _candidates(failure, keep) if name not in tried)
        changes = list(itertools.islice(_loaded(untried, failure.source), batch))
        if not changes:
            break
        outcomes = runs.in_order([source for _, source in changes], lambda source: source)
        made += len(outcomes)
        for _ in outcomes:
            on_run()
        smaller = None
        for (name, source), outcome in zip(changes, outcomes, strict=True):
            check = _same_failure(outcome, failure.check)
            if check is None or smaller is None:  # Another change that works is tried again on the smaller scenario.
                tried.add(name)
            if check is not None and smaller is None:
                smaller = Failure(source, check)
        failure = smaller or failure
    return failure


def _loaded(candidates: Candidates, source: ScenarioSource) -> Iterator[tuple[str, ScenarioSource]]:
    """Leaves out what the loader refuses, such as the removal of an agent that the check names."""
    for name, data in candidates:
        if "models" in data:
            data = data | {"models": _models_left(data, source.scenario)}
        try:
            yield name, ScenarioSource.load(source.path, (), json.dumps(data, ensure_ascii=False), source.project)
        except InputError:
            continue


def _models_left(data: Data, scenario: Scenario) -> Data:
    """A glTF model of an entry or a kind that has been removed would be refused."""
    left = {str(agent.get(key)) for agent in data["agents"] for key in ("id", "kind")}
    left |= {entry.kind for entry in scenario.entries if entry.id in left}
    gone = {*agent_names(scenario)} - left
    return {name: file for name, file in data["models"].items() if name not in gone}


def _same_failure(outcome: Outcome, failed: CheckResult) -> CheckResult | None:
    """A check that has lost its margin fails for another reason, such as that it had nothing to judge."""
    same = (each for each in outcome.failed if each.name == failed.name)
    return next((each for each in same if (each.margin is None) == (failed.margin is None)), None)


def _candidates(failure: Failure, keep: Collection[str]) -> Candidates:
    """The changes that promise most come first."""
    scenario = failure.source.unmerged_scenario()
    data = failure.data
    names = [spec.name for spec in scenario.checks]
    is_momentary = True
    if failure.check.name in names:
        index = names.index(failure.check.name)
        with failure.source.project.running():
            is_momentary = isinstance(build_check(scenario.checks[index], scenario), Always)
        [(kind, keys)] = data["checks"][index].items()
        data["checks"] = [{kind: {"name": names[index], **keys} if "#" in names[index] else keys}]
    else:
        data["checks"] = []
    if not is_momentary:  # The other checks can decide when the run ends, and where a figure's trip does.
        data = failure.data
    elif len(data["checks"]) < len(names):
        yield "checks", data
    if is_momentary and failure.check.t is not None:
        yield from _shorter(failure, data, failure.check.t + _AFTERMATH)

    # Without a door or a dispatcher, a robot would fail to arrive for another reason than the one that was found.
    written = scenario.entries[: len(data["agents"])]
    spare = [e for e in written if e.id not in keep and (is_momentary or (e.moves and len(e.parts) == 1))]
    involved = {scenario.entry_of_name(name).id for name in failure.check.agents if name in scenario.numbers}
    for entries in _parts([entry.id for entry in spare if entry.id not in involved]):
        yield f"without {entries}", _without(data, entries)
    for faults in _parts(data.get("faults") or []):
        yield f"without {faults}", data | {"faults": [fault for fault in data["faults"] if fault not in faults]}
    for entry in spare:
        yield from _fewer(data, entry, failure.check.agents)
    if is_momentary:
        for share in (0.5, 0.75, 0.9):
            yield from _shorter(failure, data, share * to_seconds(scenario.duration_ns))


def _parts(items: list[Any]) -> Iterator[list[Any]]:
    """All of the items, then their halves, their quarters, and so on down to single items."""
    size = len(items)
    while size:
        yield from (items[first : first + size] for first in range(0, len(items), size))
        size = math.ceil(size / 2) if size > 1 else 0


def _shorter(failure: Failure, data: Data, seconds: float) -> Candidates:
    scenario = failure.source.scenario
    seconds = math.ceil(10 * seconds) / 10
    if to_ns(seconds) < scenario.duration_ns:
        faults = zip(data.get("faults") or [], scenario.faults, strict=True)
        in_time = [written for written, fault in faults if fault.start_ns < to_ns(seconds)]
        yield f"{seconds} s", data | {"duration": f"{seconds:g}s", "faults": in_time}


def _without(data: Data, entries: list[str]) -> Data:
    agents = [agent for agent in data["agents"] if str(agent.get("id")) not in entries]
    latency = [each for each in data.get("latency") or [] if not set(map(str, each["between"])) & set(entries)]
    return data | {"agents": agents, "latency": latency}


def _fewer(data: Data, entry: Entry, involved: tuple[str, ...]) -> Candidates:
    keys = data["agents"][entry.number]
    count = len(entry.names)
    if keys.get("count") is None or count == 1:
        return

    def replaced_by(*others: Data) -> Data:
        return data | {"agents": [*data["agents"][: entry.number], *others, *data["agents"][entry.number + 1 :]]}

    members = [entry.names.index(name) for name in involved if name in entry.names]
    if members and NEVER not in entry.enters_ns:
        yield f"only {involved} of {entry.id}", replaced_by(*(_alone(keys, entry, member) for member in members))
    for fewer in sorted({1, max(members, default=0) + 1, count // 2, 3 * count // 4, count - 1} - {count}):
        yield f"{fewer} of {entry.id}", replaced_by(keys | {"count": fewer})


def _alone(keys: Data, entry: Entry, member: int) -> Data:
    """An entry for one member. Its random numbers follow from its name, so it behaves as it did in the crowd."""
    shared = {key: value for key, value in keys.items() if key not in ("count", "area", "every", "group_size")}
    alone = shared | {"id": entry.names[member], "at": entry.starts[member, :2].round(4).tolist()}
    return alone | {"enters": to_seconds(int(entry.enters_ns[member]))} if entry.enters_ns[member] else alone
