"""The hosts of a run: who is expected, who has come, and who has gone silent."""

import base64
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from hil.core.errors import suggest
from hil.core.findings import Problem
from hil.core.orders import Order
from hil.core.time import NEVER, to_seconds
from hil.wire import topics
from hil.wire.arming import Prover
from hil.wire.control import Assignment, Marker, Parcel, Timing
from hil.wire.streams import Intake

_PARCEL_BYTES = 600_000


@dataclass(frozen=True)
class HostPlan:
    name: str
    subnet: str
    assignment: Assignment
    remote: bool = False
    """Whether someone starts it with `hil host`."""
    optional: bool = False
    """Whether the run goes on without it."""

    @property
    def filters(self) -> list[str]:
        return [*self.assignment.filters, topics.to_host(self.name, "+")]


@dataclass
class Host:
    """One process that has been admitted under a planned name. One that joins again is a new host."""

    plan: HostPlan
    number: int
    marker: Marker
    heard_ns: int = 0
    silence: float = 0.0
    """Seconds without a marker, counting only those in which its broker was reachable."""
    grace: float = 0.0
    """Seconds of silence that it is allowed on top, to notice that its broker is back."""
    intake: Intake = field(default_factory=Intake)
    timing: Timing | None = None
    left_at: float = 0.0
    """The run's time at which it left, if it has."""
    asked_at: float = -1.0
    assigned_at: float = -1.0
    parcels: list[Parcel] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.plan.name

    @property
    def is_ready(self) -> bool:
        return self.marker.phase not in ("joining", "preparing")

    @property
    def is_finished(self) -> bool:
        """Whether the center holds all that it will ever send."""
        return self.intake.complete_ns == NEVER

    def owed(self) -> str:
        if not self.is_ready:
            return "before it was ready"
        if self.marker.progress_ns == NEVER:
            return "while handing in its results"
        return f"and owes the step at {to_seconds(max(self.marker.progress_ns, self.intake.complete_ns)):g} s"


class Roster:
    def __init__(self, plans: Sequence[HostPlan], version: str) -> None:
        self.plans = {plan.name: plan for plan in plans}
        self.hosts: dict[str, Host] = {}
        """The latest under each name."""
        self.by_number: dict[int, Host] = {}
        self.prover = Prover(agent for plan in plans for agent in plan.assignment.devices)
        self._version = version

    @property
    def complete_ns(self) -> int:
        """All that the hosts stamp before this has arrived."""
        return min((host.intake.complete_ns for host in self.hosts.values() if host.is_ready), default=NEVER)

    def present(self) -> Iterator[Host]:
        """Those that are still taking part."""
        return (host for host in self.hosts.values() if not (host.marker.phase == "left" and host.is_finished))

    def awaited(self) -> list[str]:
        """The names under which a host can join now."""
        present = {host.name for host in self.present()}
        return [name for name in self.plans if name not in present]

    def refusal(self, name: str, marker: Marker) -> str | None:
        """Why the process behind this marker cannot be admitted."""
        if marker.version != self._version:
            return (
                f"host '{name}' has hil {marker.version} and the center has {self._version}. Install the same on both."
            )
        if name not in self.plans:
            return f"the bench has no host '{name}'. {suggest(name, self.awaited())}"
        if name not in self.awaited():
            return f"a host named '{name}' has already joined. Stop one of the two."
        return None

    def absences(self) -> Iterator[Problem]:
        """At the end of a run: the hosts that never came, and those that left."""
        for name in self.awaited():
            if (host := self.hosts.get(name)) is None:
                text = f"host '{name}' never joined, so the checks did not see its agents"
                yield Problem("host_absent", 0.0, text, host=name)
            else:
                yield Problem(
                    "host_left", host.left_at, f"host '{name}' left, which may be why a check failed", host=name
                )

    def admit(self, name: str, marker: Marker, orders: Sequence[Order]) -> Host:
        plan, number = self.plans[name], len(self.by_number) + 1
        arming = {agent: self.prover.latest[agent] for agent in plan.assignment.devices}
        assignment = plan.assignment.model_copy(update={"number": number, "orders": tuple(orders), "arming": arming})
        text = base64.b64encode(zlib.compress(assignment.model_dump_json().encode(), 1)).decode()
        pieces = [text[start : start + _PARCEL_BYTES] for start in range(0, len(text), _PARCEL_BYTES)]
        parcels = [
            Parcel(instance=marker.instance, part=part, parts=len(pieces), base64=piece)
            for part, piece in enumerate(pieces)
        ]
        host = self.hosts[name] = self.by_number[number] = Host(plan, number, marker, parcels=parcels)
        return host
