"""A user's mind that goes wrong while it drives a device. tests/core/test_agent.py has the other mistakes."""

import json
import re
import sys

import pytest

from tests.support import PROGRAMS, SCENARIOS, Spy, background, hil, room

MIND = """\
    import hil

    class Reckless(hil.Agent):
        def step(self, state, me):
            me.drive(0.3 if me.position[0] < 2.1 else {speed}, 0)
"""


@pytest.mark.realtime
@pytest.mark.parametrize(("speed", "cause"), [("1 / 0", "ZeroDivisionError"), ("float('nan')", "NaN")])
def test_it_is_named_with_its_time_and_line_and_its_robot_is_told_to_stop(broker, write, speed, cause):
    write("reckless.py", MIND.format(speed=speed))
    rover = {"id": "rover", "kind": "robot", "at": [2, 6], "mind": "reckless:Reckless"}
    bench = write("b.yaml", (SCENARIOS / "mqtt-robot.bench.yaml").read_text())  # Another test may lock the original.
    options = ["--bench", bench, "--broker", broker.url, "--arm", "--json"]
    with Spy(broker, "lab/rover/cmd") as spy, background(sys.executable, PROGRAMS / "paho_robot.py", broker.port, 2, 6):
        done = hil("run", write("s.yaml", room(rover)), *options)
    assert done.returncode == 3
    assert re.search(
        rf"'rover' failed at [\d.]+ s: .*{cause}.*reckless.py, line 5", json.loads(done.stdout)["problems"][0]
    )
    commands = spy.bodies("lab/rover/cmd")
    assert max(command["v"] for command in commands) > 0.2
    assert (commands[-1]["v"], commands[-1]["w"]) == (0, 0)
