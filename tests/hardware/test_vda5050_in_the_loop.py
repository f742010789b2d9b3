"""Each VDA 5050 driver between its fake and a scenario's robot, in simulated time."""

import math

from hil.core.plugins import load_class
from hil.hardware.driver import Fake
from hil.hardware.drivers import find_driver
from hil.run.files.bench import load_bench
from tests.hardware.loop import Loop
from tests.support import ROOT, room

ROVER = {"id": "rover", "kind": "robot", "at": [2, 2]}


def play(scenario_file, profile):
    """Yields the fake after every step of 20 ms."""
    bench = ROOT / "devices" / profile
    [settings] = load_bench(bench).devices["rover"]
    loop = Loop(scenario_file, bench)
    fake = load_class(find_driver(settings.driver).fake, Fake)(settings, loop.agent.localizer.pose)
    fake.opened(0)
    for _ in loop.steps(fake):
        assert (loop.agent.devices[0].driver.last_error, loop.agent.fault) == ("", None)
        yield fake


def test_the_mind_takes_a_vehicle_round_a_wall_behind_it(write):
    rover = ROVER | {"heading": math.pi, "goal": [6, 2]}
    scenario = write("wall.yaml", room(rover, duration="40s", walls=[[[4, 0], [4, 4]]]))
    for fake in play(scenario, "vda5050.yaml"):
        x, y = fake.body.x, fake.body.y
        assert math.hypot(x - 4, max(y - 4, 0)) > 0.3
        if math.dist((x, y), (6, 2)) < 0.1:
            break
    assert math.dist((x, y), (6, 2)) < 0.1


def test_a_fleet_manager_sends_the_simulated_robot_to_and_fro(write):
    scenario = write("room.yaml", room(ROVER, duration="40s"))
    assert any(fake.orders_finished == 2 for fake in play(scenario, "vda5050-vehicle.yaml"))
