"""The CSV file that a sweep writes as it runs. This file is enough to continue after an interruption."""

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

    def __init__(self, path: Path | None, design: Design, shared: Row) -> None:
        """`shared` has the cells that are the same in every row, with `setup` among them."""
        self.rows: dict[Trial, Row] = {}
        self._path = path
        self._design = design
        self._shared = shared
        self._columns: list[str] = []
        self._file: BinaryIO | None = None

    def __enter__(self) -> Self:
        if self._path is not None:
            with self._as_input_error(), contextlib.ExitStack() as on_failure:
                on_failure.callback(self._close)
                if self._path.exists() and not self._path.is_file():
                    raise InputError(f"--csv: {self._path} is not a file.")
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._file = self._open_locked(self._path, "ab")
                if self._file.tell():
                    self._load_rows(Table.read(self._path))
                self._rewrite()
                on_failure.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._as_input_error(), contextlib.ExitStack() as stack:
            stack.callback(self._close)
            self._rewrite()

    def table(self) -> Table:
        """The rows in the design's order, whichever run ended first. Every row has every column."""
        parameters = tuple(self._design.parameters)
        sparse = Table(parameters, [self.rows[trial] for trial in self._design.trials if trial in self.rows])
        return Table(parameters, [{column: row.get(column) for column in sparse.columns} for row in sparse.rows])

    def add(self, trial: Trial, outcome: Row) -> None:
        values = dict(zip(self._design.parameters, trial.values, strict=True))
        row = {"seed": trial.seed, **values, **outcome, **self._shared}
        self.rows[trial] = row
        with self._as_input_error():
            if not row.keys() <= set(self._columns):  # A run can bring new columns, such as its measures.
                self._rewrite()
            elif self._file is not None:
                self._file.write(csv_line(map(row.get, self._columns)))
                self._file.flush()

    def _load_rows(self, table: Table) -> None:
        parameters = self._design.parameters
        wanted = set(self._design.trials)
        for row in table.rows:
            trial = Trial(row["seed"], tuple(map(row.get, parameters)))
            if row["setup"] != self._shared["setup"]:
                problem = "is from another scenario, or from before a change to it, its modules, --set or hil"
            elif set(table.parameters) != set(parameters) or trial not in wanted:
                values = "".join(f", {path}={row[path]}" for path in table.parameters)
                problem = f"has a run that is not in this sweep (seed {trial.seed}{values})"
            else:
                self.rows[trial] = row | self._shared
                continue
            raise InputError(f"{self._path} {problem}. Give --csv another file, or remove that one.")

    def _rewrite(self) -> None:
        """Write all rows to a temporary file, and then replace the old file with it."""
        if self._path is None:
            return
        table = self.table()
        target = self._path.resolve()
        temporary = target.with_name(f".{target.name}.part")
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(temporary.unlink, missing_ok=True)
            file = on_failure.enter_context(self._open_locked(temporary, "wb"))
            file.writelines([csv_line(table.columns), *(csv_line(row.values()) for row in table.rows)])
            file.flush()
            os.fsync(file.fileno())
            temporary.replace(target)
            on_failure.pop_all()
        self._close()
        self._file = file
        self._columns = table.columns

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
    def _as_input_error(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot write {self._path}: {error.strerror}.") from None
