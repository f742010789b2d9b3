"""Who publishes and who listens in a ROS domain, and why two of them do not hear each other."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from pydantic import TypeAdapter

from hil.core.wording import listed

GRAPH = "graph"  # the label of the packet in which a link reports the graph


class Port(NamedTuple):
    """A publisher or a subscriber. The client of a service publishes, and its server subscribes."""

    topic: str
    type: str
    publishes: bool
    is_reliable: bool
    is_latched: bool
    """Whether its durability is transient-local."""
    has_deadline: bool = False
    """Whether it has a deadline, or a limit on its liveliness."""


@dataclass(frozen=True)
class Channel:
    """A topic that a driver or a fake uses. Of several `types`, it takes those that its peers have."""

    topic: str
    types: tuple[str, ...]
    publishes: bool
    is_latched: bool = False
    depth: int = 10
    """How many messages wait for a peer that is behind."""

    def port(self, kind: str) -> Port:
        """A publisher is reliable. A subscriber is best-effort, which matches every peer, unless it is latched."""
        return Port(self.topic, kind, self.publishes, self.publishes or self.is_latched, self.is_latched)


@dataclass(frozen=True)
class Graph:
    """The other nodes of a domain."""

    ports: tuple[Port, ...] = ()
    is_answering: bool = True
    """False if nobody sends anything, and a node has stopped acknowledging messages."""

    def encode(self) -> bytes:
        return _GRAPH.dump_json(self)

    @classmethod
    def decode(cls, data: bytes) -> "Graph":
        """Raises ValueError."""
        return _GRAPH.validate_json(data)

    def on(self, topic: str, publishes: bool) -> list[Port]:
        return [port for port in self.ports if port.topic == topic and port.publishes == publishes]

    def types_for(self, channel: Channel) -> list[str]:
        """The channel's types for which it has a peer that it can talk to."""
        peers = self.on(channel.topic, not channel.publishes)
        return [kind for kind in channel.types if any(not mismatch(channel.port(kind), peer) for peer in peers)]

    def mismatch_of(self, channel: Channel) -> str | None:
        """Why the channel cannot talk to any of its peers, if it has some."""
        peers = self.on(channel.topic, not channel.publishes)
        if not peers or self.types_for(channel):
            return None
        if fitting := [peer for peer in peers if peer.type in channel.types]:
            return mismatch(channel.port(fitting[0].type), fitting[0])
        return f"{channel.topic} has the type {peers[0].type}, and must have {' or '.join(channel.types)}"

    def lack_of(self, channel: Channel, remedy: str) -> str | None:
        """Why the channel has no peer that it can talk to. `remedy` is added if there is none on its topic."""
        if self.on(channel.topic, not channel.publishes):
            return self.mismatch_of(channel)
        peers = (port for port in self.ports if port.publishes != channel.publishes)
        others = {peer.topic for peer in peers if peer.type in channel.types}
        found = f" (only {listed(sorted(others), channel.topic, _MOST_NAMED)})" if others else ""
        return f"nothing {_verb(channel)} {channel.topic}{found}. {remedy}"

    def mismatches(self) -> Iterator[str]:
        """Among the nodes themselves."""
        for publisher in (port for port in self.ports if port.publishes):
            yield from filter(None, (mismatch(publisher, each) for each in self.on(publisher.topic, publishes=False)))


_GRAPH = TypeAdapter(Graph)
_MOST_NAMED = 5


class Label(NamedTuple):
    """What a ROS link puts in the `topic` of a packet. With it, a recording's bytes can be decoded again."""

    topic: str
    type: str
    sender: str = ""
    """For input: a number that differs from one publisher to the next."""

    def __str__(self) -> str:
        return " ".join(self).rstrip()

    @classmethod
    def parse(cls, text: str) -> Self:
        topic, kind, sender, *_ = [*text.split(" "), "", ""]
        return cls(topic, kind, sender)


def mismatch(one: Port, other: Port) -> str | None:
    """Why no message passes between a publisher and a subscriber, which may be given in either order."""
    publisher, subscriber = (one, other) if one.publishes else (other, one)
    if publisher.type != subscriber.type:
        return f"{one.topic} is published as {publisher.type}, and listened for as {subscriber.type}"
    if subscriber.is_reliable and not publisher.is_reliable:
        cause = "is best-effort, and its subscriber asks for reliable"
    elif subscriber.is_latched and not publisher.is_latched:
        cause = "is volatile, and its subscriber asks for transient-local"
    elif subscriber.has_deadline and not publisher.has_deadline:
        cause = "has no deadline or liveliness lease, and its subscriber asks for one"
    else:
        return None
    return f"the QoS of {one.topic} do not match: its publisher {cause}"


def _verb(channel: Channel) -> str:
    if "/srv/" in channel.types[0]:
        return "serves"
    return "listens to" if channel.publishes else "publishes"
