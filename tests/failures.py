"""Five runs that go wrong, each with the words that must be in the account of its cause."""

from typing import NamedTuple

import hil
from tests.support import room, write_yaml

ROVER = {"id": "rover", "kind": "robot", "at": [1, 3], "goal": [9, 3]}
DISPATCHER = {"dispatcher": "dispatcher"}
ORDERS = {"orders": [{"time": "1s", "pickup": "desk", "dropoff": "lab"}]}
TWO_ROOMS = [[[5, 0], [5, 2]], [[5, 4], [5, 6]]]


class Case(NamedTuple):
    scenario: dict
    causes: tuple[str, ...]
    agents: tuple[str, ...]
    outlines: tuple[str, ...] = ()
    device: dict | None = None


CASES = {
    "hit from behind": Case(
        room(
            ROVER | {"max_speed": 1.5},
            {"id": "ann", "kind": "pedestrian", "at": [3, 3], "goal": [9.5, 3], "speed": 0.4, "speed_spread": 0},
            duration="6s",
            size=(10, 6),
            faults=[{"loss": {"sender": "ann", "receiver": "rover"}}],
            checks=[{"no_collision": {"agent": "rover"}}],
        ),
        ("the injected fault 'loss'", "rover had no message from ann", "ann had not noticed rover, which was behind"),
        ("rover", "ann"),
    ),
    "forbidden zone": Case(
        room(ROVER, duration="12s", checks=[{"never": {"inside": {"agent": "rover", "region": "stairs"}}}])
        | {"world": {"bounds": [[0, 0], [10, 6]], "zones": {"stairs": [[4, 2], [6, 4]]}}},
        ("rover followed a route that leads into stairs",),
        ("rover",),
        ("stairs", "route of rover"),
    ),
    "late delivery": Case(
        room(
            {"id": "courier", "kind": "robot", "at": [1, 3], "mind": "hil.services:Courier", "params": DISPATCHER},
            {"id": "dispatcher", "kind": "service", "mind": "hil.services:Dispatcher"},
            {"id": "shop", "kind": "service", "mind": "hil.services:Customer", "params": DISPATCHER | ORDERS},
            {"id": "gate", "kind": "door", "between": [[5, 2], [5, 4]], "opens_in": "14s"},
            duration="30s",
            checks=[{"service": {"subject": "delivery", "within": "10s"}}],
        )
        | {"world": {"bounds": [[0, 0], [10, 6]], "walls": TWO_ROOMS, "places": {"desk": [2, 3], "lab": [8, 3]}}},
        ("the request was 'requested' for 0.1 s", "courier spent 6.6 s at its top speed"),
        ("courier", "dispatcher", "shop"),
    ),
    "jammed door": Case(
        room(
            ROVER,
            {"id": "gate", "kind": "door", "between": [[5, 2], [5, 4]], "opens": "on_request"},
            duration="20s",
            size=(10, 6),
            walls=TWO_ROOMS,
            faults=[{"jam": {"agent": "gate", "at": "1s"}}],
            checks=[{"reaches": {"agent": "rover", "point": [9, 3], "within": "19s"}}],
        ),
        ("the injected fault 'jam' struck gate", "rover had been held up by gate", "gate had been jammed since 1.00 s"),
        ("rover", "gate"),
        ("goal [9, 3]", "gate"),
    ),
    "stale device": Case(
        room(
            ROVER,
            duration="6s",
            size=(10, 6),
            faults=[{"dropout": {"agent": "rover", "at": "2s", "lasts": "3s"}}],
            checks=[{"reading_age": {"agent": "rover", "at_most": "1.5s"}}],
        ),
        ("the injected fault 'dropout' struck rover", "rover got no pose from its device for 3.1", "by a stale pose"),
        ("rover",),
        device={"driver": "mqtt-robot", "state_topic": "state", "command_topic": "command"},
    ),
}


def record(name, folder):
    """The result of one case, whose files are in `folder`."""
    case = CASES[name]
    options = {}
    if case.device is not None:
        bench = write_yaml(folder / "bench.yaml", {"devices": {"rover": case.device}})
        options = {"bench": bench, "fake": True, "clock": "lockstep"}
    return hil.Run(write_yaml(folder / "scenario.yaml", case.scenario), record=folder / "run.mcap", **options).wait()
