"""Refuses a bench whose devices would get in each other's way."""

from typing import TYPE_CHECKING, Any

from hil.config.document import Document
from hil.core.errors import suggest
from hil.hardware.driver import Driver
from hil.hardware.settings import RosSettings, SerialSettings
from hil.ros import cdr

if TYPE_CHECKING:
    from hil.config.bench import Bench

_SHARED_ROS_TYPES = (cdr.CLOCK, cdr.MARKERS, cdr.OCCUPANCY_GRID, cdr.TF)


def check_wiring(document: Document, bench: "Bench") -> None:
    _check_ports(document, bench)
    for agent in bench.devices:
        if sum(driver.gives_odometry for driver in bench.drivers_of(agent)) > 1:
            raise document.error("two of its devices report odometry, and only one may.", "devices", agent)
    _check_forwarding(document, bench)
    _check_ros_topics(document, bench)


def _check_ports(document: Document, bench: "Bench") -> None:
    """Each device must be on a suitable host, and no two agents may share a serial port or a command topic."""
    hosts = bench.file.hosts
    owners: dict[str, str] = {}
    for agent, device in bench.all_devices:
        if device.host != bench.devices[agent][0].host:
            raise document.error("the devices of one agent must be on one host.", "devices", agent)
        if device.host is not None and device.host not in hosts:
            problem = f"there is no host '{device.host}'. {suggest(device.host, hosts)}"
            raise document.error(problem, "devices", agent, "host")
        if device.host is not None and hosts[device.host].agents:
            problem = f"host '{device.host}' steps agents, which would delay its devices. Name a second host for them."
            raise document.error(problem, "devices", agent, "host")
        if isinstance(device, SerialSettings):
            owner = owners.setdefault(f"{device.host}/{device.port}", agent)
            if owner != agent:
                raise document.error(f"'{owner}' is on this port already.", "devices", agent, "port")
        topic = getattr(device, "command_topic", None)
        if topic is not None and not isinstance(device, RosSettings):
            broker = getattr(device, "broker", None) or device.host
            if (key := f"{broker}/{topic}") in owners:  # A controller's commands would then bypass the gate.
                problem = f"'{owners[key]}' is commanded on this topic already."
                raise document.error(problem, "devices", agent, "command_topic")
            owners[key] = agent


def _check_forwarding(document: Document, bench: "Bench") -> None:
    """Forwarded messages pass no safety gate, so they must not be sent to a command topic."""
    forwarding = [(agent, device) for agent, device in bench.all_devices if device.forwarded()]
    if not forwarding:
        return
    for owner in bench.devices:
        with bench.project.running():
            commanded = {topic for driver in bench.drivers_of(owner) for topic in driver.command_topics()}
        for agent, device in forwarding:
            if clashes := commanded.intersection(device.forwarded().values()):
                problem = f"'{owner}' takes commands on {min(clashes)}, and forwarded messages pass no safety gate."
                raise document.error(f"{problem} Choose another topic.", "devices", agent, "forward")


def _check_ros_topics(document: Document, bench: "Bench") -> None:
    """On a domain, no device may publish where another is commanded or read. Some topics are shared by design."""
    if bench.file.programs and len({bench.ros_domain_of(d) for _, d in bench.ros_devices if d.is_controller()}) > 1:
        raise document.error("all its programs get one ROS domain. Give the controllers one `domain`.", "programs")
    users: dict[tuple[int | None, str], tuple[str, Driver[Any], bool]] = {}
    for agent in dict(bench.ros_devices):
        for driver in (each for each in bench.drivers_of(agent) if isinstance(each.settings, RosSettings)):
            for channel in (each for each in driver.channels() if each.types[0] not in _SHARED_ROS_TYPES):
                key = (bench.ros_domain_of(driver.settings), channel.topic)
                owner, other, publishes = users.setdefault(key, (agent, driver, channel.publishes))
                if other is not driver and (owner != agent or publishes or channel.publishes):
                    problem = f"another device, of '{owner}', uses {channel.topic} on this ROS domain already."
                    raise document.error(f"{problem} Give each its own `namespace` or `domain`.", "devices", agent)
