import sys
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from hil.core.errors import InputError
from hil.ui.commands.options import DeviceSetOption, DriverArgument, HowLongOption, seconds_of
from hil.ui.text import printable


def probe(
    context: Context,
    driver: DriverArgument,
    port: Annotated[str | None, Option(metavar="PATH|URL|usb:VID:PID", help="The port of a serial device.")] = None,
    broker: Annotated[str | None, Option(metavar="URL", help="The broker of an MQTT device.")] = None,
    file: Annotated[Path | None, Option(metavar="PATH", help="A capture: bytes, or `mosquitto_sub -v` lines.")] = None,
    assignments: DeviceSetOption = None,
    duration: HowLongOption = None,
    as_json: Annotated[bool, Option("--json", help="Print one reading a line on standard output.")] = False,
) -> None:
    """Show a device's raw input beside the decoded readings. It neither moves nor stops the device."""
    from hil.hardware.probe import Probe
    from hil.run.files.stanza import Stanza
    from hil.run.project import Project
    from hil.ui.probing import print_json, print_row, summary

    context.with_resource(Project(Path.cwd()))  # for a driver of the user's own
    seconds, stanza = seconds_of("--duration", duration), Stanza(driver, assignments or [])
    option, address = ("--port", port) if stanza.is_serial else ("--broker", broker)
    if [port, broker, file].count(None) != 2 or not (address or file):
        raise InputError(f"give either {option} or --file for {driver}.")
    settings = stanza.wired_to(address).model_copy(update={"commanded": False})
    if stanza.borrowed:
        print(printable(f"From the driver's profile, unless you --set them: {stanza.borrowed}"), file=sys.stderr)
    listener = Probe(stanza.driver(settings), print_json if as_json else print_row)
    if file is None:
        listener.listen(seconds)
    else:
        try:
            capture = file.open("rb")
        except OSError as error:
            raise InputError(f"cannot read {file}: {error.strerror}.") from None
        with capture:
            listener.read(capture, seconds)
    for line in summary(listener, is_live=file is None):
        print(printable(line), file=sys.stderr if as_json else sys.stdout)
