"""Makes many lockstep runs of variants of one scenario, here or on a cluster. It can reach no real device."""

import contextlib
import hashlib
import secrets
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from hil.center.run_plan import make_plan
from hil.config.bench import Bench
from hil.config.scenario_source import Changes, ScenarioSource, as_assignments
from hil.core.errors import InputError
from hil.core.scenario import Scenario
from hil.core.time import parse_duration
from hil.core.user_code.modules import Modules, fingerprint_modules, pack_modules
from hil.core.versions import software_version
from hil.models.participant.protocol import participants
from hil.sweeps.benches import SweptBench, load_for_sweep, swept_bench
from hil.sweeps.design import Parameters
from hil.sweeps.pools import Pool, cluster_pool, local_pool
from hil.sweeps.worker_process import Outcome
from hil.sweeps.workers import Job, run_job

Key = TypeVar("Key")


class Runner:
    """Takes the options that `hil sweep`, `hil search` and `hil mutate` share. A bad option raises `InputError`."""

    def __init__(
        self,
        scenario: str | Path,
        *,
        bench: str | Path | None = None,
        fake: bool = False,
        set: Changes = (),
        duration: float | str | None = None,
        jobs: int | None = None,
        cluster: str | None = None,
        timeout: float | str = "10min",
    ) -> None:
        self._timeout = _parse_timeout(timeout)
        if jobs is not None and (jobs < 1 or cluster is not None):
            raise InputError("--jobs is a number of processes on this machine: 1 or more, and not with --cluster.")
        assignments = list(as_assignments(set))
        if duration is not None:
            assignments.append(f"duration={duration}")
        if any(assignment.partition("=")[0].strip() == "seed" for assignment in assignments):
            raise InputError("each run gets a seed of its own, so `seed` cannot be set. Use --seeds.")
        self.base = ScenarioSource.load(scenario, assignments)
        self.bench = Bench() if bench is None else load_for_sweep(bench, fake, *self.base.project.folders)
        self._fake = fake
        self._jobs = jobs
        self._cluster = cluster
        self._wiring = () if bench is None else ("--bench", str(bench), *(["--fake"] if fake else []))
        self.refuse_misfit(self.base)
        self._swept: SweptBench | None = None
        self._bench_setup: object = None
        if bench is not None:
            self._swept, self._bench_setup = swept_bench(self.bench, fake, is_remote=cluster is not None)
        self.folder = self.base.path.resolve().parent

    @property
    def options(self) -> str:
        """The options that all runs share, as a command has them."""
        return shlex.join([*_set_options(self.base.assignments), *self._wiring])

    def refuse_misfit(self, source: ScenarioSource) -> None:
        """Raise `InputError` if the bench, or a fault, does not fit this variant."""
        make_plan(source, self.bench, fake=self._fake, clock="lockstep")

    def accepts(self, assignment: str) -> bool:
        try:
            self.base.changed([assignment])
        except InputError:
            return False
        return True

    def refuse_values(self, varied: Sequence[str], seed: object) -> None:
        """Raise `InputError` for bad values of `--vary`. It loads the scenario's file, so that errors have a line."""
        base = self.base
        try:
            ScenarioSource.load(base.path, [*base.assignments, *varied, f"seed={seed}"], project=base.project)
        except InputError as error:
            message = str(error)
            for assignment in varied:
                message = message.replace(f"--set {assignment}:", f"--vary {assignment}:")
            raise InputError(message if "--vary" in message else f"with {', '.join(varied)}: {message}") from None

    def variant(self, assignments: Iterable[str], seed: object) -> ScenarioSource:
        absolute = replace(self.base, path=self.folder / self.base.path.name)
        return absolute.changed([*assignments, f"seed={seed}"])

    def command(self, assignments: Iterable[str], seed: object) -> str:
        """The command that makes the run of a variant again, and records it."""
        changes = _set_options([*self.base.assignments, *assignments])
        return self.command_for(self.base.path, "--seed", str(seed), *changes)

    def command_for(self, scenario: Path, *options: str) -> str:
        clock = ["--clock", "lockstep"] if self._wiring or participants(self.base.scenario) else []
        return shlex.join(["hil", "run", str(scenario), *options, *self._wiring, *clock])

    def setup_hash(self, parameters: Parameters) -> str:
        """A hash of what all runs share. Its first letter keeps a spreadsheet from reading it as a number."""
        modules = fingerprint_modules(self.folder, self._text_with(parameters))
        digest = hashlib.sha256(TypeAdapter(Scenario).dump_json(self.base.scenario))
        digest.update(repr((software_version(), self.base.text, modules)).encode())
        if self._bench_setup is not None:
            digest.update(repr(self._bench_setup).encode())
        return f"s{digest.hexdigest()[:12]}"

    def modules(self, parameters: Parameters) -> Modules:
        """The user's code beside the scenario that any variant needs."""
        return pack_modules(self.folder, self._text_with(parameters))

    @contextlib.contextmanager
    def started(self, parameters: Parameters) -> Iterator["Runs"]:
        name = secrets.token_hex(8)
        modules = {} if self._cluster is None else self.modules(parameters)
        with local_pool(name, self._jobs) if self._cluster is None else cluster_pool(name, self._cluster) as pool:
            yield Runs(pool, name, modules, self._timeout, self._swept)

    def _text_with(self, parameters: Parameters) -> str:
        listed = (value for values in parameters.values() if isinstance(values, tuple) for value in values)
        return " ".join([self.base.text, *map(str, listed)])


@dataclass(frozen=True)
class Runs:
    _pool: Pool
    _name: str
    _modules: Modules
    _timeout: float
    _bench: SweptBench | None

    def as_completed(self, keys: Iterable[Key], load: Callable[[Key], ScenarioSource]) -> Iterator[tuple[Key, Outcome]]:
        """A job holds the maps and the tables, so only enough jobs to keep the pool busy are created in advance."""
        pool = self._pool
        running: dict[Future[Outcome], Key] = {}

        def collect(max_running: int) -> Iterator[tuple[Key, Outcome]]:
            while running:
                is_full = len(running) > max_running
                for future in wait(running, None if is_full else 0, FIRST_COMPLETED).done:
                    yield running.pop(future), pool.outcome(future)
                if not is_full:
                    return

        for key in keys:
            try:
                job = Job(self._name, load(key), self._modules, self._timeout, self._bench)
                running[pool.executor.submit(run_job, job)] = key
            except InputError as error:  # as when the agents find no room with this seed
                yield key, Outcome.invalid(f"the scenario was refused: {error}")
            yield from collect(max_running=2 * pool.size())
        yield from collect(max_running=0)

    def in_order(self, keys: Sequence[Key], load: Callable[[Key], ScenarioSource]) -> list[Outcome]:
        outcomes = dict(self.as_completed(range(len(keys)), lambda index: load(keys[index])))
        return [outcomes[index] for index in range(len(keys))]


def _set_options(assignments: Iterable[str]) -> list[str]:
    return [word for each in assignments for word in ("--set", each)]


def _parse_timeout(timeout: float | str) -> float:
    try:
        if seconds := parse_duration(timeout):
            return seconds
        raise ValueError("it must be over 0.")
    except ValueError as error:
        raise InputError(f"--timeout: {error}") from None
