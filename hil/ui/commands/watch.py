import sys

import typer

from hil.core.errors import InputError
from hil.ui.commands.options import LiveBrokerOption, LiveRunOption, RecordingOrLive


def watch(recording: RecordingOrLive = None, run_id: LiveRunOption = None, broker: LiveBrokerOption = None) -> None:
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
    dashboard.run_on_terminal()
    raise typer.Exit(dashboard.return_code or 0)
