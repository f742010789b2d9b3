import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from hil.core.text import printable
from hil.ui.commands.options import RecordingArgument
from hil.ui.outputs import RUN_REPORT, output_file
from hil.ui.recordings import open_recording


def report(
    recording: RecordingArgument,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="The file to write. Default: the recording's path, with .html.")
    ] = None,
) -> None:
    """Write a run's report: one HTML file that needs no network."""
    from hil.analysis.report.run import render_report

    source = open_recording(recording)
    output = output or recording.with_suffix(".html")
    with output_file(output, RUN_REPORT) as file:
        file.write(render_report(source).encode())
    print(printable(f"saved {output}"), file=sys.stderr)
