"""The bodies of robots."""

import dataclasses
import math

import numpy as np
import pytest

from hil.config.scenario import load_scenario
from hil.core.engine import Engine
from hil.core.errors import InputError, StepError
from hil.core.geometry.spatial_index import clearances_at
from hil.core.geometry.terrain import Terrain
from hil.core.messages import COLUMNS, Frame, Source
from hil.core.orders import Share
from hil.core.time import to_ns
from tests.models.test_world import MAZE, assert_all_pass, judged
from tests.support import Simulated, room

BODIES = ["differential", "omnidirectional", "car", "drone"]
BUS = {"body": "car", "radius": 1.5, "height": 3, "wheelbase": 5, "max_speed": 8, "margin": 0.5, "period": "100ms"}
T, X, Y, Z, HEADING, VX, VY, VZ, TURN = range(9)


def robot(body, **keys):
    return {"id": "r", "kind": "robot", "body": body, **({"z": 1} if body == "drone" else {}), **keys}


@pytest.fixture
def obeying(write, request):
    """Runs a robot whose mind does this at every step."""

    def run(order, body, **keys):
        module = f"mind_{abs(hash((request.node.name, order)))}"
        write(f"{module}.py", f"import hil\nclass Mind(hil.Agent):\n    def step(self, state, me): {order}")
        agent = robot(body, at=[5, 5], mind=f"{module}:Mind", **keys)
        return Simulated(write("s.yaml", room(agent, duration="5s"))).path("r")

    return run


@pytest.mark.parametrize("body", BODIES)
def test_each_body_gets_through_a_maze_within_its_limits(write, body):
    agent = robot(body, at=[1, 1], goal=[9, 9], max_speed=0.8, max_acceleration=0.5)
    result = Simulated(write("s.yaml", room(agent, walls=MAZE, duration="55s", checks=judged("r", [9, 9], 0.03))))
    assert_all_pass(result)
    path = result.path("r")
    speeds = np.hypot(path[:, VX], path[:, VY])
    assert (speeds.max(), speeds[-1]) == pytest.approx((0.8, 0))
    assert np.abs(np.diff(speeds)).max() <= 0.5 * 0.02 + 1e-12
    assert np.abs(path[:, TURN]).max() <= 1.5


@pytest.mark.parametrize("body", BODIES)
def test_the_published_plan_foretells_the_path(write, body):
    result = Simulated(write("s.yaml", room(robot(body, at=[1, 1], goal=[9, 9]), duration="7s")))
    [[ahead, *place]] = result.items[250].plans[:, -1]
    assert place == pytest.approx(result.path("r")[250 + round(ahead / 0.02), X : Z + 1], abs=0.02)


@pytest.mark.parametrize("goal", [[80, 55], [25, 5], [33, 9]], ids=["round a block", "behind", "beside"])
def test_a_bus_keeps_to_the_road_and_to_its_turning_circle(write, goal):
    block = [[[12, 12], [74, 12]], [[74, 12], [74, 48]], [[74, 48], [12, 48]], [[12, 48], [12, 12]]]
    bus = {"id": "bus", "kind": "robot", "at": [32, 5], "goal": goal, **BUS}
    data = room(bus, size=(86, 60), walls=block, duration="70s", checks=judged("bus", goal, 0.1))
    result = Simulated(write("s.yaml", data))
    assert_all_pass(result)
    path = result.path("bus")
    speeds = np.hypot(path[:, VX], path[:, VY])
    assert (np.abs(path[:, TURN]) <= speeds * math.tan(0.6) / 5 + 1e-9).all()
    assert speeds[-1] == 0


@pytest.mark.parametrize("body", BODIES)
def test_drive_gives_an_arc(obeying, body):
    assert obeying("me.drive(0.4, 0.2)", body)[-1, TURN] == pytest.approx(0.2)
    assert obeying("me.drive(9, 0)", body)[-1, [Y, VX]] == pytest.approx([5, 0.5])


def test_a_car_cannot_turn_on_the_spot(obeying):
    assert not obeying("me.drive(0, 1)", "car")[:, HEADING].any()


@pytest.mark.parametrize(("body", "velocity"), [("omnidirectional", [0, 0.5, 0]), ("drone", [0, 0.3, 0.4])])
def test_move_goes_sideways_within_the_limits(obeying, body, velocity):
    path = obeying("me.move(0, 3, 4)", body)
    assert path[-1, HEADING : VZ + 1] == pytest.approx([0, *velocity])
    assert np.linalg.norm(np.diff(path[:, VX : VZ + 1], axis=0), axis=1).max() == pytest.approx(1.0 * 0.02)


def test_a_drone_lands_on_the_ground_and_goes_no_lower(obeying):
    heights = obeying("me.move(0, 0, -1)", "drone")[:, Z]
    assert (heights[0], heights.min(), heights[-1]) == (1, 0, 0)


@pytest.mark.parametrize("body", ["differential", "car"])
def test_wheels_refuse_move(obeying, body):
    with pytest.raises(StepError, match=f"'r' failed at 0 s: a {body} body has no move"):
        obeying("me.move(1, 0)", body)


def test_a_drone_flies_over_walls_that_are_lower(write):
    drone = robot("drone", at=[1, 1], goal=[9, 1], z=3)
    result = Simulated(write("s.yaml", room(drone, walls=[[[5, 0], [5, 10]]], duration="20s")))
    assert result.path("r")[-1, X : Z + 1] == pytest.approx([9, 1, 3], abs=0.06)


def test_a_key_of_another_body_is_refused(write):
    with pytest.raises(InputError, match="`wheelbase` is for a car"):
        load_scenario(write("s.yaml", room(robot("drone", at=[1, 1], wheelbase=2))))


@pytest.mark.parametrize("body", ["differential", "omnidirectional", "car"])
def test_a_device_whose_pose_is_300_ms_old_is_steered_through_a_maze(write, body):
    scenario = load_scenario(write("s.yaml", room(robot(body, at=[1, 1], goal=[9, 9], period="50ms"), walls=MAZE)))
    real = dataclasses.replace(scenario.entries[0], real=True)
    engine = Engine(dataclasses.replace(scenario, entries=(real,)), [Share(0, 1)])
    poses = [np.pad([[1.0, 1.0]], [(0, 0), (0, COLUMNS - 2)])]
    for tick, output in enumerate(engine.run(to_ns(70))):
        [command], pose = [message.body for message in output.messages], poses[-1].copy()
        pose[0, :4] += 0.05 * np.array([*(command["v"] * f(pose[0, 3]) for f in (np.cos, np.sin)), 0, command["w"]])
        poses.append(pose)
        if (old := tick - 5) >= 0:
            engine.deliver(
                Frame(0, 0, old * real.period_ns, to_ns(1), np.arange(1), poses[old], source=Source.MEASURED)
            )
    places = np.vstack(poses)[:, :2].copy()
    assert places[-1] == pytest.approx([9, 9], abs=0.2)
    assert command["route"][-1] == [9, 9]
    assert clearances_at(Terrain(scenario.world).walls(1.0), places, 0.0, 0.6).min() > 0.25
