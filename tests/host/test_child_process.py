"""No program that a mind or a check has started outlives the run."""

import signal
import sys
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
PARENT = """
from hil.host.child_process import ChildProcess

child = ChildProcess("child", environment={"PYTHONPATH": "."})
print(child.pid, child.connection.recv(), flush=True)
print(child.exited.result())
"""
CHILD = """
import signal, subprocess, sys
from hil.host.child_process import connect_to_parent

parent = connect_to_parent()
detached = subprocess.check_output("sleep 100 >/dev/null & echo $!", shell=True)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
parent.connection.send(int(detached))
signal.sigwait([signal.SIGTERM])
sys.exit(3)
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


def test_a_child_that_exits_ends_its_programs_without_its_parents_help(write):
    """A parent that is being killed has closed its pipes before its children get a new parent. Here it is suspended."""
    write("child.py", CHILD)
    with background(sys.executable, "-c", PARENT) as parent:
        child, program = (psutil.Process(int(pid)) for pid in parent.stdout.readline().split())
        parent.send_signal(signal.SIGSTOP)
        wait_for(lambda: psutil.Process(parent.pid).status() == psutil.STATUS_STOPPED)
        assert is_alive(program)
        child.terminate()
        wait_for(lambda: not is_alive(program))
        parent.send_signal(signal.SIGCONT)
        assert parent.stdout.readline() == "exited with status 3\n"
