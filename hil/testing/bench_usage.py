"""Reports the bench's devices that no test used. A device whose agent is misspelt would be left out of every run."""

import pytest

from hil.core.text import printable
from hil.testing.bench_setup import BenchSetup
from hil.testing.fixture import DEVICE_PROPERTY


class BenchUsage:
    """A pytest plugin. Under xdist, only the controller has it."""

    def __init__(self, setup: BenchSetup) -> None:
        self._setup = setup
        self._used: set[object] = set()
        self._look_alikes: dict[str, str] = {}
        self._errors: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._used.update(value for name, value in report.user_properties if name == DEVICE_PROPERTY)
        self._look_alikes |= getattr(report, "hil_look_alikes", {})

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._setup.skips_absent or session.exitstatus != pytest.ExitCode.OK:
            return
        for agent, device in self._look_alikes.items():
            if device not in self._used:
                self._errors.append(f"'{agent}' had no device, and no test used '{device}'. Is one of them misspelt?")
        if self._setup.bench.devices and not self._used:
            self._errors.append("no test ran with any of its devices.")
        if self._errors:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        terminalreporter.write_line(f"hil bench: {self._setup.describe()}")
        if unused := [agent for agent in self._setup.bench.devices if agent not in self._used]:
            terminalreporter.write_line(printable(f"hil bench: no test ran with {', '.join(unused)}"), yellow=True)
        for error in self._errors:
            terminalreporter.write_line(
                printable(f"hil bench: ERROR: {error} --hil-skip-absent allows that."), red=True
            )
