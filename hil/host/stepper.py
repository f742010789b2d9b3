"""Takes or skips the ticks of a host's populations, and sends what they produce.

A live host and the offline host of a rerun both use this. So both send the same packets in the same order, which gives
them the same serial numbers. The step logs of other hosts refer to packets by those numbers.
"""

from typing import Protocol

from hil.core.engine import Engine
from hil.core.messages import Frame, Message
from hil.core.population import Output, Population
from hil.wire import codec
from hil.wire.host_protocol import Totals
from hil.wire.topics import Log


class Sender(Protocol):
    def send(self, item: Frame | Message) -> None: ...

    def log(self, stream: Log, stamp_ns: int, body: bytes) -> None: ...


class Stepper:
    def __init__(self, engine: Engine, sender: Sender) -> None:
        self.engine = engine
        self.ticks = 0
        self.missed_ticks = 0
        self._sender = sender

    def tick(self, population: Population, t_ns: int) -> Output:
        output = self.engine.tick(population, t_ns)
        for message in output.messages:  # A device's command is among the messages, so they go first.
            self._sender.send(message)
        for frame in output.frames:
            for piece in codec.split_frame(frame):
                self._sender.send(piece)
        for decision in output.decisions:
            self._sender.log(Log.DECISION, t_ns, codec.encode_decision(decision))
        self.ticks += 1
        return output

    def skip(self, population: Population, to_ns: int, counts_as_missed: bool = True) -> None:
        """Leave out the population's ticks before `to_ns`."""
        if counts_as_missed:
            self.missed_ticks += (to_ns - population.next_ns) // population.period_ns
        for message in population.skip(to_ns):
            self._sender.send(message)

    def totals(self) -> Totals:
        populations = self.engine.populations
        return Totals(
            ticks=self.ticks,
            missed_ticks=self.missed_ticks,
            agent_steps=sum(population.agent_steps for population in populations),
            hashes={agent: hashed for population in populations for agent, hashed in population.hashes().items()},
        )
