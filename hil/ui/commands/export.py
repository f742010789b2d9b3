import io
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from hil.ui.recordings import RecordingArgument, open_recording, output_file
from hil.ui.text import printable


def export(
    recording: RecordingArgument,
    csv: Annotated[Path, Option(metavar="FILE", help="One row per moving agent per step.")],
) -> None:
    """Write a recording's trajectories as a table."""
    from hil.record.export import write_trajectories

    source = open_recording(recording)
    with output_file(csv) as file, io.TextIOWrapper(file, "utf-8", newline="") as text:
        rows = write_trajectories(source, text)
    print(printable(f"{csv}: {rows:,} rows"), file=sys.stderr)
