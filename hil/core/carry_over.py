"""Carries the agents' states from one scenario into a changed one.

Values that a model reads from its settings at the start, such as a goal or a random speed, stay in its state. So each
model is started with the old settings and with the new ones, and the fields that differ between the two are replaced.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from hil.core.arrays import take
from hil.core.checkpoint import SavedPopulation, part_names
from hil.core.engine import Engine
from hil.core.errors import InputError
from hil.core.geometry.terrain import Terrain
from hil.core.model import build_models
from hil.core.random import Random, agent_keys
from hil.core.scenario import Entry, Scenario
from hil.core.step import Members
from hil.core.time import NEVER, next_multiple

Comparison = Callable[[Any, Any], bool]

_PLACEMENT = ("at", "area", "heading", "floor")


def carry_over(
    checkpoint: list[SavedPopulation], old: Scenario, new: Scenario, t_ns: int, is_same: Comparison
) -> list[SavedPopulation]:
    """Agents that the checkpoint lacks, because no host of the old run stepped them, start at `t_ns`."""
    old_doors = [doorway.name for doorway in old.world.doorways]
    new_doors = [doorway.name for doorway in new.world.doorways]
    if old.names != new.names or old_doors != new_doors or old.world.zone_names != new.world.zone_names:
        raise InputError("a resumed run must have the same agents, doors and zones as the recording.")
    if t_ns and not is_same(_geometry(old), _geometry(new)):
        raise InputError(
            "the checks judge the whole run from 0, so a resume cannot change the walls, the doorways, the bounds "
            "or the size of a body. Start a new run instead."
        )
    engine = Engine(new, [])
    old_terrain = Terrain(old.world)
    checkpoint = [saved for saved in checkpoint if len(saved.agents)]
    for saved in checkpoint:
        old_entry = old.entry_of(saved.agents[0])
        new_entry = new.entry_of(saved.agents[0])
        _refuse_new_placement(saved, old_entry, new_entry)
        if old_entry.is_real_body and not new_entry.real:
            _retire_undetected_members(saved, old_entry)
        if _basis_of_states(old_entry, old) != _basis_of_states(new_entry, new):
            before = _initial_states(saved.members, old_entry, old, old_terrain, t_ns)
            saved.members.keys = agent_keys(new.seed, (new.names[agent] for agent in saved.members.agents))
            saved.states = {
                name: _merged(saved.states[name], before[name], after, is_same) if name in before else after
                for name, after in _initial_states(saved.members, new_entry, new, engine.terrain, t_ns).items()
            }
        saved.enters_ns = np.where(old_entry.enters_ns == new_entry.enters_ns, saved.enters_ns, new_entry.enters_ns)
        if old_entry.period_ns != new_entry.period_ns:
            saved.period_ns = new_entry.period_ns
            saved.next_ns = NEVER if saved.next_ns == NEVER else next_multiple(t_ns, new_entry.period_ns)
    known = np.concatenate([np.empty(0, np.int64), *(saved.agents for saved in checkpoint)])
    for entry in new.entries:
        absent = np.setdiff1d(entry.agents, known)
        if len(absent):
            checkpoint.append(engine.new_population(absent).save(t_ns))
    for saved in checkpoint:
        saved.next_ns = max(saved.next_ns, next_multiple(t_ns, saved.period_ns))
    return checkpoint


def _basis_of_states(entry: Entry, scenario: Scenario) -> tuple[Any, ...]:
    goals = None if entry.goals is None else entry.goals.tolist()
    return entry.parts, goals, scenario.seed, scenario.sends_plans[entry.number]


def _geometry(scenario: Scenario) -> tuple[Any, ...]:
    world = scenario.world
    doorways = [(*doorway.between[0], *doorway.between[1], doorway.z) for doorway in world.doorways]
    footprints = (entry.footprint for entry in scenario.entries)
    shapes = (world.bounds, world.walls, doorways, scenario.radii, scenario.heights, *footprints)
    return tuple(np.array(shape, np.float64).ravel() for shape in shapes)


def _refuse_new_placement(saved: SavedPopulation, old_entry: Entry, new_entry: Entry) -> None:
    if new_entry.is_merged and "at" in new_entry.body.settings:
        for agent in saved.members.agents - new_entry.first:
            if (old_entry.starts[agent] != new_entry.starts[agent]).any():
                name = new_entry.names[agent]
                raise InputError(f"'{name}' has already started at the time of the resume, so it cannot be moved.")
    for key in _PLACEMENT:
        if len(saved.members) and old_entry.body.settings.get(key) != new_entry.body.settings.get(key):
            raise InputError(
                f"'{new_entry.id}' has already started at the time of the resume, so its `{key}` cannot be changed."
            )


def _retire_undetected_members(saved: SavedPopulation, entry: Entry) -> None:
    """The entry of a presence sensor has spare members, for which the sensor has detected no person."""
    if entry.names == (entry.id,):
        return
    members = saved.members
    seen, _, stale = saved.knowledge.tracks.estimate(saved.last_ns or 0, "hold", members.agents)
    stays = np.isin(members.agents, seen[~stale])
    saved.retired |= dict(zip(members.agents[~stays].tolist(), members.hashes[~stays].tolist(), strict=True))
    saved.members = take(members, np.flatnonzero(stays))
    saved.states = {name: take(state, np.flatnonzero(stays)) for name, state in saved.states.items()}


def _initial_states(members: Members, entry: Entry, scenario: Scenario, terrain: Terrain, t_ns: int) -> dict[str, Any]:
    models = zip(part_names(entry), build_models(entry, scenario, terrain), strict=True)
    return {name: model.start(members.motion.copy(), Random(members.keys, t_ns)) for name, model in models}


def _merged(state: Any, before: Any, after: Any, is_same: Comparison) -> Any:
    if not dataclasses.is_dataclass(state) or type(before) is not type(after):
        return state if is_same(before, after) else after
    for field in dataclasses.fields(state):
        values = (getattr(each, field.name) for each in (state, before, after))
        object.__setattr__(state, field.name, _merged(*values, is_same))  # type: ignore[call-arg]
    return state
