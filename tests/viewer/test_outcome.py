"""A live feed learns the verdict, even if it asks only when the run has gone. No browser is needed here."""

import pytest

import hil
from hil.ui.dashboard.app import Dashboard
from hil.ui.feeds import LiveFeed
from tests.support import room, wait_for

ROVER = {"id": "rover", "kind": "robot", "at": [1, 1]}
FAILING = room(ROVER, duration="1s", checks=[{"reaches": {"agent": "rover", "point": [9, 9]}}])


@pytest.mark.parametrize("over_the_broker", [False, True])
def test_a_feed_and_the_dashboard_get_the_verdict_of_their_own_run(write, broker, over_the_broker):
    options = {"broker": broker.url, "run_id": "lab", "paused": True, "record": False}
    with hil.Run(write("s.yaml", FAILING), **options) as run:
        feed = LiveFeed(hil.connect(run.id, broker.url if over_the_broker else None))
        assert feed.snapshot().outcome is None
        [check] = run.wait().failed_checks
    outcome = wait_for(lambda: feed.snapshot().outcome)
    assert (outcome.verdict, outcome.reasons) == ("fail", (f"{check.name}: {check.detail}",))
    [warning] = Dashboard(feed)._warning()
    assert warning.text == f" The run is over. Verdict: FAIL. {check.name}: {check.detail}"

    with hil.Run(write("s.yaml", room(ROVER, duration="1s")), **options) as run:
        wait_for(lambda: feed.snapshot() and feed.is_replaced)
        following = LiveFeed(feed.controls)
        assert following.snapshot().outcome is None
        run.wait()
    assert wait_for(lambda: following.snapshot().outcome).verdict == "unchecked"
    assert feed.snapshot().outcome == outcome
