"""Scenario files as tests."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        def run_to_the_end(hil_run: Callable[..., Any]) -> None:
            hil_run(self.path).wait()

        yield ScenarioTest.from_parent(self, name=self.path.stem, callobj=run_to_the_end)


class ScenarioTest(pytest.Function):
    """This is an ordinary test function, so that a project's autouse fixtures also apply to its scenarios."""

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.path.name


class BenchFile(pytest.File):
    """A bench file named on the command line. It holds no tests."""

    def collect(self) -> list[pytest.Item]:
        return []
