"""Reads a bench file: the brokers, the hosts, and which agent is which device."""

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from hil.config.document import Document
from hil.config.scenario import entry_times
from hil.core.errors import SettingError, suggest
from hil.core.messages import CONTROL
from hil.core.model import Model
from hil.core.scenario import Entry, Part, Scenario, World
from hil.core.settings import Name, Period, Settings
from hil.core.time import MILLISECOND, to_ns
from hil.core.user_code.classes import load_class
from hil.core.user_code.project import Project
from hil.hardware.doors.setup import DoorSetup
from hil.hardware.driver import DeviceSettings, Driver, SerialSettings
from hil.hardware.drivers import DRIVERS, find_driver, find_fake
from hil.models import KINDS
from hil.record.reader import Recording
from hil.wire.broker import Broker
from hil.wire.topics import CENTER

MAIN_SUBNET = "main"

_TRACKED = "hil.models.attached:Tracked"
_CONTROLLED = Part("hil.models.attached:RealController", {})
_LONGEST_DRIVING_PERIOD_NS = 100 * MILLISECOND  # so that a command has a successor well before it expires


class HostSection(Settings):
    subnet: Name = MAIN_SUBNET
    agents: tuple[Name, ...] = ()
    local: bool = False
    optional: bool = False


class TimeoutSection(Settings):
    join: Period = 60.0
    host: Period = 3.0
    broker: Period = 20.0


class BenchFile(Settings):
    broker: Broker | None = None
    subnets: dict[Name, Broker] = Field(default_factory=dict)
    hosts: dict[Name, HostSection] = Field(default_factory=dict)
    devices: dict[Name, dict[str, Any] | Annotated[list[dict[str, Any]], Field(min_length=1)]] = Field(
        default_factory=dict
    )
    outside: tuple[Name, ...] = ()
    timeouts: TimeoutSection = TimeoutSection()


@dataclass(frozen=True)
class Bench:
    file: BenchFile = field(default_factory=BenchFile)
    devices: dict[str, list[DeviceSettings]] = field(default_factory=dict)
    """By agent."""
    document: Document | None = None
    project: Project = field(default_factory=Project)
    """Where its drivers come from."""
    session: str | None = None
    """The id of the pytest session that it serves, which locks it, and whose scenarios use what they need of it."""
    starts: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    """By agent, the x, y and heading at which a real body stands, in place of the scenario's `at`."""

    def unstated(self, scenario: Scenario, agent: str | None) -> str | None:
        """Why an agent, or any, must not be armed: the bench leaves out a value that only the user can know."""
        for name in self.devices if agent is None else self.devices.keys() & {agent}:
            drivers = self.drivers_of(name)
            if actuators := [driver.settings for driver in drivers if driver.accepts and driver.settings.commanded]:
                for key, harm in (pair for device in self.devices[name] for pair in device.unstated().items()):
                    return f"'{name}' cannot be armed until the bench states its `{key}`: {harm.rstrip('.')}."
                entry = scenario.entry_of(scenario.select(name).start)
                if entry.kind == "door" and (lack := DoorSetup(entry, self.devices[name], actuators).unstated()):
                    return f"'{name}' cannot be armed until {lack}."
        return None

    def drivers_of(self, agent: str) -> list[Driver[Any]]:
        """One for each of its devices, with no link."""
        with self.project.running():
            return [find_driver(device.driver)(device) for device in self.devices[agent]]

    def used_by(self, scenario: Scenario) -> "Bench":
        """A bench for tests, without what it says about agents that this scenario lacks."""
        if self.session is None:
            return self
        known = {*scenario.names, *(entry.id for entry in scenario.entries)}
        hosts = {
            name: host.model_copy(update={"agents": tuple(agent for agent in host.agents if agent in known)})
            for name, host in self.file.hosts.items()
        }
        stanzas = {agent: stanza for agent, stanza in self.file.devices.items() if agent in known}
        outside = tuple(agent for agent in self.file.outside if agent in known)
        file = self.file.model_copy(update={"hosts": hosts, "devices": stanzas, "outside": outside})
        return dataclasses.replace(self, file=file, devices={agent: self.devices[agent] for agent in stanzas})

    def attach(self, scenario: Scenario) -> Scenario:
        """The scenario in which the agents that have devices are real. Refuses a bench that does not fit it."""
        if (document := self.document) is None:
            return scenario
        entries = {entry.id: entry for entry in scenario.entries}
        for name, host in self.file.hosts.items():
            for agent in host.agents:
                if agent not in entries:
                    raise document.error(
                        f"the scenario has no entry '{agent}'. {suggest(agent, entries)}", "hosts", name, "agents"
                    )
        services = [entry.id for entry in scenario.entries if entry.kind == "service" and entry.names == (entry.id,)]
        for name in self.file.outside:
            if name not in services or any(name in host.agents for host in self.file.hosts.values()):
                problem = f"'{name}' is not a single agent of the kind service, or it is on a host."
                raise document.error(f"{problem} {suggest(name, services)}", "outside")
        for agent in self.devices:
            with document.at("devices", agent):
                if agent not in entries:
                    scenario.select(agent)
                    raise SettingError("a device needs an entry of its own, without `count`.")
                entries[agent] = _attached(entries[agent], self.drivers_of(agent), scenario.world)
        return dataclasses.replace(scenario, entries=tuple(entries.values()))

    def device_settings(self) -> dict[str, list[dict[str, Any]]]:
        return {agent: [device.model_dump(mode="json") for device in each] for agent, each in self.devices.items()}

    def plain(self) -> dict[str, Any] | None:
        """For the recording. A bench holds no secrets, only the places where they are."""
        return None if self.document is None else self.file.model_dump(mode="json", exclude_unset=True)


def _attached(entry: Entry, drivers: list[Driver[Any]], world: World) -> Entry:
    """The entry with each half, mind or body, replaced where a device is that half."""
    roles = {driver.role for driver in drivers}
    if "presence" in roles and len(drivers) > 1:
        raise SettingError("a presence sensor needs an entry of its own, whose members become the people that it sees.")
    if "presence" not in roles and (entry.names != (entry.id,) or entry.enters_ns[0] or entry.stays_ns):
        raise SettingError("a device needs an entry of its own, without `count`, `enters` or `stays`.")
    for driver in drivers:
        if driver.kinds and entry.kind not in driver.kinds:
            fit = f"{driver.settings.driver} is for a {' or '.join(driver.kinds)}"
            raise SettingError(f"'{entry.id}' is a {entry.kind}, and {fit}.", "driver")
    if {"controller", "body"} <= roles:
        raise SettingError("a controller drives a simulated body, so the same agent cannot also have a real one.")
    if "controller" in roles:
        parts = (*entry.parts[:-1], _CONTROLLED, entry.body)
        return dataclasses.replace(entry, parts=parts, hears=(*entry.hears, CONTROL), heartbeat_ns=None)
    if roles == {"sensor"}:
        return entry
    floor, goal_floor = (
        world.floors[world.floor_at(entry.starts[0, 2])].name,
        entry.body.settings.get("goal_floor"),
    )
    if goal_floor not in (None, floor):
        raise SettingError(
            f"a real body stays on its floor, '{floor}', and the goal of '{entry.id}' is on '{goal_floor}'."
        )
    entry = dataclasses.replace(entry, real=True, heartbeat_ns=None, enters_ns=0 * entry.enters_ns, stays_ns=None)
    if not any(driver.accepts and driver.settings.commanded for driver in drivers):
        tracked = dataclasses.replace(entry.body, model=_TRACKED)
        return dataclasses.replace(entry, parts=(*entry.parts[:-1], tracked))
    if not entry.moves:
        return entry
    if entry.period_ns > _LONGEST_DRIVING_PERIOD_NS:
        raise SettingError(f"to drive a device, '{entry.id}' needs a period of 100ms or less.")
    return dataclasses.replace(entry, period_bounds_ns=(entry.period_bounds_ns[0], _LONGEST_DRIVING_PERIOD_NS))


def detach(scenario: Scenario) -> Scenario:
    """The inverse of `Bench.attach`, which needs none of the scenario's files. Its project must be running."""
    return dataclasses.replace(scenario, entries=tuple(map(_detached, scenario.entries)))


def _detached(entry: Entry) -> Entry:
    if not entry.real and _CONTROLLED not in entry.parts:
        return entry
    *others, body = (part for part in entry.parts if part != _CONTROLLED)
    kind = body.settings["kind"]
    body = dataclasses.replace(body, model=KINDS.get(kind, kind))
    model = load_class(body.model, Model)  # type: ignore[type-abstract]
    settings = model.Settings.model_validate(body.settings)
    return dataclasses.replace(
        entry,
        real=False,
        parts=(*others, body),
        hears=entry.hears if entry.real else entry.hears[:-1],
        period_bounds_ns=(to_ns(model.period_bounds[0]), to_ns(model.period_bounds[1])),
        heartbeat_ns=None if settings.heartbeat is None else to_ns(settings.heartbeat),
        enters_ns=entry_times(settings, len(entry.names)),
        stays_ns=None if settings.stays is None else to_ns(settings.stays),
    )


def recorded_bench(recording: Recording) -> BenchFile:
    """Only its outside programs and its timeouts, since its brokers may name files that are not here."""
    keys = recording.header.bench or {}
    return BenchFile.model_validate({key: keys[key] for key in ("outside", "timeouts") if key in keys})


def load_bench(path: str | Path, *folders: str) -> Bench:
    """Its drivers are looked for beside it, and then in `folders`."""
    document = Document(path)
    return resolve_bench(document, Project(document.folder, *folders))


def resolve_bench(document: Document, project: Project) -> Bench:
    file = document.parse(BenchFile, document.data)
    with project.running():
        devices = {
            agent: [_device(document, stanza, "devices", agent, index) for index, stanza in enumerate(data)]
            if isinstance(data, list)
            else [_device(document, data, "devices", agent)]
            for agent, data in file.devices.items()
        }
    _check_hosts(document, file)
    ports: dict[str, str] = {}
    for agent, device in ((agent, device) for agent, stanzas in devices.items() for device in stanzas):
        if device.host != devices[agent][0].host:
            raise document.error("the devices of one agent must be on one host.", "devices", agent)
        if device.host is not None and device.host not in file.hosts:
            raise document.error(
                f"there is no host '{device.host}'. {suggest(device.host, file.hosts)}", "devices", agent, "host"
            )
        if device.host is not None and file.hosts[device.host].agents:
            problem = f"host '{device.host}' steps agents, which would delay its devices. Name a second host for them."
            raise document.error(problem, "devices", agent, "host")
        if (
            isinstance(device, SerialSettings)
            and (owner := ports.setdefault(f"{device.host}/{device.port}", agent)) != agent
        ):
            raise document.error(f"'{owner}' is on this port already.", "devices", agent, "port")
        if (topic := getattr(device, "command_topic", None)) is not None:
            place = f"{getattr(device, 'broker', None) or device.host}/{topic}"
            if (owner := ports.setdefault(place, agent)) != agent:
                raise document.error(
                    f"'{owner}' is commanded on this topic already.", "devices", agent, "command_topic"
                )
    bench = Bench(file, devices, document, project)
    for agent in devices:
        if sum(driver.gives_odometry for driver in bench.drivers_of(agent)) > 1:
            raise document.error("two of its devices report odometry, and only one may.", "devices", agent)
    _check_forwarding(document, bench)
    return bench


def _check_forwarding(document: Document, bench: Bench) -> None:
    """What is forwarded passes no gate, so it must not go where commands go."""
    forwarded = [
        (agent, device) for agent, devices in bench.devices.items() for device in devices if device.forwarded()
    ]
    for owner in bench.devices if forwarded else ():
        with bench.project.running():
            commanded = {topic for driver in bench.drivers_of(owner) for topic in driver.command_topics()}
        for agent, device in forwarded:
            if clashes := commanded.intersection(device.forwarded().values()):
                problem = f"'{owner}' takes commands on {min(clashes)}, and what is forwarded passes no safety gate."
                raise document.error(f"{problem} Choose another topic.", "devices", agent, "forward")


def _device(document: Document, data: dict[str, Any], *path: str | int) -> DeviceSettings:
    if "driver" not in data:
        raise document.error(f"the key 'driver' is missing. {suggest('', DRIVERS)}", *path)
    with document.at(*path, "driver"):
        driver = find_driver(str(data["driver"]))
    settings = document.parse(driver.Settings, data, *path)
    if settings.misbehave:
        with document.at(*path, "misbehave"):
            find_fake(settings)
    return settings


def _check_hosts(document: Document, file: BenchFile) -> None:
    if MAIN_SUBNET in file.subnets:
        raise document.error(f"'{MAIN_SUBNET}' is the subnet of `broker`. Choose another name.", "subnets", MAIN_SUBNET)
    subnets, placed = [MAIN_SUBNET, *file.subnets], dict[str, str]()
    for name, host in file.hosts.items():
        if name == CENTER:
            raise document.error(f"'{CENTER}' is the center's own name. Choose another.", "hosts", name)
        if host.subnet not in subnets:
            raise document.error(
                f"there is no subnet '{host.subnet}'. {suggest(host.subnet, subnets)}", "hosts", name, "subnet"
            )
        for agent in host.agents:
            if placed.setdefault(agent, name) != name:
                raise document.error(f"'{agent}' is on host '{placed[agent]}' already.", "hosts", name, "agents")
