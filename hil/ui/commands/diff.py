import dataclasses
import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from hil.core.text import printable
from hil.ui.commands.options import JsonFlag
from hil.ui.recordings import open_recording


def diff(
    a: Annotated[Path, Argument(metavar="A", help="The first recording.")],
    b: Annotated[Path, Argument(metavar="B", help="The second recording.")],
    as_json: JsonFlag = False,
) -> None:
    """Show the time, agent and field at which two recordings first differ.

    Exit status: 0 they agree, 1 they differ, 2 bad input.
    """
    from hil.record.diff import first_difference

    one, other = open_recording(a), open_recording(b)
    found = first_difference(one.items("move", "service"), other.items("move", "service"), one.scenario, other.scenario)
    if as_json:
        print(json.dumps({"difference": found and dataclasses.asdict(found)}))
    elif found is None:
        print(f"no difference in {max(one.duration, other.duration):g} s")
    else:
        print(printable(str(found)))
        shorter = min(one, other, key=lambda recording: recording.duration)
        if one.duration != other.duration and found.t >= shorter.duration and None in (found.a, found.b):
            print(printable(f"They agree until {shorter.path} ends, at {shorter.duration:g} s."))
    raise typer.Exit(int(found is not None))
