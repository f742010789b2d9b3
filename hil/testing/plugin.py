"""The pytest plugin. Every pytest run in the environment loads this, so all else is imported only when it is needed."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from hil.testing.runs import Runs

_HOOKS = "hil.testing.hooks"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("hil", "hardware in the loop")
    group.addoption("--hil-bench", metavar="FILE", help="Run the scenarios on the devices of this bench.")
    group.addoption("--hil-arm", action="store_true", help="Let the bench's devices move.")
    group.addoption("--hil-fake", action="store_true", help="Replace each of the bench's devices by its fake.")
    group.addoption("--hil-skip-absent", action="store_true", help="Skip a test whose device is missing.")
    parser.addini("hil_scenarios", "Patterns for scenario files", "args", ["test_*.yaml", "test_*.yml"])


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "hil_device(*agents): needs a device for each agent; skipped without --hil-bench"
    )
    if config.getoption("hil_bench") is not None:
        config.pluginmanager.import_plugin(_HOOKS)
    elif config.getoption("hil_arm") or config.getoption("hil_fake"):
        raise pytest.UsageError("--hil-arm and --hil-fake are about the devices of a bench. Name one with --hil-bench.")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix not in (".yaml", ".yml"):
        return None
    is_named = parent.session.isinitpath(file_path)
    if not (is_named or any(map(file_path.match, parent.config.getini("hil_scenarios")))):
        return None
    if _is_a_scenario(file_path):
        from hil.testing.files import ScenarioFile

        return ScenarioFile.from_parent(parent, path=file_path)
    if is_named and file_path.name.endswith(".bench.yaml"):  # so that `pytest *.yaml` works
        from hil.testing.files import BenchFile

        return BenchFile.from_parent(parent, path=file_path)
    return None


def pytest_runtest_setup(item: pytest.Item) -> None:
    for marker in item.iter_markers("hil_device"):
        item.config.pluginmanager.import_plugin(_HOOKS)
        from hil.testing.lab import require_devices

        require_devices(item.config, *marker.args, **marker.kwargs)


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    """A test that passes shows nothing else of its runs: neither how much was judged, nor the notes."""
    reports = [report for each in terminalreporter.stats.values() for report in each]
    if summaries := [(report.nodeid, lines) for report in reports if (lines := getattr(report, "hil_summary", None))]:
        terminalreporter.section("hil runs")
    for test, lines in summaries:
        for line in lines:
            terminalreporter.write_line(line if line.startswith(" ") else f"{test}: {line}")


@pytest.fixture
def hil_run(request: pytest.FixtureRequest) -> Iterator["Runs"]:
    """hil_run(scenario, **options) starts a run, paused at 0. When the test ends, so does the run, which is judged."""
    request.config.pluginmanager.import_plugin(_HOOKS)
    from hil.testing.runs import Runs

    with Runs(request.node) as runs:
        yield runs


def _is_a_scenario(path: Path) -> bool:
    """Whether it has three of the four keys that every scenario needs. It need not parse: a mistake must be seen."""
    try:
        text = path.read_bytes().decode("ascii", "ignore").replace("\0", "")  # UTF-16 and byte order marks too
    except OSError:
        return False
    text = textwrap.dedent(re.sub(r"(?m)^[ \t]*(#|---).*", "", text))
    top_level = r"\b" if text.lstrip().startswith("{") else "^"
    keys = (f"{top_level}['\"]?duration", f"{top_level}['\"]?world", f"{top_level}['\"]?agents", r"\bkind")
    return sum(bool(re.search(rf"(?m){key}['\"]?\s*:", text)) for key in keys) >= 3
