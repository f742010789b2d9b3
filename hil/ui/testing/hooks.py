"""The hooks that only a session with runs or a bench needs."""

import contextlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from hil.core.errors import InputError
from hil.core.plugins import is_the_users
from hil.run.locks import claim
from hil.ui.testing.lab import LAB, Lab
from hil.ui.testing.runs import DEVICE_PROPERTY, RUNS
from hil.ui.text import printable

_CONFIGURATIONS = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("hil_bench") is None:
        return
    _warn_of_a_missed_configuration(config)
    config.add_cleanup((session := contextlib.ExitStack()).close)
    try:
        config.stash[LAB] = lab = Lab.from_options(config)
        is_a_worker = hasattr(config, "workerinput")  # of xdist, whose controller holds the claim
        if not (lab.fake or is_a_worker or config.getoption("collectonly")):
            session.enter_context(claim(lab.bench))
    except InputError as error:
        raise pytest.UsageError(*map(printable, str(error).split("\n"))) from None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    try:
        yield
    except (pytest.skip.Exception, pytest.exit.Exception):
        raise
    except (Exception, pytest.fail.Exception) as failure:
        if RUNS in item.stash:
            item.stash[RUNS].judge(failure)
        raise
    if RUNS in item.stash:
        item.stash[RUNS].judge(None)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if isinstance(report.longrepr, tuple) and not is_the_users(report.longrepr[0]):  # A skip points at its test.
        report.longrepr = (str(item.path), (item.location[1] or 0) + 1, report.longrepr[2])
    if (runs := item.stash.get(RUNS, None)) is None:
        return report
    if runs.proves_nothing and report.when == "call" and report.longrepr is not None:
        # pytest and its JUnit file say "error" only outside the call. Nor is this the failure that an xfail expects.
        report.when, report.outcome = "setup", "failed"
        vars(report).pop("wasxfail", None)
    runs.has_failed |= report.failed
    return report


def pytest_report_header(config: pytest.Config) -> list[str]:
    return [f"hil bench: {config.stash[LAB].describe()}"] if LAB in config.stash else []


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    """A device whose agent is misspelt in the bench is left out of every run, which must not pass unnoticed."""
    if LAB in config.stash and not config.getoption("collectonly"):
        lab = config.stash[LAB]
        used = set(_devices_in([report for reports in terminalreporter.stats.values() for report in reports]))
        terminalreporter.write_line(f"hil bench: {lab.describe()}")
        if unused := [agent for agent in lab.bench.devices if agent not in used]:
            terminalreporter.write_line(printable(f"hil bench: no test ran with {', '.join(unused)}"), yellow=True)


def _warn_of_a_missed_configuration(config: pytest.Config) -> None:
    """pytest looks for it before it knows this plugin's options, and so takes the bench for the path of a test."""
    here, bench = config.invocation_params.dir, config.getoption("hil_bench")
    is_apart = "--hil-bench" in config.invocation_params.args and not (here / bench).resolve().is_relative_to(here)
    is_ours = config.inipath is not None and here.is_relative_to(config.inipath.parent)
    candidates = (folder / name for folder in (here, *here.parents) for name in _CONFIGURATIONS)
    if is_apart and not is_ours and (missed := next(filter(Path.is_file, candidates), None)):
        warning = f"pytest has not read {missed}, as the bench lies elsewhere. Write --hil-bench={bench} with the '='."
        config.issue_config_time_warning(pytest.PytestConfigWarning(printable(warning)), stacklevel=2)


def _devices_in(reports: list[object]) -> Iterator[object]:
    for report in reports:
        yield from (value for name, value in getattr(report, "user_properties", ()) if name == DEVICE_PROPERTY)
