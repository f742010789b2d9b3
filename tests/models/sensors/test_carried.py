"""What holds for every carried sensor."""

import dataclasses

import pytest

from hil import HilError, InputError
from hil.config.scenario import load_scenario
from hil.core.engine import Engine
from hil.core.orders import Order, Share
from hil.core.time import SECOND
from tests.support import Simulated, room


def carrying(write, *sensors, **keys):
    return write("s.yaml", room({"id": "a", "kind": "robot", "at": [2, 5], "sensors": sensors, **keys}, duration="1s"))


def test_a_mind_reads_in_the_same_step_and_switches_modes(write, mind):
    source = """
    if scan := me.read("front"):
        me.send("saw", [scan["mode"], scan["ranges"]])
        me.switch("front", {"default": "short", "short": "off"}[scan["mode"]])
    """
    modes = {"short": {"range": 3}}
    lidar = {"type": "lidar", "id": "front", "period": "0.25s", "beams": 2, "publish": False, "modes": modes}
    result = Simulated(carrying(write, lidar, mind=mind(source)))
    assert result.said("saw") == [(0, "a", ["default", [2, 8]]), (0.26, "a", ["short", [2, 3]])]
    assert result.said("front") == []


def test_a_real_robot_gets_no_reading_until_its_pose_is_known(write):
    scenario = load_scenario(carrying(write, {"type": "lidar"}))
    scenario = dataclasses.replace(scenario, entries=(dataclasses.replace(scenario.entries[0], real=True),))
    outputs = Engine(scenario, [Share(0, 1)]).run(SECOND)
    assert {message.subject for output in outputs for message in output.messages} == {"command"}


def test_dividing_an_entry_changes_nothing(write, mind, enter, tmp_path):
    enter(tmp_path)
    source = """
    me.move(me.random() - 0.5, me.random() - 0.5)
    me.transmit("c", len(me.read("radio")["messages"]))
    me.switch("jamming", "default" if me.random() < 0.3 else "off")
    """
    channel = {"delivery": 0.8, "latency": {"exponential": "0.2s"}, "bytes_per_second": {"uniform": [2, 12]}}
    sensors = [{"type": name} for name in ("lidar", "detector", "odometry", "position_fix")]
    sensors += [{"type": "radio", "channels": {"c": channel}}]
    sensors += [{"type": "jammer", "strength": 0.2, "jams": ["radio", "lidar", "detector", "position_fix"]}]
    entry = {"id": "a", "kind": "agent", "count": 5, "area": [[1, 1], [9, 9]], "every": 0.2, "sensors": sensors}
    scenario = load_scenario(write("s.yaml", room({**entry, "mind": mind(source)})))
    engines = [Engine(scenario, shares) for shares in ([Share(0, 5)], [Share(3, 5), Share(0, 3)], [Share(0, 5)])]
    engines[2].schedule(Order(1, 2 * SECOND, "resume", 1, 3))
    hashes = []
    for engine in engines:
        subjects = {message.subject for output in engine.run(3 * SECOND) for message in output.messages}
        assert subjects == {"scan", "detections", "odometry", "fix", "radio", "airwaves", "jamming"}
        hashes.append({agent: value for each in engine.populations for agent, value in each.hashes().items()})
    assert hashes[0] == hashes[1] == hashes[2]


@pytest.mark.parametrize(
    ("sensors", "complaint"),
    [
        ([{"type": "lidr"}], "Did you mean 'lidar'"),
        ([{"type": "lidar"}, {"type": "lidar"}], "two sensors have the id 'scan'"),
        ([{"type": "lidar", "id": "command"}], "has a meaning already"),
        ([{"type": "lidar", "period": "5ms"}], "cannot be faster than its agent"),
        ([{"type": "lidar", "beams": 10**6}], "10000"),
        ([{"type": "lidar", "mode": "fart", "modes": {"far": {}}}], "Did you mean 'far'"),
        ([{"type": "lidar", "modes": {"far": {"rang": 1}}}], "Did you mean 'range'"),
        ([{"type": "lidar", "modes": {"off": {}}}], "has the mode 'off' already"),
        ([{"type": "detector", "modes": {"m": {"detects": ["robots"]}}}], "Did you mean 'robot'"),
        ([{"type": "radio", "channels": {"c": {"delivery": 70}}}], "less than or equal to 1"),
        ([{"type": "radio", "channels": {"c": {"latency": {}}}}], "give a number, or one of"),
        ([{"type": "radio", "channels": {"c": {"range": {"unifrom": [1, 2]}}}}], "Did you mean 'uniform'"),
        ([{"type": "radio", "channels": {"c": {"type": "group"}}}], "go together"),
    ],
)
def test_bad_settings_are_refused_with_their_line(write, sensors, complaint):
    with pytest.raises(InputError, match=rf"s.yaml:\d+.*{complaint}"):
        load_scenario(carrying(write, *sensors))


@pytest.mark.parametrize(
    ("source", "complaint"),
    [("me.read('scans')", "Did you mean 'scan'"), ("me.switch('scan', 'of')", "Did you mean 'off'")],
)
def test_a_wrong_name_in_a_mind_is_explained(write, mind, source, complaint):
    with pytest.raises(HilError, match=f"{complaint}.*line 4"):
        Simulated(carrying(write, {"type": "lidar"}, mind=mind(source)))
