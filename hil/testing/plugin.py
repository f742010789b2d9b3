"""The pytest plugin. Every pytest run in the environment loads this, so it imports the rest only when needed."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from hil.testing.fixture import RunFixture

_HOOKS = "hil.testing.hooks"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("hil", "hardware in the loop")
    group.addoption("--hil-bench", metavar="FILE", help="Run the scenarios on the devices of this bench.")
    group.addoption("--hil-arm", action="store_true", help="Let the bench's devices move.")
    group.addoption("--hil-fake", action="store_true", help="Replace each of the bench's devices by its fake.")
    group.addoption(
        "--hil-clock", choices=("lockstep", "paced"), help="The clock of runs on the bench. With --hil-fake: lockstep."
    )
    group.addoption("--hil-skip-absent", action="store_true", help="Skip tests whose devices are missing.")
    parser.addini("hil_scenarios", "Patterns for scenario files", "args", ["test_*.yaml", "test_*.yml"])


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "hil_device(*agents): needs a device for each agent; skipped without --hil-bench"
    )
    if config.getoption("hil_bench") is not None:
        config.pluginmanager.import_plugin(_HOOKS)
    elif any(map(config.getoption, ("hil_arm", "hil_fake", "hil_clock"))):
        raise pytest.UsageError("--hil-arm, --hil-fake and --hil-clock are about a bench. Name one with --hil-bench.")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix not in (".yaml", ".yml"):
        return None
    is_named = parent.session.isinitpath(file_path)
    if not (is_named or any(map(file_path.match, parent.config.getini("hil_scenarios")))):
        return None
    if _is_a_scenario(file_path):
        from hil.testing.scenario_files import ScenarioFile

        return ScenarioFile.from_parent(parent, path=file_path)
    if is_named and file_path.name.endswith(".bench.yaml"):  # so that `pytest *.yaml` works
        from hil.testing.scenario_files import BenchFile

        return BenchFile.from_parent(parent, path=file_path)
    return None


def pytest_runtest_setup(item: pytest.Item) -> None:
    for marker in item.iter_markers("hil_device"):
        item.config.pluginmanager.import_plugin(_HOOKS)
        from hil.testing.bench_setup import require_devices

        require_devices(item.config, *marker.args, **marker.kwargs)


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    """List each run's time judged and notes. For a test that passes, they are shown nowhere else."""
    reports = [report for each in terminalreporter.stats.values() for report in each]
    summaries = [(report.nodeid, report.hil_summary) for report in reports if getattr(report, "hil_summary", None)]
    if summaries:
        terminalreporter.section("hil runs")
    for test, lines in summaries:
        for line in lines:
            terminalreporter.write_line(line if line.startswith(" ") else f"{test}: {line}")


@pytest.fixture
def hil_run(request: pytest.FixtureRequest) -> Iterator["RunFixture"]:
    """hil_run(scenario, **options) starts a run, paused at 0. The run is ended and judged when the test ends."""
    request.config.pluginmanager.import_plugin(_HOOKS)
    from hil.testing.fixture import RunFixture

    with RunFixture(request.node) as fixture:
        yield fixture


def _is_a_scenario(path: Path) -> bool:
    """True if the file has three of the four keys that every scenario needs.

    The file is not parsed, because a scenario with a syntax error must be collected so that the error is shown.
    """
    try:
        text = path.read_bytes().decode("ascii", "ignore").replace("\0", "")  # This also handles UTF-16 and BOMs.
    except OSError:
        return False
    text = textwrap.dedent(re.sub(r"(?m)^[ \t]*(#|---).*", "", text))
    top_level = r"\b" if text.lstrip().startswith("{") else "^"
    keys = (f"{top_level}['\"]?duration", f"{top_level}['\"]?world", f"{top_level}['\"]?agents", r"\bkind")
    return sum(bool(re.search(rf"(?m){key}['\"]?\s*:", text)) for key in keys) >= 3
