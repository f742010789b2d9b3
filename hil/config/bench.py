"""Reads a bench file: the brokers, the hosts, and which agent is which device."""

import dataclasses
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from hil.config.attachment import attach_entry, detach_entry, with_real_landing_doors
from hil.config.document import Document
from hil.config.server_mapping import ServerMapping
from hil.config.servers import attach_server, check_servers
from hil.config.wiring import check_wiring
from hil.core.errors import SettingError, suggest
from hil.core.scenario import Scenario
from hil.core.settings import Name, Period, Settings
from hil.core.user_code.project import Project
from hil.hardware.doors.setup import DoorSetup
from hil.hardware.driver import Driver
from hil.hardware.drivers import DRIVERS, find_driver, find_fake
from hil.hardware.safety.obstacles import top_speed_of
from hil.hardware.settings import DeviceSettings, RosSettings
from hil.record.reader import Recording
from hil.wire.broker import Broker
from hil.wire.topics import CENTER

MAIN_SUBNET = "main"


class HostSection(Settings):
    subnet: Name = MAIN_SUBNET
    agents: tuple[Name, ...] = ()
    local: bool = False
    optional: bool = False


class TimeoutSection(Settings):
    join: Period = 60.0
    host: Period = 3.0
    broker: Period = 20.0


def _as_words(command: object) -> object:
    """A text is split as a shell would, but no shell runs it."""
    return shlex.split(command) if isinstance(command, str) else command


class ProgramSection(Settings):
    command: Annotated[
        list[Annotated[str, Field(pattern=r"^[^\x00]*$")]],
        BeforeValidator(_as_words, json_schema_input_type=str | list[str | float | bool]),
        Field(min_length=1),
    ]


def _without_mappings(outside: object) -> object:
    """A list names programs that use hil's own topics."""
    if not isinstance(outside, list | tuple):
        return outside
    if not all(isinstance(name, str | int | float) for name in outside):
        raise ValueError("expected a list of names. To give a name a mapping, write it as a key, without `-`.")
    return dict.fromkeys(map(str, outside))


class BenchFile(Settings):
    broker: Broker | None = None
    subnets: dict[Name, Broker] = Field(default_factory=dict)
    hosts: dict[Name, HostSection] = Field(default_factory=dict)
    devices: dict[Name, dict[str, Any] | Annotated[list[dict[str, Any]], Field(min_length=1)]] = Field(
        default_factory=dict
    )
    outside: Annotated[
        dict[Name, ServerMapping | None],
        BeforeValidator(_without_mappings, json_schema_input_type=list[Name] | dict[Name, ServerMapping | None]),
    ] = Field(default_factory=dict)
    programs: dict[Name, ProgramSection] = Field(default_factory=dict)
    timeouts: TimeoutSection = TimeoutSection()


@dataclass(frozen=True)
class Bench:
    file: BenchFile = field(default_factory=BenchFile)
    devices: dict[str, list[DeviceSettings]] = field(default_factory=dict)
    """The settings of each agent's devices."""
    document: Document | None = None
    project: Project = field(default_factory=Project)
    """The project from which the drivers are imported."""
    session: str | None = None
    """The id of the pytest session that has locked the bench. Each of its scenarios uses the part that it needs."""
    starts: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    """By agent, the x, y and heading at which a real body stands, in place of the scenario's `at`."""
    is_swept: bool = False

    @property
    def all_devices(self) -> list[tuple[str, DeviceSettings]]:
        """Each with its agent."""
        return [(agent, device) for agent, devices in self.devices.items() for device in devices]

    @property
    def hardware(self) -> list[str]:
        """The agents that have a device which is not a program."""
        return list(dict.fromkeys(agent for agent, device in self.all_devices if not device.is_program()))

    @property
    def has_controller_programs(self) -> bool:
        return any(device.is_program() for _, device in self.all_devices)

    @property
    def has_programs_in_the_loop(self) -> bool:
        """Whether a controller or a back end is a program, whoever starts it."""
        return self.has_controller_programs or bool(self.file.outside)

    @property
    def mappings(self) -> dict[str, ServerMapping]:
        """By agent, for the outside programs that have their own topics."""
        return {name: mapping for name, mapping in self.file.outside.items() if mapping is not None}

    @property
    def unmapped_outside(self) -> list[str]:
        return [name for name, mapping in self.file.outside.items() if mapping is None]

    @property
    def firmware_files(self) -> list[str]:
        emulations = filter(None, (device.emulation() for _, device in self.all_devices))
        return [file for each in emulations for file in (each.elf, each.bootloader) if file is not None]

    @property
    def ros_devices(self) -> list[tuple[str, RosSettings]]:
        return [(agent, device) for agent, device in self.all_devices if isinstance(device, RosSettings)]

    def ros_domain_of(self, device: RosSettings) -> int | None:
        """None for a stack that the run starts on a private domain. Tests and sweeps ignore the one that is stated."""
        is_started_here = device.is_controller() and device.host is None and bool(self.file.programs)
        is_free = self.session is not None or self.is_swept or "domain" not in device.model_fields_set
        return None if is_started_here and is_free else device.domain

    def way_to_hardware(self) -> str | None:
        """How a run on this bench could reach a real device, if it could."""
        if self.hardware:
            return f"'{self.hardware[0]}' is a device"
        for _, device in self.ros_devices:
            if self.ros_domain_of(device) is not None:
                return f"others can use the ROS domain {device.domain}"
        own_brokers = [getattr(device, "broker", None) for _, device in self.all_devices]
        own_brokers += [mapping.broker for mapping in self.mappings.values()]
        for broker in filter(None, (self.file.broker, *self.file.subnets.values(), *own_brokers)):
            if broker.is_shared:
                return f"others can use the broker {broker.listen or broker.url}"
        remote = [name for name, host in self.file.hosts.items() if not host.local]
        return f"the host '{remote[0]}' is on another machine" if remote else None

    def faked(self) -> "Bench":
        """The bench for --fake. The programs that it starts stay in the loop, and all others are replaced."""
        keeps_programs = bool(self.file.programs) and self.has_programs_in_the_loop
        changes = {"broker": None} if keeps_programs else {"lockstep": False}
        devices = {
            agent: [each.model_copy(update=changes) if each.is_program() else each for each in settings]
            for agent, settings in self.devices.items()
        }
        file = self.file if keeps_programs else self.file.model_copy(update={"outside": {}, "programs": {}})
        bench = dataclasses.replace(self, file=file, devices=devices)
        return bench.with_servers_on(None, bench.mappings)

    def shared_servers(self, default: Broker | None) -> dict[str, Broker]:
        """By agent, the broker of each mapping that publishes where others can listen."""
        brokers = {name: mapping.broker or default for name, mapping in self.mappings.items() if mapping.send}
        return {name: each for name, each in brokers.items() if each and each.is_shared}

    def with_servers_on(self, broker: Broker | None, names: Iterable[str]) -> "Bench":
        """The bench with another `broker` in the mappings of these agents."""
        if not (moved := {name: self.mappings[name].model_copy(update={"broker": broker}) for name in names}):
            return self
        return dataclasses.replace(self, file=self.file.model_copy(update={"outside": self.file.outside | moved}))

    def allowing_overspeed(self, scenario: Scenario) -> "Bench":
        """For fakes only. A gate that undid the fault `overspeed` would leave the checks nothing to catch."""
        devices = dict(self.devices)
        for fault in scenario.faults:
            entry = scenario.entry_of(fault.agents[0])
            if fault.type == "overspeed" and entry.real:
                devices[entry.id] = [_at_least(each, fault.factor * top_speed_of(entry)) for each in devices[entry.id]]
        return dataclasses.replace(self, devices=devices)

    def why_not_armable(self, scenario: Scenario, agent: str | None) -> str | None:
        """Why `agent` (with None, any agent) must not be armed: the bench omits a value that only the user can know."""
        for name in self.devices if agent is None else self.devices.keys() & {agent}:
            drivers = self.drivers_of(name)
            actuators = [driver.settings for driver in drivers if driver.accepts and driver.settings.commanded]
            if not actuators:
                continue
            for device in self.devices[name]:
                for key, harm in device.unstated().items():
                    return f"'{name}' cannot be armed until the bench states its `{key}`: {harm.rstrip('.')}."
            entry = scenario.entry_of(scenario.select(name).start)
            if entry.kind == "door" and (lack := DoorSetup(entry, self.devices[name], actuators).unstated()):
                return f"'{name}' cannot be armed until {lack}."
        return None

    def drivers_of(self, agent: str) -> list[Driver[Any]]:
        """A new driver for each of the agent's devices. The drivers have no link."""
        with self.project.running():
            return [find_driver(device.driver)(device) for device in self.devices[agent]]

    @property
    def agents(self) -> set[str]:
        """All that it names."""
        return {*self.devices, *self.file.outside, *(name for host in self.file.hosts.values() for name in host.agents)}

    def used_by(self, scenario: Scenario) -> "Bench":
        """In a pytest session, the bench without the agents that this scenario lacks. Otherwise the whole bench."""
        return self if self.session is None else self.only({*scenario.names, *(each.id for each in scenario.entries)})

    def only(self, known: set[str]) -> "Bench":
        """The part of the bench that is about these agents."""
        hosts = {
            name: host.model_copy(update={"agents": tuple(agent for agent in host.agents if agent in known)})
            for name, host in self.file.hosts.items()
        }
        device_keys = {agent: keys for agent, keys in self.file.devices.items() if agent in known}
        outside = {agent: mapping for agent, mapping in self.file.outside.items() if agent in known}
        file = self.file.model_copy(update={"hosts": hosts, "devices": device_keys, "outside": outside})
        part = dataclasses.replace(self, file=file, devices={agent: self.devices[agent] for agent in device_keys})
        if self.has_programs_in_the_loop and not part.has_programs_in_the_loop:
            return dataclasses.replace(part, file=file.model_copy(update={"programs": {}}))
        return part

    def attach(self, scenario: Scenario) -> Scenario:
        """The scenario in which the agents that have devices are real. Refuses a bench that does not fit."""
        document = self.document
        if document is None:
            return scenario
        entries = dict(scenario.entries_by_id)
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
        for name, mapping in self.mappings.items():
            with document.at("outside", name):
                entries[name] = attach_server(entries[name], mapping, scenario, is_shared=self.session is not None)
        for agent in self.devices:
            with document.at("devices", agent):
                if agent not in entries:
                    scenario.select(agent)  # This raises an error if there is no such agent.
                    raise SettingError("a device needs an entry of its own, without `count`.")
                entries[agent] = attach_entry(entries[agent], self.drivers_of(agent), scenario.world)
        return dataclasses.replace(scenario, entries=with_real_landing_doors(entries))

    def device_settings(self) -> dict[str, list[dict[str, Any]]]:
        return {agent: [device.model_dump(mode="json") for device in each] for agent, each in self.devices.items()}

    def for_recording(self) -> dict[str, Any] | None:
        """The bench as data for the recording. A bench holds no secrets, and only says where they are stored."""
        return None if self.document is None else self.file.model_dump(mode="json", exclude_unset=True)


def detach(scenario: Scenario) -> Scenario:
    """Undo `Bench.attach`, without reading any of the scenario's files. The scenario's project must be running."""
    return dataclasses.replace(scenario, entries=tuple(map(detach_entry, scenario.entries)))


def recorded_bench(recording: Recording) -> BenchFile:
    """Only the recorded bench's outside programs and timeouts. Its brokers may name files that do not exist here."""
    timeouts = (recording.header.bench or {}).get("timeouts", {})
    return BenchFile.model_validate({"outside": recording.header.outside, "timeouts": timeouts})


def _at_least(device: DeviceSettings, speed: float) -> DeviceSettings:
    if device.is_program() or device.limits.speed >= speed:
        return device
    return device.model_copy(update={"limits": device.limits.model_copy(update={"speed": speed})})


def load_bench(path: str | Path, *folders: str) -> Bench:
    """Drivers are looked for beside the bench file, and then in `folders`."""
    document = Document(path)
    return resolve_bench(document, Project(document.folder, *folders))


def resolve_bench(document: Document, project: Project) -> Bench:
    file = document.parse(BenchFile, document.data)
    with project.running():
        devices = {agent: _parse_devices(document, agent, data) for agent, data in file.devices.items()}
    _check_hosts(document, file)
    bench = Bench(file, devices, document, project)
    check_wiring(document, bench)
    check_servers(document, bench)
    return bench


def _parse_devices(document: Document, agent: str, data: dict[str, Any] | list[dict[str, Any]]) -> list[DeviceSettings]:
    if isinstance(data, list):
        return [_parse_device(document, keys, "devices", agent, index) for index, keys in enumerate(data)]
    return [_parse_device(document, data, "devices", agent)]


def _parse_device(document: Document, data: dict[str, Any], *path: str | int) -> DeviceSettings:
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
    subnets = [MAIN_SUBNET, *file.subnets]
    host_of: dict[str, str] = {}
    for name, host in file.hosts.items():
        if name == CENTER:
            raise document.error(f"'{CENTER}' is the center's own name. Choose another.", "hosts", name)
        if host.subnet not in subnets:
            raise document.error(
                f"there is no subnet '{host.subnet}'. {suggest(host.subnet, subnets)}", "hosts", name, "subnet"
            )
        for agent in host.agents:
            if host_of.setdefault(agent, name) != name:
                raise document.error(f"'{agent}' is on host '{host_of[agent]}' already.", "hosts", name, "agents")
