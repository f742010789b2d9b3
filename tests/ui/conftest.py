import socket

import pytest


@pytest.fixture
def dead_broker():
    """The URL of a port that refuses connections. It is held, so that no other test's broker can take it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"mqtt://127.0.0.1:{held.getsockname()[1]}"
