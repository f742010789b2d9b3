"""Shows what a probe hears."""

import dataclasses
import json
import shutil
import sys
from collections.abc import Iterator
from typing import Any

from hil.core.text import printable
from hil.hardware.driver import Packet
from hil.hardware.probe import Heard, Probe
from hil.hardware.readings import Reading

_MOST_LISTED = 6


def print_json(heard: Heard) -> None:
    for reading in heard.readings:
        fields = {"t": round(heard.t, 6), "type": type(reading).__name__, **dataclasses.asdict(reading)}
        print(json.dumps(fields), flush=True)
    for remark in heard.remarks:
        print(printable(remark), file=sys.stderr)


def print_row(heard: Heard) -> None:
    width = max(shutil.get_terminal_size((160, 0)).columns // 2 - 10, 20)
    raw = _spell(heard.packet)
    left = f"{heard.t:8.3f}  {raw if len(raw) <= width else raw[: width - 3] + '...':{width}}"
    for meaning in [*map(_describe, heard.readings), *heard.remarks] or [""]:
        print(f"{left} | {printable(meaning)}".rstrip(), flush=True)
        left = " " * len(left)


def _spell(packet: Packet) -> str:
    """As text if it mostly is; otherwise in hexadecimal."""
    data = packet.data
    is_text = 4 * sum(32 <= byte < 127 or byte in b"\r\n" for byte in data) >= 3 * len(data)
    return printable(f"{packet.topic} {data.decode(errors='backslashreplace') if is_text else data.hex(' ')}").lstrip()


def _describe(reading: Reading) -> str:
    fields = (f"{name}={_brief(value, name)}" for name, value in vars(reading).items() if value is not None)
    return " ".join([type(reading).__name__, *fields])


def _brief(value: Any, name: str) -> str:
    if isinstance(value, tuple):
        items = f"{len(value)} values" if len(value) > _MOST_LISTED else ", ".join(_brief(v, name) for v in value)
        return f"[{items}]"
    return f"{value:.{7 if name in ('lat', 'lon') else 3}f}" if isinstance(value, float) else str(value)


def summary(listener: Probe, is_live: bool) -> Iterator[str]:
    for name, cadence in listener.cadences.items():
        line = f"{name}: {cadence.count} readings"
        if is_live and cadence.interval:
            gaps = f"jitter {1000 * cadence.jitter:.1f} ms, longest gap {1000 * cadence.longest:.0f} ms"
            line += f", {1 / cadence.interval:.1f} Hz, {gaps}"
        yield line
    driver = listener.driver
    yield f"{listener.bytes} bytes, {driver.errors} errors" + f", the last: {driver.last_error}" * bool(driver.errors)
    if hint := listener.hint():
        yield f"hint: {hint}"
