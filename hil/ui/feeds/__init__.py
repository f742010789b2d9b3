"""A feed gives a display its data, from a live run or a recording.

Displays ask for their data, so a slow or dead display costs a run nothing.
"""

from pathlib import Path

from hil.core.errors import InputError
from hil.run.connect import connect
from hil.ui.feeds.feed import Feed, Snapshot
from hil.ui.feeds.live import LiveFeed
from hil.ui.feeds.recorded import RecordedFeed
from hil.ui.recordings import open_recording

__all__ = ["Feed", "LiveFeed", "RecordedFeed", "Snapshot", "open_feed"]


def open_feed(recording: Path | None, run_id: str | None, broker: str | None) -> LiveFeed | RecordedFeed:
    """The feed that a command's arguments name."""
    if recording is None:
        return LiveFeed(connect(run_id, broker))
    if run_id is not None or broker is not None:
        raise InputError("give either a recording, or --run-id and --broker for a live run.")
    return RecordedFeed(open_recording(recording))
