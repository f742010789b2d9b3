"""Finds the departure: where a rerun first sends a device or an outside program something else than was recorded.

The devices and programs in a recording cannot react. From that point on, their input answers other commands.
"""

from collections.abc import Iterator
from dataclasses import replace

from hil.core.messages import COMMAND, CONTROL, GOAL, Frame, Message
from hil.core.time import to_seconds
from hil.hardware.driver import Packet
from hil.hardware.raw_records import LARGEST_RAW_RECORD, recorded_packet
from hil.record.diff import Difference
from hil.record.reader import Recording

TOLERANCE = 1e-6  # Numbers that differ by less than this, as between two CPUs, would move no motor differently.


class Outbound:
    """Which of a run's frames and messages reach a device or an outside program."""

    def __init__(self, recording: Recording) -> None:
        scenario = recording.scenario
        devices = recording.header.devices
        self._from_devices = {
            (agent, subject)
            for agent, all_settings in devices.items()
            for subject in (COMMAND, GOAL, *(each for settings in all_settings for each in settings.get("forward", ())))
        }
        self._controlled = {
            entry.number for entry in scenario.entries if entry.id in devices and CONTROL in entry.hears
        }
        self._programs = {name: scenario.entry_of_name(name).hears for name in recording.header.outside}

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

    def __init__(self, recording: Recording, records: Iterator[Message]) -> None:
        """`records` are that host's records of its links, in the order in which it made them."""
        self.difference: Difference | None = None
        self._recorded = (each for each in records if each.body["what"] == "out" and "forwarded" not in each.body)
        self._is_comparable = recording.header.has_exact_journal
        self._extra: Difference | None = None

    def add(self, agent: str, packet: Packet, stamp_ns: int) -> None:
        has_differed = self.difference is not None or self._extra is not None
        if has_differed or not self._is_comparable or packet.is_forwarded:
            return
        if (record := next(self._recorded, None)) is None:
            self._extra = Difference(to_seconds(stamp_ns), agent, "bytes", None, _as_text(packet))
            return
        then = recorded_packet(record.body)
        now = replace(packet, data=packet.data[:LARGEST_RAW_RECORD])
        if then != now or record.body["agent"] != agent:
            self.difference = Difference(record.t, record.body["agent"], "bytes", _as_text(then), _as_text(now))

    def finish(self) -> None:
        """Call it if the host shut its devices down in order. Only then is a missing or extra packet a difference."""
        self.difference = self.difference or self._extra
        if self.difference is None and (record := next(self._recorded, None)) is not None:
            self.difference = Difference(
                record.t, record.body["agent"], "bytes", _as_text(recorded_packet(record.body)), None
            )


def _as_text(packet: Packet) -> str:
    text = packet.data.decode(errors="backslashreplace")
    return f"{packet.topic} {text}" if packet.topic else text
