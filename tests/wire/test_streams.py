import random

import numpy as np
import pytest

from hil.core.messages import COLUMNS, Frame
from hil.wire.codec import Origin, encode_frame
from hil.wire.streams import StreamReceiver, StreamSender, add_progress, split_progress


@pytest.mark.parametrize("seed", range(5))
def test_a_marker_is_believed_only_when_all_that_it_covers_is_held(seed):
    draw, sender, receiver, held = random.Random(seed), StreamSender(1), StreamReceiver({"a", "b"}), []

    def carry(packets):
        packets = [packet for packet in packets for _ in range(draw.choice([0, 1, 1, 2]))]
        for stream, payload in draw.sample(packets, len(packets)):
            if stream != "unwanted" and receiver.accept(stream, int(payload)):
                held.append((stream, int(payload)))

    for stream in draw.choices(["a", "b", "unwanted"], k=3000):
        payload = b"%d" % sender.next_origin(stream).serial
        sender.keep(stream, stream, payload, 0)
        carry([(stream, payload)])
    receiver.note_progress(50, sender.counts)
    while receiver.has_gap:
        assert receiver.complete_ns == 0
        carry(sender.find(receiver.missing()))
    assert receiver.complete_ns == 50
    assert sorted(held) == [(stream, place) for stream in "ab" for place in range(sender.counts[stream])]


def test_the_outbox_forgets_what_is_settled_and_has_a_bound():
    sender = StreamSender(1)
    for progress_ns in range(3):
        sender.keep("a", "a/x", b"%d" % progress_ns, progress_ns)
    sender.forget_before(2)
    assert (list(sender.find({"a": [0, 1, 2]})), sender.overflowed) == ([("a/x", b"2")], False)
    for _ in range(100):
        sender.keep("a", "a/x", bytes(1_000_000), 3)
    assert sender.overflowed
    assert len(list(sender.find({"a": list(range(103))}))) < 64
    sender.forget_before(4)
    assert not sender.overflowed


def test_a_promise_rides_on_a_frame_and_anything_else_behind_one_is_left_to_be_refused():
    frame = encode_frame(Frame(0, 0, 5, 10, np.arange(2), np.zeros((2, COLUMNS))), Origin(1, 0))
    assert split_progress("move/world/robot", frame) == (frame, None)
    assert split_progress("move/world/robot", add_progress(frame, 15, {"log/event": 3})) == (
        frame,
        (15, {"log/event": 3}),
    )
    assert split_progress("move/world/robot", frame + b"[1]") == (frame + b"[1]", None)
