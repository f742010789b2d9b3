import sys
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from hil.core.errors import InputError
from hil.core.text import printable
from hil.ui.commands.options import DeviceSetOption, DriverArgument, HowLongOption, seconds_of


def probe(
    context: Context,
    driver: DriverArgument,
    port: Annotated[str | None, Option(metavar="PATH|URL|usb:VID:PID", help="The port of a serial device.")] = None,
    broker: Annotated[str | None, Option(metavar="URL", help="The broker of an MQTT device.")] = None,
    file: Annotated[Path | None, Option(metavar="PATH", help="A capture: bytes, or `mosquitto_sub -v` lines.")] = None,
    assignments: DeviceSetOption = None,
    duration: HowLongOption = None,
    as_json: Annotated[bool, Option("--json", help="Print each reading as one line of JSON.")] = False,
) -> None:
    """Show a device's raw input beside the decoded readings. This neither moves nor stops the device."""
    from hil.config.device_options import DeviceOptions
    from hil.core.user_code.project import Project
    from hil.hardware.probe import Probe
    from hil.ui.probe_output import print_json, print_row, print_topics_as_json, summary

    context.with_resource(Project(Path.cwd()))  # The driver may be in the user's project.
    seconds = seconds_of("--duration", duration)
    options = DeviceOptions(driver, assignments or [])
    option, address = ("--port", port) if options.is_serial else ("--broker", broker)
    given = [source for source in (port, broker, file) if source is not None]
    if options.is_ros and given:
        raise InputError(f"{driver} takes no --port, --broker or --file. Name its domain with --set domain=N.")
    if not options.is_ros and (len(given) != 1 or not (address or file)):
        raise InputError(f"give either {option} or --file for {driver}.")
    settings = options.wired_to(address)
    if not options.is_ros:
        settings = settings.model_copy(update={"commanded": False})
    if options.from_profile:
        print(printable(f"From the driver's profile, unless you --set them: {options.from_profile}"), file=sys.stderr)
    listener = Probe(options.driver(settings), print_json if as_json else print_row)
    if file is None:
        listener.listen(seconds)
    else:
        try:
            capture = file.open("rb")
        except OSError as error:
            raise InputError(f"cannot read {file}: {error.strerror}.") from None
        with capture:
            listener.read(capture, seconds)
    if as_json:
        print_topics_as_json(listener)
    for line in summary(listener, is_live=file is None):
        print(printable(line), file=sys.stderr if as_json else sys.stdout)
