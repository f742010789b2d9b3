"""Locks a bench's MQTT devices on their brokers, where other machines see it, and notices `hil fake` on their topics.

- If two processes ask at once, the one whose announcement the broker passed on first gets the device.
- Two can come to hold one device if one of them was cut off. Both then see that, and the later holder gives way.
- A broker that cannot be reached, or that forbids announcements, locks nothing and stops nothing.
"""

import contextlib
import secrets
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Literal, Self

from hil.center.locks.announcements import Announcement, Announcer, DeviceUse, Peer, denied
from hil.center.locks.machine import describe_holder
from hil.config.bench import MAIN_SUBNET, Bench, HostSection
from hil.core.errors import InputError
from hil.core.findings import Finding, Note, Problem
from hil.core.user_code.failures import USER_FAILURES
from hil.hardware.driver import Driver
from hil.hardware.drivers.mqtt_mapping import MappedSettings
from hil.hardware.settings import MqttSettings
from hil.wire.broker import Broker

ALL_FAKES = "the devices were fakes, not hardware"


class BrokerLocks:
    """Entering raises `InputError` with the holder's name if a device is in use. `brokers` are those of the subnets."""

    def __init__(self, bench: Bench, brokers: Mapping[str, Broker], role: Literal["run", "session"] = "run") -> None:
        self._bench = bench
        self._brokers = brokers
        self._role = role
        self._owner = bench.session or secrets.token_hex(8)
        self._lock = threading.Lock()
        self._findings: list[Finding] = []
        self._listener: Callable[[Finding], object] = lambda finding: None

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            # Every process locks in the same order, so that two that want the same two brokers do not get one each.
            for broker, devices in sorted(self._devices().items(), key=lambda item: (item[0].port, item[0].host)):
                self._lock_on(broker, devices, stack)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def report_to(self, listener: Callable[[Finding], object]) -> None:
        """The listener gets the findings so far and, on another thread, the later ones. Their times are 0."""
        with self._lock:
            self._listener = listener
            for finding in self._findings:
                listener(finding)

    def _devices(self) -> dict[Broker, list[DeviceUse]]:
        devices = defaultdict[Broker, list[DeviceUse]](list)
        for agent, all_settings in self._bench.devices.items():
            for index, settings in enumerate(all_settings):
                if isinstance(settings, MqttSettings):
                    subnet = self._bench.file.hosts.get(settings.host or "", HostSection()).subnet
                    broker = settings.broker or self._brokers.get(subnet)
                    if broker is not None and broker.is_external:
                        with self._bench.project.running():
                            devices[broker].append(use_of(agent, self._bench.drivers_of(agent)[index]))
        return devices

    def _lock_on(self, broker: Broker, devices: list[DeviceUse], stack: contextlib.ExitStack) -> None:
        own = Announcement(role=self._role, owner=self._owner, holder=describe_holder(), devices=tuple(devices))
        announcer: Announcer = Announcer(broker, own, lambda peer: self._on_peer(announcer, peer))
        stack.callback(announcer.close)
        unlocked = "Devices there were not locked against other machines, and `hil fake` would have gone unnoticed."
        try:
            if not announcer.open():
                self._add(Note(0.0, f"{denied(broker)} {unlocked}"))
        except InputError:
            if self._role == "run":  # If its devices cannot connect either, the run will end with the reason.
                self._add(Note(0.0, f"the center could not connect to {broker.url} at the start. {unlocked}"))
        if rival := announcer.find_rival(lambda other: _contested(own, other) is not None):
            device = f"the device '{_contested(own, rival.announcement)}' on {broker.url}"
            raise InputError(f"{device} is in use by {rival.announcement.holder}. Wait until that has ended.")
        announcer.hold()

    def _on_peer(self, announcer: Announcer, peer: Peer) -> None:
        own, other = announcer.announcement, peer.announcement
        if other.since is None:
            return
        if other.role == "fake" and self._role == "run":
            for device in own.devices:
                if any(device.reads_any(fake.topics) for fake in other.devices):
                    self._on_fake(device, other.holder)
        if announcer.gives_way_to(peer) and (agent := _contested(own, other)) is not None:
            text = f"the lock on the device '{agent}' was lost with the connection to its broker, to {other.holder}"
            self._add(Problem("lost", 0.0, text, agent))

    def _on_fake(self, device: DeviceUse, holder: str) -> None:
        is_alone = sum(map(len, self._bench.devices.values())) == 1
        self._add(Note(0.0, ALL_FAKES if is_alone else f"devices of '{device.agent}' were fakes, not hardware"))
        if not device.expect_fake:
            remedy = "End the fake, or give the device `expect_fake: true` in the bench"
            text = f"the device '{device.agent}' is answered by `hil fake`, run by {holder}. {remedy}"
            self._add(Problem("fake", 0.0, text, device.agent))

    def _add(self, finding: Finding) -> None:
        with self._lock:
            if finding not in self._findings:
                self._findings.append(finding)
                self._listener(finding)


def brokers_of(bench: Bench) -> dict[str, Broker]:
    """By subnet, as the bench gives them."""
    return ({} if bench.file.broker is None else {MAIN_SUBNET: bench.file.broker}) | bench.file.subnets


def use_of(agent: str, driver: Driver[MqttSettings]) -> DeviceUse:
    settings = driver.settings
    commands: set[str] = set()
    if isinstance(settings, MappedSettings):
        commands = {message.topic for message in settings.mapping().send.open[-1:]}
    elif driver.accepts is not None:
        with contextlib.suppress(*USER_FAILURES):  # The device host reports a driver that cannot stop.
            commands = driver.command_topics()
    topics = frozenset(driver.topics())
    return DeviceUse(agent=agent, topics=topics, commands=frozenset(commands), expect_fake=settings.expect_fake)


def _contested(own: Announcement, other: Announcement) -> str | None:
    """Our agent whose device the other process wants too. One shared topic is not enough: it may be a bridge's."""
    if other.role == "fake" or other.owner == own.owner:
        return None
    for device in own.devices:
        for theirs in other.devices:
            if (device.topics and device.topics == theirs.topics) or device.commands & theirs.commands:
                return device.agent
    return None
