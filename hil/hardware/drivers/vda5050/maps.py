"""A vehicle's maps: one for each floor, or one for the whole building."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import BeforeValidator, Field

from hil.core.errors import SettingError
from hil.core.messages import Z
from hil.core.scenario import Entry
from hil.core.settings import Coordinate, Number, Settings
from hil.core.world import World
from hil.hardware.localization.placement import Placement, compose, invert
from hil.hardware.readings import Pose

_SAME_ORIGIN = (0.0, 0.0, 0.0)


class MapSettings(Settings):
    id: Annotated[str, Field(min_length=1, max_length=500)]
    frame: tuple[Coordinate, Coordinate, Number] | None = None
    """The x, y and heading of the map's origin in the world. None means the device's `frame`."""


def _id_alone(value: object) -> object:
    return value if isinstance(value, dict | MapSettings) else {"id": value}


MapOrId = Annotated[MapSettings, BeforeValidator(_id_alone, json_schema_input_type=MapSettings | str)]


@dataclass(frozen=True)
class Map:
    """The host converts between the world and the device's own coordinates. This converts between those and the map."""

    id: str
    floor: str | None = None
    """None for a map of all floors."""
    origin: Placement = _SAME_ORIGIN
    """In the device's own coordinates."""

    def to_device(self, pose: Pose) -> Pose:
        return _moved(pose, self.origin)

    def from_device(self, pose: Pose) -> Pose:
        return _moved(pose, invert(self.origin))


class Maps:
    def __init__(self, map_id: str, by_floor: Mapping[str, MapSettings], device_frame: Placement) -> None:
        """`map_id` counts if `by_floor` is empty."""
        maps = [
            Map(each.id, floor, _SAME_ORIGIN if each.frame is None else compose(invert(device_frame), each.frame))
            for floor, each in by_floor.items()
        ]
        self.by_id = {each.id: each for each in maps or [Map(map_id)]}
        self.first = next(iter(self.by_id.values()))

    def of_floor(self, floor: str | None) -> Map | None:
        return next((each for each in self.by_id.values() if each.floor in (None, floor)), None)

    def of_start(self, entry: Entry, world: World) -> Map:
        floor = world.floor_beneath(entry.starts[0, Z]).name
        return self._require(floor, f"'{entry.id}' starts")

    def check_scenario(self, entry: Entry, world: World) -> None:
        for each in self.by_id.values():
            world.floor(each.floor, "maps")
        self.of_start(entry, world)
        if (goal_floor := entry.body.settings.get("goal_floor")) is not None:
            self._require(goal_floor, f"the goal of '{entry.id}' is")

    def describe(self) -> str:
        if self.first.floor is None:
            return f"`map_id` is {self.first.id!r}"
        return f"`maps` are {', '.join(map(repr, self.by_id))}"

    def _require(self, floor: str, what: str) -> Map:
        if (found := self.of_floor(floor)) is None:
            raise SettingError(f"{what} on the floor '{floor}', which has no map. Add it to `maps`.", "maps")
        return found


def _moved(pose: Pose, by: Placement) -> Pose:
    if by == _SAME_ORIGIN:
        return pose
    x, y, heading = compose(by, (pose.x, pose.y, pose.heading or 0.0))
    velocity = pose.velocity and compose((0.0, 0.0, by[2]), (*pose.velocity, 0.0))[:2]
    return replace(pose, x=x, y=y, heading=None if pose.heading is None else heading, velocity=velocity)
