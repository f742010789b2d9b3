"""A small building with a real lift. Its doorway runs from [5, 1.8] to [5, 3.2], and its car is to the east of that."""

from tests.support import SCENARIOS, room

FLOORS = {"ground": {"z": 0}, "first": {"z": 3}, "second": {"z": 6}}
LIFT = {
    "id": "lift",
    "kind": "lift",
    "at": [6, 2.5],
    "heading": 3.141592653589793,
    "door_width": 1.4,
    "speed": 2,
    "opens_in": 0.5,
    "hold_timeout": 2,
}
RIDER = {"id": "rider", "kind": "robot", "at": [3.5, 2.5], "radius": 0.3, "max_speed": 0.8}
UPSTAIRS = {"goal": [3.5, 2.5], "goal_floor": "first"}
RMF = {
    "driver": "mqtt-lift",
    "profile": str(SCENARIOS.parent / "devices/mappings/open-rmf-lift.yaml"),
    "params": {"name": "main", "states": "states", "requests": "requests"},
    "floors": {"ground": "L1", "first": "L2", "second": "L3"},
}
BASE = {"driver": "mqtt-robot", "state_topic": "lab/rover/state", "command_topic": "lab/rover/cmd"}
CHECKS = [
    {"reaches": {"agent": "rider", "point": [3.5, 2.5], "floor": "first"}},
    {"lift": {"agent": "lift"}},
    {"no_collision": {"agent": "rider"}},
]
WORLD = {"bounds": [[0, 0], [7.5, 5]], "floors": FLOORS}


def building(*agents, **more):
    return room(LIFT, *agents, world=WORLD, **more)
