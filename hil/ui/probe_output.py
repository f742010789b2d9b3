"""Prints the packets and readings that `hil probe` receives."""

import dataclasses
import json
import shutil
import sys
from collections.abc import Iterator
from typing import Any

from hil.core.text import printable
from hil.hardware.driver import Packet
from hil.hardware.probe import DecodedInput, Probe
from hil.hardware.readings import Reading

_MOST_LISTED = 6


def print_json(heard: DecodedInput) -> None:
    for reading in heard.readings:
        fields = {"t": round(heard.t, 6), "type": type(reading).__name__, **dataclasses.asdict(reading)}
        print(json.dumps(fields), flush=True)
    for remark in heard.remarks:
        print(printable(remark), file=sys.stderr)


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
    return printable(f"{packet.topic} {text}").lstrip()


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
    for name, cadence in listener.cadences.items():
        line = f"{name}: {cadence.count} readings"
        if is_live and cadence.interval:
            gaps = f"jitter {1000 * cadence.jitter:.1f} ms, longest gap {1000 * cadence.longest:.0f} ms"
            line += f", {1 / cadence.interval:.1f} Hz, {gaps}"
        yield line
    driver = listener.driver
    totals = f"{listener.bytes} bytes, {driver.errors} errors"
    yield f"{totals}, the last: {driver.last_error}" if driver.errors else totals
    if hint := listener.hint():
        yield f"hint: {hint}"
