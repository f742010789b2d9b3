"""An outside program in place of a back end."""

import pytest

import hil
from hil.record.reader import Recording
from tests.support import Spy, room, wait_for

pytestmark = pytest.mark.realtime

AGENTS = [
    {"id": "server", "kind": "service", "mind": "gossip:Gossip"},
    {"id": "talker", "kind": "agent", "at": [5, 5], "mind": "gossip:Gossip"},
]


@pytest.fixture
def start(broker, write, minds):
    def launch(duration, **timeouts):
        bench = write("b.yaml", {"broker": broker.url, "outside": ["server"], "timeouts": timeouts})
        run = hil.Run(write("s.yaml", room(*AGENTS, duration=duration)), bench=bench, run_id="r", record="r.mcap")
        run.launch()
        return run

    return launch


def test_its_messages_are_stamped_passed_on_and_recorded(start, broker):
    run = start("2s")
    with (
        hil.Client("server", broker.url, hears=["gossip"]) as client,
        Spy(broker, "hil/r/service/gossip/server") as spy,
    ):
        for junk in (b"{", b'{"body": NaN}', b'{"body": 1, "to": 5}'):
            spy.publish("hil/r/outside/gossip/server", junk)
        spy.publish("hil/r/outside/command/server", b'{"body": {"v": 1, "w": 0}}')
        spy.publish("hil/r/outside/gossip/talker", b'{"body": 1}')
        heard = [message for message in client if client.send("gossip", 0.5, to=message.sender) is None]
    result = run.wait()
    answers = [message for message in Recording("r.mcap").items("service/gossip") if message.sender == "server"]
    assert (result.verdict, sum(result.dropped.values())) == ("unchecked", 5)
    assert len(heard) - 1 <= len(answers) == len(spy.heard) > 0
    assert all(
        answer.stamp_ns >= asked.stamp_ns and answer.to == "talker"
        for asked, answer in zip(heard, answers, strict=False)
    )


def test_one_that_never_comes_or_goes_away_is_named(start, broker, tmp_path):
    with pytest.raises(hil.InputError, match="the outside program 'server' did not join"):
        start("1min", join="1s").wait()
    run = start("1min", host="1s")
    with hil.Client("server", broker.url):
        wait_for(lambda: run.has_started)
    assert run.wait().problems == ("the outside program 'server' has been silent for 1 s",)
