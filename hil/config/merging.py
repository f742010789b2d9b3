"""Merges many entries of one agent each into one entry, if they differ only in what each agent has of its own.

Every entry has its own step, frames and estimates of all others. So n entries cost n² per tick, and one entry of n
agents costs n. Only entries that follow each other are merged. So an agent keeps its name, its number and its random
numbers, and the digest is the same in both forms.
"""

import dataclasses
from collections.abc import Container, Hashable, Sequence

import numpy as np
from pydantic_core import to_json

from hil.core.errors import InputError
from hil.core.scenario import Entry, Part, Scenario
from hil.core.settings import AgentSettings
from hil.models import KINDS
from hil.models.navigation.navigator import TravelSettings
from hil.models.stages import logs_decisions

MOST_UNMERGED = 50  # entries in a row that are alike
_TO = ".."


def merge_alike(entries: Sequence[Entry], settings: Sequence[AgentSettings], separate: Container[str]) -> list[Entry]:
    """The entries whose ids are in `separate` stay as they are."""
    if any(_TO in entry.id for entry in entries):  # A merged entry might get the same id.
        return list(entries)
    runs: list[list[Entry]] = []
    last_likeness = None
    for entry in entries:
        likeness = None if entry.id in separate else _likeness(entry, settings[entry.number])
        # Members that share a starting point would queue for it.
        if likeness is None or likeness != last_likeness or (runs[-1][-1].starts == entry.starts).all():
            runs.append([])
        runs[-1].append(entry)
        last_likeness = likeness
    merged: list[Entry] = []
    for run in runs:
        merged += [_merged(run, settings[run[0].number])] if len(run) > MOST_UNMERGED else run
    return [dataclasses.replace(entry, number=number) for number, entry in enumerate(merged)]


def refuse_other_merging(recorded: Scenario, changed: Scenario) -> None:
    """A recording's frames and states belong to its entries, so a rerun or a resume must have the same ones."""
    merged = [{entry.id for entry in scenario.entries if entry.is_merged} for scenario in (recorded, changed)]
    if recorded.names == changed.names and merged[0] != merged[1]:
        problem = f"this change would merge the entries {min(merged[0] ^ merged[1])} otherwise than the recording does"
        raise InputError(f"{problem}. Start a new run with it instead.")


def _likeness(entry: Entry, settings: AgentSettings) -> Hashable | None:
    """What entries must have in common to be merged. None for an entry that cannot be."""
    own_keys = settings.keys_of_each_agent()
    if not own_keys or entry.names != (entry.id,) or settings.enters == "on_request":
        return None
    if entry.heartbeat_ns is not None:  # The members of an event-driven entry wake each other.
        return None
    if entry.body.settings.get("sight") is not None:  # The members of an entry share what is in their sight.
        return None
    if entry.body.model not in KINDS.values():  # A user's model may read any key of its settings.
        return None
    *others, body = entry.parts
    parts = [
        (part.model, part.settings | {"id": None} if "mind" in part.settings else part.settings) for part in others
    ]
    shared = sorted((key, value) for key, value in body.settings.items() if key not in own_keys)
    return to_json((parts, shared)), own_keys, entry.zones


def _merged(members: list[Entry], settings: AgentSettings) -> Entry:
    first = members[0]
    keys = first.body.settings
    goals = None
    if isinstance(settings, TravelSettings):
        keys = keys | {"log_decisions": logs_decisions(settings.log_decisions, len(members))}
        if isinstance(settings.goal, tuple):
            goals = np.array([member.body.settings["goal"] for member in members], np.float64)
    return dataclasses.replace(
        first,
        id=f"{first.id}{_TO}{members[-1].id}",
        names=tuple(member.id for member in members),
        parts=(*first.parts[:-1], Part(first.body.model, keys)),
        starts=np.concatenate([member.starts for member in members]),
        enters_ns=np.concatenate([member.enters_ns for member in members]),
        goals=goals,
        is_merged=True,
    )
