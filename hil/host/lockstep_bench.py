"""A bench in lockstep: its devices and its outside programs, which one of the hosts steps beside its populations.

Their state is not plain data, so no checkpoint holds it. A resumed run gets it back by giving them the recorded
messages again, from 0.
"""

import asyncio
import contextlib
import math
import time
from collections.abc import Iterator
from typing import Any

from hil.core.engine import Engine
from hil.core.errors import InputError
from hil.core.messages import HEADING, Decision, Frame, Message, Source
from hil.core.orders import Order
from hil.core.time import to_seconds
from hil.hardware.agent_devices import Notice
from hil.host.connection import CenterConnection
from hil.host.lockstep_devices import LockstepDevices
from hil.host.lockstep_service import LockstepService
from hil.record.reader import Recording
from hil.wire import codec, topics
from hil.wire.broker import Broker
from hil.wire.topics import Log

Output = Frame | Message | Decision | Notice

_ALIVE_INTERVAL = 1.0  # seconds
_POSE_TOLERANCE = 0.001  # metres


class LockstepBench:
    def __init__(self, connection: CenterConnection, engine: Engine, broker: Broker) -> None:
        """`broker` is the one on which the user's programs are."""
        self._connection = connection
        self._assignment = assignment = connection.assignment
        self._engine = engine
        self._devices = LockstepDevices(connection, broker) if assignment.devices else None
        self._services = [LockstepService(name, assignment, engine, broker) for name in assignment.outside]
        self._parts: list[LockstepDevices | LockstepService] = [*filter(None, [self._devices]), *self._services]
        self._open_services = contextlib.ExitStack()
        self._said_alive_at = time.monotonic()
        self._reached_ns = 0
        self.next_ns = min(part.next_ns for part in self._parts)

    async def prepare(self) -> None:
        for service in self._services:
            await service.open()
            self._open_services.callback(service.finish)
        if self._devices is not None:
            await self._devices.prepare()
        for order in self._assignment.orders:
            self._schedule(order)
        if self._assignment.history is not None:
            await self._catch_up(Recording(self._assignment.history))

    def deliver(self, item: Frame | Message) -> None:
        """Take an item that was sent by a population."""
        if self._devices is not None:
            self._devices.deliver(item)
        self._deliver_to_services(item)

    def schedule(self, order: Order) -> None:
        if order not in self._assignment.orders:  # `prepare` has taken those.
            self._schedule(order)

    async def step(self, t_ns: int) -> None:
        """Take the steps that are due at `t_ns`, and send their output."""
        connection = self._connection
        for output in await self._step_parts(t_ns):
            if isinstance(output, Notice):
                connection.log_event(t_ns, *output)
            elif isinstance(output, Decision):
                connection.log(Log.DECISION, t_ns, codec.encode_decision(output))
            else:
                connection.send(output)
                self._engine.deliver(output)
                self._deliver_to_services(output)

    def before_heartbeat(self) -> None:
        if self._devices is not None:
            self._devices.log_journal()
        if time.monotonic() - self._said_alive_at > _ALIVE_INTERVAL:
            self._said_alive_at = time.monotonic()
            for service in self._services:
                service.say_alive()

    def status_fields(self, is_report: bool = False) -> dict[str, Any]:
        """For a heartbeat, or for a timing report."""
        if self._devices is None:
            return {}
        if is_report:
            self._devices.count_readings()
        return {"devices": self._devices.statuses()}

    def finish(self) -> None:
        self._open_services.close()
        if self._devices is not None:
            self._devices.finish(self._reached_ns)

    def _schedule(self, order: Order) -> None:
        for part in self._parts:
            part.schedule(order)

    def _deliver_to_services(self, item: Frame | Message) -> None:
        if isinstance(item, Message):
            for service in self._services:
                service.deliver(item)

    async def _step_parts(self, t_ns: int) -> list[Output]:
        self._reached_ns = t_ns
        outputs: list[Output] = []
        for part in self._parts:
            if part.next_ns == t_ns:
                outputs += await part.step()
        self.next_ns = min([part.next_ns for part in self._parts])
        return outputs

    async def _catch_up(self, recording: Recording) -> None:
        """Take the steps before a resumed run's start. Their output is dropped, because the recording has it."""
        start_ns = self._assignment.start_ns
        items = _recorded_items(recording, start_ns)
        item = next(items, None)
        own_messages: set[tuple[str, str, int]] = set()
        recorded_poses: dict[int, Frame] = {}
        new_poses: dict[int, Frame] = {}
        while (t_ns := min(self.next_ns, start_ns)) < start_ns or item is not None:
            while item is not None and item.stamp_ns < t_ns:
                if isinstance(item, Message) and (item.sender, item.subject, item.stamp_ns) in own_messages:
                    self._deliver_to_services(item)
                else:
                    self.deliver(item)
                _note_pose(item, recorded_poses)
                item = next(items, None)
            for output in await self._step_parts(t_ns) if t_ns < start_ns else ():
                if isinstance(output, Message):
                    own_messages.add((output.sender, output.subject, output.stamp_ns))
                _note_pose(output, new_poses)
            await asyncio.sleep(0)  # The host must go on sending heartbeats.
        self._refuse_other_poses(recorded_poses, new_poses)

    def _refuse_other_poses(self, recorded: dict[int, Frame], new: dict[int, Frame]) -> None:
        """The body would jump at the start, and the checks would judge that jump."""
        for agent in recorded.keys() & new.keys():
            distance = math.dist(recorded[agent].motion[0, :HEADING], new[agent].motion[0, :HEADING])
            if distance > _POSE_TOLERANCE:
                name = self._assignment.scenario.names[agent]
                where = f"{distance:.3f} m from where it was at {to_seconds(self._assignment.start_ns):g} s"
                cause = "Its driver, its fake or its firmware has changed. Start a new run instead."
                raise InputError(f"the recorded commands now take '{name}' {where}. {cause}")


def _recorded_items(recording: Recording, end_ns: int) -> Iterator[Frame | Message]:
    """Without the operators' messages, which are in the orders."""
    for _, _, item, origin in recording.packets(topics.MOVE, topics.SERVICE, end_ns=end_ns):
        if item.sent_ns < end_ns and not topics.is_operators_message(item, origin):
            yield item


def _note_pose(item: Output, poses: dict[int, Frame]) -> None:
    if isinstance(item, Frame) and item.source == Source.MEASURED and len(item.agents):
        poses[int(item.agents[0])] = item
