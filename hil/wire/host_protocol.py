"""The control messages between the center and its hosts.

Each side repeats its whole state in its heartbeats, so a lost heartbeat loses nothing. A command is confirmed once
every host has acknowledged a heartbeat of the center that carried it.
"""

import base64
import zlib
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from hil.core.orders import Order, Share
from hil.core.scenario import Scenario
from hil.core.settings import Name
from hil.core.time import NEVER
from hil.wire.control_message import ControlMessage, MessagePart, Time
from hil.wire.topics import HOST_HEARTBEATS, filters_for

HEARTBEAT_INTERVAL = 0.05  # seconds
RESEND_INTERVAL = 0.2  # seconds between two requests for the same lost packets
Clock = Literal["lockstep", "paced"]
CenterPhase = Literal["waiting", "running", "ended"]


class Anchor(ControlMessage):
    """From `wall_ns` on the center's monotonic clock, simulation time runs on from `sim_ns` at `speed`."""

    wall_ns: Time
    sim_ns: Time
    speed: Annotated[float, Field(gt=0)]


class Schedule(ControlMessage):
    """How far the hosts may go and, in a paced run, when."""

    until_ns: Time = -1
    """No step may be later than this. Raising it grants time; holding it pauses the run."""
    end_ns: Time = NEVER
    anchors: tuple[Anchor, ...] = ()
    """The anchor in force, and perhaps one that is announced for the future."""

    def sim_at(self, wall_ns: int) -> int:
        """The simulation time at this moment of the center's clock, or -1 before the start."""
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

    def steady_speed(self, since_ns: int) -> float | None:
        """The speed, if it has not changed since this moment of the center's clock, and no pause is due."""
        is_steady = self.anchors and self.anchors[-1].wall_ns <= since_ns and self.until_ns == self.end_ns
        return self.anchors[-1].speed if is_steady else None


class CenterHeartbeat(ControlMessage):
    center: str
    """Tells two centers that were given one run id apart."""
    version: str
    scenario: str
    serial: int
    wall_ns: Time
    phase: CenterPhase
    schedule: Schedule = Schedule()
    halted: bool = False
    """Devices must stand still now, whatever the schedule says."""
    delivered_ns: Time = 0
    """Every receiver has all packets that were sent before this time."""
    orders: tuple[Order, ...] = ()
    awaiting: tuple[str, ...] = ()
    """The names under which hosts and outside programs can join now."""
    is_lockstep: bool = False
    is_rewinding: bool = False
    """If true, the run goes on after this heartbeat's phase has ended, and its hosts should join again."""
    echoes: dict[str, tuple[Time, Time]] = Field(default_factory=dict)
    """For each host, when its latest heartbeat was sent by its clock, and when it arrived by the center's."""


class DeviceStatus(ControlMessage):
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
    is_awaited: bool = False
    """True for a program that has not answered its first step yet."""


HostPhase = Literal["joining", "preparing", "ready", "done", "left", "failed"]


class HostHeartbeat(ControlMessage):
    instance: str
    """Tells two processes that were given one name apart."""
    serial: int
    phase: HostPhase
    version: str = ""
    number: int = 0
    acknowledged: int = 0
    """The serial number of the center's latest heartbeat that the host has acted on."""
    wall_ns: Time = 0
    progress_ns: Time = 0
    """All that the host stamps before this time has been sent."""
    counts: dict[str, int] = Field(default_factory=dict)
    """How many packets it has sent on each stream."""
    received_ns: Time = NEVER
    """The host has all packets that its peers stamp before this time."""
    zone_streams: frozenset[str] | None = None
    """Those of its assignment's that it subscribes to now. None means all."""
    overflowed: bool = False
    """True if it had to forget packets that a receiver may still ask for."""
    failure: str = ""
    failure_cause: Literal["device_absent", "program"] | None = None
    devices: tuple[DeviceStatus, ...] = ()


class ProgramTimeouts(ControlMessage):
    """The seconds of wall time that a program has for a step."""

    first_answer: float = 60.0
    answer: float = 3.0


class Assignment(ControlMessage):
    """All that a host needs for its part of the run."""

    number: int
    run: str = ""
    clock: Clock
    scenario: Scenario
    shares: tuple[Share, ...] = ()
    devices: dict[str, list[dict[str, Any]]] = Field(default_factory=dict)
    """The settings of its devices, by agent."""
    starts: dict[str, tuple[float, float, float]] = Field(default_factory=dict)
    """For the real bodies that do not stand at the scenario's `at`, their x, y and heading."""
    fake: bool = False
    outside: tuple[str, ...] = ()
    """The back ends whose outside programs it steps in lockstep."""
    timeouts: ProgramTimeouts = ProgramTimeouts()
    arming: dict[str, str] = Field(default_factory=dict)
    """For each agent with devices, the hash against which the proof in an order to arm it is verified."""
    streams: tuple[str, ...] = ()
    """Those that it always needs."""
    zone_streams: frozenset[str] = frozenset()
    """Those that it needs only while one of its agents has their zone in sight."""
    topics: tuple[str, ...] = ()
    """The filters for the messages that its devices need."""
    peers: int = 0
    """How many other hosts step in lockstep with it."""
    common_streams: frozenset[str] = frozenset()
    """The streams that all those hosts hear."""
    orders: tuple[Order, ...] = ()
    """The orders that were given before the host joined."""
    start_ns: int = 0
    checkpoint: str | None = None
    """The state of the whole run before `start_ns`, if it is resumed."""
    history: str | None = None
    """If the run is resumed with its bench: the recording that has the messages before `start_ns`."""
    is_recorded: bool = False

    @property
    def filters(self) -> list[str]:
        """What the host always subscribes to, besides the center's heartbeats and the topics addressed to it."""
        filters = [*filters_for(self.streams), *self.topics]
        if self.peers:
            filters.append(f"{HOST_HEARTBEATS}/+")
        return filters

    def pack(self) -> str:
        return base64.b64encode(zlib.compress(self.model_dump_json().encode(), zlib.Z_BEST_SPEED)).decode()

    @classmethod
    def unpack(cls, text: str) -> Self:
        return cls.model_validate_json(zlib.decompress(base64.b64decode(text)))


class AssignmentPart(MessagePart):
    """A piece of a packed assignment, or the reason why the host gets none."""

    instance: str
    part: int = 0
    parts: int = 1
    base64: str = ""
    refusal: str = ""


class Resend(ControlMessage):
    to: Name
    wanted: dict[str, list[int]]


class PopulationTiming(ControlMessage):
    entry: str
    period: float
    utilisation: float
    surplus_time: float | None = None
    surplus_rate: float | None = None
    delay: float | None = None


class InputCount(ControlMessage):
    """The packets that a paced host should have had from one other host."""

    expected: int = 0
    late: int = 0
    """Those that came too late, or never."""
    longest_gap: float = 0.0
    """The most seconds of the run for which the receiver's steps lacked a frame that was too late."""


class Timing(ControlMessage):
    """A host's report on the last half second or so. docs/distributed.md defines the terms."""

    seconds: float
    speed: float | None = None
    """Set only if the speed did not change in that time."""
    ticks: int = 0
    missed_ticks: int = 0
    utilisation: float = 0.0
    lateness: float = 0.0
    """The 99th percentile, in seconds."""
    populations: tuple[PopulationTiming, ...] = ()
    inputs: dict[int, InputCount] = Field(default_factory=dict)
    """By the number of the sending host."""
    is_lockstep: bool = False
    clock_offset: float = 0.0
    clock_drift_ppm: float = 0.0
    dropped: dict[str, int] = Field(default_factory=dict)
    """Bad packets so far, by cause."""
    devices: tuple[DeviceStatus, ...] = ()


class Totals(ControlMessage):
    """What a host did in the whole run. The hashes may come in several of these."""

    ticks: int = 0
    missed_ticks: int = 0
    agent_steps: int = 0
    hashes: dict[int, int] = Field(default_factory=dict)
