"""The lockstep clock: as fast as possible, and the same result however the agents are spread."""

import asyncio
import time
from collections import defaultdict
from typing import Any

from hil.core.messages import Frame, Message
from hil.core.time import NEVER, SECOND, next_multiple
from hil.record.checkpoints import encode_checkpoint
from hil.run.hosts.membership import Membership
from hil.run.hosts.priority import let_others_finish
from hil.run.hosts.simulation import Simulation
from hil.wire import topics
from hil.wire.codec import Garbage, Origin
from hil.wire.control import Marker, Resend
from hil.wire.journals import Checkpoint
from hil.wire.streams import Intake

CHECKPOINT_INTERVAL_NS = 20 * SECOND

_LONGEST_WITHOUT_LISTENING = 0.02  # seconds
_ASK_INTERVAL = 0.2


class Lockstep(Simulation):
    """A step waits until the host holds everything that is visible to it, and the center has granted its time."""

    def __init__(self, membership: Membership) -> None:
        super().__init__(membership)
        self._streams = frozenset(membership.assignment.streams)
        self._intakes: defaultdict[int, Intake] = defaultdict(lambda: Intake(self._streams))
        self._peers: dict[str, Intake] = {}
        self._asked_at, self._awaited_ns = 0.0, 0
        assignment = membership.assignment
        first_ns = next_multiple(assignment.start_ns + 1, CHECKPOINT_INTERVAL_NS)
        self._checkpoint_ns = first_ns if assignment.keeps_checkpoints else NEVER

    async def run(self) -> None:
        membership, engine, listened = self.membership, self.engine, time.monotonic()
        if membership.assignment.peers:
            let_others_finish()
        while True:
            schedule = membership.schedule
            t_ns = self._awaited_ns = min(engine.next_ns, self._checkpoint_ns)
            if t_ns > schedule.end_ns == schedule.until_ns:
                return
            # An order can bring a step forward, but only to a time that has not been granted yet.
            progress_ns = min(t_ns, schedule.until_ns + 1)
            may_step = t_ns <= min(schedule.until_ns, self._holds_ns())
            must_listen = not may_step or time.monotonic() - listened > _LONGEST_WITHOUT_LISTENING
            if progress_ns > membership.progress_ns and (must_listen or membership.assignment.peers):
                membership.promise(progress_ns)
            if must_listen:
                membership.changed.clear()
                await (asyncio.sleep(0) if may_step else membership.changed.wait())
                listened = time.monotonic()
                continue
            if t_ns == self._checkpoint_ns:
                self._log_checkpoint(t_ns)
            for population in engine.due(t_ns):
                self.tick(population, t_ns)

    def on_data(self, stream: str, item: Frame | Message, origin: Origin) -> None:
        if topics.comes_with_its_order(item, origin):
            return
        if (
            not 0 < origin.host <= self.membership.assignment.peers + 1
            or origin.host == self.membership.assignment.number
        ):
            raise Garbage("a duplicate, or a packet from no host of this run")
        intake = self._intakes[origin.host]
        had_gap = intake.has_gap
        if not intake.accept(stream, origin.place):
            raise Garbage("a duplicate")
        self.engine.deliver(item)
        if had_gap:
            self.membership.changed.set()

    def on_marker(self, host: str, marker: Marker) -> None:
        if marker.number and host != self.membership.name:
            if host not in self._peers:
                self._peers[host] = self._intakes[marker.number]
                self.membership.changed.set()
            self.on_promise(marker.number, marker.progress_ns, marker.counts)

    def on_promise(self, number: int, progress_ns: int, counts: dict[str, int]) -> None:
        intake = self._intakes[number]
        if progress_ns > (before_ns := intake.complete_ns):
            intake.mark(progress_ns, counts)
        if intake.complete_ns >= self._awaited_ns > before_ns and self._holds_ns() >= self._awaited_ns:
            self.membership.changed.set()

    def on_heartbeat(self) -> None:
        super().on_heartbeat()
        if time.monotonic() - self._asked_at > _ASK_INTERVAL and self.membership.phase == "ready":
            for host, intake in self._peers.items():
                if intake.has_gap:
                    self._asked_at = time.monotonic()
                    resend = Resend(to=self.membership.name, wanted=intake.missing())
                    self.membership.bus.publish(topics.to_host(host, "resend"), resend.encode())

    def marker_fields(self) -> dict[str, Any]:
        return {"holds_ns": NEVER if self.membership.phase == "done" else self._holds_ns()}

    def _log_checkpoint(self, t_ns: int) -> None:
        membership = self.membership
        try:
            text = encode_checkpoint(self.engine.save(t_ns))
        except ValueError as error:
            membership.note(t_ns, "warning", f"this run cannot be resumed: {error}")
            self._checkpoint_ns = NEVER
            return
        for piece in Checkpoint.pieces(text, sum(share.end - share.first for share in membership.assignment.shares)):
            membership.log("checkpoint", t_ns, piece)
        self._checkpoint_ns += CHECKPOINT_INTERVAL_NS

    def _holds_ns(self) -> int:
        if len(self._peers) < self.membership.assignment.peers:
            return 0
        return min([intake.complete_ns for intake in self._peers.values()], default=NEVER)
