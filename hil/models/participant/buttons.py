"""The buttons that a participant can press: those of doors that open on request, and those of lifts."""

from dataclasses import dataclass

import numpy as np

from hil.core.arrays import Floats
from hil.core.geometry.segments import at_height, offsets_to
from hil.core.geometry.terrain import Terrain
from hil.core.messages import Z
from hil.core.settings import BodySettings
from hil.core.step import Step
from hil.models.door import DOOR_REQUEST
from hil.models.lift import LIFT, LIFT_REQUEST

_REACH = 2.0  # metres from the doorway
_REPEAT = 1.0  # seconds between calls to a lift


@dataclass
class Pressed:
    door: str | None = None
    trip: tuple[str, str] | None = None
    """The lift, and the floor to which the person wants to go."""
    next_call: float = 0.0


class Buttons:
    def __init__(self, terrain: Terrain, body: BodySettings) -> None:
        self._terrain = terrain
        self._world = terrain.world
        self._body = body

    def within_reach(self, pose: Floats) -> dict[str, tuple[str, str | None]]:
        """For each button's prompt: the door and None, or the lift and the floor."""
        world = self._world
        doorways = self._terrain.doorways
        is_near = np.hypot(*offsets_to(pose, doorways).T) < _REACH
        is_level = at_height(doorways, pose[Z], self._body.height)
        near = [world.doorways[door] for door in np.flatnonzero(is_near & is_level)]
        buttons: dict[str, tuple[str, str | None]] = {
            f"open {door.name}": (door.name, None) for door in near if door.on_request and not door.lift
        }
        for shaft in world.shafts:
            is_inside = bool(shaft.holds(pose))
            if is_inside or any(door.lift == shaft.name for door in near):
                floors = (floor for floor in shaft.doors if is_inside or floor != self._floor(pose))
                buttons |= {f"lift to {floor}": (shaft.name, floor) for floor in floors}
        return buttons

    def press(self, pressed: Pressed, prompt: str, pose: Floats) -> None:
        match self.within_reach(pose).get(prompt):
            case (str(door), None):
                pressed.door = door
            case (str(lift), str(floor)):
                pressed.trip = (lift, floor)
                pressed.next_call = 0.0

    def operate(self, pressed: Pressed, row: int, step: Step) -> None:
        """Send the requests of the pressed buttons. A participant in a lift's car moves up and down with the car."""
        pose = step.motion[row]
        inside = None
        for shaft in self._world.shafts:
            if shaft.holds(pose) and (car := step.latest(LIFT).get(shaft.name)):
                pose[Z] = car.body["z"] + self._body.z
                inside = shaft.name
        if pressed.door is not None:
            step.send(row, DOOR_REQUEST, {}, to=pressed.door)
            pressed.door = None
        if pressed.trip is None or step.t < pressed.next_call:
            return
        lift, floor = pressed.trip
        pressed.next_call = step.t + _REPEAT
        if pressed.trip in self.within_reach(pose).values():
            start = None if inside == lift else self._floor(pose)
            request = {"request_type": "human", "destination_floor": floor, "from_floor": start}
        else:  # The person has stepped out at their floor, or has walked away.
            request = {"request_type": "end_session"}
            pressed.trip = None
        step.send(row, LIFT_REQUEST, request, to=lift)

    def _floor(self, pose: Floats) -> str:
        return self._world.floor_beneath(pose[Z]).name
