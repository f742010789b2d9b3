"""One `hil run`, and the processes that descend from it. No other process is ever sent a signal."""

import contextlib
import json
import os
import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

import psutil

ROOT = Path(__file__).resolve().parents[2]
_HOST_NAMES = {"device host": "devices", "mind host": "sim-1"}  # The last word of each one's command line
_QUICK_START = {"PYTHONDONTWRITEBYTECODE": "", "OPENBLAS_NUM_THREADS": "1"}


class Product:
    def __init__(self, folder: Path, bytecode: Path, scenario: dict[str, Any], bench: dict[str, Any]) -> None:
        """Runs that share the folder `bytecode` compile Python's modules only once."""
        self._folder = folder
        self._bytecode = bytecode
        self._id = f"chaos-{secrets.token_hex(4)}"
        self._descendants: set[psutil.Process] = set()
        self._looked_at = 0.0
        (folder / "scenario.yaml").write_text(json.dumps(scenario))
        (folder / "bench.yaml").write_text(json.dumps(bench))

    def __enter__(self) -> Self:
        arguments = ["run", "scenario.yaml", "--bench", "bench.yaml", "--arm", "--json", "--record", "run.mcap"]
        with (self._folder / "result.json").open("w") as out, (self._folder / "stderr.txt").open("w") as err:
            self._child = subprocess.Popen(stdout=out, stderr=err, **self._command(*arguments))
        self.center = psutil.Process(self._child.pid)
        return self

    def __exit__(self, *exception: object) -> None:
        self._look()
        self._child.kill()
        self._child.wait()
        # Its processes end with it, and its broker's shell removes a folder if it is given the time.
        self.wait(lambda: not self.survivors(), 2.0)
        for process in self.survivors():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()

    def has_ended(self) -> bool:
        return self._child.poll() is not None

    def wait(self, condition: Callable[[], object], seconds: float) -> bool:
        """Whether the condition came true in time. Meanwhile it notes each process that the run starts."""
        deadline = time.monotonic() + seconds
        while not condition():
            if time.monotonic() >= deadline:
                return False
            if time.monotonic() > self._looked_at + 0.5:
                self._look()
            time.sleep(0.01)
        return True

    def process(self, role: str) -> psutil.Process:
        self._look()
        if role == "center":
            return self.center
        for child in self.center.children():
            if child.cmdline()[-1:] == [_HOST_NAMES[role]]:
                return child
        raise LookupError(f"the run has no {role}")

    def survivors(self) -> list[psutil.Process]:
        return alive(self._descendants)

    def arm(self) -> bool:
        """Whether `hil ctl arm` succeeded."""
        return subprocess.run(capture_output=True, timeout=30, **self._command("ctl", "arm")).returncode == 0

    def result(self) -> dict[str, Any]:
        """What `--json` printed; empty if it printed nothing."""
        return json.loads((self._folder / "result.json").read_text() or "{}")

    def _command(self, *arguments: str) -> dict[str, Any]:
        return {
            "args": [sys.executable, "-m", "hil", *arguments, "--run-id", self._id],
            "cwd": self._folder,
            "env": os.environ | {"PYTHONPATH": str(ROOT), **_QUICK_START, "PYTHONPYCACHEPREFIX": str(self._bytecode)},
            "stdin": subprocess.DEVNULL,
        }

    def _look(self) -> None:
        self._looked_at = time.monotonic()
        with contextlib.suppress(psutil.NoSuchProcess):
            self._descendants.update(self.center.children(recursive=True))


def alive(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found
