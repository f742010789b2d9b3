"""The lockstep loop: as fast as possible, with the same result however the agents are spread over hosts."""

import asyncio
import time
from collections import defaultdict
from typing import TYPE_CHECKING, Any

from hil.core.messages import Frame, Message
from hil.core.orders import Order
from hil.core.time import NEVER, next_multiple
from hil.host.connection import CenterConnection
from hil.host.priority import use_batch_priority
from hil.host.simulation import Simulation
from hil.record.checkpoints import CHECKPOINT_INTERVAL_NS, encode_checkpoint
from hil.wire import topics
from hil.wire.broker import Broker
from hil.wire.codec import BadPacket, Origin
from hil.wire.host_protocol import RESEND_INTERVAL, HostHeartbeat, Resend
from hil.wire.host_records import CheckpointPart
from hil.wire.streams import StreamReceiver, Subscription
from hil.wire.topics import Log

if TYPE_CHECKING:
    from hil.host.lockstep_bench import LockstepBench

# All in seconds.
_LONGEST_WITHOUT_LISTENING = 0.05
_SHORTEST_WITHOUT_LISTENING = 0.01
_LONG_STEP = 0.0005
_BACKLOG_INTERVAL = 0.001


class Lockstep(Simulation):
    """A step waits until the center has granted its time, and the host has all packets that the step can see."""

    def __init__(self, connection: CenterConnection, broker: Broker) -> None:
        """`broker` is the one on which the user's programs are."""
        super().__init__(connection)
        self._broker = broker
        self._bench: LockstepBench | None = None
        streams = self._streams = Subscription(self.assignment.streams, self.assignment.zone_streams)
        self._receivers: defaultdict[int, StreamReceiver] = defaultdict(lambda: StreamReceiver(streams))
        """By the number of the sending host."""
        self._peers: dict[str, StreamReceiver] = {}
        """The same by name, which is known from a peer's first heartbeat on."""
        self._resend_requested_at = 0.0
        self._next_step_ns = 0
        self._next_checkpoint_ns = NEVER
        if self.assignment.is_recorded:
            self._next_checkpoint_ns = next_multiple(self.assignment.start_ns + 1, CHECKPOINT_INTERVAL_NS)

    async def prepare(self) -> None:
        await super().prepare()
        if self.assignment.devices or self.assignment.outside:
            from hil.host.lockstep_bench import LockstepBench  # Other hosts need no drivers, and no paho.

            self._bench = LockstepBench(self.connection, self.engine, self._broker)
            await self._bench.prepare()

    async def run(self) -> None:
        connection, engine, bench = self.connection, self.engine, self._bench
        # However short the run, its judge must learn which clock it has, and which poses are odometry.
        connection.make_timing_report_due()
        connection.report_timing(self.now_ns, self._measure)
        has_peers = self.assignment.peers > 0
        if has_peers:
            use_batch_priority()
        listened_at = time.monotonic()
        steps = 0  # since then
        while True:
            schedule = connection.schedule
            t_ns = self._next_step_ns = min(engine.next_ns, self._next_checkpoint_ns, bench.next_ns if bench else NEVER)
            is_all_granted = schedule.until_ns == schedule.end_ns
            if is_all_granted and t_ns > schedule.end_ns:
                return
            # An order can bring a step forward, but only to a time that has not been granted yet.
            progress_ns = min(t_ns, schedule.until_ns + 1)
            may_step = t_ns <= schedule.until_ns and (not has_peers or t_ns <= self._received_ns())
            must_listen = not may_step or _is_time_to_listen(time.monotonic() - listened_at, steps)
            if progress_ns > connection.progress_ns and (must_listen or has_peers):
                connection.send_progress(progress_ns)
            if must_listen:
                connection.changed.clear()
                await (asyncio.sleep(0) if may_step else connection.changed.wait())
                listened_at = time.monotonic()
                steps = 0
                continue
            if t_ns == self._next_checkpoint_ns:
                await self._log_checkpoint(t_ns)
            await self._step(t_ns)
            steps += 1

    def finish(self, is_leaving: bool) -> None:
        if self._bench is not None:
            self._bench.finish()
        super().finish(is_leaving)

    def on_order(self, order: Order) -> None:
        super().on_order(order)
        if self._bench is not None:
            self._bench.schedule(order)

    def set_zone_streams(self, streams: frozenset[str]) -> None:
        """No peer can have stepped past `now_ns`, because this host has not yet reported any further progress."""
        added = streams - self._streams.zone_streams
        self._streams.zone_streams = streams
        for receiver in self._receivers.values():
            receiver.join_late(added)
        super().set_zone_streams(streams)

    def on_data(self, stream: str, item: Frame | Message, origin: Origin) -> None:
        if topics.is_operators_message(item, origin):
            return
        is_a_host = 0 < origin.host <= self.assignment.peers + 1
        if not is_a_host or origin.host == self.assignment.number:
            raise BadPacket("a duplicate, or a packet from no host of this run")
        receiver = self._receivers[origin.host]
        had_gap = receiver.has_gap
        if not receiver.accept(stream, origin.serial):
            raise BadPacket("a duplicate")
        self.engine.deliver(item)
        if self._bench is not None:
            self._bench.deliver(item)
        if had_gap:
            self.connection.changed.set()

    def on_peer_heartbeat(self, host: str, heartbeat: HostHeartbeat) -> None:
        if heartbeat.number and host != self.connection.name:
            if host not in self._peers:
                self._peers[host] = self._receivers[heartbeat.number]
                self.connection.changed.set()
            self.on_peer_progress(heartbeat.number, heartbeat.progress_ns, heartbeat.counts)

    def on_peer_progress(self, number: int, progress_ns: int, counts: dict[str, int]) -> None:
        receiver = self._receivers[number]
        was_awaited = receiver.complete_ns < self._next_step_ns
        if progress_ns > receiver.complete_ns:
            receiver.note_progress(progress_ns, counts)
        has_caught_up = was_awaited and receiver.complete_ns >= self._next_step_ns
        if has_caught_up and self._received_ns() >= self._next_step_ns:
            self.connection.changed.set()

    def before_heartbeat(self) -> None:
        super().before_heartbeat()
        if self._bench is not None:
            self._bench.before_heartbeat()
        if time.monotonic() - self._resend_requested_at > RESEND_INTERVAL and self.connection.phase == "ready":
            for host, receiver in self._peers.items():
                if receiver.has_gap:
                    self._resend_requested_at = time.monotonic()
                    request = Resend(to=self.connection.name, wanted=receiver.missing())
                    self.connection.bus.publish(topics.to_host(host, "resend"), request.encode())

    def heartbeat_fields(self) -> dict[str, Any]:
        received_ns = NEVER if self.connection.phase == "done" else self._received_ns()
        return {"received_ns": received_ns, **(self._bench.status_fields() if self._bench else {})}

    async def _step(self, t_ns: int) -> None:
        bench = self._bench
        bus = self.connection.bus
        for population in self.engine.due(t_ns):
            if bus.has_backlog:  # The heartbeats of a long step must not wait behind earlier packets.
                await self._wait_for_the_bus()
            output = self.tick(population, t_ns)
            if bench is not None:
                for message in output.messages:
                    bench.deliver(message)
                for frame in output.frames:
                    bench.deliver(frame)
        if bench is not None and bench.next_ns == t_ns:
            self.now_ns = t_ns
            self.connection.progress_ns = max(self.connection.progress_ns, t_ns)  # It dates a program's failure.
            await bench.step(t_ns)

    async def _wait_for_the_bus(self) -> None:
        while self.connection.bus.has_backlog:
            await asyncio.sleep(_BACKLOG_INTERVAL)

    def _measure(self, seconds: float) -> dict[str, Any]:
        devices = self._bench.status_fields(is_report=True) if self._bench else {}
        return super()._measure(seconds) | devices | {"is_lockstep": True}

    async def _log_checkpoint(self, t_ns: int) -> None:
        try:
            # On a thread, because a large state would hold up the heartbeats.
            text = await asyncio.to_thread(encode_checkpoint, self.engine.save(t_ns))
        except ValueError as error:
            self.connection.log_event(t_ns, "warning", f"this run cannot be resumed: {error}")
            self._next_checkpoint_ns = NEVER
            return
        agents = sum(share.end - share.first for share in self.assignment.shares) + len(self.assignment.outside)
        for part in CheckpointPart.split(text, agents=agents):
            self.connection.log(Log.CHECKPOINT, t_ns, part.encode())
        self._next_checkpoint_ns += CHECKPOINT_INTERVAL_NS

    def _received_ns(self) -> int:
        """This host has all packets that its peers stamp before this time."""
        if len(self._peers) < self.assignment.peers:
            return 0
        return min([receiver.complete_ns for receiver in self._peers.values()], default=NEVER)


def _is_time_to_listen(seconds: float, steps: int) -> bool:
    """To listen wakes the center, which may share the GIL with this host.

    Long steps spend their time in kernels, so the center can work beside them. With short ones, both would slow down.
    """
    are_steps_long = seconds > steps * _LONG_STEP
    return seconds > (_SHORTEST_WITHOUT_LISTENING if are_steps_long else _LONGEST_WITHOUT_LISTENING)
