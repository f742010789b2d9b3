import sys
from typing import Annotated

from typer import Option

from hil.core.extras import require_extra
from hil.core.text import printable
from hil.ui.commands.options import LiveBrokerOption, LiveRunOption, RecordingOrLive


def view(
    recording: RecordingOrLive = None,
    run_id: LiveRunOption = None,
    broker: LiveBrokerOption = None,
    model: Annotated[
        list[str] | None, Option(metavar="NAME=FILE", help="A glTF model for an entry, a kind, a floor or the world.")
    ] = None,
    listen: Annotated[str, Option(metavar="HOST:PORT", help="Port 0 picks any free port.")] = "127.0.0.1:8080",
) -> None:
    """Show a live run or a recording in 3D, in a browser."""
    require_extra("view", "viser", "the viewer")
    from hil.host.signals import ending_signals
    from hil.ui.feeds import RecordedFeed, open_feed
    from hil.ui.viewer.models import find_models, load_models
    from hil.ui.viewer.server import Viewer

    feed = open_feed(recording, run_id, broker)
    found, missing = find_models(feed.scenario, feed.recording if isinstance(feed, RecordedFeed) else None)
    models = load_models(model or (), feed.scenario, found)
    for name, sentence in missing.items():
        if name not in models.agents | models.buildings:
            print(printable(f"warning: {sentence}"), file=sys.stderr)
    viewer = Viewer(feed, models, listen)
    with ending_signals(viewer.stop):
        print(f"Open {viewer.url} in a browser. Ctrl-C ends the viewer, and leaves a run going.", flush=True)
        viewer.serve()
