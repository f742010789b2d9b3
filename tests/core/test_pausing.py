"""What an operator's pause of single agents does to their messages, and how the status lists them."""

import pytest

from hil import HilError, Run
from hil.config.scenario import load_scenario
from hil.core.engine import Engine
from hil.core.orders import Order
from hil.core.time import SECOND
from hil.record.checkpoints import decode_checkpoint, encode_checkpoint
from hil.record.reader import Recording
from hil.ui.feeds.recorded import RecordedFeed
from tests.support import SCENARIOS, room

MINDS = """
    import hil

    class Caller(hil.Agent):
        def step(self, state, me):
            if me.t < 2:
                me.send("call", round(10 * me.t))

    class Echo(hil.Agent):
        hears = ("call",)

        def step(self, state, me):
            for message in me.inbox:
                me.send("echo", message.body)
"""


@pytest.mark.parametrize("keys", [{}, {"heartbeat": "1h"}])
def test_a_paused_agent_gets_each_message_once_and_in_order_even_after_a_checkpoint(write, enter, tmp_path, keys):
    write("calls.py", MINDS)
    enter(tmp_path)
    agents = [{"id": name, "kind": "service", "mind": f"calls:{name}"} for name in ("Caller", "Echo")]
    scenario = load_scenario(write("s.yaml", room(agents[0], agents[1] | keys)))
    first, second = Engine(scenario), Engine(scenario)
    first.schedule(Order(1, SECOND // 2, "pause", 1, 2))
    outputs = list(first.run(3 * SECOND - 1))
    second.restore(decode_checkpoint(encode_checkpoint(first.save(3 * SECOND))), 3 * SECOND)
    second.schedule(Order(2, 4 * SECOND, "resume", 1, 2))
    outputs += second.run(5 * SECOND)
    echoes = [(each.t, each.body) for output in outputs for each in output.messages if each.subject == "echo"]
    assert echoes == [((call + 1) / 10, call) for call in range(4)] + [(4, call) for call in range(4, 20)]


def test_the_status_lists_paused_and_stopped_agents_live_and_in_a_replay(write, tmp_path):
    people = {"id": "people", "kind": "pedestrian", "count": 3, "area": [[3, 3], [9, 9]]}
    scenario = write("s.yaml", room({"id": "rover", "kind": "robot", "at": [1, 1]}, people, duration="2s"))
    with Run(scenario, paused=True, record=tmp_path / "r.mcap") as run:

        def held():
            status = run.status()
            return status.paused, status.stopped

        assert held() == ((), ())
        run.advance(1)
        run.pause("people")
        run.stop("rover")
        assert held() == (("people",), ("rover",))
        run.resume("people-1")
        run.step("people-0")
        run.resume("rover")
        assert held() == (("people-0", "people-2"), ("rover",))
        run.resume()
        run.wait()
    feed = RecordedFeed(Recording(tmp_path / "r.mcap"))
    assert feed.snapshot().status.paused == ()
    feed.seek(2)
    assert feed.snapshot().status.paused == ("people-0", "people-2")


def test_an_outside_program_cannot_be_paused_so_it_is_never_listed():
    bench = SCENARIOS / "delivery-ci.bench.yaml"
    with Run(SCENARIOS / "delivery.yaml", bench=bench, paused=True, record=False) as run:
        with pytest.raises(HilError, match="'dispatcher' is an outside program"):
            run.pause("dispatcher")
        assert run.status().paused == ()
