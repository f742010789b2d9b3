"""The calls that a host's loop makes on its devices. The journal records them, and a rerun makes them again.

`now` is seconds on the host's monotonic clock, and `t_ns` is the run's time, which is negative before the start.
"""

import functools
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from hil.core.faults import Fault
from hil.core.orders import Action
from hil.hardware.localization.lift_cars import CarState
from hil.hardware.localization.placement import Placement
from hil.hardware.readings import Command
from hil.hardware.safety.obstacles import BodyPosition


class Attach(NamedTuple):
    """Give an agent its devices, which get the next numbers. `unix_time` is the date at `now`."""

    agent: str
    unix_time: float = 0.0
    now: float = 0.0


class Receive(NamedTuple):
    """A device's link has delivered an event at `at`. The event itself is in the raw record."""

    device: int
    at: float
    now: float
    t_ns: int
    clock_runs: bool
    sent_ns: int | None = None
    """In lockstep, the time of the step whose output the readings are."""


class SubmitCommand(NamedTuple):
    """Give a mind's command to the gates of its agent."""

    agent: str
    command: Command
    issued_at: float


class Decide(NamedTuple):
    """Let the gates of one agent, or of all, decide. `hazard` and `is_paused` describe the run as a whole."""

    agent: str | None
    now: float
    t_ns: int
    hazard: str | None
    is_paused: bool
    congested: tuple[int, ...] = ()
    """The devices whose links are stalled."""


class Tick(NamedTuple):
    """Time has passed in a run that has started. While the run's clock is stopped, nothing is reported."""

    now: float
    t_ns: int
    clock_runs: bool
    sent_ns: int | None = None


class ApplyOrder(NamedTuple):
    """Carry out an order of the center, such as to arm or to pause an agent."""

    agent: str
    action: Action
    now: float
    t_ns: int


class Place(NamedTuple):
    """The user states where a body is."""

    agent: str
    pose: Placement


class InjectFault(NamedTuple):
    fault: Fault


class UpdateController(NamedTuple):
    """The body that a real controller drives has moved."""

    agent: str
    motion: list[float]
    now: float
    stamp_ns: int | None = None


class Forward(NamedTuple):
    """One of the agent's virtual sensors has sent a reading. The journal lacks it, as the recording has the message."""

    agent: str
    subject: str


class UpdateDoor(NamedTuple):
    """A door that is simulated, or on another host, has moved."""

    door: str
    openness: float


class UpdateCar(NamedTuple):
    """A lift has sent its state."""

    lift: str
    state: CarState


class UpdateBodies(NamedTuple):
    """Real bodies on another host were measured at `t`, or simulated robots were there then."""

    entry: int
    positions: dict[int, BodyPosition]
    gone: list[int]
    t: float
    stale_after: float
    are_simulated: bool = False


class ShutDown(NamedTuple):
    device: int
    now: float


Call = (
    Attach
    | Receive
    | SubmitCommand
    | Decide
    | Tick
    | ApplyOrder
    | Place
    | InjectFault
    | UpdateController
    | Forward
    | UpdateDoor
    | UpdateCar
    | UpdateBodies
    | ShutDown
)

# Recordings store these names, so they must not change when a class is renamed.
_NAMES: dict[type, str] = {
    Attach: "attach",
    Receive: "receive",
    SubmitCommand: "offer",
    Decide: "decide",
    Tick: "tick",
    ApplyOrder: "obey",
    Place: "place",
    InjectFault: "inject",
    UpdateController: "inform",
    Forward: "forward",
    UpdateDoor: "see_door",
    UpdateCar: "see_car",
    UpdateBodies: "see_bodies",
    ShutDown: "shut_down",
}


def journal_entry(call: Call) -> list[Any]:
    return [_NAMES[type(call)], *call]


def parse_call(entry: list[Any]) -> Call:
    """The inverse of `journal_entry`, after a trip through JSON. Raises ValueError for anything else."""
    if not entry or entry[0] not in _NAMES.values():
        raise ValueError("an unknown call")
    return _adapters()[entry[0]].validate_python(entry[1:])


@functools.cache
def _adapters() -> dict[str, TypeAdapter[Call]]:
    return {name: TypeAdapter(kind) for kind, name in _NAMES.items()}
