import contextlib
import dataclasses
import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from hil.core.errors import InputError
from hil.core.time import to_ns, to_seconds
from hil.ui.commands.options import CodeOption, JsonFlag, RecordingArgument
from hil.ui.recordings import open_recording


def clip(
    recording: RecordingArgument,
    output: Annotated[Path, Option(metavar="FILE", help="The recording to write.")],
    start: Annotated[str | None, Option("--from", metavar="TIME", help="Default: the beginning.")] = None,
    end: Annotated[str | None, Option("--to", metavar="TIME", help="Default: the end.")] = None,
    anonymous: Annotated[bool, Option("--anonymous", help="Leave out hosts, user names and paths.")] = False,
    code: CodeOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Cut a span out of a recording. The clip can be checked, reported and rerun.

    The recording's minds are imported, to find their state. The exit status is 0 whatever the clip's verdict.
    """
    from hil.config.scenario_source import as_folders
    from hil.from_recording.clip import cut_clip
    from hil.ui.console import Console
    from hil.ui.progress import show_result

    source = open_recording(recording)
    start_ns = to_ns(source.start) if start is None else source.time_ns(start)
    end_ns = to_ns(source.duration) if end is None else source.time_ns(end)
    source.refuse_before_start(start_ns)
    if end_ns <= start_ns:
        raise InputError(f"--to ({to_seconds(end_ns):g} s) must be after --from ({to_seconds(start_ns):g} s).")
    with contextlib.redirect_stdout(sys.stderr):  # The user's minds may print.
        result, again = cut_clip(source, start_ns, end_ns, output, is_anonymous=anonymous, code=as_folders(code or ()))
    size = output.stat().st_size
    if as_json:
        difference = again.difference and dataclasses.asdict(again.difference)
        print(json.dumps(dataclasses.asdict(result) | {"bytes": size, "difference": difference}))
        return
    console = Console(sys.stdout)
    show_result(result, console)
    console.label("size", "dim", f"{size / 1000:,.0f} kB")
    if again.difference is not None:
        console.label("warning", "yellow", f"today's code does not do what was recorded: {again.difference}")
