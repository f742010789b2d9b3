"""What both roles of the driver share: the graph, the decoding of messages, and the forwarded readings."""

from abc import abstractmethod
from typing import Any

from hil.core.scenario import ROBOT, Entry
from hil.core.world import World
from hil.hardware.driver import Driver, Packet
from hil.hardware.drivers.ros2.sensors import SensorTopics
from hil.hardware.drivers.ros2.settings import Ros2Settings
from hil.hardware.raw_records import LARGEST_RAW_RECORD
from hil.hardware.readings import Reading
from hil.ros import cdr
from hil.ros.graph import GRAPH, Channel, Graph, Label


class RosDriver(Driver[Ros2Settings]):
    Settings = Ros2Settings
    fake = "hil.hardware.fakes.ros2:FakeRos2"
    kinds = (ROBOT,)

    def __init__(self, settings: Ros2Settings) -> None:
        super().__init__(settings)
        cdr.typestore()  # This names the extra if it is missing.
        self.graph: Graph | None = None
        self.sensors = SensorTopics(settings, self.publish)
        self._lack: str | None = "its topics have not been looked for yet"
        self._found: set[str] = set()
        """The topics on which it has had a peer."""
        self._alerted: set[str] = set()
        self._update_availability()

    def attach(self, entry: Entry, world: World) -> None:
        self.sensors.attach(entry)

    def topics(self) -> list[str]:
        return [channel.topic for channel in self.channels() if not channel.publishes]

    def received(self, packet: Packet, now: float) -> list[Reading]:
        try:
            readings = self._read(packet, now)
        except ValueError as error:
            readings = self.reject(f"{error}, on {Label.parse(packet.topic).topic}")
            if self.errors == 1:
                self.alerts.append(f"it sent {self.last_error}. Such messages are counted and dropped")
        self._update_availability()
        return readings

    @abstractmethod
    def on_message(self, label: Label, message: Any, now: float) -> list[Reading]:
        """Raises ValueError for a message that cannot be used."""

    @abstractmethod
    def on_graph(self, graph: Graph, now: float) -> str | None:
        """Returns why the device cannot work with these nodes, if it cannot."""

    def lack_of(self, graph: Graph, channel: Channel, remedy: str) -> str | None:
        """As `Graph.lack_of`. But no setting is to blame for a topic that has worked."""
        lack = graph.lack_of(channel, remedy)
        if lack is None:
            self._found.add(channel.topic)
        elif channel.topic in self._found:
            return f"its node on {channel.topic} has left"
        return lack

    def problem(self) -> str | None:
        """Why the device cannot work, although its nodes are there."""
        return None

    def publish(self, channel: Channel, fields: cdr.Fields, kind: str | None = None) -> None:
        kind = kind or channel.types[0]
        self.write(cdr.encode(kind, fields), str(Label(channel.topic, kind)))

    def alert_once(self, text: str) -> None:
        if text not in self._alerted:
            self._alerted.add(text)
            self.alerts.append(text)

    def _read(self, packet: Packet, now: float) -> list[Reading]:
        if len(packet.data) > LARGEST_RAW_RECORD:  # A rerun would get only its beginning.
            raise ValueError(f"a message of over {LARGEST_RAW_RECORD:,} bytes")
        if packet.topic != GRAPH:
            label = Label.parse(packet.topic)
            if label.type not in cdr.typestore().types:
                raise ValueError("a message of no known type")
            return self.on_message(label, cdr.decode(label.type, packet.data), now)
        try:
            self.graph = self.sensors.graph = Graph.decode(packet.data)
        except ValueError:
            raise ValueError("an unreadable list of topics") from None
        self._lack = self.on_graph(self.graph, now)
        for mismatch in filter(None, map(self.graph.mismatch_of, self.channels())):
            self.alert_once(mismatch)
        return []

    def _update_availability(self) -> None:
        problem = self._lack or self.problem()
        self.available = problem is None
        self.unavailable_because = problem or ""
