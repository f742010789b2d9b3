"""An outside program as a back end in lockstep. It steps at its entry's period, and sees what a mind there would."""

import dataclasses
import json

from hil.core.engine import Engine
from hil.core.errors import ProgramFailed
from hil.core.estimation.perception import Perception
from hil.core.messages import Decision, Message
from hil.core.orders import Order
from hil.core.time import to_seconds
from hil.hardware.driver import Packet
from hil.hardware.links.mqtt import LARGEST_PAYLOAD, MqttLink
from hil.host.exchange import AwaitedProgram, Exchange
from hil.wire import topics
from hil.wire.broker import Broker
from hil.wire.codec import BadPacket
from hil.wire.host_protocol import Assignment
from hil.wire.outside import Heard, ServiceAnswer, ServiceStep, outside_item


class LockstepService:
    def __init__(self, name: str, assignment: Assignment, engine: Engine, broker: Broker) -> None:
        self.next_ns = 0
        self._engine = engine
        self._entry = engine.scenario.entry_of_name(name)
        self._program = f"the outside program '{name}'"
        prefix = topics.prefix(assignment.run)
        self._topic = prefix + topics.for_service_step(name)
        link = MqttLink(broker, [prefix + topics.for_service_answer(name)])
        exchange = Exchange(self._program, _answered_step, assignment.timeouts)
        self._awaited = AwaitedProgram(link, exchange)
        self._faults = list(engine.scenario.faults)
        self._perception: Perception | None = None
        """None until the program has said what it hears."""
        self._arrived: list[Message] = []
        self._sent = 0

    async def open(self) -> None:
        await self._awaited.open()

    def deliver(self, message: Message) -> None:
        if message.sender != self._entry.id:
            self._arrived.append(message)

    def schedule(self, order: Order) -> None:
        if order.message is not None:
            self.deliver(order.message)
        elif order.fault is not None:
            self._faults.append(order.fault)

    async def step(self) -> list[Message | Decision]:
        """Take the step at `next_ns`, and return what the program has sent."""
        t_ns = self.next_ns
        self.next_ns += self._entry.period_ns
        number = t_ns // self._entry.period_ns
        step = ServiceStep(step=number, t=to_seconds(t_ns), messages=list(map(Heard.of, self._inbox(t_ns))))
        payload = step.model_dump_json(exclude={"end"}).encode()
        if len(payload) > LARGEST_PAYLOAD:
            size = f"{len(payload):,} bytes in step {number}, which is over the limit of {LARGEST_PAYLOAD:,}"
            raise ProgramFailed(f"{self._program} would be sent {size}. Shorten its `period`")
        packet = Packet(payload, self._topic)
        self._awaited.begin(number, [packet])
        self._awaited.link.write(packet)
        answer = ServiceAnswer.decode((await self._awaited.answer()).data)
        if self._perception is None:
            entry = self._entry if answer.hears is None else dataclasses.replace(self._entry, hears=tuple(answer.hears))
            self._perception = Perception(self._engine.scenario, entry, self._engine.terrain, self._faults)
        try:
            return [self._item(fields, t_ns) for fields in answer.messages]
        except BadPacket as error:
            raise ProgramFailed(f"{self._program} answered step {number} with {error}") from None

    def say_alive(self) -> None:
        """A run can be paused for longer than a program would wait for its next step."""
        self._awaited.link.write(Packet(b"{}", self._topic))

    def finish(self) -> None:
        self._awaited.link.write(Packet(json.dumps({"end": True}).encode(), self._topic))
        self._awaited.link.close()

    def _inbox(self, t_ns: int) -> list[Message]:
        if self._perception is None:
            return []
        for message in self._arrived:
            self._perception.offer(message)
        self._arrived.clear()
        return self._perception.advance(t_ns)

    def _item(self, fields: dict[str, object], t_ns: int) -> Message | Decision:
        self._sent += 1
        return outside_item(fields.get("subject"), fields, self._entry.id, t_ns, self._sent)


def _answered_step(packet: Packet) -> int:
    if len(packet.data) >= LARGEST_PAYLOAD:  # The link has cut it there.
        raise ValueError(f"is over the limit of {LARGEST_PAYLOAD:,} bytes for one step")
    return ServiceAnswer.decode(packet.data).step
