"""The CSV file of a sweep that is under way. It is all that is needed to go on after an interruption."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Literal, Self

from hil.core.errors import InputError
from hil.sweeps.design import Design, Trial
from hil.sweeps.statistics.table import Row, Table, csv_line


class ResultsFile:
    """Each row is on disk once it has been added. Without a path the rows are kept in memory alone."""

    def __init__(self, path: Path | None, design: Design, setup: str) -> None:
        self.rows: dict[Trial, Row] = {}
        self._path, self._design, self._setup = path, design, setup
        self._columns: list[str] = []
        self._file: BinaryIO | None = None

    def __enter__(self) -> Self:
        if self._path is not None:
            with self._explained(), contextlib.ExitStack() as on_failure:
                on_failure.callback(self._close)
                if self._path.exists() and not self._path.is_file():
                    raise InputError(f"--csv: {self._path} is not a file.")
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._file = self._open_locked(self._path, "ab")
                if self._file.tell():
                    self._take_up(Table.read(self._path))
                self._rewrite()
                on_failure.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._explained(), contextlib.ExitStack() as stack:
            stack.callback(self._close)
            self._rewrite()

    def table(self) -> Table:
        """In the order of the design, however the runs happened to end, and with every column in every row."""
        parameters = tuple(self._design.parameters)
        sparse = Table(parameters, [self.rows[trial] for trial in self._design.trials if trial in self.rows])
        return Table(parameters, [{column: row.get(column) for column in sparse.columns} for row in sparse.rows])

    def add(self, trial: Trial, outcome: Row) -> None:
        values = dict(zip(self._design.parameters, trial.values, strict=True))
        self.rows[trial] = row = {"seed": trial.seed, **values, **outcome, "setup": self._setup}
        with self._explained():
            if not row.keys() <= set(self._columns):  # Measures have no names until a run has given them.
                self._rewrite()
            elif self._file is not None:
                self._file.write(csv_line(map(row.get, self._columns)))
                self._file.flush()

    def _take_up(self, table: Table) -> None:
        parameters, wanted = self._design.parameters, set(self._design.trials)
        for row in table.rows:
            trial = Trial(row["seed"], tuple(map(row.get, parameters)))
            if row["setup"] != self._setup:
                problem = "is from another scenario, or from before a change to it, its modules, --set or hil"
            elif set(table.parameters) != set(parameters) or trial not in wanted:
                values = "".join(f", {path}={row[path]}" for path in table.parameters)
                problem = f"has a run that this sweep has not (seed {trial.seed}{values})"
            else:
                self.rows[trial] = row
                continue
            raise InputError(f"{self._path} {problem}. Give --csv another file, or remove that one.")

    def _rewrite(self) -> None:
        """The new file takes the place of the old one only once it is whole."""
        if self._path is None:
            return
        table, target = self.table(), self._path.resolve()
        draft = target.with_name(f".{target.name}.part")
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(draft.unlink, missing_ok=True)
            file = on_failure.enter_context(self._open_locked(draft, "wb"))
            file.writelines([csv_line(table.columns), *(csv_line(row.values()) for row in table.rows)])
            file.flush()
            os.fsync(file.fileno())
            draft.replace(target)
            on_failure.pop_all()
        self._close()
        self._file, self._columns = file, table.columns

    def _open_locked(self, path: Path, mode: Literal["ab", "wb"]) -> BinaryIO:
        file = path.open(mode)
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise InputError(f"another sweep is writing {self._path}.") from None
        return file

    def _close(self) -> None:
        if self._file is not None:
            self._file.close()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot write {self._path}: {error.strerror}.") from None
