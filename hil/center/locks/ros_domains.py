"""Private ROS domains, on which fakes and programs meet the run and nothing else. They are on loopback only."""

import contextlib
import dataclasses
import fcntl
import functools
import os
import socket
from collections.abc import Collection, Iterator

from hil.center.locks.machine import open_lock_file
from hil.config.bench import Bench
from hil.core.errors import InputError
from hil.hardware.drivers.ros2.settings import Ros2Settings
from hil.hardware.links.ros.link import look_at_domain
from hil.hardware.settings import PRIVATE_ROS_DOMAINS, DeviceSettings, RosSettings, ros_domain_of_environment

_PORTS_TRIED = (0, *range(10, 30, 2))  # in a domain's range: that of multicast, and those of its first ten processes


@contextlib.contextmanager
def private_domain(avoid: Collection[int]) -> Iterator[int]:
    """A domain that nothing on this machine uses, and that no other run gets until the block ends."""
    avoided = {*avoid, ros_domain_of_environment()}
    for domain in (each for each in PRIVATE_ROS_DOMAINS if each not in avoided):
        with os.fdopen(open_lock_file(f"hil-ros-domain-{domain}.lock")) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            if not _is_in_use(domain):
                yield domain
                return
    raise InputError(f"all {len(PRIVATE_ROS_DOMAINS)} private ROS domains are in use. Start fewer runs at a time.")


@contextlib.contextmanager
def on_private_domains(bench: Bench, fake: bool, is_paced: bool) -> Iterator[Bench]:
    """The bench with its fakes and its private stacks moved. A fake on the wall clock gets a domain to itself."""
    stated = {device.domain for _, device in bench.ros_devices}
    with contextlib.ExitStack() as locks:

        def new_domain() -> int:
            return locks.enter_context(private_domain(stated))

        domain_of_programs = functools.cache(new_domain)

        def moved(device: DeviceSettings) -> DeviceSettings:
            if not isinstance(device, RosSettings) or not (fake or bench.ros_domain_of(device) is None):
                return device
            is_served = fake and is_paced and not device.is_program()
            return device.on_loopback(new_domain() if is_served else domain_of_programs())

        yield dataclasses.replace(bench, devices={agent: list(map(moved, own)) for agent, own in bench.devices.items()})


def refuse_robots_beside_stacks(bench: Bench) -> None:
    """Call this before the programs start. Whatever listens for a stack's commands already is no part of that stack."""
    for agent, device in bench.ros_devices if bench.file.programs else ():
        if isinstance(device, Ros2Settings) and device.is_controller() and bench.ros_domain_of(device) is not None:
            topic = device.resolve(device.command_topic)
            if look_at_domain(device).on(topic, publishes=False):
                problem = f"a node on the ROS domain {device.domain} listens to {topic} already"
                harm = f"If that is a real robot, it would obey the stack of '{agent}'"
                raise InputError(f"{problem}. {harm}. Leave out `domain`, so that the stack gets a private one.")


def _is_in_use(domain: int) -> bool:
    for offset in _PORTS_TRIED:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            try:
                probe.bind(("127.0.0.1", 7400 + 250 * domain + offset))
            except OSError:
                return True
    return False
