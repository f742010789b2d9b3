"""Examines what a run needs of a machine: Mosquitto, brokers, serial ports, ROS domains and timers.

No port is opened, since that resets many boards. Messages are published only on a private MQTT topic.
"""

import os
import secrets
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from hil.config.bench import Bench
from hil.core.errors import InputError
from hil.core.wording import counted
from hil.hardware.driver import Driver
from hil.hardware.drivers import find_driver
from hil.hardware.links.broker_probe import NAGLE_REMEDY, probe_broker
from hil.hardware.links.ports import describe_port, present_ports
from hil.hardware.links.ros.link import require_dds
from hil.hardware.links.types import LinkType, check_access, link_type
from hil.hardware.probe import Probe
from hil.hardware.settings import MqttSettings, RosSettings
from hil.wire.broker import Broker
from hil.wire.mosquitto import Mosquitto, find_program

_ROBOT_PERIOD = 0.02  # seconds
_TIMER_TICKS = 50
_MAX_LATENESS = _ROBOT_PERIOD / 4
_ROS_LISTENING_TIME = 3.0  # seconds


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "problem"]
    subject: str
    detail: str


def examine(brokers: list[Broker], bench: Bench) -> Iterator[Finding]:
    yield _examine_mosquitto()
    devices = [(agent, device) for agent, settings in bench.devices.items() for device in settings]
    here = [(agent, device) for agent, device in devices if not device.host or bench.file.hosts[device.host].local]
    device_brokers = [device.broker for _, device in here if isinstance(device, MqttSettings)]
    for broker in dict.fromkeys([*brokers, bench.file.broker, *bench.file.subnets.values(), *device_brokers]):
        if broker is not None and broker.is_external:
            yield _examine_broker(broker)
    yield from _examine_ports()
    for agent, device in devices:
        if (agent, device) not in here:
            yield Finding("warning", agent, f"not examined, as it is on host '{device.host}'. Run `hil doctor` there.")
        elif isinstance(device, RosSettings):
            yield from _examine_ros_device(agent, device, bench)
        elif (kind := link_type(device)).shows_presence:
            yield _examine_device(agent, kind)
    if not bench.ros_devices and os.environ.get("ROS_DOMAIN_ID"):
        yield from _examine_own_domain()
    yield _examine_timers()


def _examine_mosquitto() -> Finding:
    try:
        with Mosquitto():
            return Finding("ok", "mosquitto", f"{find_program()} starts")
    except InputError as error:
        return Finding("warning", "mosquitto", str(error))


def _examine_broker(broker: Broker) -> Finding:
    try:
        delays = probe_broker(broker, f"doctor-{secrets.token_hex(4)}")
    except InputError as error:
        return Finding("problem", "broker", str(error))
    detail = f"{broker.url} has a round trip of {1000 * delays.round_trip:.1f} ms"
    if delays.uses_nagle:
        cause = f"holds the next message back for {1000 * delays.held_back:.0f} ms, as Nagle's algorithm does"
        return Finding("warning", "broker", f"{detail}, but {cause}. {NAGLE_REMEDY}")
    if delays.round_trip > _ROBOT_PERIOD:
        return Finding("warning", "broker", f"{detail}, which is more than a robot's period. Use a wired network.")
    return Finding("ok", "broker", detail)


def _examine_ports() -> Iterator[Finding]:
    if not (ports := present_ports()):
        yield Finding("ok", "port", "this machine has no serial ports")
    for port in ports:
        try:
            check_access(port.device)
            yield Finding("ok", "port", describe_port(port))
        except InputError as error:
            yield Finding("warning", "port", str(error))


def _examine_device(agent: str, kind: LinkType[Any]) -> Finding:
    try:
        detail = kind.diagnose()
    except InputError as error:
        return Finding("problem", agent, str(error))
    if detail is None:
        return Finding("warning", agent, "its port is not examined, as that would open it. `hil probe` does.")
    return Finding("ok", agent, detail)


def _examine_ros_device(agent: str, device: RosSettings, bench: Bench) -> Iterator[Finding]:
    try:
        require_dds()
        if bench.ros_domain_of(device) is None:
            yield Finding("ok", agent, "each run starts its stack on a private ROS domain")
            return
        with bench.project.running():
            probe = _listened_to(find_driver(device.driver)(device))
    except InputError as error:
        yield Finding("problem", agent, str(error))
        return
    if hint := probe.hint():  # What the run itself starts is not there yet.
        yield Finding("warning" if bench.file.programs else "problem", agent, hint)
    yield from _findings_on_domain(agent, probe)


def _examine_own_domain() -> Iterator[Finding]:
    """Examine the ROS domain that the environment names."""
    driver = find_driver("ros2")
    try:
        probe = _listened_to(driver(driver.Settings(driver="ros2")))
    except InputError as error:
        yield Finding("warning", "ros2", str(error))
    else:
        yield from _findings_on_domain("ros2", probe)


def _listened_to(driver: Driver[Any]) -> Probe:
    probe = Probe(driver, lambda heard: None)
    probe.listen(_ROS_LISTENING_TIME)
    return probe


def _findings_on_domain(subject: str, probe: Probe) -> Iterator[Finding]:
    assert probe.monitor is not None
    topics = probe.monitor.summaries()
    yield Finding("ok" if topics else "warning", subject, f"{probe.monitor.name} has {counted(len(topics), 'topic')}")
    yield from (Finding("warning", subject, text) for text in probe.mismatches())


def _examine_timers() -> Finding:
    lateness = []
    for _ in range(_TIMER_TICKS):
        deadline = time.monotonic() + _ROBOT_PERIOD
        time.sleep(_ROBOT_PERIOD)
        lateness.append(time.monotonic() - deadline)
    detail = (
        f"a 20 ms timer is {1000 * statistics.median(lateness):.2f} ms late, and {1000 * max(lateness):.2f} at worst"
    )
    if max(lateness) > _MAX_LATENESS:
        return Finding("warning", "timers", f"{detail}. Paced runs may miss ticks: close busy programs.")
    return Finding("ok", "timers", detail)
