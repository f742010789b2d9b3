"""All that came into a recorded run from outside: the devices' bytes, decoded anew, and the rest as it was."""

import heapq
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from hil.core.errors import InputError
from hil.core.findings import Problem
from hil.core.messages import Frame, Message
from hil.core.plugins import USER_FAILURES, describe
from hil.core.scenario import Scenario
from hil.hardware.driver import Packet
from hil.hardware.drivers import find_driver
from hil.hardware.rack import Rack
from hil.record.findings import FINDING_STREAMS
from hil.record.reader import Recording
from hil.run.departure import WrittenBytes
from hil.run.hosts.stations import recorded_event
from hil.wire import codec, topics
from hil.wire.codec import Origin

_MADE_ANEW = ("log/decision", "log/checkpoint", *FINDING_STREAMS)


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
    hosts = sorted({packet.origin.host for packet in recording.packets("log/journal")}) if devices else []
    written += [WrittenBytes(recording, _in_order(recording, "log/raw", host)) for host in hosts]
    racks = (_decoded_anew(recording, scenario, devices, *pair, failures) for pair in zip(hosts, written, strict=True))
    return heapq.merge(_as_recorded(recording, start_ns), *racks, key=lambda batch: batch[0])


def _as_recorded(recording: Recording, start_ns: int) -> Iterator[tuple[int, list[Sent]]]:
    for stream, _, item, origin in recording.packets("service", "log", start_ns=start_ns):
        if stream not in _MADE_ANEW if stream.startswith("log/") else origin.host == 0:
            yield item.stamp_ns, [Sent(stream, item, origin)]


def _decoded_anew(
    recording: Recording,
    scenario: Scenario,
    devices: dict[str, list[dict[str, Any]]],
    host: int,
    written: WrittenBytes,
    failures: list[Problem],
) -> Iterator[tuple[int, list[Sent]]]:
    """Make the calls of one host's journal on a rack whose output is only compared."""

    def write(slot: int, packet: Packet) -> None:
        written.add(rack.slots[slot].rig.name, rack.slots[slot].device.driver, packet, record.stamp_ns)

    rack, places, shut_down = Rack(scenario, write), Counter[str](), 0
    stanzas = {agent: iter(each) for agent, each in devices.items()}
    raws = (record.body for record in _in_order(recording, "log/raw", host))
    events = (recorded_event(raw) for raw in raws if raw["what"] != "out")
    for record in _in_order(recording, "log/journal", host):
        sent: list[Sent] = []
        for method, *arguments in record.body:
            if method not in Rack.CALLS:
                raise InputError(f"{recording.path} is corrupt: its journal holds an unknown call.")
            if method == "attach":
                stanza = next(stanzas[arguments[0]])
                arguments.insert(0, find_driver(stanza["driver"]).Settings.model_validate(stanza))
            elif method == "handle":
                if (event := next(events, None)) is None:
                    return  # The recording was cut short.
                arguments.insert(0, event)
            try:
                items = getattr(rack, method)(*arguments) or ()
            except USER_FAILURES as error:
                failures.append(Problem("crash", record.t, f"a driver failed at {record.t:g} s: {describe(error)}"))
                yield record.stamp_ns, sent
                return
            if method == "attach":
                rack.slots[-1].device.driver.will()  # Its link asked for that, which may count as a message.
            shut_down += method == "shut_down"
            for item in items:
                stream = topics.stream_for(item, scenario)
                sent.append(Sent(stream, item, Origin(host, places[stream])))
                places[stream] += 1
        if shut_down == len(rack.slots) > 0 and recording.result is not None:
            written.finish()
        yield record.stamp_ns, sent


def _in_order(recording: Recording, stream: str, host: int) -> Iterator[Message]:
    """A host's records as it sent them. The file has them by stamp, and a corrected clock can step back."""
    early: dict[int, Message] = {}
    place = 0
    for _, _, record, origin in recording.packets(stream):
        if origin.host == host and isinstance(record, Message):
            early[origin.place] = record
            while place in early:
                yield early.pop(place)
                place += 1
