"""The `hil` command."""

import atexit
import contextlib
import gc
import io
import json
import os
import sys
import threading
import traceback
from typing import Annotated, cast

import typer
from typer.exceptions import TyperException

from hil.core.errors import HilError, InputError
from hil.core.text import printable
from hil.core.user_code.failures import describe, line_of
from hil.host.memory import collect_rarely
from hil.ui.commands import (
    check,
    clip,
    compare,
    ctl,
    demo,
    diff,
    doctor,
    export,
    fake,
    fit,
    host,
    init,
    maps,
    mutate,
    probe,
    replay,
    report,
    rerun,
    resume,
    run,
    schema,
    search,
    sweep,
    validate,
    view,
    watch,
)
from hil.ui.supervisor import SUPERVISED, pop_status_pipe, supervise

# Exit statuses.
BAD_INPUT = 2
INVALID = 3

app = typer.Typer(
    name="hil",
    help="Test real robots, sensors and doors among people and machines that are only simulated.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    init.init,
    run.run,
    sweep.sweep,
    search.search,
    mutate.mutate,
    validate.validate,
    schema.schema,
    maps.map,
    host.host,
    ctl.ctl,
    watch.watch,
    view.view,
    replay.replay,
    diff.diff,
    resume.resume,
    rerun.rerun,
    check.check,
    clip.clip,
    export.export,
    report.report,
    fit.fit,
    compare.compare,
    probe.probe,
    fake.fake,
    doctor.doctor,
):
    # `hil ctl place` must not mistake a negative coordinate for an option.
    app.command(context_settings={"ignore_unknown_options": command is ctl.ctl})(command)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from hil.core.versions import software_version

        print(f"hil {software_version()}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None: ...


def main() -> None:
    # The idle threads of OpenBLAS use CPU, and nothing here has large matrices.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    collect_rarely()
    atexit.register(gc.freeze)  # Garbage collection at exit would take a noticeable time.
    arguments = sys.argv[1:]
    status_pipe = pop_status_pipe()
    needs_child = status_pipe is None and bool(arguments) and arguments[0] in SUPERVISED
    if "--json" in arguments and not needs_child:  # What a C library prints must not get into the JSON.
        sys.stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding)
        os.dup2(2, 1)
    # A name may have characters that the locale cannot encode.
    cast(io.TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    try:
        status = execute(arguments, needs_child)
        sys.stdout.flush()
    except (Exception, SystemExit) as error:  # Python would exit with 1 or 0, which are verdicts here.
        with contextlib.suppress(OSError):
            _explain_crash(error)
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        for stream in (sys.stdout, sys.stderr):  # Python flushes them again as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        status = INVALID
    if status_pipe is not None:
        os.write(status_pipe, bytes([status]))
    if any(not thread.daemon for thread in threading.enumerate() if thread is not threading.main_thread()):
        os._exit(status)  # Python would wait for a thread that the user's code has left running.
    sys.exit(status)


def _explain_crash(error: BaseException) -> None:
    if line_of(error):
        _fail(describe(error), INVALID, sys.argv)
    elif not isinstance(error, OSError) or error.filename is not None:
        traceback.print_exception(error)
    elif not isinstance(error, BrokenPipeError):
        print(f"error: cannot write the output: {error.strerror}.", file=sys.stderr)


def execute(arguments: list[str], in_a_child: bool = False) -> int:
    """Returns the exit status. Typer's own loop would give 130 for Ctrl-C, and 1 for a closed pipe."""
    commands = typer.main.get_group(app)
    try:
        if in_a_child:
            return supervise(arguments)
        with commands.make_context("hil", [*arguments]) as context:
            commands.invoke(context)
    except typer.Exit as end:
        return end.exit_code
    except HilError as error:
        return _fail(str(error), BAD_INPUT if isinstance(error, InputError) else INVALID, arguments)
    except TyperException as error:
        if not arguments:
            print(error.format_message())
            return BAD_INPUT
        topic = f"hil {arguments[0]}" if arguments[0] in commands.commands else "hil"
        return _fail(f"{error.format_message()} See `{topic} --help`.", BAD_INPUT, arguments)
    except KeyboardInterrupt:
        return _fail("interrupted", INVALID, arguments)
    return 0


def _fail(message: str, status: int, arguments: list[str]) -> int:
    if "--json" in arguments:
        fields = {"error": message}
        if status == INVALID:
            fields["verdict"] = "invalid"
        print(json.dumps(fields))
    for line in message.splitlines():
        print(f"error: {printable(line)}", file=sys.stderr)
    return status
