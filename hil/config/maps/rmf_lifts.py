"""The lifts of an Open-RMF building, as entries of a scenario."""

import cmath
import math
from typing import Any

from pydantic import ValidationError

from hil.config.maps.rmf_alignment import Transform
from hil.config.maps.rmf_file import Building, Lift, LiftDoor
from hil.core.errors import SettingError, suggest
from hil.core.world import Point
from hil.models.lift import LiftSettings

_SILL = 0.5  # metres in front of the door that count as floor, as floors are often drawn short of the car
_OFF_CENTRE = 0.05  # metres by which a door may be moved without a note


def lift_entries(building: Building, transforms: dict[str, Transform], notes: list[str]) -> list[dict[str, Any]]:
    """A note is added to `notes` for each lift that is left out or changed."""
    entries = []
    for name, lift in (building.lifts or {}).items():
        if len(lift.stops) < 2:
            notes.append(f"the lift '{name}' is left out, as its `level_doors` name fewer than two levels")
            continue
        drawn_on = lift.reference_floor_name or building.reference_name
        for level in (drawn_on, *lift.stops):
            if level not in transforms:
                raise SettingError(f"there is no level '{level}'. {suggest(level, transforms)}", "lifts", name)
        door = _door_in_use(name, lift)
        # The door belongs to the nearest side, as in RMF's lift.py.
        if abs(abs(door.x) - lift.width / 2) <= abs(abs(door.y) - lift.depth / 2):
            facing = 0.0 if door.x > 0 else math.pi
            size = (lift.depth, lift.width)
            off_centre = abs(door.y)
        else:
            facing = math.pi / 2 if door.y > 0 else -math.pi / 2
            size = (lift.width, lift.depth)
            off_centre = abs(door.x)
        if off_centre > _OFF_CENTRE:
            notes.append(f"the door of the lift '{name}' is moved by {off_centre:g} m, to the middle of its side")
        entries.append(
            {
                "id": name,
                "kind": "lift",
                "at": transforms[drawn_on](lift.x, lift.y),
                "heading": lift.yaw + facing,
                "size": size,
                "door_width": door.width,
                "floors": list(lift.stops),
                "floor": lift.initial_floor_name if lift.initial_floor_name in lift.stops else None,
            }
        )
        try:
            LiftSettings.model_validate(entries[-1])
        except ValidationError:  # The scenario may still correct the lift's keys, so the lift is not refused here.
            notes.append(
                f"the lift '{name}' is drawn {size[0]:g} by {size[1]:g} m, with a door of {door.width:g} m, "
                "which cannot be simulated. An entry with its id can give another `size` or `door_width`"
            )
    return entries


def footprint(entry: dict[str, Any], sill: float = _SILL) -> list[Point]:
    """The corners of a lift's car and of the sill in front of it."""
    width, depth = entry["size"]
    back = -depth / 2
    front = depth / 2 + sill
    offsets = [
        complex(back, -width / 2),
        complex(front, -width / 2),
        complex(front, width / 2),
        complex(back, width / 2),
    ]
    corners = [complex(*entry["at"]) + offset * cmath.rect(1, entry["heading"]) for offset in offsets]
    return [(corner.real, corner.imag) for corner in corners]


def _door_in_use(name: str, lift: Lift) -> LiftDoor:
    doors = lift.doors or {}
    used = sorted({door for some in lift.stops.values() for door in some})
    for door in used:
        if door not in doors:
            raise SettingError(f"the lift has no door '{door}'. {suggest(door, doors)}", "lifts", name, "level_doors")
    if len(used) > 1:
        problem = f"a lift must use one door on all levels, and this uses {len(used)}."
        raise SettingError(problem, "lifts", name, "level_doors")
    return doors[used[0]]
