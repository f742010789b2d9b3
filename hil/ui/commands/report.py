import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from hil.ui.recordings import RecordingArgument, open_recording, output_file
from hil.ui.text import printable


def report(
    recording: RecordingArgument,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The page. By default it lies beside the recording, as .html.")
    ] = None,
) -> None:
    """Write a run's report: one HTML file that needs no network."""
    from hil.analysis.report.run import render_report

    source = open_recording(recording)
    out = out or recording.with_suffix(".html")
    with output_file(out) as file:
        file.write(render_report(source).encode())
    print(printable(f"saved {out}"), file=sys.stderr)
