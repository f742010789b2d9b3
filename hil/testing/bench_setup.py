"""The bench and the `--hil-` options of a pytest session, and whether a test can run on that bench."""

import dataclasses
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

import pytest

from hil.config.bench import Bench, load_bench
from hil.core.errors import DeviceAbsent, InputError, suggest
from hil.core.text import printable
from hil.hardware.links.ports import locate_port, port_error
from hil.hardware.settings import SerialSettings
from hil.testing.session import BenchSession
from hil.wire.host_protocol import Clock


@dataclass
class BenchSetup:
    name: str
    bench: Bench
    session: BenchSession
    fake: bool
    arm: bool
    clock: Clock | None
    skips_absent: bool
    absences: dict[frozenset[str], str] = field(default_factory=dict)
    """By set of agents: why their devices could not be opened. Later tests do not wait for those devices again."""

    @classmethod
    def from_options(cls, config: pytest.Config, session: BenchSession) -> "BenchSetup":
        name = config.getoption("hil_bench")
        bench = dataclasses.replace(load_bench(config.invocation_params.dir / name), session=session.id)
        fake = config.getoption("hil_fake")
        clock: Clock | None = config.getoption("hil_clock") or (
            "lockstep" if fake and not bench.faked().mappings else None
        )
        if clock == "lockstep" and bench.hardware and not fake:
            raise InputError(f"the devices of {name} keep to the wall clock. For lockstep, use --hil-fake.")
        return cls(
            name,
            bench,
            session,
            fake=fake,
            clock=clock,
            arm=config.getoption("hil_arm"),
            skips_absent=config.getoption("hil_skip_absent"),
        )

    @property
    def is_private(self) -> bool:
        """True if no run can reach anything that another session could."""
        return self.fake or self.bench.way_to_hardware() is None

    def describe(self) -> str:
        if not self.bench.hardware:
            state = "in software"
        elif self.fake:
            state = f"as fakes, {self.clock}"
        elif self.arm:
            state = "ARMED"
        else:
            state = "disarmed: nothing moves without --hil-arm"
        return printable(f"{self.name} ({', '.join(self.bench.devices) or 'no devices'}), {state}")

    def require(self, agents: frozenset[str]) -> None:
        """Raises `DeviceAbsent` if a device of these agents is known to be missing. No device is opened."""
        __tracebackhide__ = True
        self.session.require_bench()
        if missing := agents - self.bench.devices.keys():
            hint = suggest(min(missing), self.bench.devices)
            self.report_absent(f"the bench {self.name} has no device for '{min(missing)}'. {hint}")
        if agents in self.absences:
            self.report_absent(self.absences[agents])
        if self.fake:
            return
        for agent in sorted(agents):
            try:
                self._look_for_ports(agent)
            except DeviceAbsent as absence:
                self.report_absent(f"device '{agent}': {absence}")
            except InputError:
                return  # This error is not a missing device, so the run will report it.

    def report_absent(self, reason: str) -> NoReturn:
        """A missing device is an error by default. Otherwise a bench that is switched off would pass every test."""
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


BENCH_SETUP = pytest.StashKey[BenchSetup]()


def for_pytest(message: str) -> str:
    """A run's message, with its advice in terms of pytest's options."""
    return re.sub(r"use --(arm|fake)\b", r"use --hil-\1", printable(message))


def require_devices(config: pytest.Config, agent: str, *others: str) -> None:
    """Implements the marker `hil_device`."""
    __tracebackhide__ = True
    if BENCH_SETUP not in config.stash:
        pytest.skip(printable(f"needs a device for '{agent}': name a bench with --hil-bench"))
    try:
        config.stash[BENCH_SETUP].require(frozenset([agent, *others]))
    except InputError as error:
        raise pytest.fail.Exception("\n".join(map(for_pytest, str(error).split("\n"))), pytrace=False) from None
