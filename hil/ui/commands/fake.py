import contextlib
import signal
import sys
import time
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from hil.core.errors import InputError
from hil.ui.commands.options import DeviceSetOption, DriverArgument, HowLongOption, seconds_of


def fake(
    context: Context,
    driver: DriverArgument,
    broker: Annotated[str | None, Option(metavar="URL", help="For an MQTT device. Default: a private one.")] = None,
    assignments: DeviceSetOption = None,
    duration: HowLongOption = None,
) -> None:
    """Serve a device's fake, and print a bench that reaches it."""
    from ruamel.yaml import YAML

    from hil.hardware.driver import MqttSettings
    from hil.hardware.fakes.server import FakeServer
    from hil.run.files.stanza import Stanza
    from hil.run.project import Project
    from hil.wire.broker import MANAGED
    from hil.wire.mosquitto import Mosquitto

    context.with_resource(Project(Path.cwd()))  # for a driver of the user's own
    seconds, stanza = seconds_of("--duration", duration), Stanza(driver, assignments or [])
    if stanza.is_serial and broker:
        raise InputError(f"{driver} is a serial device, so it takes no --broker.")
    settings = stanza.wired_to(None if broker == MANAGED else broker)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as resources:
        address = None
        if isinstance(settings, MqttSettings):
            address = settings.broker or resources.enter_context(Mosquitto()).broker
        link = resources.enter_context(FakeServer(settings, address)).link.name
        agent = next(iter(stanza.driver(settings).kinds), "agent")
        print(f"# A fake {driver}, until Ctrl-C. Replace '{agent}' by the id of your agent.")
        YAML().dump({"devices": {agent: stanza.keys | {stanza.link_key: link}}}, sys.stdout)
        sys.stdout.flush()
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, 1.0))
