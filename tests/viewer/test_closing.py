"""A tab can close at any moment."""

import warnings

import hil
from hil.ui.feeds import open_feed
from hil.ui.viewer.models import Models
from hil.ui.viewer.server import Viewer
from tests.support import room, wait_for


def test_a_tab_that_closes_while_it_is_drawn_causes_no_warning(page, write, monkeypatch):
    scenario = write("s.yaml", room({"id": "ann", "kind": "robot", "at": [1, 1]}, duration="1s"))
    feed = open_feed(hil.Run(scenario, record="r.mcap").wait().recording, None, None)
    snapshot = feed.snapshot

    def close_the_tab(**options):
        page.goto("about:blank")
        wait_for(lambda: not viewer._server.get_clients())
        viewer.stop()
        return snapshot(**options)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        viewer = Viewer(feed, Models({}, {}), "127.0.0.1:0")
        page.goto(viewer.url)
        wait_for(viewer._server.get_clients)
        monkeypatch.setattr(feed, "snapshot", close_the_tab)
        viewer.serve()
    assert [str(each.message) for each in caught if each.category is UserWarning] == []
