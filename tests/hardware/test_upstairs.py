"""Whole runs in which a robot delivers through a door and a lift: against fakes, and against npm's vda-5050-lib."""

import json
import math

import pytest
import yaml

import hil
from tests.config.test_buildings import BOTH_LEVELS, with_lift
from tests.hardware.robots import JSON_ROBOT
from tests.hardware.test_riding import CHECKS, LIFT, START, building, rover
from tests.hardware.test_vda5050_maps import MAPS, on_the_loft
from tests.hardware.test_vda5050_peers import ROOT, peer
from tests.support import SCENARIOS, Spy

UPSTAIRS = SCENARIOS / "upstairs.yaml"
VEHICLE_BENCH = SCENARIOS / "upstairs-vda5050.bench.yaml"


def lockstep(scenario, bench, **options):
    return hil.Run(scenario, bench=bench, fake=True, clock="lockstep", **options).wait()


def assert_delivered(result):
    assert result.verdict == "pass", (result.problems, result.checks)
    assert [check.name for check in result.checks] == [
        "service",
        "reaches:courier",
        "lift:lift",
        "no_collision:courier",
    ]
    path = hil.Recording(result.recording).trajectory("courier")
    assert (path.source, path.position[0, 2], path.position[-1, 2]) == ("measured", 0, 3)
    again = hil.rerun(result.recording)
    assert (again.difference, again.departure, again.verdict) == (None, None, "pass")
    return path


@pytest.mark.parametrize("bench", [SCENARIOS / "upstairs.bench.yaml", VEHICLE_BENCH], ids=lambda path: path.stem)
def test_a_fake_delivers_and_is_resumed_in_the_moving_car(bench):
    result = lockstep(UPSTAIRS, bench)
    path = assert_delivered(result)
    in_the_car = round(float(path.t[path.position[:, 2] > 1][0]), 1)
    assert hil.resume(result.recording, in_the_car).wait().digest == result.digest


def test_a_fake_vehicle_delivers_by_a_fake_of_a_real_lift(write):
    bench = yaml.safe_load(VEHICLE_BENCH.read_text())
    lift = yaml.safe_load((SCENARIOS / "lift.bench.yaml").read_text())["devices"]["lift"]
    lift |= {"profile": str(SCENARIOS / lift["profile"]), "floors": {"ground": "L1", "first": "L2"}}
    bench["devices"]["lift"] = lift
    assert_delivered(lockstep(UPSTAIRS, write("b.yaml", bench)))


def test_a_fake_crosses_the_sill_between_the_floor_of_a_map_and_the_car(write):
    write("b.building.yaml", with_lift(level_doors=BOTH_LEVELS))
    scenario = {
        "duration": "40s",
        "end_early": True,
        "world": {"map": "b.building.yaml"},
        "agents": [rover(9, 3, goal=[9, 3], goal_floor="L2", period="50ms")],
        "checks": [{"reaches": {"agent": "rover", "point": [9, 3], "floor": "L2"}}],
    }
    result = lockstep(write("s.yaml", scenario), write("b.yaml", {"devices": {"rover": JSON_ROBOT}}), record=False)
    assert result.verdict == "pass", (result.problems, result.checks)


@pytest.mark.realtime
def test_an_independent_vehicle_delivers(broker, write):
    bench = yaml.safe_load(VEHICLE_BENCH.read_text()) | {"broker": broker.url}
    courier = bench["devices"]["courier"]
    courier["spelling"] = ["instantActions"]
    courier["maps"]["ground"]["id"] = "local"  # It always starts at the origin of this map.
    with Spy(broker, ROOT + "state") as spy, peer("vehicle.js", broker):
        result = hil.Run(UPSTAIRS, bench=write("b.yaml", bench), arm=True).wait()
    assert_delivered(result)
    positions = [state["agvPosition"] for state in spy.bodies(ROOT + "state")]
    assert list(dict.fromkeys(position["mapId"] for position in positions)) == ["local", "offices"]
    assert min(math.dist((each["x"], each["y"]), (2.5, 6)) for each in positions if each["mapId"] == "offices") < 0.2


@pytest.mark.realtime
def test_an_independent_fleet_manager_sends_the_simulated_robot_to_another_map(broker, write):
    vehicle = {"driver": "vda5050-vehicle", "manufacturer": "lab", "serial_number": "a1", "maps": MAPS}
    bench = write("b.yaml", {"broker": broker.url, "devices": {"rover": vehicle}})
    scenario = building(checks=CHECKS[:3], duration="40s", end_early=True)
    scenario["agents"] = [rover(*START, max_speed=1.2, period="40ms"), LIFT | {"speed": 4}]
    with peer("other_floor.js", broker, "loft", *on_the_loft(6, 1)) as manager:
        result = hil.Run(write("s.yaml", scenario), bench=bench, record=False).wait()
        assert result.verdict == "pass", (result.problems, result.checks)
        outcome = json.loads(manager.communicate(timeout=10)[0])
    assert outcome == {"error": None, "last": "there", "maps": ["hall", "loft"]}
