import csv
from pathlib import Path

GAIN, NOISE = "agents.player.params.gain", "agents.player.params.noise"


def read(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def logged(folder):
    """The gain, the process, its parent and the mind's file, for each run that has begun."""
    log = folder / "log"
    return [line.split(" ", 3) for line in log.read_text().splitlines()] if log.exists() else []
