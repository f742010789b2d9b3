import random

import numpy as np
import pytest

from hil.core.messages import COLUMNS, Frame
from hil.wire.codec import Origin, encode_frame
from hil.wire.streams import Intake, Outbox, add_promise, split_promise


@pytest.mark.parametrize("seed", range(5))
def test_a_marker_is_believed_only_when_all_that_it_covers_is_held(seed):
    draw, outbox, intake, held = random.Random(seed), Outbox(1), Intake({"a", "b"}), []

    def carry(packets):
        packets = [packet for packet in packets for _ in range(draw.choice([0, 1, 1, 2]))]
        for stream, payload in draw.sample(packets, len(packets)):
            if stream != "unwanted" and intake.accept(stream, int(payload)):
                held.append((stream, int(payload)))

    for stream in draw.choices(["a", "b", "unwanted"], k=3000):
        payload = b"%d" % outbox.next_origin(stream).place
        outbox.keep(stream, stream, payload, 0)
        carry([(stream, payload)])
    intake.mark(50, outbox.counts)
    while intake.has_gap:
        assert intake.complete_ns == 0
        carry(outbox.find(intake.missing()))
    assert intake.complete_ns == 50
    assert sorted(held) == [(stream, place) for stream in "ab" for place in range(outbox.counts[stream])]


def test_the_outbox_forgets_what_is_settled_and_has_a_bound():
    outbox = Outbox(1)
    for progress_ns in range(3):
        outbox.keep("a", "a/x", b"%d" % progress_ns, progress_ns)
    outbox.settle(2)
    assert (list(outbox.find({"a": [0, 1, 2]})), outbox.overflowed) == ([("a/x", b"2")], False)
    for _ in range(100):
        outbox.keep("a", "a/x", bytes(1_000_000), 3)
    assert outbox.overflowed
    assert len(list(outbox.find({"a": list(range(103))}))) < 64
    outbox.settle(4)
    assert not outbox.overflowed


def test_a_promise_rides_on_a_frame_and_anything_else_behind_one_is_left_to_be_refused():
    frame = encode_frame(Frame(0, 0, 5, 10, np.arange(2), np.zeros((2, COLUMNS))), Origin(1, 0))
    assert split_promise("move/world/robot", frame) == (frame, None)
    assert split_promise("move/world/robot", add_promise(frame, 15, {"log/event": 3})) == (
        frame,
        (15, {"log/event": 3}),
    )
    assert split_promise("move/world/robot", frame + b"[1]") == (frame + b"[1]", None)
