"""The runner processes of one machine. Whatever a run does to its process, the caller gets a row."""

import contextlib
import os
import sys
import threading
from dataclasses import dataclass

from hil.config.scenario_source import ScenarioSource
from hil.core.errors import HilError
from hil.core.user_code.modules import Modules, unpack_modules
from hil.host.child_process import ChildProcess
from hil.sweeps import worker_process
from hil.sweeps.statistics.table import Row

_START_TIMEOUT = 300.0


@dataclass(frozen=True)
class Job:
    sweep: str
    """Jobs with the same may share a process."""
    source: ScenarioSource
    modules: Modules
    timeout: float


class _Runner:
    def __init__(self, job: Job) -> None:
        self.sweep, self.is_fit, self._is_ready = job.sweep, True, False
        self._folder = unpack_modules(job.modules)
        # A runtime folder of its own hides its runs from `hil ctl`.
        environment = {"XDG_RUNTIME_DIR": self._folder.name}
        self.process = ChildProcess(worker_process.__name__, self._folder.name, environment=environment)
        self._connection = self.process.connection

    def run(self, job: Job) -> Row:
        outcome = self._outcome(job)
        if isinstance(problem := outcome.get("problem"), str):  # The row is the same wherever the modules lie.
            for place in (os.path.realpath(self._folder.name), *job.source.project.folders):
                outcome["problem"] = problem = problem.replace(f"({place}/", "(")
        return outcome

    def _outcome(self, job: Job) -> Row:
        self.is_fit = False
        try:
            if not self._is_ready:
                if not self._connection.poll(_START_TIMEOUT):
                    raise HilError(f"a process for the runs did not start within {_START_TIMEOUT:g} s.")
                self._is_ready = self._connection.recv() == "ready"
            self._connection.send((sys.path, job.source))
            if not self._connection.poll(job.timeout):
                line = self.process.users_line()
                return worker_process.invalid(f"the run hung{line}, or needs a --timeout of over {job.timeout:g} s")
            answer: tuple[Row, bool] = self._connection.recv()
        except (EOFError, ConnectionError):
            ending = self.process.exited.result()
            if not self._is_ready:  # That is no fault of this run, so it gets no row.
                raise HilError(f"a process for the runs {ending} as it started.") from None
            return worker_process.invalid(f"the run crashed: its process {ending}{self.process.users_line()}")
        outcome, self.is_fit = answer
        return outcome

    def close(self) -> None:
        with self._folder, contextlib.closing(self.process):
            self.process.kill()


class Workers:
    """It has as many runners as there are threads that call it at once."""

    def __init__(self) -> None:
        self._idle: list[_Runner] = []
        self._busy: set[_Runner] = set()
        self._dismissed: set[str] = set()
        self._lock = threading.Lock()

    def run(self, job: Job) -> Row:
        taken = self._take(job)
        try:
            return taken.run(job)
        finally:
            with self._lock:
                self._busy.remove(taken)
                if taken.is_fit and job.sweep not in self._dismissed:
                    self._idle.append(taken)
                else:
                    taken.close()

    def dismiss(self, sweep: str) -> None:
        """End a sweep's processes, in mid-run if need be."""
        with self._lock:
            self._dismissed.add(sweep)
            for busy in self._busy:
                if busy.sweep == sweep:
                    busy.process.kill()
            for idle in [each for each in self._idle if each.sweep == sweep]:
                self._idle.remove(idle)
                idle.close()

    def _take(self, job: Job) -> _Runner:
        with self._lock:
            if job.sweep in self._dismissed:
                raise HilError("the sweep is over.")
            taken = next(
                (idle for idle in self._idle if idle.sweep == job.sweep and not idle.process.exited.done()), None
            )
            if taken is not None:
                self._idle.remove(taken)
            elif self._idle:  # It is dead, or its sweep may have been killed without a chance to dismiss it.
                self._idle.pop(0).close()
            self._busy.add(taken := taken or _Runner(job))
            return taken


_CREW = Workers()


def run_job(job: Job) -> Row:
    """This and `dismiss` travel to a Dask worker by name, and so reach the crew of its process."""
    return _CREW.run(job)


def dismiss(sweep: str) -> None:
    _CREW.dismiss(sweep)
