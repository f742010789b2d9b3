"""Each VDA 5050 driver between its fake and a scenario's robot, in simulated time."""

import math

from hil.core.engine import Engine
from hil.core.messages import COMMAND, Frame
from hil.core.orders import Share
from hil.core.plugins import load_class
from hil.hardware.device import Device
from hil.hardware.driver import Fake
from hil.hardware.links import Opened
from hil.hardware.readings import parse_command
from hil.hardware.rig import Rig
from hil.run.files.bench import load_bench
from hil.run.files.scenario import load_scenario
from tests.support import ROOT, room

ROVER = {"id": "rover", "kind": "robot", "at": [2, 2]}


def play(scenario_file, profile):
    """Yields the fake after every step of 20 ms."""
    bench = load_bench(ROOT / "devices" / profile)
    scenario, [settings], wire = bench.attach(load_scenario(scenario_file)), bench.devices["rover"], []
    engine = Engine(scenario, [Share(entry.first, entry.agents.stop) for entry in scenario.entries])
    rig = Rig(scenario.world, scenario.entries[0], settings.stale_after)
    rig.devices.append(device := Device(settings, 0.25, wire.append))
    fake = load_class(device.driver.fake, Fake)(settings, rig.localizer.pose)
    device.handle(Opened(), 0)
    fake.opened(0)
    for t_ns in range(0, scenario.duration_ns, 20_000_000):
        now = t_ns / 1e9
        fake.tick(now)
        wire += fake.take_output()
        packets, wire[:] = list(wire), []
        for packet in packets:
            if packet.topic in fake.topics():
                fake.received(packet, now)
            for reading, _ in device.handle(packet, now) if packet.topic in device.driver.topics() else ():
                rig.take(reading, now, settings)
        for item in rig.report(t_ns, now):
            engine.deliver(item)
        if t_ns == 0:
            rig.obey("arm", now)
        for output in engine.run(t_ns):
            for item in (*output.frames, *output.messages):
                if isinstance(item, Frame):
                    if item.entry == 0 and len(item.agents):
                        rig.inform(item.motion[0].tolist(), now)
                elif item.subject == COMMAND:
                    rig.offer(parse_command(item.json), now)
        rig.act(now, None, False)
        assert (device.driver.last_error, device.gate.fault) == ("", None)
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
