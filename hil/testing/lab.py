"""The bench of a pytest session, and the reasons for which a test cannot run on it."""

import dataclasses
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

import pytest

from hil.config.bench import Bench, load_bench
from hil.core.errors import DeviceAbsent, InputError, suggest
from hil.core.text import printable
from hil.hardware.driver import SerialSettings
from hil.hardware.links.ports import locate_port, port_error
from hil.testing.session import BenchSession


@dataclass
class Lab:
    name: str
    bench: Bench
    session: BenchSession
    fake: bool
    arm: bool
    skips_absent: bool
    absences: dict[frozenset[str], str] = field(default_factory=dict)
    """Why a run with these devices could not start. To wait for them once in a session is enough."""

    @classmethod
    def from_options(cls, config: pytest.Config, session: BenchSession) -> "Lab":
        name = config.getoption("hil_bench")
        bench = dataclasses.replace(load_bench(config.invocation_params.dir / name), session=session.id)
        return cls(name, bench, session, *map(config.getoption, ("hil_fake", "hil_arm", "hil_skip_absent")))

    def describe(self) -> str:
        state = "as fakes" if self.fake else "ARMED" if self.arm else "disarmed: nothing moves without --hil-arm"
        return printable(f"{self.name} ({', '.join(self.bench.devices) or 'no devices'}), {state}")

    def require(self, agents: frozenset[str]) -> None:
        """Raises `DeviceAbsent` unless each of these agents has its devices, as far as is known without opening any."""
        __tracebackhide__ = True
        self.session.require_the_bench()
        if missing := agents - self.bench.devices.keys():
            hint = suggest(min(missing), self.bench.devices)
            self.miss(f"the bench {self.name} has no device for '{min(missing)}'. {hint}")
        if agents in self.absences:
            self.miss(self.absences[agents])
        for agent in () if self.fake else sorted(agents):
            try:
                self._look_for_ports(agent)
            except DeviceAbsent as absence:
                self.miss(f"device '{agent}': {absence}")
            except InputError:
                return  # It is not for want of a device, so the run is left to report it.

    def miss(self, reason: str) -> NoReturn:
        """The test lacks a device. That is an error, or a bench that is switched off would pass every test."""
        __tracebackhide__ = True
        if self.skips_absent:
            pytest.skip(for_pytest(reason))
        raise DeviceAbsent(f"{reason}\nTo skip such tests, use --hil-skip-absent.")

    def _look_for_ports(self, agent: str) -> None:
        for device in self.bench.devices[agent]:
            is_here = device.host is None or self.bench.file.hosts[device.host].local
            if is_here and isinstance(device, SerialSettings) and "://" not in device.port:
                try:
                    Path(locate_port(device.port)).stat()
                except OSError as error:
                    raise port_error(device.port, error) from None


LAB = pytest.StashKey[Lab]()


def for_pytest(message: str) -> str:
    """A run's message, with its advice in terms of pytest's options."""
    return re.sub(r"use --(arm|fake)\b", r"use --hil-\1", printable(message))


def require_devices(config: pytest.Config, agent: str, *others: str) -> None:
    """The marker `hil_device`."""
    __tracebackhide__ = True
    if LAB not in config.stash:
        pytest.skip(printable(f"needs a device for '{agent}': name a bench with --hil-bench"))
    try:
        config.stash[LAB].require(frozenset([agent, *others]))
    except InputError as error:
        raise pytest.fail.Exception("\n".join(map(for_pytest, str(error).split("\n"))), pytrace=False) from None
