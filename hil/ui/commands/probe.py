import dataclasses
import json
import math
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from hil.core.errors import InputError
from hil.ui.text import printable

if TYPE_CHECKING:
    from hil.hardware.driver import Packet
    from hil.hardware.probe import Heard, Probe
    from hil.hardware.readings import Reading

DriverName = Annotated[str, Argument(metavar="DRIVER", help="A driver's name, or module:Class.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A key of the device, as in a bench. Repeatable.")
]
HowLong = Annotated[str | None, Option(metavar="TIME", help="Default: until Ctrl-C.")]

_MOST_LISTED = 6


def probe(
    driver: DriverName,
    port: Annotated[str | None, Option(metavar="PATH|URL|usb:VID:PID", help="The port of a serial device.")] = None,
    broker: Annotated[str | None, Option(metavar="URL", help="The broker of an MQTT device.")] = None,
    file: Annotated[Path | None, Option(metavar="PATH", help="A capture: bytes, or `mosquitto_sub -v` lines.")] = None,
    assignments: Assignments = None,
    duration: HowLong = None,
    as_json: Annotated[bool, Option("--json", help="Print one reading a line on standard output.")] = False,
) -> None:
    """Show a device's raw input beside the decoded readings. It moves nothing."""
    from hil.hardware.probe import Probe
    from hil.run.files.stanza import Stanza

    seconds, stanza = seconds_of(duration), Stanza(driver, assignments or [])
    option, address = ("--port", port) if stanza.is_serial else ("--broker", broker)
    if [port, broker, file].count(None) != 2 or not (address or file):
        raise InputError(f"give either {option} or --file for {driver}.")
    settings = stanza.wired_to(address)
    if stanza.borrowed:
        print(printable(f"From the driver's profile, unless you --set them: {stanza.borrowed}"), file=sys.stderr)
    listener = Probe(stanza.driver(settings), _print_json if as_json else _print_row)
    if file is None:
        listener.listen(seconds)
    else:
        try:
            capture = file.open("rb")
        except OSError as error:
            raise InputError(f"cannot read {file}: {error.strerror}.") from None
        with capture:
            listener.read(capture, seconds)
    for line in _summary(listener, is_live=file is None):
        print(printable(line), file=sys.stderr if as_json else sys.stdout)


def seconds_of(duration: str | None) -> float:
    from hil.core.time import parse_duration

    try:
        return math.inf if duration is None else parse_duration(duration)
    except ValueError as error:
        raise InputError(f"--duration: {error}") from None


def _print_json(heard: "Heard") -> None:
    for reading in heard.readings:
        fields = {"t": round(heard.t, 6), "type": type(reading).__name__, **dataclasses.asdict(reading)}
        print(json.dumps(fields), flush=True)
    for remark in heard.remarks:
        print(printable(remark), file=sys.stderr)


def _print_row(heard: "Heard") -> None:
    width = max(shutil.get_terminal_size((160, 0)).columns // 2 - 10, 20)
    raw = _spell(heard.packet)
    left = f"{heard.t:8.3f}  {raw if len(raw) <= width else raw[: width - 3] + '...':{width}}"
    for meaning in [*map(_describe, heard.readings), *heard.remarks] or [""]:
        print(f"{left} | {printable(meaning)}".rstrip(), flush=True)
        left = " " * len(left)


def _spell(packet: "Packet") -> str:
    """As text if it mostly is; otherwise in hexadecimal."""
    data = packet.data
    is_text = 4 * sum(32 <= byte < 127 or byte in b"\r\n" for byte in data) >= 3 * len(data)
    return printable(f"{packet.topic} {data.decode(errors='backslashreplace') if is_text else data.hex(' ')}").lstrip()


def _describe(reading: "Reading") -> str:
    fields = (f"{name}={_brief(value, name)}" for name, value in vars(reading).items() if value is not None)
    return " ".join([type(reading).__name__, *fields])


def _brief(value: Any, name: str) -> str:
    if isinstance(value, tuple):
        items = f"{len(value)} values" if len(value) > _MOST_LISTED else ", ".join(_brief(v, name) for v in value)
        return f"[{items}]"
    return f"{value:.{7 if name in ('lat', 'lon') else 3}f}" if isinstance(value, float) else str(value)


def _summary(listener: "Probe", is_live: bool) -> Iterator[str]:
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
