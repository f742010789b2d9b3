"""Control messages between the center and its hosts.

Both sides repeat their whole state, the center in beats and each host in markers, so losing one loses nothing.
A command is acknowledged when every host's marker names a beat that carried it.
"""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hil.core.orders import Order, Share
from hil.core.scenario import Scenario
from hil.core.settings import Name
from hil.core.time import NEVER
from hil.wire.codec import LARGEST_PACKET, Garbage
from hil.wire.topics import MARKERS

HEARTBEAT = 0.05  # seconds between beats, and between markers
Clock = Literal["lockstep", "paced"]
Time = Annotated[int, Field(ge=-NEVER, le=NEVER)]


class Control(BaseModel):
    # Unknown keys are ignored, so that another version can get far enough to be told that it differs.
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)
    largest: ClassVar[int] = LARGEST_PACKET

    def encode(self) -> bytes:
        return self.__pydantic_serializer__.to_json(self, exclude_defaults=True)

    @classmethod
    def decode(cls, payload: bytes) -> Self:
        if len(payload) > cls.largest:
            raise Garbage("an oversized control message")
        try:
            return cls.model_validate_json(payload)
        except ValidationError as error:
            raise Garbage(f"not a {cls.__name__.lower()}") from error


class Anchor(Control):
    """From `wall_ns` on the center's monotonic clock, simulation time runs on from `sim_ns` at `speed`."""

    wall_ns: Time
    sim_ns: Time
    speed: Annotated[float, Field(gt=0)]


class Schedule(Control):
    """How far the hosts may go and, in a paced run, when."""

    until_ns: Time = -1
    """No step may be later than this. Raising it grants time; holding it pauses the run."""
    end_ns: Time = NEVER
    anchors: tuple[Anchor, ...] = ()
    """The one in force, and perhaps one that is announced for the future."""

    def sim_at(self, wall_ns: int) -> int:
        """-1 before the start."""
        if not self.anchors:
            return -1
        anchor = self.anchors[-1] if wall_ns >= self.anchors[-1].wall_ns else self.anchors[0]
        sim_ns = anchor.sim_ns + round((wall_ns - anchor.wall_ns) * anchor.speed)
        if anchor is not self.anchors[-1]:
            sim_ns = min(sim_ns, self.anchors[-1].sim_ns)
        return max(min(sim_ns, self.until_ns), -1)

    def wall_at(self, sim_ns: int) -> int:
        anchor = self.anchors[-1] if sim_ns > self.anchors[-1].sim_ns else self.anchors[0]
        return anchor.wall_ns + round((sim_ns - anchor.sim_ns) / anchor.speed)


class Beat(Control):
    center: str
    """Tells two centers that were given one run id apart."""
    version: str
    scenario: str
    serial: int
    wall_ns: Time
    phase: Literal["waiting", "running", "ended"]
    schedule: Schedule = Schedule()
    halted: bool = False
    """Devices must stand still now, whatever the schedule says."""
    settled_ns: Time = 0
    """Everyone holds all that was sent before this."""
    orders: tuple[Order, ...] = ()
    awaiting: tuple[str, ...] = ()
    again: bool = False
    """The run is being rewound: once this center has ended, another takes its place."""
    echoes: dict[str, tuple[Time, Time]] = {}
    """For each host, when its latest marker was sent by its clock, and when it arrived by the center's."""


class DeviceStatus(Control):
    agent: str
    driver: str
    link: str
    fake: bool
    actuator: bool
    armed: bool
    problem: str | None
    """Why it could not be armed now."""
    fault: str | None
    """Why it disarmed itself."""
    readings: int
    errors: int
    rate: float = 0.0
    """Readings per second, lately."""
    connected: bool = True
    """Whether its link is open."""
    last_input: str = ""
    odometry: bool = False
    """Whether the agent's pose rests on odometry alone."""
    pose: tuple[float, float, float] | None = None
    """The x, y and heading of the agent's body, unless they are unknown or lost."""
    skew: float | None = None
    """Its clock minus the run's, in seconds."""


Phase = Literal["joining", "preparing", "ready", "done", "left", "failed"]


class Marker(Control):
    instance: str
    """Tells two processes that were given one name apart."""
    serial: int
    phase: Phase
    version: str = ""
    number: int = 0
    beat: int = 0
    """The serial of the latest beat that it has acted on."""
    wall_ns: Time = 0
    progress_ns: Time = 0
    """All that it will stamp before this has been sent."""
    counts: dict[str, int] = {}
    holds_ns: Time = NEVER
    """It holds all that its peers stamp before this."""
    overflowed: bool = False
    problem: str = ""
    absent: bool = False
    """The problem is a device that is not there."""
    devices: tuple[DeviceStatus, ...] = ()


class Assignment(Control):
    """All that a host needs for its part of the run."""

    number: int
    clock: Clock
    scenario: Scenario
    shares: tuple[Share, ...] = ()
    devices: dict[str, list[dict[str, Any]]] = {}
    """The bench's stanzas, by agent."""
    starts: dict[str, tuple[float, float, float]] = {}
    """For the real bodies that do not stand at the scenario's `at`, their x, y and heading."""
    fake: bool = False
    arming: dict[str, str] = {}
    """For each of those agents, what the proof in an order to arm it must lead to."""
    streams: tuple[str, ...] = ()
    topics: tuple[str, ...] = ()
    """Filters for what its devices must be told."""
    peers: int = 0
    """How many other hosts step in lockstep with it."""
    common_streams: frozenset[str] = frozenset()
    """Those that all of them hear."""
    orders: tuple[Order, ...] = ()
    """Those that were given before it joined."""
    start_ns: int = 0
    checkpoint: str | None = None
    """The state of the whole run before `start_ns`, if it is resumed."""
    keeps_checkpoints: bool = False

    @property
    def filters(self) -> list[str]:
        """What it subscribes to, besides the beats and what is addressed to it."""
        return [*(f"{stream}/+" for stream in self.streams), *self.topics, *([f"{MARKERS}/+"] if self.peers else [])]


class Parcel(Control):
    """One piece of a compressed assignment, which can be larger than a packet; or the reason why there is none."""

    instance: str
    part: int = 0
    parts: int = 1
    base64: str = ""
    refusal: str = ""


class Resend(Control):
    to: Name
    wanted: dict[str, list[int]]


class PopulationTiming(Control):
    entry: str
    period: float
    utilisation: float
    surplus_time: float | None = None
    surplus_rate: float | None = None
    delay: float | None = None


class Timing(Control):
    """A host's report on the last half second or so. docs/distributed.md defines the terms."""

    seconds: float
    speed: float | None = None
    """Set if it was the same throughout."""
    ticks: int = 0
    missed_ticks: int = 0
    utilisation: float = 0.0
    lateness: float = 0.0
    """The 99th percentile, in seconds."""
    populations: tuple[PopulationTiming, ...] = ()
    clock_offset: float = 0.0
    clock_drift_ppm: float = 0.0
    dropped: dict[str, int] = {}
    """Bad packets so far, by cause."""
    devices: tuple[DeviceStatus, ...] = ()


class Totals(Control):
    """What a host did in the whole run. The hashes may come in several of these."""

    ticks: int = 0
    missed_ticks: int = 0
    agent_steps: int = 0
    hashes: dict[int, int] = {}
