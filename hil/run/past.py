"""What a resumed run begins with: the state at its start, and the packets and orders that led there."""

from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import TypeAdapter

from hil.core.findings import Finding
from hil.core.messages import Frame, Message
from hil.core.orders import OF_DEVICES, Order
from hil.record.findings import FINDING_STREAMS
from hil.record.reader import Recording
from hil.wire import codec, topics
from hil.wire.codec import Origin
from hil.wire.journals import Checkpoint

_OF_THEIR_HOSTS = ("log/seen", "log/journal", "log/checkpoint", "log/totals", *FINDING_STREAMS)


@dataclass(frozen=True)
class Past:
    recording: Recording
    end_ns: int
    """The time of the first steps that are taken anew."""
    checkpoint: str
    orders: tuple[Order, ...]
    """Those that have taken effect, and perhaps later ones."""
    findings: tuple[Finding, ...] = ()
    """Those that had begun by then."""

    def packets(self) -> Iterator[tuple[str, bytes, Frame | Message]]:
        """Ending with the checkpoint. An order that has yet to take effect will be given and recorded again."""
        for stream, payload, item, origin in self.recording.packets(end_ns=self.end_ns):
            takes_effect_ns = item.stamp_ns
            if isinstance(item, Message) and stream == "log/order":
                takes_effect_ns = item.body["at_ns"]
            elif stream.startswith("service/") and topics.comes_with_its_order(item, origin):
                takes_effect_ns += 1
            if takes_effect_ns < self.end_ns and stream not in _OF_THEIR_HOSTS:
                yield stream, payload, item
        for place, piece in enumerate(Checkpoint.pieces(self.checkpoint, len(self.recording.scenario.names))):
            record = Message("checkpoint", topics.CENTER, self.end_ns, place, piece.encode())
            yield "log/checkpoint", codec.encode_message(record, Origin(0, place)), record


def recorded_orders(recording: Recording) -> tuple[Order, ...]:
    """Without those that arm and disarm, which concern no simulated agent."""
    adapter = TypeAdapter(Order)
    records = (item for item in recording.items("log/order") if isinstance(item, Message))
    orders = (adapter.validate_json(record.json) for record in records)
    return tuple(sorted((order for order in orders if order.action not in OF_DEVICES), key=lambda order: order.number))
