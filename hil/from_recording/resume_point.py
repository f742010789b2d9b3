"""What a resumed run begins with: the state at its start, and the packets and orders that led there."""

from collections.abc import Iterator
from dataclasses import dataclass

from hil.config.bench import Bench
from hil.config.scenario_source import ScenarioSource
from hil.core.findings import Finding
from hil.core.messages import Frame, Message
from hil.core.orders import Order
from hil.record.findings import FINDING_STREAMS
from hil.record.reader import Recording
from hil.wire import codec, topics
from hil.wire.codec import Origin
from hil.wire.host_records import CheckpointPart
from hil.wire.topics import Log

# These describe the hosts of the recorded run. The resumed run makes its own.
_NOT_COPIED = (Log.STEPS, Log.JOURNAL, Log.CHECKPOINT, Log.TOTALS, *FINDING_STREAMS)


@dataclass(frozen=True)
class ResumePoint:
    recording: Recording
    source: ScenarioSource
    """What the run goes on with."""
    t_ns: int
    """The time of the first steps that are taken again."""
    checkpoint: str
    orders: tuple[Order, ...]
    """The orders that have taken effect, and perhaps later ones."""
    findings: tuple[Finding, ...] = ()
    """The findings that had begun by then."""
    bench: Bench | None = None
    """Set if the run goes on with its fakes and its programs. The scenario of `source` is without them."""

    def packets(self) -> Iterator[tuple[str, bytes, Frame | Message]]:
        """The packets before `t_ns`, and then the checkpoint. An order that is still to take effect is given again."""
        # Devices that go on take their earlier steps again, and record them anew.
        not_copied = _NOT_COPIED if self.bench is None else (*_NOT_COPIED, Log.RAW, Log.GATE)
        for stream, payload, item, origin in self.recording.packets(end_ns=self.t_ns):
            takes_effect_ns = item.sent_ns
            if isinstance(item, Message) and stream == Log.ORDER:
                takes_effect_ns = item.body["at_ns"]
            elif stream.startswith("service/") and topics.is_operators_message(item, origin):
                takes_effect_ns += 1
            if takes_effect_ns < self.t_ns and stream not in not_copied:
                yield stream, payload, item
        for part in CheckpointPart.split(self.checkpoint, agents=len(self.recording.scenario.names)):
            record = Message(Log.CHECKPOINT.subject, topics.CENTER, self.t_ns, part.part, part.encode())
            yield Log.CHECKPOINT, codec.encode_message(record, Origin(0, part.part)), record
