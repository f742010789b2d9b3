import contextlib
import dataclasses
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from hil.ui.commands.options import CodeOption, JsonFlag, RecordingArgument, SetOption
from hil.ui.recordings import open_recording


def rerun(
    recording: RecordingArgument,
    assignments: SetOption = None,
    scenario: Annotated[Path | None, Option(metavar="FILE", help="Default: the scenario as it was recorded.")] = None,
    record: Annotated[Path | None, Option(metavar="FILE", help="Default: keep no recording.")] = None,
    code: CodeOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Run the software again against the devices' recorded input.

    The recording's minds and drivers are imported from the current project. No port or broker is opened.
    Exit status: 0 the same and passed, 1 different or a check failed, 2 bad input, 3 invalid.
    """
    from hil.analysis.explanation import accounts_in
    from hil.analysis.result import EXIT_STATUS
    from hil.from_recording.rerun import rerun
    from hil.ui.console import Console
    from hil.ui.estimation_output import show_estimation
    from hil.ui.progress import show_result

    with contextlib.redirect_stdout(sys.stderr):
        result = rerun(
            open_recording(recording), set=assignments or (), scenario=scenario, record=record or False, code=code or ()
        )
    if as_json:
        print(result.to_json())
    else:
        console = Console(sys.stdout)
        is_as_recorded = result.recording is None and result.difference is None
        explained = dataclasses.replace(result, recording=str(recording)) if is_as_recorded else result
        show_result(result, console, accounts_in(explained))
        if result.difference is None:
            console.say("SAME    every step did what was recorded", "bold green")
        else:
            console.say(f"DIFFERS {result.difference} (recorded, then now)", "bold red")
        if result.departure not in (None, result.difference):
            console.say(f"        commands first depart {result.departure}", "red")
        show_estimation(result.estimation, console)
    status = EXIT_STATUS[result.verdict]
    if result.difference is not None:
        status = max(status, EXIT_STATUS["fail"])
    raise typer.Exit(status)
