"""The requests that an operator or a display sends to a live run, and the replies."""

from typing import Annotated, ClassVar, Literal

from pydantic import ConfigDict, Field, JsonValue

from hil.core.settings import Coordinate, Duration, Name, Period
from hil.wire.control_message import ControlMessage, Time
from hil.wire.host_protocol import Clock, DeviceStatus, Timing

Speed = Annotated[float, Field(ge=0.001, le=10_000)] | Literal["auto"]
Level = Literal["info", "warning", "error"]

QUESTIONS = ("status", "look", "scenario", "outcome")  # the commands that change nothing
MOST_NAMED = 200  # agents in one request for display data
RECENT = 60  # how many events of each kind, and reports of each host, a display gets


class Request(ControlMessage):
    id: Annotated[str, Field(pattern=r"^[0-9a-f]{1,32}$")]
    """Chosen by the asker. Asking again with the same id gives the same answer, and does nothing twice."""
    asker: Annotated[str, Field(pattern=r"^[0-9a-f]{1,32}$")] | None = None
    """If given, a level of the reply's topic, so that one subscription brings all of an asker's replies."""
    command: Literal[
        "status", "pause", "resume", "step", "advance", "rewind", "stop", "speed", "period", "arm", "disarm",
        "place", "go_to", "send", "inject", "steer", "look", "scenario", "outcome",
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
    focus: Annotated[tuple[str, ...], Field(max_length=MOST_NAMED)] | None = None
    """The agents whose messages and decisions a display wants."""
    listed: Annotated[tuple[str, ...], Field(max_length=MOST_NAMED)] | None = None
    """The agents whose pose figures a display wants."""
    proof: Annotated[str, Field(max_length=64)] | None = None
    """With `arm` or `place` over a broker: the answer to the center's challenge."""

    @property
    def is_open_to_watchers(self) -> bool:
        """True if an account that may only watch can send it, on the watchers' topic.

        A broker's ACL sees topics and not payloads, which is why these requests have a topic of their own. To stop one
        agent is not allowed, because the run would go on without that agent and might pass for that reason.
        """
        stops_the_run = self.command == "stop" and self.agent is None
        return stops_the_run or self.command in (*QUESTIONS, "disarm")


class HostStatus(ControlMessage):
    name: str
    subnet: str
    state: str
    timing: Timing | None = None


class CheckStatus(ControlMessage):
    name: str
    passed: bool
    waiting: bool
    detail: str
    margin: float | None = None


class Event(ControlMessage):
    t: float
    level: Level
    text: str


class Status(ControlMessage):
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
    unconfirmed: tuple[str, ...] = ()
    """The hosts that have yet to act on the latest command."""
    paused: tuple[str, ...] = ()
    """The agents that an operator has paused. An entry's id stands for all of its agents."""
    stopped: tuple[str, ...] = ()


class PoseFigures(ControlMessage):
    rate: float | None = None
    """Poses per simulated second."""
    error: float | None = None
    """The error, in metres, of the latest estimates of its position that could be compared with the truth."""


class Trend(ControlMessage):
    """A host's recent timing reports, oldest first."""

    utilisation: tuple[float, ...]
    surplus_time: tuple[float | None, ...]
    missed_ticks: tuple[int, ...]
    missed_so_far: int


Packets = tuple[tuple[str, bytes], ...]
"""Each with its stream."""


class DisplayData(ControlMessage):
    """What a display draws, besides the status."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    t_ns: Time
    scene: Packets
    events: tuple[Event, ...]
    trends: dict[str, Trend]
    figures: dict[str, PoseFigures]
    messages: Packets
    decisions: Packets
    scenario: str | None = None
    """As JSON. It is sent only in reply to the command `scenario`."""


class Outcome(ControlMessage):
    """How a run came out. The command `outcome` is answered with it, once the run is over."""

    center: str
    """As in `Reply`."""
    verdict: str
    reasons: tuple[str, ...]
    """Why the run is invalid, or else the sentence of each failed check."""


def verdict_line(verdict: str) -> str:
    return f"Verdict: {verdict.upper()}."


class Reply(ControlMessage):
    largest: ClassVar[int] = 200_000_000  # Over a broker it is sent in pieces.

    id: str
    error: str | None = None
    at: float | None = None
    """The simulation time at which the command takes effect."""
    status: Status | None = None
    display_data: DisplayData | None = None
    center: str | None = None
    """With the answer to a question. It tells apart runs that had one id, one after the other."""
    outcome: Outcome | None = None
    challenge: str | None = None
    """With a refusal to arm: what the owner's key must sign."""
