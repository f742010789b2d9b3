"""A person in a live run: from a display's controls, and as a headset on the lab's broker."""

import json
import subprocess

import pytest

import hil
from hil.models.participant.view import participant_view
from tests.support import ROOT, LabBroker, Spy, room, wait_for

AGENTS = [
    {"id": "me", "kind": "participant", "at": [2, 5], "period": "100ms"},
    {"id": "other", "kind": "participant", "at": [2, 8], "period": "100ms"},
    {"id": "walker", "kind": "pedestrian", "at": [5, 5], "goal": [1, 5]},
]


@pytest.fixture
def scenario(write):
    return write("s.yaml", room(*AGENTS, duration="5min"))


def told(run):
    return participant_view(run.scene(), "me").suspended


def walk_to(controls, run, x):
    while run.scene()["me"].position[0] < x:
        controls.steer("me", walk=1)
        assert not run.has_ended(within=0.05)


def assert_reproduced(result):
    again = hil.rerun(result.recording)
    assert (again.difference, again.digest) == (None, result.digest)


@pytest.mark.realtime
def test_steering_and_suspension_are_reproduced_by_a_rerun(scenario):
    with hil.Run(scenario, record="r.mcap") as run:
        assert run.status().speed == 1
        wait_for(lambda: "me" in run.scene())
        walk_to(hil.connect(), run, 2.5)
        run.set_speed(2)
        assert wait_for(lambda: told(run)) == "the run is at speed 2, and a person needs speed 1"
        with pytest.raises(hil.InputError, match="'me' is suspended: the run is at speed 2"):
            run.steer("me", walk=1)
        run.set_speed(1)
        wait_for(lambda: told(run) is None)
        run.pause()
        with pytest.raises(hil.InputError, match="the run is paused"):
            run.steer("me", walk=1)
        run.resume()
        walk_to(run, run, 3.5)
        result = run.finish()
    assert_reproduced(result)
    assert hil.rerun("r.mcap", set={"agents.me.speed": 1}).difference.agent == "me"
    with hil.resume("r.mcap", 0.5, clock="lockstep", paused=True, record=False) as resumed:
        resumed.advance(5)  # The last notice may be one of speed 2, which holds for 4 s.
        assert told(resumed) == "the run is in lockstep, and a person needs speed 1"


def test_in_lockstep_it_is_suspended_and_bad_input_is_refused(scenario):
    with hil.Run(scenario, clock="lockstep", paused=True, record="r.mcap") as run:
        run.advance(1)
        assert told(run) == "the run is in lockstep, and a person needs speed 1"
        with pytest.raises(hil.InputError, match="'walker' is not a participant"):
            run.steer("walker", walk=1)
        for walk in (2, float("nan"), "fast"):
            with pytest.raises(hil.InputError, match=r"from -1 to 1|finite"):
                run.steer("me", walk=walk)
        assert_reproduced(run.finish())


@pytest.mark.realtime
def test_a_headset_on_the_labs_broker_steers_its_own_participant_only(scenario, tmp_path, monkeypatch):
    (passwords := tmp_path / "passwords").touch(0o600)
    for account in ("hil", "me"):
        subprocess.run(["mosquitto_passwd", "-b", passwords, account, "secret"], check=True)
    monkeypatch.setenv("HIL_BROKER_PASSWORD", "secret")
    settings = [f"password_file {passwords}", f"acl_file {ROOT / 'broker' / 'acl'}", "set_tcp_nodelay true"]
    with LabBroker(settings) as broker:
        (headset := Spy(broker, "hil/r/#")).client.username_pw_set("me", "secret")
        with headset, hil.Run(scenario, broker=broker.url.replace("//", "//hil@"), run_id="r", record="r.mcap") as run:
            for junk in (b"{", b'{"x": NaN, "y": 0}', b'{"x": 1}', b'{"speed": 1}', b"[]"):
                headset.publish("hil/r/steer/me", junk)

            def has_arrived():
                for name in ("me", "other"):
                    headset.publish(f"hil/r/steer/{name}", json.dumps({"x": 2, "y": 3, "heading": 1, "pitch": 0.1}))
                run.has_ended(within=0.03)
                return any(shown["body"]["y"] == 3 for shown in headset.bodies("hil/r/service/participant/me"))

            wait_for(has_arrived)
            assert (run.scene()["me"].heading, run.scene()["other"].position[1]) == (pytest.approx(1), 8)
            result = run.finish()
    assert {topic for _, topic, _ in headset.heard} == {"hil/r/service/participant/me"}
    assert result.dropped == {"steering that is malformed or for no participant": 5}
    assert_reproduced(result)
