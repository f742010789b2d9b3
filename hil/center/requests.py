"""What an operator can ask of a live run, and what it answers."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from hil.core.settings import Coordinate, Duration, Name, Period
from hil.wire.control import Clock, Control, DeviceStatus, Timing

Speed = Annotated[float, Field(ge=0.001, le=10_000)] | Literal["auto"]


class Request(Control):
    id: Annotated[str, Field(pattern=r"^[0-9a-f]{1,32}$")]
    """Chosen by the asker. Asking again with the same id gives the same answer, and does nothing twice."""
    command: Literal[
        "status", "pause", "resume", "step", "advance", "rewind", "stop", "speed", "period", "arm", "disarm",
        "go_to", "send", "inject", "steer",
    ]  # fmt: skip
    agent: str | None = None
    speed: Speed | None = None
    period: Period | None = None
    time: Duration | None = None
    """How far to advance, or the time to rewind to."""
    goal: Annotated[tuple[Coordinate, ...], Field(min_length=2, max_length=3)] | str | None = None
    subject: Name | None = None
    body: JsonValue = None
    fault: str | None = None
    """In YAML, as an item of a scenario's `faults`."""


class HostStatus(Control):
    name: str
    subnet: str
    state: str
    timing: Timing | None = None


class CheckStatus(Control):
    name: str
    passed: bool
    waiting: bool
    detail: str
    margin: float | None = None


class Event(Control):
    t: float
    level: Literal["info", "warning", "error"]
    text: str


class Status(Control):
    run: str
    scenario: str
    clock: Clock
    state: Literal["waiting", "running", "paused", "ended"]
    t: float
    duration: float
    speed: float | None
    hosts: tuple[HostStatus, ...]
    devices: tuple[DeviceStatus, ...]
    checks: tuple[CheckStatus, ...]
    dropped: dict[str, int]
    """Bad packets that the center has dropped, by cause."""


class Reply(Control):
    id: str
    error: str | None = None
    at: float | None = None
    """The simulation time at which the command takes effect."""
    status: Status | None = None
