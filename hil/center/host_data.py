"""Takes in the frames, messages and log records that hosts send, each exactly once."""

from collections.abc import Callable

from hil.analysis.run_totals import RunTotals
from hil.center.host_table import Host, HostTable
from hil.center.run_log import RunLog
from hil.core.messages import Message
from hil.core.scenario import Scenario
from hil.record.packet_merger import PacketMerger
from hil.wire import codec, topics
from hil.wire.codec import BadPacket
from hil.wire.host_protocol import Timing, Totals
from hil.wire.streams import split_progress
from hil.wire.topics import Log


class HostData:
    def __init__(
        self,
        scenario: Scenario,
        hosts: HostTable,
        merger: PacketMerger,
        log: RunLog,
        on_timing: Callable[[Host, float, Timing], None],
    ) -> None:
        self.totals = RunTotals(len(scenario.names))
        self._scenario = scenario
        self._hosts = hosts
        self._merger = merger
        self._log = log
        self._on_timing = on_timing

    def add(self, stream: str, payload: bytes, is_repair: bool) -> tuple[int | None, bool]:
        """Returns the progress that the packet carries, if any, and whether it closed a gap. Raises `BadPacket`."""
        payload, progress = split_progress(stream, payload)
        item, origin = codec.decode(stream, payload, self._scenario)
        if (host := self._hosts.by_number.get(origin.host)) is None:
            raise BadPacket("a packet from no host of this run")
        had_gap = host.receiver.has_gap
        if not host.receiver.accept(stream, origin.serial):
            if is_repair:
                return None, False
            raise BadPacket("a duplicate")
        self._merger.add(stream, payload, item, origin)
        if isinstance(item, Message) and topics.is_log(stream):
            self._on_log_record(host, stream, item)
        if progress is not None:
            host.receiver.note_progress(*progress)
        return None if progress is None else progress[0], had_gap and not host.receiver.has_gap

    def _on_log_record(self, host: Host, stream: str, record: Message) -> None:
        if stream == Log.TOTALS:
            self.totals.add(host.name, Totals.decode(record.json))
        elif stream == Log.TIMING:
            host.timing = Timing.decode(record.json)
            self._on_timing(host, record.t, host.timing)
        elif stream == Log.EVENT:
            self._log.host_event(record)
