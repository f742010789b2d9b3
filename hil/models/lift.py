"""A lift, with the states and sessions of Open-RMF's LiftState and LiftRequest (rmf_lift_msgs).

The rules:

- Calls are served in the order in which they came. A robot has the car to itself until it ends its session.
  People who go between the same floors share the car.
- The landing doors are door agents. The lift asks the door at its floor to open, and moves only while all are shut.
- A caller repeats its request. A caller that stops repeating loses its position in the queue and its hold on the car.
- For a real lift, the model keeps the queue and says where the car is wanted. The device reports the state.
"""

import math
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, ValidationError, model_validator

from hil.core.arrays import Floats
from hil.core.errors import suggest
from hil.core.geometry.segments import offsets_to
from hil.core.geometry.terrain import Terrain
from hil.core.messages import COMMAND, DOOR, Message
from hil.core.model import Model
from hil.core.random import Random
from hil.core.scenario import Entry, Scenario
from hil.core.settings import AgentSettings, Duration, Name, Period, Positive
from hil.core.step import Step
from hil.core.world import Shaft, World
from hil.models.door import DOOR_OBSTRUCTED, DOOR_REQUEST

LIFT = "lift"
LIFT_REQUEST = "lift_request"
LIFT_NOTICE = "lift_notice"
LOST_MODES = ("fire", "emergency", "offline")

REPEAT_INTERVAL = 1.0  # seconds after which an unchanged state is sent again, for receivers that missed it
_LONGEST_BOARDING = 20.0  # seconds for which people in the car wait for others
_STANDING_SPACING = 0.65  # metres between the points at which people stand
_BACK_ROOM = 0.35  # metres from those points to the walls
_DOOR_ROOM = 0.7  # metres from those points to the door
_MOST_CALLS = 1000
_OBSTRUCTED_PERIODS = 3  # for which a real lift stays after its door last sensed a body

Side = Annotated[Positive, Field(ge=1.2, le=20)]


class LiftSettings(AgentSettings):
    size: tuple[Side, Side] = (2.0, 2.0)
    door_width: Positive = 1.2
    floors: tuple[Name, ...] | None = None
    speed: Positive = 1.0
    opens_in: Period = 1.5
    stays_open: Annotated[Duration, Field(ge=2)] = 3.0
    hold_timeout: Annotated[Duration, Field(ge=2)] = 30.0
    perceives: tuple[Name, ...] | None = ()

    @model_validator(mode="after")
    def _is_one_shaft(self) -> Self:
        if not self.at or self.count or self.z:
            raise ValueError("a lift is placed by `at`, the centre of its car, alone. List each lift by itself.")
        if self.door_width > self.size[0]:
            raise ValueError(f"the door cannot be wider than the car, which is {self.size[0]:g} m wide.")
        return self


class Request(BaseModel):
    request_type: Literal["agv", "human", "end_session"]
    session_id: Annotated[str, Field(min_length=1, max_length=100)] | None = None
    destination_floor: str | None = None
    from_floor: str | None = None
    """Where a person waits to be picked up."""


@dataclass
class Call:
    session: str
    mode: str
    destination: str
    pickup: str | None
    since: float
    heard_at: float
    is_served: bool = False

    @property
    def floor(self) -> str:
        """The floor at which this call needs the car next."""
        return self.pickup or self.destination


@dataclass
class Car:
    z: float
    floor: str
    """The floor that the car is at, or last stopped at."""
    calls: list[Call] = field(default_factory=list)
    heading_for: str | None = None
    is_opening: bool = False
    """True from when the lift asks the door to open until the door is fully open."""
    open_since: float | None = None
    reported: dict[str, Any] = field(default_factory=dict)
    reported_at: float = 0.0
    called_to: str | None = None
    """The floor that a real lift was last asked for."""
    obstructed_until: float = 0.0

    @property
    def served(self) -> list[Call]:
        return [call for call in self.calls if call.is_served]

    @property
    def waiting(self) -> list[str]:
        return [call.session for call in self.calls if not call.is_served]

    @property
    def holder(self) -> str:
        """The session of the robot that has the car to itself, if there is one."""
        return next((call.session for call in self.served[:1] if call.mode == "agv"), "")

    @property
    def wanted(self) -> str | None:
        """The floor at which the calls that are served need the car next."""
        served = self.served
        return next((call.pickup for call in served if call.pickup), served[0].destination if served else None)


def standing_points(shaft: Shaft) -> Floats:
    """[k, 2]: where people stand in the car, from the back to the front. The car holds at most k people."""
    rows = np.arange(_BACK_ROOM - shaft.depth / 2, shaft.depth / 2 - _DOOR_ROOM + 1e-9, _STANDING_SPACING)
    abreast = int((shaft.width - 2 * _BACK_ROOM) / _STANDING_SPACING + 1e-9) + 1
    sides = sorted((np.arange(abreast) - (abreast - 1) / 2) * _STANDING_SPACING, key=abs, reverse=True)
    return shaft.points([[ahead, aside] for ahead in rows for aside in sides])


def stranded_callers(state: dict[str, Any]) -> tuple[str, ...] | None:
    """The callers in the state message of a lift that is lost. None if the lift works."""
    if state.get("current_mode") not in LOST_MODES:
        return None
    return (*state.get("serving", ()), *state.get("waiting", ()))


def is_stranded(name: str, position: Floats, radius: float, shaft: Shaft, callers: tuple[str, ...]) -> bool:
    """Whether a robot depends on a lift that is lost: it has called it, or is in its car or its doorway."""
    return name in callers or bool(
        shaft.holds(position) or np.linalg.norm(offsets_to(position, shaft.doorway)) < radius
    )


def stranded_members(step: Step, entry: Entry, world: World) -> list[int]:
    """The rows of the robots that must stand, because a lift on which they depend is lost."""
    rows: list[int] = []
    for shaft in world.shafts:
        message = step.latest(LIFT).get(shaft.name)
        if message is not None and (callers := stranded_callers(message.body)) is not None:
            poses = enumerate(step.motion[:, :2])
            rows += [row for row, at in poses if is_stranded(step.name(row), at, entry.radius, shaft, callers)]
    return rows


def _log_call(step: Step, state: str, caller: str, **details: str) -> None:
    step.log_change(0, "call", state=state, by=caller, **details)


def _time_the_door(car: Car, is_open: bool, t: float) -> None:
    if not is_open or car.wanted != car.floor:
        car.open_since = None
    elif car.open_since is None:
        car.open_since = t


class Lifts(Model[LiftSettings, list[Car]]):
    kind = "lift"
    Settings = LiftSettings
    hears = (DOOR, LIFT_REQUEST)
    period_bounds = (0.001, 0.5)

    def __init__(self, settings: LiftSettings, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self._shaft = scenario.world.shaft(entry.id)
        self._heights = {floor: scenario.world.floor(floor).z for floor in self._shaft.doors}
        self._doors = {floor: terrain.door_numbers[door] for floor, door in self._shaft.doors.items()}
        self._capacity = len(standing_points(self._shaft))

    def start(self, motion: Floats, random: Random) -> list[Car]:
        floor = self.settings.floor or min(self._heights, key=lambda floor: abs(self._heights[floor]))
        return [Car(self._heights[floor], floor) for _ in motion]

    def step(self, state: list[Car], step: Step) -> None:
        [car] = state
        for message in step.inbox:
            if message.subject == LIFT_REQUEST and message.to:
                self._receive_request(car, message, step)
        self._drop_expired_calls(car, step)
        self._choose_calls(car, step.t)
        if self.entry.real:
            self._command(car, step)
        else:
            self._operate(car, step)
            self._report(car, step)
        step.log_change(0, "serving", callers=[call.session for call in car.served])

    def _receive_request(self, car: Car, message: Message, step: Step) -> None:
        def refuse(reason: str) -> None:
            step.send(0, LIFT_NOTICE, {"event": "refused", "sender": message.sender, "problem": reason})
            _log_call(step, "refused", message.sender, because=reason)

        try:
            request = Request.model_validate_json(message.json)
        except ValidationError as error:
            details = (f"{'.'.join(map(str, each['loc'])) or 'body'}: {each['msg']}" for each in error.errors())
            return refuse("; ".join(details))
        session = request.session_id or message.sender
        destination = request.destination_floor or ""
        call = next((call for call in car.calls if call.session == session), None)
        if request.request_type == "end_session":
            car.calls = [other for other in car.calls if other is not call]
            if call is not None:
                _log_call(step, "ended", session)
            return None
        if step.t - message.t > self.settings.hold_timeout:  # It was delayed, or the lift was paused.
            return _log_call(step, "timed out", session)
        pickup = request.from_floor if request.request_type == "human" else None
        for floor in (destination, pickup or destination):
            if floor not in self._heights:
                return refuse(f"it does not serve '{floor[:100]}'. {suggest(floor[:100], self._heights)}")
        if call is None and len(car.calls) >= _MOST_CALLS:
            return refuse(f"it has {_MOST_CALLS} calls already.")
        if call is None or (call.pickup, call.destination) != (pickup, destination):
            _log_call(step, "made", session, **({"from": pickup} if pickup else {}), to=destination)
        if call is not None:
            call.destination = destination
            call.pickup = pickup
            call.heard_at = step.t
        else:
            car.calls.append(Call(session, request.request_type, destination, pickup, step.t, step.t))
        return None

    def _drop_expired_calls(self, car: Car, step: Step) -> None:
        for call in list(car.calls):
            silence = step.t - call.heard_at
            if call.mode == "human" and call.is_served:
                # A button needs one press only, and the door closes on a timer.
                is_there = car.open_since is not None and call.floor == car.floor
                if is_there and min(silence, step.t - (car.open_since or 0.0)) > self.settings.stays_open:
                    car.calls.remove(call)
                    _log_call(step, "ended", call.session)
            elif silence > self.settings.hold_timeout:
                car.calls.remove(call)
                _log_call(step, "timed out", call.session)
                if call.is_served:
                    waits = {other.session: round(step.t - other.since, 3) for other in car.calls}
                    step.send(0, LIFT_NOTICE, {"event": "timeout", "session_id": call.session, "waiting": waits})

    def _choose_calls(self, car: Car, t: float) -> None:
        if not car.served and car.calls:
            car.calls[0].is_served = True
        served = car.served
        boarding = [call for call in served if call.pickup]
        if not boarding:
            return
        way = (boarding[0].pickup, boarding[0].destination)
        has_waited = car.floor == way[0] and car.open_since is not None and t - car.open_since > _LONGEST_BOARDING
        if has_waited and len(boarding) < len(served):
            for call in boarding:
                call.is_served = False
            return
        others = [call for call in car.calls if not call.is_served and (call.pickup, call.destination) == way]
        for call in others[: self._capacity - len(served)]:
            call.is_served = True

    def _operate(self, car: Car, step: Step) -> None:
        openness = step.perception.openness
        wanted = car.wanted
        if car.heading_for is None:
            is_open = openness[self._doors[car.floor]] == 1
            car.is_opening = (car.is_opening or wanted == car.floor) and not is_open
            _time_the_door(car, is_open, step.t)
            if wanted == car.floor or car.is_opening:
                step.send(0, DOOR_REQUEST, {}, to=self._shaft.doors[car.floor])
            elif wanted is not None and self._is_shut(step):
                car.heading_for = wanted
        elif self._is_shut(step):
            rise = self._heights[car.heading_for] - car.z
            travel = self.settings.speed * step.dt
            if abs(rise) <= travel + 1e-9:
                car.z = self._heights[car.heading_for]
                car.floor = car.heading_for
                car.heading_for = None
            else:
                car.z = round(car.z + math.copysign(travel, rise), 9)
        self._log_car(car, step)

    def _command(self, car: Car, step: Step) -> None:
        """A real door cannot sense simulated bodies, so the car is kept at its floor while one is in the doorway."""
        if (message := step.latest(LIFT).get(self.entry.id)) is not None:
            self._follow(car, message.body, step.t)
        if any(message.subject == DOOR_OBSTRUCTED for message in step.inbox):
            car.obstructed_until = step.t + _OBSTRUCTED_PERIODS * self.settings.period
        if step.t >= car.obstructed_until or car.called_to != car.floor:
            car.called_to = car.wanted
        serving = [call.session for call in car.served]
        step.send(
            0, COMMAND, {"floor": car.called_to, "holder": car.holder, "serving": serving, "waiting": car.waiting}
        )
        self._log_car(car, step)

    def _follow(self, car: Car, real: dict[str, Any], t: float) -> None:
        """This is also the state from which a resumed run goes on, in which the lift is simulated."""
        car.z = real["z"]
        if real["current_floor"] in self._heights:
            car.floor = real["current_floor"]
        destination = real["destination_floor"] if real["destination_floor"] in self._heights else car.floor
        car.heading_for = None if car.z == self._heights[car.floor] else destination
        _time_the_door(car, real["door_state"] == "open" and bool(real["serving"]), t)

    def _log_car(self, car: Car, step: Step) -> None:
        if car.heading_for is not None and self._is_shut(step):
            step.log_change(0, "car", state="going", floor=car.heading_for)
        elif (due := car.heading_for or car.wanted) not in (None, car.floor):
            step.log_change(0, "car", state="waiting for its doors", floor=due)
        else:
            step.log_change(0, "car", state="stopped", floor=car.floor)

    def _is_shut(self, step: Step) -> bool:
        return not step.perception.openness[list(self._doors.values())].any()

    def _door_state(self, car: Car, step: Step) -> str:
        openness = step.perception.openness[self._doors[car.floor]]
        if openness == 1:
            return "open"
        return "moving" if openness or car.is_opening else "closed"

    def _motion_state(self, car: Car) -> str:
        if car.heading_for is None:
            return "stopped"
        return "up" if self._heights[car.heading_for] > car.z else "down"

    def _report(self, car: Car, step: Step) -> None:
        report = {
            "available_floors": list(self._heights),
            "current_floor": car.floor,
            "destination_floor": car.heading_for or car.floor,
            "door_state": self._door_state(car, step),
            "motion_state": self._motion_state(car),
            "current_mode": "agv" if car.holder else "human",
            "session_id": car.holder,
            "serving": [call.session for call in car.served],
            "waiting": car.waiting,
            "z": car.z,
        }
        if report != car.reported or step.t - car.reported_at >= REPEAT_INTERVAL - 1e-9:
            step.send(0, LIFT, report, latched=True)
            car.reported = report
            car.reported_at = step.t
