"""The runner processes of one machine. Whatever a run does to its process, the caller gets a row."""

import contextlib
import multiprocessing
import os
import subprocess
import sys
import threading
from dataclasses import dataclass

from hil.analysis.sweeps.table import Row
from hil.core.errors import HilError
from hil.run.hangs import StackDump
from hil.run.hosts.local import CHILD_ENVIRONMENT, describe_exit
from hil.run.modules import Modules, unpack_modules
from hil.run.script import Script
from hil.run.sweeps import runner

_START_TIMEOUT = 300.0


@dataclass(frozen=True)
class Job:
    sweep: str
    """Jobs with the same may share a process."""
    script: Script
    modules: Modules
    timeout: float


class _Runner:
    def __init__(self, job: Job) -> None:
        self.sweep, self.is_fit, self._is_ready = job.sweep, True, False
        self._folder = unpack_modules(job.modules)
        self._connection, theirs = multiprocessing.Pipe()
        self._dump = StackDump()
        with theirs:
            arguments = [str(theirs.fileno()), self._folder.name, str(self._dump.fileno())]
            # Its own session keeps Ctrl-C from it, and its own runtime folder keeps its runs from `hil ctl`.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", runner.__name__, *arguments],
                stdin=subprocess.PIPE,
                stdout=2,
                pass_fds=[theirs.fileno(), self._dump.fileno()],
                start_new_session=True,
                env={**CHILD_ENVIRONMENT, **os.environ, "XDG_RUNTIME_DIR": self._folder.name},
            )

    def run(self, job: Job) -> Row:
        outcome = self._outcome(job)
        if isinstance(problem := outcome.get("problem"), str):  # The row is the same wherever the modules lie.
            for place in (os.path.realpath(self._folder.name), *job.script.project.folders):
                outcome["problem"] = problem = problem.replace(f"({place}/", "(")
        return outcome

    def _outcome(self, job: Job) -> Row:
        self.is_fit = False
        try:
            if not self._is_ready:
                if not self._connection.poll(_START_TIMEOUT):
                    raise HilError(f"a process for the runs did not start within {_START_TIMEOUT:g} s.")
                self._is_ready = self._connection.recv() == "ready"
            self._connection.send((sys.path, job.script))
            if not self._connection.poll(job.timeout):
                line = self._dump.line_in(self.process)
                return runner.invalid(f"the run hung{line}, or needs a --timeout of over {job.timeout:g} s")
            answer: tuple[Row, bool] = self._connection.recv()
        except (EOFError, ConnectionError):
            ending = describe_exit(self.process.wait())
            if not self._is_ready:  # That is no fault of this run, so it gets no row.
                raise HilError(f"a process for the runs {ending} as it started.") from None
            return runner.invalid(f"the run crashed: its process {ending}{self._dump.line_in(self.process)}")
        outcome, self.is_fit = answer
        return outcome

    def close(self) -> None:
        with self.process, self._connection, self._folder, contextlib.closing(self._dump):
            self.process.kill()


class Crew:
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
            taken = next((idle for idle in self._idle if idle.sweep == job.sweep and idle.process.poll() is None), None)
            if taken is not None:
                self._idle.remove(taken)
            elif self._idle:  # It is dead, or its sweep may have been killed without a chance to dismiss it.
                self._idle.pop(0).close()
            self._busy.add(taken := taken or _Runner(job))
            return taken


_CREW = Crew()


def run_job(job: Job) -> Row:
    """This and `dismiss` travel to a Dask worker by name, and so reach the crew of its process."""
    return _CREW.run(job)


def dismiss(sweep: str) -> None:
    _CREW.dismiss(sweep)
