"""Agents that stay out of the world until they are asked in."""

from tests.support import Simulated, room

USHER = """
    import hil

    class Usher(hil.Agent):
        def step(self, state, me):
            me.send("enter", {}, to="guests-1" if 1 <= me.t < 3 else "guests" if me.t == 4 else None)
"""


def test_each_enters_once_at_the_first_request_to_it_or_its_entry(write):
    write("usher.py", USHER)
    guests = {"id": "guests", "kind": "pedestrian", "count": 2, "area": [[1, 1], [9, 9]], "enters": "on_request"}
    usher = {"id": "usher", "kind": "service", "mind": "usher:Usher"}
    run = Simulated(write("s.yaml", room(guests | {"stays": "1s"}, usher, duration="6s")))
    assert run.path("guests-1")[[0, -1], 0].tolist() == [1.1, 2.0]
    assert run.path("guests-0")[[0, -1], 0].tolist() == [4.1, 5.0]
