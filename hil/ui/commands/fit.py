import dataclasses
import json
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from hil.core.errors import InputError
from hil.ui.commands.options import JsonFlag, seconds_of
from hil.ui.recordings import open_recording

if TYPE_CHECKING:
    from hil.twin.motion_log import MotionLog


def fit(
    source: Annotated[Path | None, Argument(metavar="[REC|BAG]", help="A bench run's recording, or a ROS bag.")] = None,
    agent: Annotated[str | None, Option(metavar="ID", help="Default: the only real robot.")] = None,
    commands: Annotated[str | None, Option(metavar="FILE|TOPIC", help="A table of t,v,w, or a topic of BAG.")] = None,
    poses: Annotated[
        str | None, Option(metavar="FILE|TOPIC|FRAME", help="A table of t,x,y,heading, or a topic or TF frame of BAG.")
    ] = None,
    start: Annotated[str, Option("--from", metavar="TIME", help="Counted from the first pose.")] = "0",
    end: Annotated[str | None, Option("--to", metavar="TIME", help="Default: the last pose.")] = None,
    fixed_frame: Annotated[str | None, Option(metavar="FRAME", help="For BAG: the frame to take the poses in.")] = None,
    stamps: Annotated[
        Literal["keep", "shift"] | None, Option(help="For BAG: keep if all stamps are on one clock, else shift.")
    ] = None,
    command_timeout: Annotated[
        str | None,
        Option(metavar="TIME|never", help="For BAG: the silence after which the base stops. Default: by the poses."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Find a real robot's `dynamics` from its commands and poses.

    Exit status: 0 there is a fit, even a poor one; 2 bad input.
    """
    from hil.twin.fit import fit
    from hil.twin.log_bag import BagOptions, read_bag
    from hil.ui.console import Console
    from hil.ui.twin_output import show_fit

    span = (seconds_of("--from", start), seconds_of("--to", end))
    if source is not None and _is_a_bag(source):
        if agent is not None:
            raise InputError("--agent is for a recording. In a bag, --commands and --poses choose the robot.")
        timeout = _timeout_of(command_timeout)
        log = _with_stops(read_bag(source, BagOptions(commands, poses, fixed_frame, stamps)), timeout, span)
    elif (fixed_frame, stamps, command_timeout) != (None, None, None):
        raise InputError("--fixed-frame, --stamps and --command-timeout are for a ROS bag.")
    else:
        log = _read_log(source, agent, commands, poses)
    result = fit(log, *span)
    if as_json:
        print(json.dumps(dataclasses.asdict(result)))
    else:
        show_fit(result, Console(sys.stdout))


def _is_a_bag(path: Path) -> bool:
    """Recordings are MCAP files too, so such a file counts as a bag only if its profile is that of ROS."""
    from hil.ros.bag_formats import may_be_a_bag, mcap_header

    if (header := mcap_header(path)) is not None:
        return header.profile.startswith("ros")
    return path.suffix != ".mcap" and may_be_a_bag(path)


def _timeout_of(text: str | None) -> float | None:
    if text is None:
        return None
    timeout = math.inf if text == "never" else seconds_of("--command-timeout", text)
    if not timeout:
        raise InputError("--command-timeout must be over 0. For a base that keeps its last command, give `never`.")
    return timeout


def _with_stops(log: "MotionLog", timeout: float | None, span: tuple[float, float]) -> "MotionLog":
    from hil.twin.command_timeout import with_likeliest_timeout, with_timeout

    return with_likeliest_timeout(log, *span) if timeout is None else with_timeout(log, timeout)


def _read_log(recording: Path | None, agent: str | None, commands: str | None, poses: str | None) -> "MotionLog":
    from hil.twin.log_recording import read_recording
    from hil.twin.log_tables import read_tables

    if recording is not None and commands is None and poses is None:
        return read_recording(open_recording(recording), agent)
    if recording is not None or commands is None or poses is None:
        raise InputError("give either a recording or a ROS bag, or both --commands and --poses.")
    if agent is not None:
        raise InputError("--agent is for a recording. Tables hold one robot.")
    return read_tables(Path(commands), Path(poses))
