"""What many minds get from `neighbours` and `inbox`, and that their host counts as alive while they work."""

import pytest

from hil import Run
from tests.support import Simulated, room

MINDS = """
import math
import time

import hil

class Comparer(hil.Agent):
    def step(self, state, me):
        for within, kind in [(2.0, None), (0.0, None), (3.5, "agent"), (5.0, "robot"), (-1.0, None)]:
            expected = [each.id for each in me.neighbours() if each.distance <= within and kind in (None, each.kind)]
            me.send("found", [[each.id for each in me.neighbours(within, kind)], expected])

class Writer(hil.Agent):
    hears = ("note",)

    def step(self, state, me):
        me.send("heard", [[each.sender, each.body] for each in me.inbox])
        if me.id == "w-0" and me.t == 0:
            for number, to in enumerate(["w-1", None, "w-2", "w", "w-1", "w-0"]):
                me.send("note", number, to=to)

class Slow(hil.Agent):
    def step(self, state, me):
        me.send("note", "x" * 200_000)
        if me.t > 0:
            time.sleep(0.1)
"""


def test_a_search_among_many_finds_what_a_scan_of_all_does(write):
    write("minds.py", MINDS)
    crowd = {"id": "c", "kind": "agent", "count": 80, "area": [[1, 1], [14, 14]], "mind": "minds:Comparer"}
    rover = {"id": "rover", "kind": "robot", "at": [7, 7]}
    found = Simulated(write("s.yaml", room(crowd, rover, size=(15, 15), duration="100ms"))).said("found")
    assert all(searched == scanned for _, _, (searched, scanned) in found)
    assert sum(len(searched) for _, _, (searched, _) in found) > 1000


def test_a_member_gets_its_own_messages_and_those_to_all_in_order(write):
    write("minds.py", MINDS)
    writers = {"id": "w", "kind": "service", "count": 3, "mind": "minds:Writer"}
    heard = Simulated(write("s.yaml", room(writers, duration="100ms"))).said("heard")
    assert {name: [body for _, body in notes] for t, name, notes in heard if t} == {
        "w-0": [],
        "w-1": [0, 1, 3, 4],
        "w-2": [1, 2, 3],
    }


@pytest.mark.realtime
@pytest.mark.parametrize("broker", ["memory", "managed"])
def test_a_step_that_is_longer_than_the_timeout_is_not_a_lost_host(write, broker):
    write("minds.py", MINDS)
    slow = {"id": "s", "kind": "service", "count": 30, "mind": "minds:Slow"}
    bench = write("bench.yaml", {"timeouts": {"host": 1.5}})
    run = Run(write("s.yaml", room(slow, duration="100ms")), bench=bench, clock="lockstep", broker=broker, record=False)
    assert run.wait().problems == ()
