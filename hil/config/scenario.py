"""Reads a scenario file into the resolved scenario. Every error that can be found before a run is reported here."""

import dataclasses
import difflib
import inspect
import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from hil.config.checks import resolve_checks
from hil.config.document import Document
from hil.config.doors_and_lifts import install, with_fixtures
from hil.config.faults import resolve_faults
from hil.config.gltf_models import check_models
from hil.config.merging import merge_alike
from hil.config.placement import Placer, is_tangible
from hil.config.world import WorldSection, build_world
from hil.core.agent import Agent, Mind, parameters_of
from hil.core.arrays import Floats, Ints
from hil.core.errors import InputError, SettingError, suggest
from hil.core.faults import FAULTS_BETWEEN_ENTRIES
from hil.core.geometry.terrain import Terrain
from hil.core.messages import DOOR, ENTER
from hil.core.model import Model, build_models
from hil.core.scenario import PERSON, Entry, Latency, Part, Scenario
from hil.core.settings import (
    MOST_AGENTS,
    AgentSettings,
    BodySettings,
    Duration,
    LocalFile,
    Name,
    Period,
    Settings,
    Whole,
)
from hil.core.stability import instabilities
from hil.core.time import NEVER, SECOND, to_ns
from hil.core.user_code.classes import load_class, reference_to
from hil.core.user_code.failures import blaming_user_code
from hil.core.user_code.project import Project
from hil.core.world import World, Zone
from hil.models import KINDS
from hil.models.lift import LIFT
from hil.models.navigation.navigator import TravelSettings
from hil.models.robot.reporting import Reporting
from hil.models.robot.settings import RobotSettings
from hil.models.sensors import sensor_reference
from hil.models.sensors.base import Sensor, SensorSettings, stored_keys

_SIGHT_MARGIN = 1.0  # metres, because a body's edge comes into sight before its centre
_LARGEST_FILTERED_ENTRY = 10  # agents. A larger entry is in most zones anyway, and may need several hosts.


class LatencySection(Settings):
    between: tuple[Name, Name]
    delay: Duration


class ScenarioFile(Settings):
    name: str | None = None
    seed: Annotated[Whole, Field(ge=0, lt=2**63)] = 1
    duration: Period
    end_early: bool = False
    world: WorldSection
    agents: Annotated[list[dict[str, Any]], Field(min_length=1)]
    latency: list[LatencySection] = Field(default_factory=list)
    faults: list[dict[str, Any]] = Field(default_factory=list)
    checks: list[dict[str, Any]] = Field(default_factory=list)
    models: dict[Name, LocalFile] = Field(default_factory=dict)


@dataclass(frozen=True)
class _Draft:
    """An entry as it is written, before it has its number and its starting positions."""

    model: type[Model[Any, Any]]
    settings: AgentSettings
    parts: tuple[Part, ...]
    hears: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        from_data = self.settings.agents_from_data()
        return self.settings.names() if from_data is None else from_data[0]


def load_scenario(path: str | Path, assignments: Iterable[str] = ()) -> Scenario:
    """`assignments` are `PATH=VALUE`. Modules that the scenario names are first looked for beside its file."""
    document = Document(path, assignments=assignments)
    with Project(document.folder).running():
        return resolve_scenario(document)


def resolve_scenario(document: Document, separate: Collection[str] = ()) -> Scenario:
    """The scenario's project must be running. The entries named in `separate` are not merged with others."""
    file = document.parse(ScenarioFile, document.data)
    with document.at("world"):
        built = build_world(file.world)
    try:
        return _populate(document, file, built.world, built.fixtures, list(built.notes), separate)
    except InputError as error:  # What was assumed about the map may be the cause.
        raise InputError("\n".join([str(error), *(f"note: {note}" for note in built.notes)])) from None


def _populate(
    document: Document,
    file: ScenarioFile,
    world: World,
    fixtures: list[dict[str, Any]],
    warnings: list[str],
    separate: Collection[str],
) -> Scenario:
    drafts = [_draft(document, index, data, world) for index, data in enumerate(with_fixtures(file.agents, fixtures))]
    for index, draft in enumerate(drafts):  # A lift appends its landing doors, and this loop then installs them too.
        with document.at("agents", index):
            world, landing_doors = install(draft.settings, world)
        if landing_doors:
            drafts.append(_draft(document, len(drafts), landing_doors, world))
    _refuse_name_clashes(document, drafts)
    entries = _entries(document, drafts, world, file.seed, warnings)
    if not _has_faults_between_entries(file):
        named = {*separate, *file.models, *(name for section in file.latency for name in section.between)}
        entries = tuple(merge_alike(entries, [draft.settings for draft in drafts], named))
    scenario = Scenario(
        name=file.name or document.path.stem,
        seed=file.seed,
        duration_ns=to_ns(file.duration),
        world=world,
        entries=entries,
        latencies=_latencies(document, file.latency, entries),
        end_early=file.end_early,
        models=file.models,
    )
    with document.at("models"):
        warnings += check_models(scenario)
    terrain = Terrain(world)
    validated = []
    indices = {draft.settings.id: index for index, draft in enumerate(drafts)}
    for entry in entries:
        index = indices[entry.body.settings["id"]]
        try:
            with blaming_user_code(InputError):
                models = build_models(entry, scenario, terrain)
                for model in models:
                    model.validate()
                    warnings += [*model.notes(), *instabilities(entry, model.rates())]
        except InputError as error:
            culprit = error.agent if isinstance(error, SettingError) else None
            with document.at("agents", indices.get(culprit or "", index)):
                raise
        sight = _moving_sight(entry, drafts[index].settings, models, world)
        validated.append(dataclasses.replace(entry, sight=sight))
    scenario = dataclasses.replace(
        scenario,
        entries=tuple(validated),
        faults=resolve_faults(document, file.faults, scenario),
        warnings=tuple(warnings),
    )
    return dataclasses.replace(scenario, checks=resolve_checks(document, file.checks, scenario))


def _has_faults_between_entries(file: ScenarioFile) -> bool:
    """These do not act on the messages within an entry."""
    return any(kind in FAULTS_BETWEEN_ENTRIES for item in file.faults for kind in item)


def _kind_of(document: Document, index: int, data: dict[str, Any]) -> str:
    if "kind" not in data:
        misspelt = difflib.get_close_matches("kind", data.keys() - AgentSettings.model_fields.keys(), n=1)
        if misspelt:
            raise document.error(f"unknown key '{misspelt[0]}'. Did you mean 'kind'?", "agents", index, misspelt[0])
        raise document.error(f"the key 'kind' is missing. {suggest('', KINDS)}", "agents", index)
    kind = str(data["kind"])
    if kind not in KINDS and ":" not in kind:
        raise document.error(f"there is no kind '{kind}'. {suggest(kind, KINDS)}", "agents", index, "kind")
    return kind


def _draft(document: Document, index: int, data: dict[str, Any], world: World) -> _Draft:
    kind = _kind_of(document, index, data)
    reference = KINDS.get(kind, kind)
    with document.at("agents", index, "kind"):
        model = load_class(reference, Model)  # type: ignore[type-abstract]
    with document.at("agents", index):
        data = _with_places_located(data, world)
    settings = document.parse(model.Settings, data, "agents", index)
    shortest, longest = model.period_bounds
    if not shortest <= settings.period <= longest:
        problem = (
            f"the period of a {model.kind} must lie between {shortest:g} and {longest:g} s, not {settings.period:g} s."
        )
        raise document.error(f"{problem} A number without a unit is seconds.", "agents", index, "period")
    if isinstance(settings, BodySettings) and settings.footprint and model.kind == PERSON:
        raise document.error("a person is a disc. Give a `radius` instead.", "agents", index, "footprint")
    parts = [Part(reference, settings.model_dump(mode="json", exclude_unset=True))]
    hears = [*model.hears, *settings.hears]
    if isinstance(settings, TravelSettings):
        hears += [DOOR, LIFT] if len(world.floors) > 1 and settings.may_change_floor() else [DOOR]
    if settings.enters == "on_request":
        hears.append(ENTER)
    if isinstance(settings, RobotSettings) and settings.reports_to is not None:
        parts.insert(0, Part(reference_to(Reporting), {}))
        hears += Reporting.hears
    if settings.mind is not None:
        with document.at("agents", index, "mind"):
            agent = load_class(settings.mind, Agent)  # type: ignore[type-abstract]
        document.parse(parameters_of(agent), settings.params, "agents", index, "params")
        mind = settings.model_dump(mode="json", include={"id", "kind", "mind", "params"})
        parts.insert(0, Part(reference_to(Mind), mind))
        hears += [agent.hears] if isinstance(agent.hears, str) else agent.hears
    for number, keys in reversed(list(enumerate(settings.sensors))):
        with document.at("agents", index, "sensors", number, "type"):
            reference = sensor_reference(str(keys.get("type")))
            sensor = load_class(reference, Sensor)  # type: ignore[type-abstract]
            if inspect.isabstract(sensor):
                raise InputError(f"{sensor.__name__} has no method measure(self, state, settings, row, step).")
            if not issubclass(sensor.Settings, SensorSettings):
                raise InputError(f"{sensor.__name__}.Settings must derive from hil.SensorSettings.")
        sensor_settings = document.parse(sensor.Settings, keys, "agents", index, "sensors", number)
        parts.insert(0, Part(reference, stored_keys(sensor_settings)))
        hears += sensor.hears
    return _Draft(model, settings, tuple(parts), tuple(dict.fromkeys(hears)))


def _with_places_located(data: dict[str, Any], world: World) -> dict[str, Any]:
    """Replace each named place with its point and its floor, which is the form that models expect."""
    for key, floor_key in (("at", "floor"), ("goal", "goal_floor")):
        place = data.get(key)
        is_random_goal = key == "goal" and place == "random"
        if world.places and isinstance(place, str | int | float) and not is_random_goal:
            floor = data.get(floor_key)
            point, floor = world.locate(str(place), None if floor is None else str(floor), key)
            data = data | {key: point, floor_key: floor}
    return data


def _refuse_name_clashes(document: Document, drafts: list[_Draft]) -> None:
    taken: set[str] = set()
    total = 0
    for index, draft in enumerate(drafts):
        total += draft.settings.count or 1
        if total > MOST_AGENTS:
            raise document.error(f"a scenario can have at most {MOST_AGENTS:,} agents.", "agents", index, "count")
        names = {draft.settings.id, *draft.names}
        if clashes := names & taken:
            raise document.error(f"duplicate id '{min(clashes)}'. Give each agent its own.", "agents", index, "id")
        taken |= names


def _entries(document: Document, drafts: list[_Draft], world: World, seed: int, notes: list[str]) -> tuple[Entry, ...]:
    bodies = {index: draft.settings for index, draft in enumerate(drafts) if is_tangible(draft.settings)}
    placer = Placer(world, seed, max((body.body_shape().radius for body in bodies.values()), default=0.0))
    starts = {}
    for index, draft in sorted(enumerate(drafts), key=lambda item: item[1].settings.area is not None):
        with document.at("agents", index):
            from_data = draft.settings.agents_from_data()
            if from_data is None:
                starts[index] = placer.place(draft.settings, draft.names)
            else:
                starts[index] = from_data[1] + [0.0, 0.0, placer.height_of(draft.settings), 0.0]
    notes += placer.notes
    moving_kinds = tuple(dict.fromkeys(drafts[index].model.kind for index in bodies))
    entries: list[Entry] = []
    for index, draft in enumerate(drafts):
        settings = draft.settings
        body = bodies.get(index)
        names = draft.names
        with document.at("agents", index):
            entry = Entry(
                id=settings.id,
                kind=draft.model.kind,
                number=index,
                first=entries[-1].agents.stop if entries else 0,
                names=names,
                parts=draft.parts,
                period_ns=to_ns(settings.period),
                period_bounds_ns=(to_ns(draft.model.period_bounds[0]), to_ns(draft.model.period_bounds[1])),
                heartbeat_ns=None if settings.heartbeat is None else to_ns(settings.heartbeat),
                starts=starts[index],
                enters_ns=entry_times(settings, len(names)),
                stays_ns=None if settings.stays is None else to_ns(settings.stays),
                moves=isinstance(settings, BodySettings),
                radius=body.body_shape().radius if body else 0.0,
                footprint=body.body_shape().footprint if body else (),
                height=body.height if body else 0.0,
                perceives=_perceived_kinds(settings, moving_kinds),
                zones=_zones_in_sight(settings, starts[index], world),
                hears=draft.hears,
                json_state=settings.json_state,
                estimator=settings.estimator,
                model_estimator=draft.model.estimator,
                makes_plans=draft.model.makes_plans,
            )
        entries.append(entry)
    return tuple(entries)


def entry_times(settings: AgentSettings, count: int) -> Ints:
    if settings.enters == "on_request":
        return np.full(count, NEVER)
    from_data = settings.agents_from_data()
    turns = np.arange(count) // settings.start_together()
    seconds = settings.enters + (settings.every * turns if from_data is None else from_data[2])
    return np.rint(seconds * SECOND).astype(np.int64)


def _perceived_kinds(settings: AgentSettings, moving_kinds: tuple[str, ...]) -> tuple[str, ...]:
    for kind in settings.perceives or ():
        if kind not in moving_kinds and kind not in KINDS:
            raise SettingError(f"there is no kind '{kind}'. {suggest(kind, moving_kinds)}", "perceives")
    if settings.perceives is None:
        return moving_kinds
    return tuple(kind for kind in moving_kinds if kind in settings.perceives)


def _zones_in_sight(settings: AgentSettings, starts: Floats, world: World) -> tuple[int, ...]:
    if settings.zones is not None:
        for zone in settings.zones:
            if zone not in world.zone_names:
                raise SettingError(f"there is no zone '{zone}'. {suggest(zone, world.zone_names)}", "zones")
        return tuple(sorted({world.zone_names.index(zone) for zone in settings.zones}))
    fixed_range = settings.fixed_range()
    sight = math.inf if fixed_range is None else fixed_range + _SIGHT_MARGIN
    floors = range(len(world.floors)) if settings.may_change_floor() else world.floor_at(starts[:, 2])

    def is_in_sight(zone: Zone) -> bool:
        if zone.floor is not None:
            return zone.floor in floors
        return bool(np.hypot(*(np.clip(starts[:, :2], *zone.area) - starts[:, :2]).T).min() <= sight)

    return (0, *(number for number, zone in enumerate(world.zones, start=1) if is_in_sight(zone)))


def _moving_sight(entry: Entry, settings: AgentSettings, models: list[Model[Any, Any]], world: World) -> float | None:
    """The key `sight` stands in for the models that set no limit. It never takes anything from those that do."""
    if not (isinstance(settings, BodySettings) and world.zones):
        return None
    ranges = [model.range_of_sight for model in models]
    if settings.sight is not None:
        return max([settings.sight, *filter(math.isfinite, ranges)])
    is_woken_by_anybody = entry.heartbeat_ns is not None
    if is_woken_by_anybody or math.inf in ranges or len(entry.names) > _LARGEST_FILTERED_ENTRY:
        return None
    return max(ranges)


def _latencies(document: Document, sections: list[LatencySection], entries: tuple[Entry, ...]) -> tuple[Latency, ...]:
    numbers = {entry.id: entry.number for entry in entries}
    latencies = []
    for index, section in enumerate(sections):
        for name in section.between:
            if name not in numbers:
                written = [each for entry in entries for each in (entry.names if entry.is_merged else [entry.id])]
                problem = f"there is no entry '{name}'. {suggest(name, written)}"
                raise document.error(problem, "latency", index, "between")
        first, second = section.between
        latencies.append(Latency((numbers[first], numbers[second]), to_ns(section.delay)))
    return tuple(latencies)
