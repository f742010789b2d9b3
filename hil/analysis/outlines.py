"""What a check is about, as named lines on a floor, for every display to draw."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hil.analysis.checks import clauses_of
from hil.analysis.conditions.position import ReachesSettings, target_of
from hil.core.arrays import Floats
from hil.core.errors import InputError
from hil.core.geometry.region import Region
from hil.core.scenario import CheckSpec, Scenario

_CIRCLE = np.exp(1j * np.linspace(math.pi / 2, 2.5 * math.pi, 33))


class Outline(NamedTuple):
    name: str
    points: Floats
    """[k, 2]: a line. Its name belongs at the first point."""
    floor: int | None
    """None means every floor."""


def outlines_of(spec: CheckSpec, scenario: Scenario) -> Iterator[Outline]:
    """The regions, the points and the doors that a check names."""
    for kind, settings in clauses_of(spec):
        if kind == "reaches":
            reaches = ReachesSettings.model_validate(settings)
            target = target_of(reaches, scenario)
            yield circle(f"goal {target.name}", complex(*target.area[0]), reaches.tolerance, target.floor)
        elif (region := region_in(settings, scenario)) is not None:
            (left, bottom), (right, top) = region.area
            corners = [((left + right) / 2, top), (right, top), (right, bottom), (left, bottom), (left, top)]
            name = region.name if isinstance(settings["region"], str) else f"region of {spec.name}"
            yield Outline(name, np.array([*corners, corners[0]]), region.floor)
        with contextlib.suppress(InputError):
            for agent in scenario.select(settings.get("agent") or ""):
                yield from doorway_of(scenario.names[agent], scenario)


def region_in(settings: dict[str, Any], scenario: Scenario) -> Region | None:
    region = settings.get("region")
    return None if region is None else Region.named(region, settings.get("floor"), scenario.world)


def doorway_of(agent: str, scenario: Scenario) -> Iterator[Outline]:
    if scenario.entry_of_name(agent).moves:
        return
    for door in (door for door in scenario.world.doorways if door.name == agent):
        yield Outline(agent, np.array(door.between[::-1]), int(scenario.world.floor_at(door.z)))


def circle(name: str, centre: complex, radius: float, floor: int | None) -> Outline:
    points = centre + radius * _CIRCLE
    return Outline(name, np.column_stack([points.real, points.imag]), floor)
