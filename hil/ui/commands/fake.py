import contextlib
import signal
import sys
import time
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from hil.core.errors import InputError
from hil.ui.commands.options import DeviceSetOption, DriverArgument, HowLongOption, seconds_of

_POLL_INTERVAL = 0.1  # seconds


def fake(
    context: Context,
    driver: DriverArgument,
    broker: Annotated[str | None, Option(metavar="URL", help="For an MQTT device. Default: a private broker.")] = None,
    assignments: DeviceSetOption = None,
    duration: HowLongOption = None,
) -> None:
    """Run a fake device, and print a bench file that connects to it."""
    from ruamel.yaml import YAML

    from hil.center.locks.announcements import Announcer
    from hil.center.locks.fake_conflicts import FakeConflictCheck, fake_announcement
    from hil.center.locks.ros_domains import private_domain
    from hil.config.device_options import DeviceOptions
    from hil.core.user_code.project import Project
    from hil.hardware.links.fake_server import FakeServer
    from hil.hardware.settings import MqttSettings, RosSettings
    from hil.wire.broker import MANAGED
    from hil.wire.mosquitto import Mosquitto

    context.with_resource(Project(Path.cwd()))  # The driver may be in the user's project.
    seconds = seconds_of("--duration", duration)
    options = DeviceOptions(driver, assignments or [])
    if broker and (options.is_serial or options.is_ros):
        raise InputError(f"{driver} is a {'ROS' if options.is_ros else 'serial'} device, so it takes no --broker.")
    settings = options.wired_to(None if broker == MANAGED else broker)
    if isinstance(settings, RosSettings):
        settings = settings.on_loopback(context.with_resource(private_domain({settings.domain})))
    device = options.driver(settings)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as resources:
        conflict_check = None
        if not isinstance(settings, MqttSettings):
            server = FakeServer(settings)
        elif settings.broker is None:
            private = resources.enter_context(Mosquitto()).broker
            server = FakeServer(settings, private)
            announcer = resources.enter_context(contextlib.closing(Announcer(private, fake_announcement(device))))
            announcer.open()
            announcer.hold()
        else:
            server = FakeServer(settings, settings.broker)
            conflict_check = resources.enter_context(
                FakeConflictCheck(device, server.fake, server.link, settings.broker)
            )
            server.link = conflict_check
        resources.enter_context(server)
        if isinstance(settings, RosSettings):
            keys = options.keys | {"domain": settings.domain, "localhost": True}
        else:
            keys = options.keys | {options.link_key: server.link.name}
        if isinstance(settings, MqttSettings):
            keys["expect_fake"] = True
        agent = next(iter(device.kinds), "agent")
        print(f"# A fake {driver}, until Ctrl-C. Replace '{agent}' by the id of your agent.")
        YAML().dump({"devices": {agent: keys}}, sys.stdout)
        sys.stdout.flush()
        began = time.monotonic()
        while (elapsed := time.monotonic() - began) < seconds:
            server.raise_failure()
            server.start_misbehaviours(elapsed, time.monotonic())
            time.sleep(min(seconds - elapsed, _POLL_INTERVAL))
            if conflict_check is not None:
                conflict_check.check()
