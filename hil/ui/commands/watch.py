import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from hil.core.errors import InputError


def watch(
    recording: Annotated[Path | None, Argument(metavar="[REC]", help="A recording. Default: a live run.")] = None,
    run_id: Annotated[str | None, Option(metavar="ID", help="Default: the only live run.")] = None,
    broker: Annotated[str | None, Option(metavar="URL", help="For a run on another machine.")] = None,
) -> None:
    """Show a live run or a recording in the terminal, and steer it."""
    from hil.ui.dashboard.process import has_a_terminal

    if not (has_a_terminal() and sys.stderr.isatty()):  # Textual draws on standard error.
        raise InputError("the dashboard needs a UTF-8 terminal. For plain lines, use `hil ctl status` or `hil replay`.")

    from hil.ui.dashboard.app import Dashboard
    from hil.ui.feeds import RecordedFeed, open_feed

    feed = open_feed(recording, run_id, broker)
    if isinstance(feed, RecordedFeed):
        feed.play()
    dashboard = Dashboard(feed)
    dashboard.take_the_terminal()
    raise typer.Exit(dashboard.return_code or 0)
