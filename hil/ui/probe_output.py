"""Prints the packets and readings that `hil probe` receives."""

import dataclasses
import json
import shutil
import sys
from collections.abc import Iterator
from typing import Any

from hil.core.text import printable
from hil.core.wording import counted
from hil.hardware.driver import Packet
from hil.hardware.links.ros.topic_monitor import TopicMonitor, TopicSummary
from hil.hardware.probe import DecodedInput, Probe
from hil.hardware.readings import Reading
from hil.ros.graph import Label

_MOST_LISTED = 6


def print_json(heard: DecodedInput) -> None:
    for reading in heard.readings:
        fields = {"t": round(heard.t, 6), "type": type(reading).__name__, **dataclasses.asdict(reading)}
        print(json.dumps(fields), flush=True)
    for remark in heard.remarks:
        print(printable(remark), file=sys.stderr)


def print_topics_as_json(listener: Probe) -> None:
    for each in listener.monitor.summaries() if listener.monitor else ():
        fields = each._asdict() | {"type": "Topic", "message_type": each.type}
        print(json.dumps(fields))
    for text in listener.mismatches():
        print(json.dumps({"type": "Mismatch", "text": text}))


def print_row(heard: DecodedInput) -> None:
    width = max(shutil.get_terminal_size((160, 0)).columns // 2 - 10, 20)
    raw = _format_packet(heard.packet)
    if len(raw) > width:
        raw = raw[: width - 3] + "..."
    left = f"{heard.t:8.3f}  {raw:{width}}"
    for meaning in [*map(_format_reading, heard.readings), *heard.remarks] or [""]:
        print(f"{left} | {printable(meaning)}".rstrip(), flush=True)
        left = " " * len(left)


def _format_packet(packet: Packet) -> str:
    """The packet as text if three quarters of its bytes are printable, and otherwise in hexadecimal."""
    data = packet.data
    is_text = 4 * sum(32 <= byte < 127 or byte in b"\r\n" for byte in data) >= 3 * len(data)
    text = data.decode(errors="backslashreplace") if is_text else data.hex(" ")
    topic = Label.parse(packet.topic).topic if "/msg/" in packet.topic else packet.topic
    return printable(f"{topic} {text}").lstrip()


def _format_reading(reading: Reading) -> str:
    fields = (f"{name}={_format_value(value, name)}" for name, value in vars(reading).items() if value is not None)
    return " ".join([type(reading).__name__, *fields])


def _format_value(value: Any, name: str) -> str:
    if isinstance(value, tuple):
        items = (
            f"{len(value)} values" if len(value) > _MOST_LISTED else ", ".join(_format_value(v, name) for v in value)
        )
        return f"[{items}]"
    if isinstance(value, float):
        decimals = 7 if name in ("lat", "lon") else 3
        return f"{value:.{decimals}f}"
    return str(value)


def summary(listener: Probe, is_live: bool) -> Iterator[str]:
    if listener.monitor is not None:
        yield from _topic_table(listener.monitor)
        yield from (f"mismatch: {text}" for text in listener.mismatches())
    for name, cadence in listener.cadences.items():
        line = f"{name}: {counted(cadence.count, 'reading')}"
        if is_live and cadence.interval:
            gaps = f"jitter {1000 * cadence.jitter:.1f} ms, longest gap {1000 * cadence.longest:.0f} ms"
            line += f", {1 / cadence.interval:.1f} Hz, {gaps}"
        yield line
    driver = listener.driver
    totals = f"{counted(listener.bytes, 'byte')}, {counted(driver.errors, 'error')}"
    yield f"{totals}, the last: {driver.last_error}" if driver.errors else totals
    if hint := listener.hint():
        yield f"hint: {hint}"


def _topic_table(monitor: TopicMonitor) -> Iterator[str]:
    rows = [(each.topic, each.type, _traffic(each)) for each in monitor.summaries()]
    yield f"{monitor.name} has {counted(len(rows), 'topic')}" + (":" if rows else ". Check `domain` and `localhost`.")
    topic_width, type_width = (max((len(row[column]) for row in rows), default=0) for column in (0, 1))
    yield from (f"  {topic:{topic_width}}  {kind:{type_width}}  {traffic}" for topic, kind, traffic in rows)


def _traffic(topic: TopicSummary) -> str:
    if not topic.is_published:
        return "only listened to"
    if topic.messages is None:
        return "not measured, as the type is not one of ROS's own"
    return counted(topic.messages, "message") if topic.rate is None else f"{topic.rate:.1f} Hz"
