"""A link that only listens, and measures every topic of the domain beside the driver's own."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from hil.hardware.intervals import IntervalStatistics
from hil.hardware.links.ros.link import RosLink
from hil.hardware.settings import RosSettings
from hil.ros.cdr import typestore
from hil.ros.graph import Channel, Graph, Label, Port


class TopicSummary(NamedTuple):
    topic: str
    type: str
    is_published: bool
    is_listened_to: bool
    messages: int | None
    """None for a type that is not one of ROS's own, and so cannot be subscribed to."""
    rate: float | None


class TopicMonitor(RosLink):
    def __init__(self, settings: RosSettings, channels: Sequence[Channel]) -> None:
        super().__init__(settings, channels)
        self.graph = Graph()
        """The whole of it, without services."""
        self._own = {(each.topic, kind) for each in channels if not each.publishes for kind in each.types}
        self._intervals = defaultdict[tuple[str, str], IntervalStatistics](IntervalStatistics)

    def summaries(self) -> list[TopicSummary]:
        summaries = []
        for topic, kind in sorted({(port.topic, port.type) for port in self.graph.ports}):
            sides = [any(port.type == kind for port in self.graph.on(topic, each)) for each in (True, False)]
            heard = self._intervals[topic, kind]
            count = heard.count if kind in typestore().types else None
            rate = 1 / heard.interval if heard.interval else None
            summaries.append(TopicSummary(topic, kind, sides[0], sides[1], count, rate))
        return summaries

    def _add(self, port: Port, depth: int) -> None:
        if not port.publishes:
            super()._add(port, depth)

    def _on_peers(self, peers: set[Port], now: float) -> None:
        super()._on_peers(peers, now)
        self.graph = Graph(tuple(sorted(port for port in peers if "/srv/" not in port.type)))
        for peer in self.graph.ports:
            if peer.publishes and peer.type in typestore().types:
                channel = Channel(peer.topic, (peer.type,), False, is_latched=peer.is_latched and peer.is_reliable)
                self._add(channel.port(peer.type), channel.depth)

    def _deliver(self, label: Label, data: bytes, now: float) -> None:
        self._intervals[label.topic, label.type].add(now)
        if (label.topic, label.type) in self._own:
            super()._deliver(label, data, now)
