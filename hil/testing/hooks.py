"""The hooks that only a session with runs or a bench needs."""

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
from hil.core.user_code.classes import is_the_users
from hil.testing.lab import LAB, Lab
from hil.testing.runs import RUNS
from hil.testing.session import BenchSession
from hil.testing.usage import BenchUsage

_SESSION = "hil_session"
_CONFIGURATIONS = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("hil_bench") is None:
        return
    _warn_of_a_missed_configuration(config)
    config.add_cleanup((resources := contextlib.ExitStack()).close)
    inherited = getattr(config, "workerinput", {}).get(_SESSION)
    is_a_worker = inherited is not None  # of xdist, whose controller holds the claim
    session = BenchSession(**inherited) if inherited else resources.enter_context(BenchSession.begin(config))
    try:
        config.stash[LAB] = lab = Lab.from_options(config, session)
        if not (lab.fake or is_a_worker or config.getoption("collectonly")):
            resources.enter_context(claim(lab.bench))
            locks = resources.enter_context(BrokerLocks(lab.bench, brokers_of(lab.bench), "session"))
            locks.report_to(functools.partial(_heed, session))
    except InputError as error:
        raise pytest.UsageError(*map(printable, str(error).split("\n"))) from None
    if not (is_a_worker or config.getoption("collectonly")):
        config.pluginmanager.register(BenchUsage(lab))


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """xdist is about to start a worker."""
    if LAB in node.config.stash:
        node.workerinput[_SESSION] = dataclasses.asdict(node.config.stash[LAB].session)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    if RUNS in item.stash:
        item.stash[RUNS].was_called = True
    try:
        yield
    except pytest.exit.Exception:
        raise
    except (pytest.skip.Exception, pytest.xfail.Exception, unittest.SkipTest):
        if RUNS in item.stash:
            item.stash[RUNS].judge_unfinished()
        raise
    except (Exception, pytest.fail.Exception) as failure:
        if RUNS in item.stash:
            item.stash[RUNS].judge(failure)
        raise
    if RUNS in item.stash:
        item.stash[RUNS].judge(None)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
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
    if call.when == "teardown":  # As attributes of a report, these also reach the controller of xdist.
        vars(report).update(hil_summary=runs.summary, hil_look_alikes=runs.look_alikes)
        del item.stash[RUNS]
    return report


def pytest_report_header(config: pytest.Config) -> list[str]:
    return [f"hil bench: {config.stash[LAB].describe()}"] if LAB in config.stash else []


def _heed(session: BenchSession, finding: Finding) -> None:
    if isinstance(finding, Problem):
        session.lose_the_bench(finding.text)
    elif isinstance(finding, Note):
        print(printable(f"hil bench: {finding.text}"), file=sys.stderr)


def _warn_of_a_missed_configuration(config: pytest.Config) -> None:
    """pytest looks for it before it knows this plugin's options, and so takes the bench for the path of a test."""
    here, bench = config.invocation_params.dir, config.getoption("hil_bench")
    is_apart = "--hil-bench" in config.invocation_params.args and not (here / bench).resolve().is_relative_to(here)
    is_ours = config.inipath is not None and here.is_relative_to(config.inipath.parent)
    candidates = (folder / name for folder in (here, *here.parents) for name in _CONFIGURATIONS)
    if is_apart and not is_ours and (missed := next(filter(Path.is_file, candidates), None)):
        warning = f"pytest has not read {missed}, as the bench lies elsewhere. Write --hil-bench={bench} with the '='."
        config.issue_config_time_warning(pytest.PytestConfigWarning(printable(warning)), stacklevel=2)
