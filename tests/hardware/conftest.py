import pytest

from tests.hardware.loop import Loop
from tests.support import PROGRAMS, room


@pytest.fixture
def loop_of(write, tmp_path):
    """loop_of(devices, *agents, **scenario) runs in simulated time. `devices` is by agent, as in a bench."""
    (tmp_path / "blind.py").symlink_to(PROGRAMS / "blind.py")

    def make(devices, *agents, **scenario):
        return Loop(write("scenario.yaml", room(*agents, **scenario)), write("bench.yaml", {"devices": devices}))

    return make
