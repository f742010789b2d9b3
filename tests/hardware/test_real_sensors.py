"""A mind reads a real sensor as it reads a simulated one, and with both it gets the nearer of the two."""

import base64
import json
import math

import numpy as np
import pytest

import hil
from hil.core.beams import points_of
from hil.core.messages import Source
from hil.driver import Packet
from tests.hardware.robots import JSON_ROBOT, Body, JsonRobot, Peer, rover
from tests.lockstep.support import CONTROLLER, bench_with, printed
from tests.support import room

LIDAR = {"driver": "rplidar", "port": "/dev/null"}  # Its fake is in the middle of a room of 4 m by 4 m.
PERSON = {"id": "person", "kind": "pedestrian", "at": [6.2, 5], "radius": 0.2, "perceives": []}
LUNA = {"driver": "tf-luna", "port": "/dev/null"}  # Its fake faces a wall 2.5 m away.
READER = """
import hil
class Reader(hil.Agent):
    sensor: str
    def step(self, state, me):
        if reading := me.read(self.sensor):
            me.log("read", types={key: type(value).__name__ for key, value in reading.items()}, **reading)
"""


def sent_to_the_program(result):
    records = (item.body for item in hil.Recording(result.recording).items("log/raw"))
    return [json.loads(base64.b64decode(record["base64"])) for record in records if record["topic"] == "cart/scan"]


@pytest.fixture
def read(write):
    """What a mind has read. Without devices, the run is in software."""
    write("reader.py", READER)

    def run(subject, sensors, *devices, others=(), duration="1s", **keys):
        agent = rover(5, 5, mind="reader:Reader", params={"sensor": subject}, sensors=sensors)
        scenario = write("s.yaml", room(agent, *others, duration=duration, **keys))
        bench = devices and write("b.yaml", {"devices": {"rover": list(devices) if devices[1:] else devices[0]}})
        run.result = hil.Run(scenario, bench=bench or None, fake=bool(devices), clock="lockstep").wait()
        return [decision.details for decision in hil.Recording(run.result.recording).decisions(stage="read")]

    return run


@pytest.mark.parametrize(
    ("subject", "twin", "device"),
    [
        ("scan", "lidar", LIDAR),
        ("range", "range_finder", {"driver": "tf-luna", "port": "/dev/null"}),
        ("targets", "presence_radar", {"driver": "ld2450", "port": "/dev/null", "role": "sensor"}),
        ("switch", "contact", {"driver": "create2", "port": "/dev/null", "misbehave": {"bumped": 0.5}}),
    ],
)
def test_real_and_simulated_readings_have_one_format(read, subject, twin, device):
    simulated = read(subject, [{"type": twin}], others=[PERSON])[-1]
    real = read(subject, [], device, duration="1.5s")[-1]
    merged = read(subject, [{"type": twin}], device, others=[PERSON], duration="1.5s")[-1]
    real["types"].pop("angles", None)
    assert simulated["types"] == real["types"] == merged["types"]
    assert [each["source"] for each in (simulated, real, merged)] == ["simulated", "measured", "merged"]
    assert 0.4 < real["stamp"] <= 1.5


@pytest.mark.parametrize("beams", [90, 360, 1440])
def test_the_real_room_has_simulated_people_in_it(read, beams):
    """The two lidars are at different places on the body."""
    twin = {"type": "lidar", "beams": beams, "mount": [-0.1, 0.05, 0.3]}
    scan = read("scan", [twin], LIDAR | {"mount": [0.2, 0, 0]}, others=[PERSON])[-1]
    points = points_of(scan)
    is_person = np.abs(np.abs(points - 1.2) - 0.2) < 0.002
    to_the_walls = 2 - np.maximum(np.abs(points.real - 0.2), np.abs(points.imag))
    assert len(points) == beams
    assert is_person.sum() == pytest.approx(beams * math.asin(0.2 / 1.3) / math.pi, abs=1)
    assert np.abs(to_the_walls[~is_person]).max() < 0.02 + 1.5 * math.tau / min(beams, 360)


@pytest.mark.parametrize(("x", "distance"), [(6.2, 1.0), (9, 2.5)])
def test_the_nearer_of_two_ranges_counts(read, x, distance):
    device = {"driver": "tf-luna", "port": "/dev/null", "sensor_id": "front"}
    reading = read("front", [{"type": "range_finder", "id": "front"}], device, others=[PERSON | {"at": [x, 5]}])[-1]
    assert reading["distance"] == distance


@pytest.mark.parametrize("sensors", [[], [{"type": "lidar"}]], ids=["alone", "with a twin"])
@pytest.mark.parametrize("order", [1, -1])
def test_two_lidars_give_one_scan(read, sensors, order):
    lidars = [LIDAR | {"mount": [0.5, 0, 0]}, LIDAR | {"port": "/dev/zero", "mount": [-0.5, 0, 0]}][::order]
    points = points_of(read("scan", sensors, *lidars)[-1])
    assert points.real.min() < 0 < points.real.max()
    assert np.abs(np.abs(points[np.abs(points.imag) < 1].real) - 1.5).max() < 0.03


def test_a_range_finder_does_not_hide_a_nearer_one(write):
    cart = {"id": "cart", "kind": "robot", "at": [5, 5], "mind": "reader:Reader", "params": {"sensor": "range"}}
    write("reader.py", READER)
    swinging = {"driver": "serial-lines", "port": "/dev/zero", "format": "csv", "read": {"distance": "1"}}
    devices = [CONTROLLER | {"forward": {"range": "cart/scan"}}, swinging | {"mount": [0, 0, 3]}, LUNA]
    bench = write("b.yaml", bench_with() | {"devices": {"cart": devices}})
    result = hil.Run(write("s.yaml", room(cart, duration="7s")), bench=bench, fake=True, clock="lockstep").wait()
    forwarded = sent_to_the_program(result)[2:]
    assert {each["angle"] for each in forwarded} == {0, 3}
    assert (min(each["distance"] for each in forwarded), max(each["distance"] for each in forwarded)) == pytest.approx(
        (1, 2.5), abs=0.01
    )
    readings = hil.Recording(result.recording).decisions(stage="read")
    assert min(each.details["distance"] for each in readings) < 1.01


@pytest.mark.parametrize(
    ("twin", "keys", "message"),
    [
        ("range_finder", {"mount": [0, 0, 3.14]}, "not the same `mount`"),
        ("lidar", {"sensor_id": "scan"}, "cannot be merged"),
    ],
)
def test_sensors_with_one_id_that_cannot_be_merged_are_refused(read, twin, keys, message):
    with pytest.raises(hil.InputError, match=message):
        read("range", [{"type": twin}], LUNA | keys)


@pytest.mark.parametrize("named", [{}, {"sensor": "scan"}], ids=["of the agent", "of the sensor"])
def test_a_bias_shifts_both_halves_once(read, named):
    faults = [{"bias": {"agent": "rover", "distance": 0.5, **named}}]
    ranges = read("scan", [{"type": "lidar"}], LIDAR, others=[PERSON], faults=faults)[-1]["ranges"]
    assert (ranges[180], ranges[0]) == pytest.approx((1.5, 2.5), abs=0.01)


def test_a_real_bumper_can_be_read_at_every_step(read):
    states = [
        each["on"]
        for each in read("switch", [], {"driver": "create2", "port": "/dev/null", "misbehave": {"bumped": 0.5}})
    ]
    assert (len(states) >= 49, states[0], states[-1], sorted(states)) == (True, False, True, states)


def test_without_its_real_half_a_merged_scan_falls_silent(read):
    faults = [{"unplug": {"agent": "rover", "at": "1s", "lasts": "2s"}}]
    stamps = np.array(
        [each["stamp"] for each in read("scan", [{"type": "lidar"}], LIDAR, duration="5s", faults=faults)]
    )
    assert not ((stamps > 2) & (stamps < 3)).any()
    assert stamps.max() > 4.9
    again = hil.rerun(read.result.recording)
    assert (again.digest, again.difference) == (read.result.digest, None)


def test_resumed_in_software_a_robot_goes_by_its_simulated_lidar_alone(write):
    agent = rover(goal=[6, 5], sensors=[{"type": "lidar", "period": "100ms"}], plans_from=["scan"])
    scenario = write("s.yaml", room(agent, duration="14s", checks=[{"reaches": {"agent": "rover", "point": [6, 5]}}]))
    bench = write("b.yaml", {"devices": {"rover": [JSON_ROBOT, LIDAR]}})
    with hil.Run(scenario, bench=bench, fake=True, clock="lockstep", paused=True) as run:
        run.advance(1.5)
    changed = {"agents.rover.dynamics": {"delay": 0.05}}
    resumed = hil.resume(run.wait().recording, at=1, set=changed).wait()
    assert resumed.verdict == "pass"
    assert {each.body["source"] for each in hil.Recording(resumed.recording).messages("scan", start=1)} == {"simulated"}


@pytest.mark.parametrize(("sensors", "source", "nearest"), [([], "measured", 2), ([{"type": "lidar"}], "merged", 1)])
def test_a_program_is_forwarded_the_real_or_the_merged_scan(write, sensors, source, nearest):
    cart = {"id": "cart", "kind": "robot", "at": [5, 5], "sensors": sensors}
    scenario = write("s.yaml", room(cart, PERSON, duration="500ms"))
    bench = write("b.yaml", bench_with("echo") | {"devices": {"cart": [CONTROLLER, LIDAR]}})
    result = hil.Run(scenario, bench=bench, fake=True, clock="lockstep").wait()
    assert any("ranges" in line for line in printed(result))
    last = sent_to_the_program(result)[-1]
    assert (last["source"], min(last["ranges"])) == (source, pytest.approx(nearest, abs=0.2))


class RangeFinder(Peer):
    """It looks ahead, at a box that is on no map: a disc of 0.15 m at (4, 5)."""

    def report(self, now):
        x, y, heading = self.body.x, self.body.y, self.body.heading
        box = (4 - x + 1j * (5 - y)) * np.exp(-1j * heading)
        distance = box.real - math.sqrt(0.15**2 - box.imag**2) if box.real > 0 and abs(box.imag) < 0.15 else 7.0
        return Packet(b"%.3f\n" % distance)


def test_the_built_in_robot_heeds_a_real_range_sensor(loop_of):
    sensor = {"driver": "serial-lines", "port": "range", "format": "csv", "read": {"distance": "1"}}
    checks = [{"reaches": {"agent": "rover", "point": [7, 5]}}]
    loop = loop_of({"rover": [JSON_ROBOT, sensor]}, rover(goal=[7, 5]), duration="25s", checks=checks)
    body = Body(1, 5)
    assert loop.run(JsonRobot(body), RangeFinder(body, intervals=(0.02, 0.02))).verdict == "pass"
    assert min(math.dist(row[1:3], (4, 5)) for row in body.path) > 0.15 + 0.25


@pytest.mark.parametrize("interval", [0.05, 0.6])
def test_between_rare_readings_a_robot_knows_its_pose_from_its_commands(loop_of, write, interval):
    write(
        "weaver.py", "import hil, math\nclass W(hil.Agent):\n  def step(self, s, me): me.drive(0.4, math.sin(2 * me.t))"
    )
    loop = loop_of({"rover": JSON_ROBOT}, rover(mind="weaver:W"), duration="12s")
    body = Body(1, 5)
    loop.run(JsonRobot(body, intervals=(interval, interval)))
    estimates = [item for item in loop.items if getattr(item, "source", None) == Source.EXTRAPOLATED]
    errors = [each.motion[0, 3] - body.pose_at(each.stamp_ns / 1e9)[2] for each in estimates[150:]]
    assert np.abs(errors).max() < 0.06  # From the readings alone it is 0.6 rad at the longer interval.
