"""The hosts of a run: which are expected, which have joined, and how far each has got. Free of I/O."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from hil.core.errors import suggest
from hil.core.findings import Problem
from hil.core.orders import Order
from hil.core.time import NEVER, to_seconds
from hil.wire import topics
from hil.wire.arming import Prover
from hil.wire.host_protocol import (
    RESEND_INTERVAL,
    Assignment,
    AssignmentPart,
    DeviceStatus,
    HostHeartbeat,
    Resend,
    Timing,
)
from hil.wire.operator_protocol import HostStatus
from hil.wire.streams import StreamReceiver

_ASSIGNMENT_INTERVAL = 1.0  # seconds after which a host that is still joining gets its assignment again
_SHOWN_AS_SILENT = 0.5  # seconds


@dataclass(frozen=True)
class HostPlan:
    name: str
    subnet: str
    assignment: Assignment
    remote: bool = False
    """True if somebody starts it with `hil host`."""
    optional: bool = False
    """True if the run goes on without it."""

    @property
    def takes_steps(self) -> bool:
        return self.assignment.clock == "lockstep" or not self.assignment.devices

    @property
    def filters(self) -> list[str]:
        return [*self.assignment.filters, topics.to_host(self.name, "+")]


@dataclass
class Host:
    """One process that has been admitted under a planned name. A process that joins again is a new host.

    Times named `now` are seconds on the center's monotonic clock.
    """

    plan: HostPlan
    number: int
    heartbeat: HostHeartbeat
    """Its latest."""
    assignment_parts: list[AssignmentPart] = field(default_factory=list)
    heard_ns: int = 0
    silence: float = 0.0
    """Seconds without a heartbeat. Only those count in which its broker was reachable."""
    grace: float = 0.0
    """Further seconds of silence that are allowed, in which it can notice that its broker is back."""
    receiver: StreamReceiver = field(default_factory=StreamReceiver)
    timing: Timing | None = None
    left_at: float = 0.0
    """The run's time at which it left, if it has."""
    once_armed: set[str] = field(default_factory=set)
    """The agents whose real devices it has had armed at any time. A disarmed one may not have got its stop."""
    _resend_requested_at: float = -1.0
    _assigned_at: float = -1.0

    @property
    def name(self) -> str:
        return self.plan.name

    @property
    def is_ready(self) -> bool:
        return self.heartbeat.phase not in ("joining", "preparing")

    @property
    def is_finished(self) -> bool:
        """True once the center has all that this host will ever send."""
        return self.receiver.complete_ns == NEVER

    def on_heartbeat(self, heartbeat: HostHeartbeat, now_ns: int) -> None:
        self.heartbeat = heartbeat
        self.heard_ns = now_ns
        self.once_armed.update(
            each.agent for each in heartbeat.devices if each.actuator and each.armed and not each.fake
        )
        self.silence = self.grace = 0.0
        self.receiver.note_progress(heartbeat.progress_ns, heartbeat.counts)

    def assignment_to_send(self, now: float) -> list[AssignmentPart]:
        if self.heartbeat.phase != "joining" or now - self._assigned_at <= _ASSIGNMENT_INTERVAL:
            return []
        self._assigned_at = now
        return self.assignment_parts

    def resend_request(self, now: float) -> Resend | None:
        """A request for its lost packets, if one is due."""
        if not self.receiver.has_gap or now - self._resend_requested_at <= RESEND_INTERVAL:
            return None
        self._resend_requested_at = now
        return Resend(to=topics.CENTER, wanted=self.receiver.missing())

    def has_confirmed(self, serial: int, pause_ns: int | None) -> bool:
        """True once it has acted on this heartbeat of the center, and has sent its steps up to any pause."""
        takes_steps = self.is_ready and self.plan.takes_steps
        owes_steps = takes_steps and pause_ns is not None and self.receiver.complete_ns <= pause_ns
        return self.heartbeat.acknowledged >= serial and not owes_steps

    def unfinished_work(self) -> str:
        """The end of a sentence that says that the host is lost."""
        if not self.is_ready:
            return "before it was ready"
        if self.heartbeat.progress_ns == NEVER:
            return "while handing in its results"
        t = to_seconds(max(self.heartbeat.progress_ns, self.receiver.complete_ns))
        return f"and owes the step at {t:g} s" if self.plan.takes_steps else f"after its last report at {t:.2f} s"


class HostTable:
    def __init__(self, plans: Sequence[HostPlan], version: str) -> None:
        self.plans = {plan.name: plan for plan in plans}
        self.by_number: dict[int, Host] = {}
        self.prover = Prover(agent for plan in plans for agent in plan.assignment.devices)
        self._by_name: dict[str, Host] = {}
        self._version = version

    @property
    def complete_ns(self) -> int:
        """Every packet that the hosts stamp before this time has arrived."""
        return min((host.receiver.complete_ns for host in self._by_name.values() if host.is_ready), default=NEVER)

    @property
    def are_ready(self) -> bool:
        """True once every host that the run needs has joined and is ready."""
        needed = (self.get(name) for name, plan in self.plans.items() if not plan.optional)
        return all(host is not None and host.is_ready for host in needed)

    @property
    def has_failed_host(self) -> bool:
        return any(host.heartbeat.phase == "failed" for host in self._by_name.values())

    def get(self, name: str) -> Host | None:
        """The latest host that has joined under this name."""
        return self._by_name.get(name)

    def present(self) -> Iterator[Host]:
        """The hosts that still take part."""
        return (host for host in self._by_name.values() if not (host.heartbeat.phase == "left" and host.is_finished))

    def awaited(self) -> list[str]:
        """The names under which a host can join now."""
        present = {host.name for host in self.present()}
        return [name for name in self.plans if name not in present]

    def yet_to_acknowledge(self, serial: int) -> tuple[str, ...]:
        """The working hosts that have not acted on this heartbeat of the center."""
        working = (host for host in self.present() if host.is_ready and not host.is_finished)
        return tuple(host.name for host in working if host.heartbeat.acknowledged < serial)

    def statuses(self) -> tuple[HostStatus, ...]:
        return tuple(map(self._status, self.plans.values()))

    def devices(self) -> tuple[DeviceStatus, ...]:
        return tuple(device for host in self.present() for device in host.heartbeat.devices)

    def final_devices(self) -> list[DeviceStatus]:
        """The last state of the devices whose hosts have ended in order."""
        return [device for host in self._by_name.values() if host.is_finished for device in host.heartbeat.devices]

    def refusal(self, name: str, heartbeat: HostHeartbeat) -> str | None:
        """Why the process that sent this heartbeat cannot be admitted."""
        if heartbeat.version != self._version:
            versions = f"host '{name}' has hil {heartbeat.version} and the center has {self._version}"
            return f"{versions}. Install the same on both."
        if name not in self.plans:
            return f"the bench has no host '{name}'. {suggest(name, self.awaited())}"
        if name not in self.awaited():
            return f"a host named '{name}' has already joined. Stop one of the two."
        return None

    def admit(self, name: str, heartbeat: HostHeartbeat, orders: tuple[Order, ...]) -> Host:
        plan = self.plans[name]
        number = len(self.by_number) + 1
        arming = {agent: self.prover.latest[agent] for agent in plan.assignment.devices}
        assignment = plan.assignment.model_copy(update={"number": number, "orders": orders, "arming": arming})
        host = Host(plan, number, heartbeat, AssignmentPart.split(assignment.pack(), instance=heartbeat.instance))
        self._by_name[name] = self.by_number[number] = host
        return host

    def absences(self) -> Iterator[Problem]:
        """At the end of a run: the hosts that never joined, and those that left."""
        for name in self.awaited():
            if (host := self.get(name)) is None:
                text = f"host '{name}' never joined, so the checks did not see its agents"
                yield Problem("host_absent", 0.0, text, host=name)
            else:
                text = f"host '{name}' left, which may be why a check failed"
                yield Problem("host_left", host.left_at, text, host=name)

    def _status(self, plan: HostPlan) -> HostStatus:
        if (host := self.get(plan.name)) is None:
            return HostStatus(name=plan.name, subnet=plan.subnet, state="awaited")
        state = "silent" if host.silence > _SHOWN_AS_SILENT else host.heartbeat.phase
        return HostStatus(name=plan.name, subnet=plan.subnet, state=state, timing=host.timing)
