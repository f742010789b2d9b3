import contextlib
import sys
from typing import Annotated

from typer import Option

from hil.ui.commands.options import (
    BrokerOption,
    CodeOption,
    HostsOption,
    JsonFlag,
    NoRecordFlag,
    RecordingArgument,
    RecordOption,
    RunIdOption,
    SetOption,
    SpeedOption,
    choose_recording,
)
from hil.ui.commands.run import run_to_verdict
from hil.ui.recordings import open_recording


def resume(
    recording: RecordingArgument,
    at: Annotated[str, Option(metavar="TIME", help="The time from which to continue.")],
    assignments: SetOption = None,
    code: CodeOption = None,
    speed: SpeedOption = None,
    broker: BrokerOption = None,
    hosts: HostsOption = 1,
    record: RecordOption = None,
    no_record: NoRecordFlag = False,
    run_id: RunIdOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Continue a recorded run from any time, in software.

    The recording's minds and drivers are imported. The exit statuses are those of `hil run`.
    """
    import hil

    with contextlib.redirect_stdout(sys.stderr):
        prepared = hil.resume(
            open_recording(recording),
            at,
            set=assignments or (),
            code=code or (),
            speed=speed,
            broker=broker,
            hosts=hosts,
            record=choose_recording(record, no_record),
            run_id=run_id,
        )
    run_to_verdict(prepared, as_json)
