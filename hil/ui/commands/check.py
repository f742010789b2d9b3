import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from hil.ui.commands.options import JsonFlag, RecordingArgument
from hil.ui.recordings import open_recording


def check(
    recording: RecordingArgument,
    checks: Annotated[
        Path | None, Option(metavar="FILE", help="A file with `checks`, such as a scenario. Default: as recorded.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Judge a recording again, by its own checks or by new ones.

    Exit status: 0 passed, 1 a check failed, 2 bad input, 3 the run was invalid.
    """
    from hil.analysis.explanation import accounts_in
    from hil.analysis.result import EXIT_STATUS
    from hil.from_recording.recheck import recheck
    from hil.ui.console import Console
    from hil.ui.progress import show_result

    with contextlib.redirect_stdout(sys.stderr):  # The user's checks may print.
        result, specs = recheck(open_recording(recording), checks)
    if as_json:
        print(result.to_json())
    else:
        show_result(result, Console(sys.stdout), accounts_in(result, specs))
    raise typer.Exit(EXIT_STATUS[result.verdict])
