import contextlib
import dataclasses
import functools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hil.config.scenario import load_scenario
from hil.core.messages import COLUMNS, Frame, Message, Source, to_json
from hil.wire import codec
from hil.wire.codec import BadPacket, Origin
from tests.support import LOBBY

lobby = functools.cache(lambda: load_scenario(LOBBY))
values = np.random.default_rng(1).normal
FRAME = Frame(
    1,
    0,
    10**8,
    10**8,
    np.array([1, 5]),
    values(size=(2, COLUMNS)),
    values(size=(2, 3, 4)),
    np.array([7]),
    Source.STALE,
    9,
)
MESSAGE = Message("order", "受付", 123_456_789_012_345, 4, to_json({"a": [0.1, 1e-300, "é\n"], 3: None}), "rover", True)


def test_a_frame_survives_to_the_last_bit():
    frame, origin = codec.decode_frame(codec.encode_frame(FRAME, Origin(2, 3)), lobby())
    np.testing.assert_equal(dataclasses.asdict(frame), dataclasses.asdict(FRAME))
    assert origin == (2, 3)


def test_a_message_survives_to_the_last_byte():
    assert codec.decode_message("order", codec.encode_message(MESSAGE, Origin(2, 3))) == (MESSAGE, (2, 3))


def test_a_large_frame_is_split_into_packets():
    large = Frame(1, 0, 0, 1, np.arange(50_000), np.zeros((50_000, COLUMNS)), gone=np.arange(3))
    pieces = list(codec.split_frame(large))
    assert max(len(codec.encode_frame(piece, Origin(1, 0))) for piece in pieces) <= codec.LARGEST_PACKET
    assert np.array_equal(np.concatenate([piece.agents for piece in pieces]), large.agents)
    assert sum(len(piece.gone) for piece in pieces) == 3


@pytest.mark.parametrize(
    "change",
    [
        {"motion": np.full((2, COLUMNS), math.nan)},
        {"agents": np.array([1, 21])},
        {"gone": np.array([0])},
        {"entry": 9},
        {"zone": 1},
        {"stamp_ns": -1},
    ],
)
def test_an_impossible_frame_is_garbage(change):
    with pytest.raises(BadPacket):
        codec.decode_frame(codec.encode_frame(dataclasses.replace(FRAME, **change), Origin(1, 0)), lobby())


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    st.sampled_from(["move/world/robot", "service/order"]),
    st.integers(0, 400),
    st.integers(0, 9),
    st.binary(max_size=9),
)
def test_damage_gives_garbage_or_a_sound_item(stream, at, length, noise):
    packet = (
        codec.encode_frame(FRAME, Origin(1, 0)) if "move" in stream else codec.encode_message(MESSAGE, Origin(1, 0))
    )
    at %= len(packet)
    with contextlib.suppress(BadPacket):
        item, _ = codec.decode(stream, packet[:at] + noise + packet[at + length :], lobby())
        assert item.stamp_ns >= 0
        assert np.isfinite(item.motion).all() if isinstance(item, Frame) else isinstance(item.sender, str)
