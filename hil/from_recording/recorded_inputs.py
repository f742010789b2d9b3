"""All that came into a recorded run from outside: the devices' bytes, decoded anew, and the rest as it was."""

import heapq
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from hil.core.door_requests import DOOR_OUTCOME
from hil.core.errors import InputError
from hil.core.findings import Problem
from hil.core.messages import DOOR, Frame, Message
from hil.core.scenario import Scenario
from hil.core.user_code.classes import USER_FAILURES, describe
from hil.from_recording import format_1_devices
from hil.from_recording.departure import WrittenBytes
from hil.hardware.agent_devices import Notice
from hil.hardware.calls import Call, Receive, ShutDown, parse_call
from hil.hardware.driver import Packet
from hil.hardware.drivers import find_driver
from hil.hardware.host_devices import HostDevices
from hil.hardware.raw_records import recorded_event
from hil.record.findings import FINDING_STREAMS
from hil.record.reader import Recording
from hil.wire import codec, topics
from hil.wire.codec import Origin
from hil.wire.topics import Log

_MADE_ANEW = (Log.DECISION, Log.CHECKPOINT, *FINDING_STREAMS)


class Sent(NamedTuple):
    stream: str
    item: Frame | Message
    origin: Origin

    def payload(self) -> bytes:
        if isinstance(self.item, Frame):
            return codec.encode_frame(self.item, self.origin)
        return codec.encode_message(self.item, self.origin)


def recorded_input(
    recording: Recording,
    scenario: Scenario,
    devices: dict[str, list[dict[str, Any]]],
    start_ns: int,
    written: list[WrittenBytes],
    failures: list[Problem],
) -> Iterator[tuple[int, list[Sent]]]:
    """In batches, each with the time at which it came in. A reading's own stamp can be earlier.

    `written` gets, for each host with devices, the comparison of what its drivers write. A driver that fails ends
    its host's input, and adds to `failures`.
    """
    hosts = sorted({packet.origin.host for packet in recording.packets(Log.JOURNAL)}) if devices else []
    written += [WrittenBytes(recording, _in_order(recording, Log.RAW, host)) for host in hosts]
    racks = (_decoded_anew(recording, scenario, devices, *pair, failures) for pair in zip(hosts, written, strict=True))
    doors = _doors_as_recorded(recording, hosts if recording.header.format == 1 else [])
    return heapq.merge(_as_recorded(recording, start_ns), doors, *racks, key=lambda batch: batch[0])


def _as_recorded(recording: Recording, start_ns: int) -> Iterator[tuple[int, list[Sent]]]:
    for stream, _, item, origin in recording.packets("service", "log", start_ns=start_ns):
        if stream not in _MADE_ANEW if topics.is_log(stream) else origin.host == 0:
            yield item.stamp_ns, [Sent(stream, item, origin)]


def _doors_as_recorded(recording: Recording, hosts: list[int]) -> Iterator[tuple[int, list[Sent]]]:
    """Release 0.1.0 believed a moving door's position. The recorded minds acted on that, so a rerun must too."""
    for stream, _, item, origin in recording.packets(f"service/{DOOR}") if hosts else ():
        if origin.host in hosts:
            yield item.stamp_ns, [Sent(stream, item, origin)]


def _decoded_anew(
    recording: Recording,
    scenario: Scenario,
    devices: dict[str, list[dict[str, Any]]],
    host: int,
    written: WrittenBytes,
    failures: list[Problem],
) -> Iterator[tuple[int, list[Sent]]]:
    """Make the calls of one host's journal on devices whose output is only compared."""
    is_format_1 = recording.header.format == 1
    velocities = format_1_devices.RecordedVelocities(recording) if is_format_1 else None
    settings = {
        agent: [find_driver(stanza["driver"]).Settings.model_validate(stanza) for stanza in stanzas]
        for agent, stanzas in devices.items()
    }
    wiring = _Comparing(written)
    faulted = format_1_devices.without_link_faults(scenario) if is_format_1 else scenario
    host_devices = wiring.host_devices = HostDevices(faulted, settings, wiring)
    serials, shut_down = Counter[str](), 0
    raws = (record.body for record in _in_order(recording, Log.RAW, host))
    events = (recorded_event(raw) for raw in raws if raw["what"] != "out")
    for record, calls in _journal(recording, host):
        wiring.stamp_ns = record.stamp_ns
        sent: list[Sent] = []
        for call in calls:
            event = next(events, None) if isinstance(call, Receive) else None
            if isinstance(call, Receive) and event is None:
                return  # The recording was cut short.
            try:
                items = [output for output in host_devices.call(call, event) if not isinstance(output, Notice)]
            except USER_FAILURES as error:
                failures.append(Problem("crash", record.t, f"a driver failed at {record.t:g} s: {describe(error)}"))
                yield record.stamp_ns, sent
                return
            shut_down += isinstance(call, ShutDown)
            for item in items:
                if is_format_1 and isinstance(item, Message) and item.subject in (DOOR, DOOR_OUTCOME):
                    continue
                if velocities is not None and isinstance(item, Frame):
                    item = velocities.restore(item)
                stream = topics.stream_for(item, scenario)
                sent.append(Sent(stream, item, Origin(host, serials[stream])))
                serials[stream] += 1
        if shut_down == len(host_devices.devices) > 0 and recording.result is not None:
            written.finish()
        yield record.stamp_ns, sent


class _Comparing:
    """Takes the place of a host's links."""

    host_devices: HostDevices
    stamp_ns = 0

    def __init__(self, written: WrittenBytes) -> None:
        self._written = written

    def write(self, device: int, packet: Packet) -> None:
        self._written.add(self.host_devices.owners[device].name, packet, self.stamp_ns)

    def replugged(self, device: int) -> None:
        """What the link delivered then is in the recording."""


def _journal(recording: Recording, host: int) -> Iterator[tuple[Message, list[Call]]]:
    attached: set[str] = set()
    for record in _in_order(recording, Log.JOURNAL, host):
        entries = record.body
        if recording.header.format == 1:
            entries = format_1_devices.translate(entries, record.stamp_ns, attached)
        try:
            calls = [parse_call(entry) for entry in entries]
        except ValueError:
            raise InputError(f"{recording.path} is corrupt: its journal holds an unknown call.") from None
        yield record, calls


def _in_order(recording: Recording, stream: str, host: int) -> Iterator[Message]:
    """A host's records as it sent them. The file has them by stamp, and a corrected clock can step back."""
    early: dict[int, Message] = {}
    serial = 0
    for _, _, record, origin in recording.packets(stream):
        if origin.host == host and isinstance(record, Message):
            early[origin.serial] = record
            while serial in early:
                yield early.pop(serial)
                serial += 1
