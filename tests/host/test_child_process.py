"""No program that a mind or a check has started outlives the run."""

import signal
from pathlib import Path

import psutil
import pytest

from tests.support import HIL, background, is_alive, room, wait_for

CODE = """
import functools, pathlib, subprocess
import hil

@functools.cache
def start(name):
    pathlib.Path(f"{name}.new").write_text(str(subprocess.Popen(["sleep", "100"]).pid))
    pathlib.Path(f"{name}.new").rename(name)

class Mind(hil.Agent):
    def step(self, state, me):
        start("of-mind")

class Check(hil.Quantity):
    def value(self, scene, agent):
        start("of-check")
        return True
"""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_their_programs_end_with_the_run(write, ending):
    write("mine.py", CODE)
    agent = {"id": "a", "kind": "agent", "at": [1, 1], "mind": "mine:Mind"}
    scenario = write("s.yaml", room(agent, duration="1h", checks=[{"python": {"class": "mine:Check"}}]))
    files = [Path("of-mind"), Path("of-check")]
    with background(*HIL, "run", scenario, "--no-record") as run:
        wait_for(lambda: all(file.exists() for file in files), 120)
        programs = [psutil.Process(int(file.read_text())) for file in files]
        assert all(map(is_alive, programs))
        run.send_signal(ending)
        wait_for(lambda: not any(map(is_alive, programs)))
