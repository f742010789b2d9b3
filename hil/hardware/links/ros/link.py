"""A device's ROS domain. Besides the messages, it reports the graph, so that the driver can say what is missing."""

import importlib.util
import math
import secrets
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from hil.core.errors import InputError
from hil.hardware.driver import Packet
from hil.hardware.links import Closed, Link, Listener, Opened, StopRoute
from hil.hardware.links.stop_routes import RosRoute
from hil.hardware.settings import RosSettings
from hil.ros.cdr import CLOCK, typestore
from hil.ros.graph import GRAPH, Channel, Graph, Label, Port

if TYPE_CHECKING:
    from hil.hardware.links.ros.dds import Node

_POLL_INTERVAL = 0.05  # seconds
# A peer finds us about as soon as we find it, and what is published before then is lost. So a changed graph is
# reported once it has been steady for the first of these times, or has kept changing for the second.
_STEADY_TIME = 0.4
_LONGEST_CHANGE = 2.0
_LONGEST_HANDSHAKE = 10.0  # seconds. A frozen node that has no part in the run must not keep it from starting.
_SILENCE = 0.5  # seconds without a message, after which the nodes are asked for an acknowledgement
_ANSWER_TIMEOUT = 1.0
_CLOSE_TIMEOUT = 0.3
_DISCOVERY_TIME = 1.5
_MOST_OTHER_PORTS = 200


class RosLink(Link):
    def __init__(self, settings: RosSettings, channels: Sequence[Channel]) -> None:
        self.name = f"the ROS domain {settings.domain}{' of this machine' if settings.localhost else ''}"
        self.has_peers = threading.Event()
        """Set once each channel has found a node to talk to."""
        self._settings = settings
        self._channels = channels
        self._ports: tuple[Port, ...] = ()
        self._reported: Graph | None = None
        self._senders: dict[int, str] = {}
        self._asked_at: float | None = None
        """When the nodes were asked for an acknowledgement that is still due."""
        self._has_yet_to_start_a_clock = any(channel.publishes and CLOCK in channel.types for channel in channels)
        self._handshake_began_at: float | None = None
        self._is_closing = False
        self._thread = threading.Thread(target=self._keep_reading, name=self.name, daemon=True)

    def open(self, listener: Listener) -> None:
        self._listener = listener
        self._node = _open_node(self._settings)
        self._add_ports(Graph())
        self._heard_at = self._changed_at = self._changing_since = time.monotonic()
        listener(Opened(), self._heard_at)
        self._thread.start()

    def write(self, packet: Packet) -> None:
        topic, kind, _ = Label.parse(packet.topic)
        self._node.publish(topic, kind, packet.data)
        if kind == CLOCK:
            self._has_yet_to_start_a_clock = False

    def replugged(self) -> None:
        self._reported = None

    def stop_route(self) -> StopRoute:
        link_keys = self._settings.model_dump(include={"driver", "domain", "localhost", "namespace"})
        return RosRoute(RosSettings(**link_keys), self._channels)

    def close(self) -> None:
        self._is_closing = True
        self._node.wake()
        self._thread.join()
        self._node.close(_CLOSE_TIMEOUT)

    def _keep_reading(self) -> None:
        try:
            self._read_until_closed()
        except Exception as error:  # Else the device would only seem to have fallen silent.
            self._listener(Closed(f"reading from ROS failed: {error}"), time.monotonic())
            raise

    def _read_until_closed(self) -> None:
        looked_at = -math.inf
        while not self._is_closing:
            for topic, kind, handle, data in self._node.receive(_POLL_INTERVAL):
                self._heard_at = now = time.monotonic()
                self._asked_at = None
                if self._reported is not None and not self._reported.is_answering:
                    self._report_graph(now)
                sender = self._senders.setdefault(handle, str(len(self._senders)))
                self._deliver(Label(topic, kind, sender), data, now)
            if (now := time.monotonic()) - looked_at >= _POLL_INTERVAL:  # After each message, it would delay that.
                looked_at = now
                self._follow_graph(now)

    def _deliver(self, label: Label, data: bytes, now: float) -> None:
        self._listener(Packet(data, str(label)), now)

    def _on_peers(self, peers: set[Port], now: float) -> None:
        if (ports := self._of_interest(peers)) != self._ports:
            self._ports = ports
            self._changed_at = now
            self._handshake_began_at = None
            self._changing_since = min(self._changing_since, now)
            self._add_ports(Graph(ports))

    def _follow_graph(self, now: float) -> None:
        if (peers := self._node.peers()) is not None:
            self._on_peers(peers, now)
        if now - self._changed_at > _STEADY_TIME or now - self._changing_since > _LONGEST_CHANGE:
            if self._changing_since < math.inf:
                if self._has_yet_to_start_a_clock and not self._shake_hands(now):
                    return
                self._node.announce()
            self._changing_since = math.inf
            self._check_that_nodes_answer(now)
            self._report_graph(now)

    def _shake_hands(self, now: float) -> bool:
        """Whether the nodes have found our ports. A stack's timer answers its first step once, ready or not."""
        if self._handshake_began_at is None:
            self._handshake_began_at = now
            self._node.begin_handshake()
        is_over = self._node.is_handshake_done() or now - self._handshake_began_at > _LONGEST_HANDSHAKE
        if is_over:
            self._node.end_handshake()
        return is_over

    def _check_that_nodes_answer(self, now: float) -> None:
        """DDS takes 20 s to notice a node that was killed or is frozen."""
        if self._asked_at is not None:
            if self._node.is_announcement_acknowledged():
                self._asked_at = None
                self._heard_at = now
        elif now - self._heard_at > _SILENCE and not all(channel.publishes for channel in self._channels):
            self._asked_at = now
            self._node.announce()

    def _report_graph(self, now: float) -> None:
        is_answering = self._asked_at is None or now - self._asked_at < _ANSWER_TIMEOUT
        is_steady = self._changing_since == math.inf
        ports = self._ports if is_steady or self._reported is None else self._reported.ports
        if (graph := Graph(ports, is_answering)) != self._reported:
            self._reported = graph
            self._listener(Packet(graph.encode(), GRAPH, retained=True), now)
            if all(map(graph.types_for, self._channels)):
                self.has_peers.set()

    def _add_ports(self, graph: Graph) -> None:
        """Two types on one topic confuse ROS's tools, so a channel with a choice waits to see what its peers have."""
        for channel in self._channels:
            for kind in graph.types_for(channel) if channel.types[1:] else channel.types:
                self._add(channel.port(kind), channel.depth)

    def _add(self, port: Port, depth: int) -> None:
        self._node.add(port, depth)

    def _of_interest(self, peers: set[Port]) -> tuple[Port, ...]:
        """Those on the channels' topics, and some that have their types, to be suggested for a missing one."""
        topics = {channel.topic for channel in self._channels}
        types = {kind for channel in self._channels for kind in channel.types}
        others = sorted(port for port in peers if port.type in types and port.topic not in topics)
        return (*sorted(port for port in peers if port.topic in topics), *others[:_MOST_OTHER_PORTS])


def look_at_domain(settings: RosSettings) -> Graph:
    """Who is there now. It publishes nothing that a robot would read."""
    node = _open_node(settings)
    try:
        time.sleep(_DISCOVERY_TIME)
        return Graph(tuple(node.peers() or ()))
    finally:
        node.close(0.0)


def require_dds() -> None:
    typestore()  # This names the extra if it is missing.
    if importlib.util.find_spec("cyclonedds") is None:
        remedy = "It has no wheel for this machine or this Python, so build its version 11.0.1 from source."
        raise InputError(f"a link to ROS 2 needs the Python package cyclonedds. {remedy}")


def _open_node(settings: RosSettings) -> "Node":
    require_dds()
    from hil.hardware.links.ros.dds import Node

    return Node(settings.domain, settings.localhost, settings.namespace, f"hil_{secrets.token_hex(4)}")
