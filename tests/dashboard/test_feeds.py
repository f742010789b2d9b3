"""What a display is given, by a live run and by a recording."""

import numpy as np
import pytest

import hil
from hil.run.connect import connect
from hil.ui.feeds import LiveFeed, RecordedFeed
from tests.support import room, wait_for


def essence(snapshot):
    return (
        snapshot.scene.motion.tolist(),
        snapshot.scene.doors,
        snapshot.figures,
        snapshot.decisions,
        [(message.subject, message.t, message.body) for message in snapshot.messages],
        [event.text for event in snapshot.events if event.text.startswith("gate")],
    )


def test_a_recording_shows_what_the_live_run_did_however_a_time_is_reached(study):
    asked, live = (["rover"], ["rover", "walkers-1"]), {}
    with hil.Run(study, paused=True) as run:
        feed = LiveFeed(connect(run.id))
        for t in (1, 5, 9):
            run.advance(t - run.status().t)
            live[t] = feed.snapshot(*asked)
        recorded = RecordedFeed(hil.Recording(run.wait().recording))
        assert (feed.snapshot().status.state, feed.snapshot().lost) == ("ended", None)
    latest = live[9]
    assert latest.scene["rover"].position[0] > 3
    assert latest.figures["rover"].rate == pytest.approx(50)
    assert latest.figures["walkers-1"].rate == pytest.approx(10)
    stages = {each.stage: each.t for each in latest.decisions}
    assert (stages["set_out"], stages["goal"], stages["look"]) == (0, 0, 9)
    assert "scan" in [message.subject for message in latest.messages]
    assert any(event.text.startswith("gate: open") for event in latest.events)
    for t in (9, 1, 5, 9, 5):
        recorded.seek(t)
        assert essence(recorded.snapshot(*asked)) == essence(live[t])


def test_the_player_steps_both_ways_and_finds_the_failure(failed):
    feed = RecordedFeed(failed)
    feed.step(-1)
    assert feed.t == 0
    for direction in (1, 1, 1, -1):
        feed.step(direction)
    assert feed.snapshot().scene.t == 0.04
    [failure] = [check["began"] for check in failed.result["checks"] if not check["passed"]]
    assert (feed.next_failure().incident.began, feed.t) == (failure, failure)
    feed.set_speed(1000)
    feed.play()
    wait_for(lambda: feed.snapshot().status.state == "ended")
    assert (feed.t, feed.is_playing) == (failed.duration, False)


def test_a_scene_larger_than_a_packet_comes_through_a_broker_and_its_loss_is_told(write, broker):
    crowd = {"id": "crowd", "kind": "pedestrian", "count": 9000, "area": [[1, 1], [199, 199]]}
    with hil.Run(write("big.yaml", room(crowd, size=(200, 200))), broker=broker.url, paused=True, record=False) as run:
        feed = LiveFeed(connect(run.id, broker.url))
        assert np.array_equal(feed.snapshot().scene.motion, run.scene().motion)
        broker.kill()
        snapshot = feed.snapshot()
        assert snapshot.lost == f"the broker at {broker.url} cannot be reached."
        assert len(snapshot.scene) == 9000
        broker.start()
        wait_for(lambda: feed.snapshot().lost is None)
