import csv
from pathlib import Path

from hil.sweeps.statistics.table import Table

GAIN = "agents.player.params.gain"


def table(figures, verdicts=None, name="value.x", **parameters):
    rows = [
        {"seed": index + 1, **{key: values[index] for key, values in parameters.items()}}
        | {"verdict": verdicts[index] if verdicts else "pass", name: figure, "failed": None, "problem": None}
        for index, figure in enumerate(figures)
    ]
    return Table(tuple(parameters), rows)


def read(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def logged(folder):
    """The gain, the process, its parent and the mind's file, for each run that has begun."""
    log = folder / "log"
    return [line.split(" ", 3) for line in log.read_text().splitlines()] if log.exists() else []
