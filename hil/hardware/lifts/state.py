"""A real lift: what the other agents are told of it, and which commands may reach it.

- It sends the messages of a simulated lift and of its landing doors. The queue of callers comes from its mind.
- A landing door is open only while the car stands at that floor, and the lift says that its door is open.
- A caller is served only while the lift holds the car for this run, because only then will the door stay open.
- While a robot is in the doorway, the only command that passes is the one that keeps the car where it is.

It is free of I/O; times are seconds on a monotonic clock.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from hil.core.messages import DOOR
from hil.core.scenario import Entry
from hil.hardware.device import Device
from hil.hardware.lifts.doorway import DoorwayGuard
from hil.hardware.lifts.floors import FloorFilter
from hil.hardware.lifts.height import CarHeight
from hil.hardware.readings import CallLift, LiftPosition
from hil.hardware.safety.obstacles import Obstacles
from hil.models.lift import LIFT, LOST_MODES, REPEAT_INTERVAL, LiftSettings

_TRAVEL_INTERVAL = 0.1  # seconds between two messages that differ only in how far the car or its door has got
_TRAVEL_KEYS = ("z", "open")
_ANSWER_TIME = 3.0  # seconds for which a door that was told to close counts as closing, although it is said to be open
_PATIENCE = 2.0  # seconds for which a command may be withheld before the operator is told


class Announcement(NamedTuple):
    sender: str
    subject: str
    body: dict[str, Any]
    stamp_ns: int


class LiftState:
    def __init__(self, entry: Entry, devices: list[Device], obstacles: Obstacles) -> None:
        world = obstacles.scenario.world
        self._name = entry.id
        self._devices = devices
        [self._device] = [device for device in devices if LIFT in device.driver.kinds]
        self._settings = LiftSettings.model_validate(entry.body.settings)
        self._shaft = world.shaft(entry.id)
        self._heights = {floor.name: floor.z for floor in world.floors}
        self._guard = DoorwayGuard(self._shaft, obstacles, self._settings.opens_in)
        self._floors = FloorFilter(self._heights, self._device.settings.stale_after)
        self._car: LiftPosition | None = None
        self._height: CarHeight | None = None
        self._queue = CallLift(None)
        self._called_to: str | None = None
        """The floor of the last command that passed, unless the lift has been lost since."""
        self._told_at = -math.inf
        self.is_left_held = False
        """True from a call until a release, because a stop releases nothing."""
        self.caught: str | None = None
        """The first robot that was in the doorway when the car set off, as it may by itself."""
        self._is_opening = True
        self._closing_since = -math.inf
        self._has_moved_since_told = False
        self._withheld: tuple[float, str] | None = None
        """Since when, and why, the guard has withheld the mind's command."""
        self._stamp_ns = 0
        self._announced: dict[str, tuple[float, dict[str, Any]]] = {}

    def add_reading(self, car: LiftPosition, taken_at: float) -> None:
        if car.floor not in self._heights:
            self._car = None
            return
        self._device.contradiction = self._floors.check(car, taken_at)
        if self._device.contradiction:
            return
        if self._car is not None and (car.door, car.motion) != (self._car.door, self._car.motion):
            self._has_moved_since_told = True
        if car.motion != "stopped" and self._height is not None and self._height.is_at_a_floor:
            self.caught = self.caught or self._guard.robot_in_the_doorway(self._height.z, taken_at)
        self._car = car
        self._height = self._height or CarHeight(self._heights, car.floor, self._settings.speed)
        self._height.update(self._believed(taken_at), self._called_to, taken_at)

    def add_queue(self, command: CallLift) -> None:
        """The callers are known even while no command passes, so that a lost lift can name those who must stop."""
        self._queue = command

    def check(self, command: CallLift, now: float) -> CallLift | None:
        """For a command that has passed the gate, returns the command to send, or None to send nothing."""
        car = self._believed(now)
        if car is None or self._height is None or command.floor not in (None, *self._shaft.doors):
            return None
        reason = None
        if not self._keeps_the_car(command.floor, car):
            reason = next(self._guard.reasons(self._height.z, car.door == "closed", now), None)
        if reason is None:
            self._withheld = None
            self._note_command(command.floor, now)
            return CallLift(command.floor)
        if command.floor != self._called_to:
            self._withheld = (self._withheld[0] if self._withheld else now, reason)
        if self._must_reopen(car, self._height, now):
            self._note_command(self._height.floor, now)
        is_holding = self._called_to is not None and self._keeps_the_car(self._called_to, car)
        return CallLift(self._called_to) if is_holding else None

    def announcements(self, stamp_ns: int, now: float) -> Iterator[Announcement]:
        """The messages that are due. The lift's own comes first, so that a robot knows why a door has shut."""
        if self._height is None:
            return
        # A reading is stamped with its arrival, which may precede the last tick. Receivers would drop it as older.
        stamp_ns = self._stamp_ns = max(stamp_ns, self._stamp_ns)
        car = self._believed(now)
        if car is None:
            self._called_to = None
            self._told_at = -math.inf
            self._withheld = None
        self._height.update(car, self._called_to, now)
        door = self._door(car, self._height, now)
        shut = {"state": "unknown" if car is None else "closed", "open": 0.0}
        latest = [Announcement(self._name, LIFT, self._report(car, self._height, door["state"]), stamp_ns)]
        for floor, name in self._shaft.doors.items():
            latest.append(Announcement(name, DOOR, door if floor == self._height.floor else shut, stamp_ns))
        for each in latest:
            if self._is_due(each, now):
                self._announced[each.sender] = (now, each.body)
                yield each

    def warnings(self, now: float) -> Iterator[str]:
        """Each text follows the lift's name, and the operator sees it once."""
        if self._withheld is not None and now - self._withheld[0] >= _PATIENCE:
            yield f"is not told to move or to close its door, because {self._withheld[1]}"
        car = self._believed(now)
        limit = self._device.settings.jammed_after
        is_ignored = self._called_to is not None and not self._has_moved_since_told and now - self._told_at >= limit
        if car is not None and is_ignored and (car.floor, car.door) != (self._called_to, "open"):
            yield f"has not moved {limit:g} s after it was called to '{self._called_to}'"

    def _believed(self, now: float) -> LiftPosition | None:
        """None while the lift is lost."""
        if self._car is None or self._car.mode in LOST_MODES or any(device.hazard(now) for device in self._devices):
            return None
        return self._car

    def _keeps_the_car(self, floor: str | None, car: LiftPosition) -> bool:
        """Whether a call to this floor can only open the door. After a call elsewhere, the car may have set off."""
        assert self._height is not None
        is_there = car.motion == "stopped" and self._height.is_at_a_floor and floor == self._height.floor
        return is_there and (car.door != "closed" or self._called_to in (None, floor))

    def _must_reopen(self, car: LiftPosition, height: CarHeight, now: float) -> bool:
        """Whether a robot has got into the doorway of a car that is not held there. The lift may not sense it."""
        may_close = self._called_to != height.floor and car.door != "closed" and self._keeps_the_car(height.floor, car)
        return may_close and self._guard.robot_in_the_doorway(height.z, now) is not None

    def _note_command(self, floor: str | None, now: float) -> None:
        if floor != self._called_to:
            self._called_to = floor
            self._told_at = now
            self._has_moved_since_told = False
        self.is_left_held = floor is not None

    def _door(self, car: LiftPosition | None, height: CarHeight, now: float) -> dict[str, Any]:
        """The message of the landing door at the car's floor. A lift does not say how far its door is open."""
        if car is None or car.door == "closed" or car.motion != "stopped":
            self._is_opening = True
            return {"state": "unknown" if car is None else "closed", "open": 0.0}
        is_told_to_close = self._called_to != height.floor and now - self._told_at < _ANSWER_TIME
        if car.door == "open" and not is_told_to_close:
            self._is_opening = False
            self._closing_since = now
            return {"state": "open", "open": 1.0}
        if self._is_opening:
            return {"state": "opening", "open": 0.0}
        share = 1 - (now - self._closing_since) / self._settings.opens_in
        return {"state": "closing", "open": round(min(max(share, 0.0), 0.999), 3)}

    def _report(self, car: LiftPosition | None, height: CarHeight, door: str) -> dict[str, Any]:
        queue = self._queue
        is_held = car is not None and car.is_held is not False and self._called_to is not None
        is_serving = is_held or (car is not None and not self._device.is_actuator)
        holder = queue.holder if is_serving else ""
        if car is None:
            mode = self._car.mode if self._car is not None and self._car.mode in LOST_MODES else "offline"
            motion = "unknown"
        else:
            mode = "agv" if holder else "human"
            motion = (height.direction or "unknown") if car.motion == "moving" else car.motion
        return {
            "available_floors": list(self._shaft.doors),
            "current_floor": height.floor,
            "destination_floor": height.heading_for,
            "door_state": {"open": "open", "opening": "moving", "closing": "moving"}.get(door, "closed"),
            "motion_state": motion,
            "current_mode": mode,
            "session_id": holder,
            "serving": list(queue.serving if is_serving else ()),
            "waiting": list(queue.waiting if is_serving else queue.serving + queue.waiting),
            "z": height.z,
        }

    def _is_due(self, latest: Announcement, now: float) -> bool:
        sent_at, sent = self._announced.get(latest.sender, (-math.inf, {}))
        changed = {key for key, value in latest.body.items() if sent.get(key) != value}
        interval = _TRAVEL_INTERVAL if changed else REPEAT_INTERVAL
        return bool(changed.difference(_TRAVEL_KEYS)) or now - sent_at >= interval - 1e-9
