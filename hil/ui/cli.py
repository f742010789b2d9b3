"""The `hil` command."""

import atexit
import gc
import json
import os
import sys
from typing import Annotated

import typer
from typer.exceptions import TyperException

from hil.core.errors import HilError, InputError
from hil.run.memory import collect_seldom
from hil.ui.commands import (
    check,
    ctl,
    demo,
    diff,
    doctor,
    export,
    fake,
    host,
    init,
    probe,
    replay,
    report,
    rerun,
    resume,
    run,
    schema,
    sweep,
    validate,
    view,
    watch,
)
from hil.ui.text import printable

BAD_INPUT, INVALID = 2, 3

app = typer.Typer(
    name="hil",
    help="Test real robots, sensors and doors among people and machines that are only simulated.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    init.init,
    run.run,
    sweep.sweep,
    validate.validate,
    schema.schema,
    host.host,
    ctl.ctl,
    watch.watch,
    view.view,
    replay.replay,
    diff.diff,
    resume.resume,
    rerun.rerun,
    check.check,
    export.export,
    report.report,
    probe.probe,
    fake.fake,
    doctor.doctor,
):
    app.command()(command)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from hil.run.versions import software_version

        print(f"hil {software_version()}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None: ...


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads spin, and nothing here has large matrices.
    collect_seldom()
    atexit.register(gc.freeze)  # The collection at the exit would take a noticeable time.
    try:
        sys.exit(app(standalone_mode=False))
    except HilError as error:
        _fail(str(error), BAD_INPUT if isinstance(error, InputError) else INVALID)
    except TyperException as error:
        if len(sys.argv) == 1:
            print(error.format_message())
            sys.exit(BAD_INPUT)
        _fail(
            f"{error.format_message()} See `hil {sys.argv[1] + ' ' if sys.argv[1] in _names() else ''}--help`.",
            BAD_INPUT,
        )
    except (KeyboardInterrupt, typer.Abort):
        _fail("interrupted", INVALID)


def _names() -> list[str]:
    return [command.callback.__name__ for command in app.registered_commands if command.callback]


def _fail(message: str, status: int) -> None:
    if "--json" in sys.argv:
        print(json.dumps({"error": message} | ({"verdict": "invalid"} if status == INVALID else {})))
    for line in message.splitlines():
        print(f"error: {printable(line)}", file=sys.stderr)
    sys.exit(status)
