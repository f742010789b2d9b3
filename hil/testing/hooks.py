"""The hooks that are loaded only for a session that has runs or a bench."""

import contextlib
import dataclasses
import functools
import sys
import unittest
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from hil.center.locks.broker import BrokerLocks, brokers_of
from hil.center.locks.machine import claim
from hil.core.errors import InputError
from hil.core.findings import Finding, Note, Problem
from hil.core.text import printable
from hil.core.user_code.failures import is_user_file
from hil.testing.bench_setup import BENCH_SETUP, BenchSetup
from hil.testing.bench_usage import BenchUsage
from hil.testing.fixture import RUN_FIXTURE
from hil.testing.session import BenchSession

_SESSION = "hil_session"
_CONFIGURATIONS = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("hil_bench") is None:
        return
    _warn_of_a_missed_configuration(config)
    resources = contextlib.ExitStack()
    config.add_cleanup(resources.close)
    inherited = getattr(config, "workerinput", {}).get(_SESSION)
    # Under xdist, the controller locks the bench and reports its use, and the workers do not.
    owns_bench = inherited is None and not config.getoption("collectonly")
    session = BenchSession(**inherited) if inherited else resources.enter_context(BenchSession.begin(config))
    try:
        setup = BenchSetup.from_options(config, session)
        config.stash[BENCH_SETUP] = setup
        if owns_bench and not setup.is_private:
            resources.enter_context(claim(setup.bench))
            locks = resources.enter_context(BrokerLocks(setup.bench, brokers_of(setup.bench), "session"))
            locks.report_to(functools.partial(_on_lock_finding, session))
    except InputError as error:
        raise pytest.UsageError(*map(printable, str(error).split("\n"))) from None
    if owns_bench:
        config.pluginmanager.register(BenchUsage(setup))


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """xdist is about to start a worker."""
    if BENCH_SETUP in node.config.stash:
        node.workerinput[_SESSION] = dataclasses.asdict(node.config.stash[BENCH_SETUP].session)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    if RUN_FIXTURE in item.stash:
        item.stash[RUN_FIXTURE].was_called = True
    try:
        yield
    except pytest.exit.Exception:
        raise
    except (pytest.skip.Exception, pytest.xfail.Exception, unittest.SkipTest):
        if RUN_FIXTURE in item.stash:
            item.stash[RUN_FIXTURE].judge(was_skipped=True)
        raise
    except (Exception, pytest.fail.Exception) as failure:
        if RUN_FIXTURE in item.stash:
            item.stash[RUN_FIXTURE].judge(failure)
        raise
    if RUN_FIXTURE in item.stash:
        item.stash[RUN_FIXTURE].judge()


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if isinstance(report.longrepr, tuple) and not is_user_file(report.longrepr[0]):
        # This plugin skipped the test. Show the location of the test, not of the plugin.
        report.longrepr = (str(item.path), (item.location[1] or 0) + 1, report.longrepr[2])
    if (fixture := item.stash.get(RUN_FIXTURE, None)) is None:
        return report
    if fixture.is_error and report.when == "call" and report.longrepr is not None:
        # pytest and its JUnit file say "error" only for a failure outside the call phase, so report it as setup.
        report.when = "setup"
        report.outcome = "failed"
        vars(report).pop("wasxfail", None)  # This is not the failure that an xfail expects.
    fixture.has_failed |= report.failed
    if call.when == "teardown":  # As attributes of a report, these also reach the controller of xdist.
        vars(report).update(hil_summary=fixture.summary, hil_look_alikes=fixture.look_alikes)
        del item.stash[RUN_FIXTURE]
    return report


def pytest_report_header(config: pytest.Config) -> list[str]:
    return [f"hil bench: {config.stash[BENCH_SETUP].describe()}"] if BENCH_SETUP in config.stash else []


def _on_lock_finding(session: BenchSession, finding: Finding) -> None:
    if isinstance(finding, Problem):
        session.mark_bench_lost(finding.text)
    elif isinstance(finding, Note):
        print(printable(f"hil bench: {finding.text}"), file=sys.stderr)


def _warn_of_a_missed_configuration(config: pytest.Config) -> None:
    """Warn if pytest has not read the project's configuration file.

    pytest looks for that file before it knows this plugin's options, so it mistakes the bench for the path of a test.
    """
    here = config.invocation_params.dir
    bench = config.getoption("hil_bench")
    is_outside = "--hil-bench" in config.invocation_params.args and not (here / bench).resolve().is_relative_to(here)
    was_found = config.inipath is not None and here.is_relative_to(config.inipath.parent)
    candidates = (folder / name for folder in (here, *here.parents) for name in _CONFIGURATIONS)
    if not is_outside or was_found:
        return
    if missed := next(filter(Path.is_file, candidates), None):
        warning = f"pytest has not read {missed}, as the bench lies elsewhere. Write --hil-bench={bench} with the '='."
        config.issue_config_time_warning(pytest.PytestConfigWarning(printable(warning)), stacklevel=2)
