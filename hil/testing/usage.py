"""Which of a bench's devices a pytest session has used. One whose agent is misspelt is left out of every run."""

import pytest

from hil.core.text import printable
from hil.testing.lab import Lab
from hil.testing.runs import DEVICE_PROPERTY


class BenchUsage:
    """A plugin for the process that reports the session."""

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._used: set[object] = set()
        self._look_alikes: dict[str, str] = {}
        self._errors: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._used.update(value for name, value in report.user_properties if name == DEVICE_PROPERTY)
        self._look_alikes |= getattr(report, "hil_look_alikes", {})

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._lab.skips_absent or session.exitstatus != pytest.ExitCode.OK:
            return
        for agent, device in self._look_alikes.items():
            if device not in self._used:
                self._errors.append(f"'{agent}' had no device, and no test used '{device}'. Is one of them misspelt?")
        if self._lab.bench.devices and not self._used:
            self._errors.append("no test ran with any of its devices.")
        if self._errors:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        terminalreporter.write_line(f"hil bench: {self._lab.describe()}")
        if unused := [agent for agent in self._lab.bench.devices if agent not in self._used]:
            terminalreporter.write_line(printable(f"hil bench: no test ran with {', '.join(unused)}"), yellow=True)
        for error in self._errors:
            terminalreporter.write_line(
                printable(f"hil bench: ERROR: {error} --hil-skip-absent allows that."), red=True
            )
