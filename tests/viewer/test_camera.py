"""A tab reports its camera whenever it is resized or dragged, and so just as it opens. No browser is needed here."""

import time

import msgspec
import viser
import zstandard
from websockets.sync.client import connect

from tests.viewer.test_token import viewer

REPORT = msgspec.msgpack.encode({
    "type": "ViewerCameraMessage", "wxyz": [1, 0, 0, 0], "position": [3, 3, 3], "look_at": [0, 0, 0],
    "up_direction": [0, 0, 1], "fov": 1.3, "near": 0.01, "far": 1000, "image_width": 360, "image_height": 280,
})  # fmt: skip


def first_target(url):
    """Where a new tab is told to look, if it reports its camera all the while."""
    targets, is_placed = [], False
    with connect(f"ws://{url.netloc}{url.path}", subprotocols=[f"viser-v{viser.__version__}"], proxy=None) as socket:
        deadline = time.monotonic() + 30
        while not (is_placed and targets):
            assert time.monotonic() < deadline
            socket.send(REPORT)
            try:
                frame = socket.recv(timeout=0.02)
            except TimeoutError:
                continue
            # A frame begins with two sizes: of its messages, and of the same compressed.
            packed = frame[16 : 16 + int.from_bytes(frame[8:16], "little")]
            messages = msgspec.msgpack.decode(zstandard.decompress(packed))["messages"]
            targets += [each["look_at"] for each in messages if each["type"] == "SetCameraLookAtMessage"]
            is_placed |= any(each["type"] == "SetCameraPositionMessage" for each in messages)
    return targets[-1]


def test_a_tab_that_reports_its_camera_while_it_is_placed_still_looks_at_the_world():
    with viewer() as url:
        # It is a race, which about one tab in seven would lose.
        assert [first_target(url) for _ in range(50)] == [[0, 0, 0]] * 50
