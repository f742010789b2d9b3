import hil
from tests.support import PROGRAMS, room

CART = {"id": "cart", "kind": "robot", "at": [1, 5], "sensors": [{"type": "lidar", "beams": 4, "period": "200ms"}]}
CLEAR = {"clearance": {"agent": "cart", "at_least": 0.1}}
HALL = room(CART, duration="1s", checks=[CLEAR])
CONTROLLER = {
    "driver": "mqtt-robot",
    "role": "controller",
    "state_topic": "cart/state",
    "command_topic": "cart/cmd",
    "forward": {"scan": "cart/scan"},
    "lockstep": True,
    "period": "100ms",
}


def bench_with(how="well", command=None, **keys):
    """A bench on which tests/programs/controller.py drives the cart."""
    command = command or ["python", str(PROGRAMS / "controller.py"), how]
    return {"programs": {"nav": {"command": command}}, "devices": {"cart": CONTROLLER}, **keys}


def printed(result):
    return [event.detail for event in hil.Recording(result.recording).events() if event.status == "output"]


def kinds(result):
    return [problem.kind for problem in result.problem_details]
