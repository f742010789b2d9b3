"""The input of a recorded run, for a rerun. The devices' bytes are decoded again, and other input is used as it was."""

import heapq
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from hil.core.errors import InputError
from hil.core.findings import Problem
from hil.core.messages import Frame, Message
from hil.core.scenario import Scenario
from hil.core.user_code.failures import USER_FAILURES, describe
from hil.from_recording.clip_state import ClipState
from hil.from_recording.departure import WrittenBytes
from hil.from_recording.format_1_devices import adapter_for
from hil.hardware.agent_devices import Notice
from hil.hardware.calls import Call, Receive, ShutDown, parse_call
from hil.hardware.driver import Packet
from hil.hardware.drivers import find_driver
from hil.hardware.host_devices import HostDevices, Output
from hil.hardware.raw_records import recorded_event
from hil.hardware.settings import DeviceSettings
from hil.record.findings import FINDING_STREAMS
from hil.record.reader import Recording
from hil.wire import codec, topics
from hil.wire.codec import Origin
from hil.wire.topics import MOVE, SERVICE, Log

_REGENERATED_LOGS = (Log.CHECKPOINT, *FINDING_STREAMS)
_CENTER = 0  # its number in an `Origin`


class Sent(NamedTuple):
    stream: str
    item: Frame | Message
    origin: Origin

    def payload(self) -> bytes:
        if isinstance(self.item, Frame):
            return codec.encode_frame(self.item, self.origin)
        return codec.encode_message(self.item, self.origin)


Batch = tuple[int, list[Sent]]
"""The time at which some items came into the run, and those items. A reading's own stamp can be earlier."""


def recorded_input(
    recording: Recording,
    scenario: Scenario,
    devices: dict[str, list[dict[str, Any]]],
    start_ns: int,
    written: list[WrittenBytes],
    failures: list[Problem],
) -> Iterator[Batch]:
    """The input in the order of time.

    For each host with devices, `written` gets the comparison of what its drivers write now with what they wrote then.
    If a driver fails, the input from its host ends there, and `failures` gets a problem.
    """
    if recording.header.clip is not None:
        inputs = (_logs_and_outside_messages(recording, start_ns), _device_packets_of_clip(recording))
        return heapq.merge(*inputs, key=lambda batch: batch[0])
    numbers = sorted({packet.origin.host for packet in recording.packets(Log.JOURNAL)}) if devices else []
    hosts = [_DeviceHost(recording, scenario, devices, number, start_ns) for number in numbers]
    written += [host.written for host in hosts]
    return heapq.merge(
        _logs_and_outside_messages(recording, start_ns),
        _replayed_device_messages(recording, numbers),
        *(host.decode_again(failures) for host in hosts),
        key=lambda batch: batch[0],
    )


def _logs_and_outside_messages(recording: Recording, start_ns: int) -> Iterator[Batch]:
    """The messages of operators and of outside programs, and the records that a rerun does not make again."""
    outside = recording.header.outside
    for stream, _, item, origin in recording.packets("service", "log", start_ns=start_ns):
        assert isinstance(item, Message)
        if stream == Log.DECISION:
            is_input = bool(outside) and item.body["agent"] in outside
        elif topics.is_log(stream):
            is_input = stream not in _REGENERATED_LOGS
        else:
            is_input = origin.host == _CENTER or item.sender in outside
        if is_input:
            yield item.stamp_ns, [Sent(stream, item, origin)]


def _device_packets_of_clip(recording: Recording) -> Iterator[Batch]:
    names = set(ClipState.of(recording).device_packets)
    for stream, _, item, origin in recording.packets(MOVE, SERVICE):
        if (origin.host, stream, origin.serial) in names:
            yield item.sent_ns, [Sent(stream, item, origin)]


def _replayed_device_messages(recording: Recording, hosts: list[int]) -> Iterator[Batch]:
    streams = adapter_for(recording).replayed_streams
    if not hosts or not streams:
        return
    for stream, _, item, origin in recording.packets(*streams):
        if origin.host in hosts:
            yield item.stamp_ns, [Sent(stream, item, origin)]


class _DeviceHost:
    """Repeats the calls in one host's journal. It replaces the links: what the drivers write is only compared."""

    def __init__(
        self,
        recording: Recording,
        scenario: Scenario,
        devices: dict[str, list[dict[str, Any]]],
        number: int,
        start_ns: int,
    ) -> None:
        """The journal is always repeated from its beginning. What was sent before `start_ns` is dropped."""
        self._start_ns = start_ns
        self.written = WrittenBytes(recording, _in_order(recording, Log.RAW, number))
        self._recording = recording
        self._scenario = scenario
        self._number = number
        self._adapter = adapter_for(recording)
        settings = {agent: list(map(_parse_settings, stored)) for agent, stored in devices.items()}
        self._host = HostDevices(self._adapter.scenario(scenario), settings, self)
        self._serials = Counter[str]()
        self._stamp_ns = 0

    def decode_again(self, failures: list[Problem]) -> Iterator[Batch]:
        """Yields one batch for each record of the journal."""
        raws = (record.body for record in _in_order(self._recording, Log.RAW, self._number))
        events = (recorded_event(raw) for raw in raws if raw["what"] != "out")
        devices_shut_down = 0
        for record in _in_order(self._recording, Log.JOURNAL, self._number):
            self._stamp_ns = record.stamp_ns
            sent: list[Sent] = []
            for call in self._calls_in(record):
                event = None
                if isinstance(call, Receive):
                    event = next(events, None)
                    if event is None:
                        return  # The recording was cut short.
                try:
                    outputs = self._host.call(call, event)
                except USER_FAILURES as error:
                    text = f"a driver failed at {record.t:g} s: {describe(error)}"
                    failures.append(Problem("crash", record.t, text))
                    yield record.stamp_ns, sent
                    return
                if isinstance(call, ShutDown):
                    devices_shut_down += 1
                sent += self._as_sent(outputs)
            has_shut_down = devices_shut_down > 0 and devices_shut_down == len(self._host.devices)
            if has_shut_down and self._recording.result is not None:
                self.written.finish()
            yield record.stamp_ns, sent

    def write(self, device: int, packet: Packet) -> None:
        self.written.add(self._host.owners[device].name, packet, self._stamp_ns)

    def replugged(self, device: int) -> None:
        """The recording already holds what the link delivered again."""

    def _calls_in(self, record: Message) -> list[Call]:
        try:
            return [parse_call(entry) for entry in self._adapter.journal_entries(record)]
        except ValueError:
            raise InputError(f"{self._recording.path} is corrupt: its journal holds an unknown call.") from None

    def _as_sent(self, outputs: list[Output]) -> Iterator[Sent]:
        for output in outputs:
            item = None if isinstance(output, Notice) else self._adapter.output(output)
            if item is not None and item.sent_ns >= self._start_ns:
                stream = topics.stream_for(item, self._scenario)
                yield Sent(stream, item, Origin(self._number, self._serials[stream]))
                self._serials[stream] += 1


def _parse_settings(stored: dict[str, Any]) -> DeviceSettings:
    return find_driver(stored["driver"]).Settings.model_validate(stored)


def _in_order(recording: Recording, stream: str, host: int) -> Iterator[Message]:
    """A host's records in the order of sending. The file sorts them by stamp, and a corrected clock can step back."""
    early: dict[int, Message] = {}
    serial = 0
    for _, _, record, origin in recording.packets(stream):
        if origin.host == host and isinstance(record, Message):
            early[origin.serial] = record
            while serial in early:
                yield early.pop(serial)
                serial += 1
