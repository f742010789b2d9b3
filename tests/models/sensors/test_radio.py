"""Radio channels do what their settings say."""

import math
from collections import Counter

import numpy as np
import pytest

from hil import HilError
from hil.config.scenario import load_scenario
from hil.core.engine import Engine
from hil.core.messages import Message
from hil.core.orders import Share
from hil.core.time import SECOND
from tests.support import Simulated, room

CHATTER = "for _ in range(20): me.transmit('c', 'x' * 8)"  # Ten bytes each, with the quotes.


def station(name, at, channel, radio=(), **keys):
    sensors = [{"type": "radio", "channels": {"c": channel}, **dict(radio)}]
    return {"id": name, "kind": "robot", "period": 0.1, "at": at, "sensors": sensors, **keys}


def heard(result, name):
    """What an agent's radio received, each with the time `t` at which it did."""
    return [{"t": t, **each} for t, who, body in result.said("radio") if who == name for each in body["messages"]]


@pytest.fixture
def link(write, mind):
    """What b, 5 m from a, hears of it."""

    def listen(channel, *others, source=CHATTER, radio=(), duration="10s", **keys):
        pair = station("a", [1, 1], channel, mind=mind(source)), station("b", [4, 5], channel, radio, **keys)
        return heard(Simulated(write("s.yaml", room(*pair, *others, duration=duration))), "b")

    return listen


def test_a_message_arrives_at_the_next_step_with_its_bearing_and_distance(link):
    assert link({}, source="me.transmit('c', {'n': 1})", duration="0.1s", heading=-math.pi / 2) == [
        {"t": 0.1, "channel": "c", "sender": "a", "sent": 0, "distance": 5, "bearing": -0.644, "body": {"n": 1}}
    ]


@pytest.mark.parametrize(
    ("channel", "radio", "share"),
    [
        ({"range": 5}, {}, 1),
        ({"range": 4.99}, {}, 0),
        ({"delivery": 0.7}, {}, 0.7),
        ({"delivery": {"uniform": [0.2, 0.6]}}, {}, 0.4),
        ({"range": {"normal": [6, 1]}}, {}, 0.841),
        ({"range": {"exponential": 5}}, {}, 1 / math.e),
        ({"delivery": 0.8}, {"interference": 0.25}, 0.6),
        ({}, {"mode": "off"}, 0),
    ],
)
def test_loss_agrees_with_the_settings(link, channel, radio, share):
    assert len(link(channel, radio=radio)) / 2000 == pytest.approx(share, abs=3 * math.sqrt(share * (1 - share) / 2000))


def test_the_byte_budget_holds_in_every_second_and_the_sender_is_told(link):
    source = "me.transmit('c', 'x' * 38) or me.transmit('c', 0)"
    messages = link({"bytes_per_second": 125}, source=source, duration="3s")
    assert [each["body"] for each in messages] == (3 * ["x" * 38] + 5 * [0]) * 3


def test_a_budget_is_drawn_anew_each_second(link):
    per_second = Counter(int(each["sent"]) for each in link({"bytes_per_second": {"uniform": [100, 400]}}))
    assert 10 <= min(per_second.values()) < max(per_second.values()) < 40


@pytest.mark.parametrize(("latency", "delays"), [("250ms", {0.3}), ({"uniform": ["0ms", "300ms"]}, {0.1, 0.2, 0.3})])
def test_latency(link, latency, delays):
    assert {round(each["t"] - each["sent"], 3) for each in link({"latency": latency}, duration="1s")} == delays


def test_a_slow_radio_hands_over_all_that_came_meanwhile(link):
    assert Counter(each["t"] for each in link({}, radio={"period": "0.5s"}, duration="1s")) == {0.5: 100, 1: 100}


def test_bearing_and_distance_are_as_noisy_as_set(link):
    messages = link({}, radio={"noise_per_metre": 0.1, "bearing_noise": 0.1})
    assert np.std([each["distance"] for each in messages]) == pytest.approx(0.5, rel=0.06)
    assert np.std([each["bearing"] for each in messages]) == pytest.approx(0.1 * math.sqrt(2), rel=0.06)


@pytest.mark.parametrize(("jams", "share"), [(["radio"], 0.4), (["lidar"], 1)])
def test_a_jammer_works_while_it_is_there(link, jams, share):
    jammer = {"type": "jammer", "range": 8, "strength": 0.8, "jams": jams}
    messages = link({}, {"id": "j", "kind": "robot", "at": [6, 5], "stays": "5s", "sensors": [jammer]})
    assert sum(each["t"] <= 5 for each in messages) / 1000 == pytest.approx(share, abs=0.05)
    assert sum(each["t"] > 6 for each in messages) == 800


@pytest.mark.parametrize(
    ("channel", "other", "to", "expected"),
    [
        ({}, {}, None, ["b", "c"]),
        ({"type": "group", "group": "red"}, {"group": "blue"}, None, ["b"]),
        ({"type": "point_to_point"}, {}, "c", ["c"]),
    ],
)
def test_who_hears_a_channel(write, mind, channel, other, to, expected):
    sender = station("a", [1, 1], channel, mind=mind(f"me.transmit('c', 1, to={to!r})"))
    data = room(sender, station("b", [2, 2], channel), station("c", [3, 3], channel | other), duration="0.1s")
    assert [name for _, name, _ in Simulated(write("s.yaml", data)).said("radio")] == expected


def test_a_mind_cannot_listen_past_its_radio(link, mind):
    assert link({"delivery": 0}, mind=mind("assert not me.inbox"), duration="1s") == []


def test_nonsense_on_the_air_is_ignored(write):
    engine = Engine(load_scenario(write("s.yaml", room(station("a", [1, 1], {})))), [Share(0, 1)])
    for subject in ("airwaves", "jamming"):
        engine.deliver(Message(subject, "stranger", 0, 0, b'{"channel": "c", "range": "far"}', latched=True))
    assert [message for output in engine.run(SECOND) for message in output.messages] == []


@pytest.mark.parametrize(
    ("channel", "call", "complaint"),
    [
        ({}, "'d', 1", "no radio channel 'd'"),
        ({}, "'c', 1, to='b'", "takes no `to`"),
        ({"type": "point_to_point"}, "'c', 1", "needs `to`"),
        ({"type": "point_to_point"}, "'c', 1, to='bb'", "Did you mean 'b'"),
        ({}, "'c', 'x' * 70000", "over the limit"),
    ],
)
def test_a_wrong_transmission_names_the_line(link, channel, call, complaint):
    with pytest.raises(HilError, match=f"{complaint}.*line 4"):
        link(channel, source=f"me.transmit({call})")
