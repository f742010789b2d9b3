import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hil.core.errors import InputError
from hil.ui.text import printable


def export(
    recording: Annotated[Path, Argument(help="The recording.")],
    csv: Annotated[Path, Option(metavar="FILE", help="One row per moving agent per step.")],
) -> None:
    """Write a recording's trajectories as a table."""
    from hil.record.export import write_trajectories
    from hil.record.reader import Recording

    source = Recording(recording)
    if csv.suffix == ".mcap" or (csv.exists() and csv.samefile(recording)):
        raise InputError(f"--csv {csv}: a recording is never overwritten.")
    try:
        with csv.open("w", encoding="utf-8", newline="") as file:
            rows = write_trajectories(source, file)
    except OSError as error:
        raise InputError(f"cannot write {csv}: {error.strerror}.") from None
    if source.damage:
        print(printable(f"warning: {source.damage}"), file=sys.stderr)
    print(printable(f"{csv}: {rows:,} rows"), file=sys.stderr)
