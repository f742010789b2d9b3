"""Links in simulated time, between a driver and its fake. Free of I/O.

They model how long a packet takes, and a serial line's limited rate. They never fail, and never reorder packets.
"""

import functools
import heapq
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

from hil.core.time import MILLISECOND, SECOND, to_seconds
from hil.hardware.driver import Packet
from hil.hardware.links import Link, LinkEvent, Listener, Opened
from hil.hardware.settings import SerialSettings
from hil.ros.graph import GRAPH, Channel, Graph, Label
from hil.wire.topics import matches

_ADAPTER_DELAY_NS = MILLISECOND  # A USB serial adapter is polled once in each frame of the bus.
_BROKER_DELAY_NS = 2 * MILLISECOND  # from one client to another, on a local network
_DDS_DELAY_NS = MILLISECOND
_SERIAL_BUFFER = 4096  # bytes


class SimulatedClock:
    """Actions happen in the order of their times and, at one time, in the order in which they were added."""

    def __init__(self) -> None:
        self.now_ns = 0
        self._actions: list[tuple[int, int, Callable[[], None]]] = []
        self._numbers = itertools.count()

    @property
    def now(self) -> float:
        return to_seconds(self.now_ns)

    def call_at(self, t_ns: int, action: Callable[[], None]) -> None:
        heapq.heappush(self._actions, (max(t_ns, self.now_ns), next(self._numbers), action))

    def call_every(self, period_ns: int, action: Callable[[], None]) -> None:
        """The first call is due at once."""

        def repeat() -> None:
            self.call_at(self.now_ns + period_ns, repeat)
            action()

        self.call_at(self.now_ns, repeat)

    def run_until(self, t_ns: int) -> None:
        """Go to this time. The actions that are due exactly then are left for the next call."""
        while self._actions and self._actions[0][0] < t_ns:
            self.now_ns, _, action = heapq.heappop(self._actions)
            action()
        self.now_ns = t_ns


class MemoryNetwork:
    """All the memory links of a run. Its MQTT devices share one broker, as they do under the wall clock."""

    def __init__(self, clock: SimulatedClock) -> None:
        self.clock = clock
        self.clients: list[MemoryMqttLink] = []
        self.retained: dict[str, Packet] = {}


class _MemoryLink(Link):
    name = "memory"

    def __init__(self, network: MemoryNetwork) -> None:
        self._network = network
        self._listener: Listener | None = None

    def open(self, listener: Listener) -> None:
        self._listener = listener
        self.deliver_at(self._network.clock.now_ns, Opened())

    def close(self) -> None:
        self._listener = None

    def deliver_at(self, t_ns: int, event: LinkEvent) -> None:
        self._network.clock.call_at(t_ns, functools.partial(self._deliver, event))

    def _deliver(self, event: LinkEvent) -> None:
        if self._listener is not None:
            self._listener(event, self._network.clock.now)


class MemorySerialLink(_MemoryLink):
    """One end of a serial line. A packet arrives whole, with its last byte."""

    def __init__(self, network: MemoryNetwork, settings: SerialSettings) -> None:
        super().__init__(network)
        self.other_end = self
        bits = 1 + 8 + (settings.parity != "none") + settings.stop_bits
        # An emulated board's own serial port already takes the time for each byte.
        self._byte_ns = 0 if settings.emulation() else bits * SECOND // settings.baud
        self._idle_from_ns = 0

    @classmethod
    def pair(cls, network: MemoryNetwork, settings: SerialSettings) -> tuple[Link, Link]:
        one, other = cls(network, settings), cls(network, settings)
        one.other_end = other
        other.other_end = one
        return one, other

    def write(self, packet: Packet) -> None:
        now_ns = self._network.clock.now_ns
        if self._idle_from_ns - now_ns > _SERIAL_BUFFER * self._byte_ns:
            return  # As on a real port, what does not fit into the buffer is lost.
        self._idle_from_ns = max(self._idle_from_ns, now_ns) + len(packet.data) * self._byte_ns
        self.other_end.deliver_at(self._idle_from_ns + _ADAPTER_DELAY_NS, Packet(packet.data))


class MemoryMqttLink(_MemoryLink):
    """A client of the network's broker. As on a real broker, it also hears its own messages."""

    def __init__(self, network: MemoryNetwork, topics: list[str]) -> None:
        super().__init__(network)
        self.hears = functools.lru_cache(1024)(lambda topic: any(matches(each, topic) for each in topics))

    def open(self, listener: Listener) -> None:
        super().open(listener)
        self._network.clients.append(self)
        self.replugged()

    def write(self, packet: Packet) -> None:
        network = self._network
        if packet.retained:
            network.retained[packet.topic] = packet
            packet = replace(packet, retained=False)  # The flag marks only what a new subscription is sent.
        for client in network.clients:
            if client.hears(packet.topic):
                client.deliver_at(network.clock.now_ns + _BROKER_DELAY_NS, packet)

    def replugged(self) -> None:
        for packet in self._network.retained.values():
            if packet.data and self.hears(packet.topic):  # An empty message clears its topic.
                self.deliver_at(self._network.clock.now_ns + _BROKER_DELAY_NS, packet)


class MemoryRosLink(_MemoryLink):
    """One of two nodes that have a domain to themselves."""

    def __init__(self, network: MemoryNetwork, channels: Sequence[Channel]) -> None:
        super().__init__(network)
        self.other_end = self
        self.graph = Graph(tuple(channel.port(kind) for channel in channels for kind in channel.types))
        """This node, as the other one finds it."""

    @classmethod
    def pair(cls, network: MemoryNetwork, *channels: Sequence[Channel]) -> tuple[Link, Link]:
        one, other = (cls(network, each) for each in channels)
        one.other_end = other
        other.other_end = one
        return one, other

    def open(self, listener: Listener) -> None:
        super().open(listener)
        self.replugged()

    def write(self, packet: Packet) -> None:
        topic, kind, _ = Label.parse(packet.topic)
        if any(port.type == kind for port in self.other_end.graph.on(topic, publishes=False)):
            self.other_end.deliver_at(self._network.clock.now_ns + _DDS_DELAY_NS, Packet(packet.data, packet.topic))

    def replugged(self) -> None:
        self.deliver_at(self._network.clock.now_ns, Packet(self.other_end.graph.encode(), GRAPH, retained=True))
