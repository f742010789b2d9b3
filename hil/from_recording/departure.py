"""Finds where a rerun first tells the outside something else than the recording did.

Devices and outside programs in a recording do not react. From that point on, they follow other software.
"""

from collections.abc import Iterator
from dataclasses import replace

from hil.config.bench import recorded_bench
from hil.core.messages import COMMAND, CONTROL, Frame, Message
from hil.core.time import to_seconds
from hil.hardware.driver import Packet
from hil.hardware.raw_records import LARGEST_RAW_RECORD, recorded_packet
from hil.record.diff import Difference
from hil.record.reader import Recording

TOLERANCE = 1e-6  # Numbers that differ by less than this, as between two CPUs, would move no motor differently.


class Outbound:
    """Which of a run's frames and messages reach a device or an outside program."""

    def __init__(self, recording: Recording) -> None:
        scenario, devices = recording.scenario, recording.header.devices
        self._from_devices = {
            (agent, subject)
            for agent, stanzas in devices.items()
            for subject in (COMMAND, *(subject for stanza in stanzas for subject in stanza.get("forward", ())))
        }
        self._controlled = {
            entry.number for entry in scenario.entries if entry.id in devices and CONTROL in entry.hears
        }
        self._programs = {
            name: scenario.entry_of(scenario.numbers[name]).hears for name in recorded_bench(recording).outside
        }

    def __bool__(self) -> bool:
        return bool(self._from_devices or self._programs)

    def __contains__(self, item: Frame | Message) -> bool:
        if isinstance(item, Frame):
            return item.entry in self._controlled
        return (item.sender, item.subject) in self._from_devices or any(
            item.to == name or (item.to is None and item.subject in hears) for name, hears in self._programs.items()
        )


class WrittenBytes:
    """Compares what one host's drivers write now with what they wrote in the recording."""

    def __init__(self, recording: Recording, raws: Iterator[Message]) -> None:
        """`raws` are that host's records of its links, in the order in which it made them."""
        self.difference: Difference | None = None
        stanzas = (stanza for each in recording.header.devices.values() for stanza in each)
        # What is only forwarded passes no encoder, and is compared as a message.
        forwarded = {topic for stanza in stanzas for topic in stanza.get("forward", {}).values()}
        self._recorded = (raw for raw in raws if raw.body["what"] == "out" and raw.body["topic"] not in forwarded)
        self._is_comparable = recording.header.has_exact_journal
        self._extra: Difference | None = None

    def add(self, agent: str, packet: Packet, stamp_ns: int) -> None:
        if self.difference is not None or self._extra is not None or not self._is_comparable:
            return
        if (raw := next(self._recorded, None)) is None:
            self._extra = Difference(to_seconds(stamp_ns), agent, "bytes", None, _spell(packet))
            return
        then = recorded_packet(raw.body)
        now = replace(packet, data=packet.data[:LARGEST_RAW_RECORD])
        if then != now or raw.body["agent"] != agent:
            self.difference = Difference(raw.t, raw.body["agent"], "bytes", _spell(then), _spell(now))

    def finish(self) -> None:
        """The host shut its devices down in order. Without that, either side may just be cut short."""
        self.difference = self.difference or self._extra
        if self.difference is None and (raw := next(self._recorded, None)) is not None:
            self.difference = Difference(raw.t, raw.body["agent"], "bytes", _spell(recorded_packet(raw.body)), None)


def _spell(packet: Packet) -> str:
    text = packet.data.decode(errors="backslashreplace")
    return f"{packet.topic} {text}" if packet.topic else text
