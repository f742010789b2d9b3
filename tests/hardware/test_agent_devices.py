"""Several devices on one agent."""

import math
import random

import pytest

from hil.config.scenario import load_scenario
from hil.core.beams import points_of
from hil.hardware.agent_devices import AgentDevices
from hil.hardware.device import Device
from hil.hardware.driver import Packet
from hil.hardware.links import Closed, Opened
from hil.hardware.localization.localizer import Localizer
from hil.hardware.localization.placement import compose
from hil.hardware.localization.stamps import DeviceClock
from hil.hardware.readings import Drive, MoveDoor, Pose, Scan, Targets
from hil.hardware.safety.obstacles import Obstacles
from hil.hardware.settings import DeviceSettings
from tests.hardware.bench import settings_of
from tests.support import LOBBY

PLAIN = DeviceSettings(driver="any")
ROBOT = {"state_topic": "s", "command_topic": "c"}


def agent_with(name, *settings):
    scenario, sent = load_scenario(LOBBY), []
    devices = [Device(each, sent.append) for each in settings]
    agent = AgentDevices(scenario.entry_of(scenario.select(name).start), devices, Obstacles(scenario))
    agent.sent = sent
    for device in agent.devices:
        device.handle(Opened(), 0)
    return agent


def feed(agent, device, now, data, topic="s"):
    list(agent.receive(agent.devices[device], Packet(data, topic), now, [], 0))


def source(**keys):
    """A device whose readings the test makes up."""
    return Device(settings_of("mqtt-robot", **ROBOT, **keys), None)


def test_odometry_starts_at_the_scenarios_pose():
    localizer = Localizer((2, 6, math.pi / 2))
    for x in (7, 8):
        localizer.update(Pose(x, 0, 0, frame="odometry"), PLAIN, x)
    assert localizer.pose == pytest.approx((2, 7, math.pi / 2))


def test_odometry_from_a_second_device_moves_nothing_and_is_a_problem():
    localizer = Localizer((2, 6, 0))
    localizer.update(Pose(0, 0, 0, frame="odometry"), PLAIN, 0)
    assert localizer.hazard is None
    localizer.update(Pose(50, 0, 0, frame="odometry"), DeviceSettings(driver="other"), 0)
    assert (localizer.pose, localizer.hazard) == ((2, 6, 0), "two of its devices report odometry, and only one may")


def test_a_mount_and_a_frame_line_a_device_up_with_the_map():
    localizer = Localizer((0, 0, 0))
    localizer.update(Pose(1, 0, 0), DeviceSettings(driver="any", frame=(10, 5, math.pi / 2), mount=(0.3, 0, 0)), 0)
    assert localizer.pose == pytest.approx((10, 5.7, math.pi / 2))


def test_a_tag_without_heading_corrects_the_drift_and_the_heading_of_odometry():
    """It was put down 0.3 m and 0.15 rad off, its odometry is 5% long and veers, and the tag has 5 cm of noise."""
    draw, tag = random.Random(1), DeviceSettings(driver="any", mount=(-0.2, 0.1, 0), accuracy=0.05)
    localizer, true, counted = Localizer((2, 6, 0)), (2.3, 6, 0.15), (0, 0, 0)
    for step in range(900):
        true, counted = compose(true, (0.015, 0, 0.002)), compose(counted, (0.01575, 0, 0.0017))
        localizer.update(Pose(*counted, frame="odometry"), PLAIN, step / 30)
        if step % 3 == 0:
            x, y, _ = compose(true, tag.mount)
            localizer.update(Pose(draw.gauss(x, 0.05), draw.gauss(y, 0.05)), tag, step / 30)
        assert localizer.hazard is None
    assert localizer.pose == pytest.approx(true, abs=0.08)
    assert math.dist(localizer.dead_reckoned[:2], true[:2]) > 0.5


def test_a_pose_that_is_repeated_with_its_old_stamp_goes_stale():
    agent = agent_with("rover", settings_of("mqtt-robot", **ROBOT))
    for step in range(20):
        feed(agent, 0, step / 10, b'{"x": 2, "y": 6, "heading": 0, "t": 7}')
    assert agent.hazard(2) == "it has sent no reading for 1 s"


def test_a_tag_that_freezes_while_the_wheels_turn_is_a_hazard():
    agent, base, tag = agent_with("rover"), source(), source(commanded=False)
    for step in range(40):
        agent.add_reading(Pose(0.05 * step, 0, 0, frame="odometry"), base, step / 10)
        agent.add_reading(Pose(2, 6), tag, step / 10)
    assert agent.hazard(4) == "its odometry and its position fixes disagree"


def test_the_loss_of_one_device_stops_the_other_and_only_a_commanded_one_is_written_to():
    agent = agent_with(
        "rover",
        settings_of("mqtt-robot", **ROBOT),
        settings_of("mqtt-robot", state_topic="t", command_topic="never", commanded=False),
    )
    for device in range(2):
        feed(agent, device, 0, b'{"x": 2, "y": 6, "heading": 0}')
    agent.apply_order("arm", 0)
    agent.submit(Drive(0.1, 0), 0)
    agent.act(0, None, False)
    agent.devices[1].handle(Closed("unplugged"), 0.01)
    agent.act(0.02, None, False)
    assert [(packet.topic, packet.data[:9]) for packet in agent.sent] == [("c", b'{"v": 0.1'), ("c", b'{"v": 0.0')]
    assert agent.devices[0].gate.disarm_reason == "its link failed: unplugged (mqtt-robot)"


def test_a_door_that_stops_part_way_is_not_passable_and_is_reported_as_jammed():
    agent = agent_with("entrance", settings_of("esphome-cover", prefix="d", cover="c", jammed_after=3))
    for topic, data in (("status", b"online"), ("cover/c/position/state", b"12"), ("cover/c/state", b"open")):
        feed(agent, 0, 0, data, f"d/{topic}")
    agent.apply_order("arm", 0)
    notices = []
    for now in range(6):
        agent.submit(MoveDoor(True), now)
        agent.act(now, None, False)
        notices += [(now, text) for _, text in agent.notices(now)]
    assert notices == [(4, "'entrance' is jammed: it is not open 3 s after being told to open")]
    assert agent.report(0, 6)[0].body["open"] == 0.12


def test_a_contact_that_opens_gives_the_leaf_its_time():
    agent, states = agent_with("entrance", settings_of("zigbee2mqtt", prefix="z", contact="d")), []
    feed(agent, 0, 0, b"online", "z/bridge/state")
    for is_shut in (b"true", b"false"):
        feed(agent, 0, 0, b'{"contact": %b}' % is_shut, "z/d")
    for now in (0, 1.4, 1.6):
        states += [message.body["open"] for message in agent.report(0, now)]
    assert states == [0, 0, 1]


@pytest.mark.parametrize(
    ("part", "before", "after"),
    [
        ("contact", {"state": "open", "open": 1, "estimated": True}, [{"state": "unknown", "open": 0}]),
        ("occupancy", {"mode": "default", "name": "occupancy", "on": False, "stamp": 0, "source": "measured"}, []),
    ],
)
def test_what_a_device_said_before_it_was_lost_is_not_repeated_when_it_is_back(part, before, after):
    agent = agent_with("entrance", settings_of("zigbee2mqtt", prefix="z", **{part: "d"}))

    def told(now, topic, data):
        feed(agent, 0, now, data, topic)
        agent.act(now, None, False)
        return [message.body for message in agent.report(0, now + 2)]

    told(0, "z/bridge/state", b"online")
    assert told(10, "z/d", b'{"%b": false}' % part.encode()) == [before]
    assert told(20, "z/bridge/state", b"offline") == told(30, "z/bridge/state", b"online") == after
    assert told(40, "z/d", b'{"%b": false}' % part.encode()) == [before]


def test_a_scan_gets_its_whole_mount_and_its_angles_wrap():
    agent = agent_with("rover")
    agent.add_reading(Scan((0.0, math.pi / 2), (1.0, 2.0)), source(mount=(-0.5, 0.0, math.pi)), 0)
    [message] = agent.report(0, 0)
    assert points_of(message.body) == pytest.approx([-1.5, -0.5 - 2j], abs=1e-3)
    assert message.body["angles"] == sorted(message.body["angles"])


def test_a_stop_is_written_even_if_the_farewell_fails():
    agent = agent_with("rover", settings_of("mqtt-robot", **ROBOT))
    agent.devices[0].driver.closing = lambda now: 1 / 0
    with pytest.raises(ZeroDivisionError):
        agent.devices[0].shut_down(0)
    assert [packet.data[:9] for packet in agent.sent] == [b'{"v": 0.0']


def test_people_keep_their_identity_whatever_slot_the_radar_puts_them_in():
    agent, radar = agent_with("visitors"), source(frame=(5, 0, math.pi / 2))

    def seen(now, *points):
        agent.add_reading(Targets(points), radar, now)
        [frame] = agent.report(0, now)
        return dict(zip(frame.agents.tolist(), frame.motion[:, :2].round(6).tolist(), strict=True)), frame.gone.tolist()

    assert seen(0, (2, 0), (4, 1)) == ({1: [5, 2], 2: [4, 4]}, [])
    assert seen(0.1, (4.1, 1), (2.1, 0)) == ({1: [5, 2.1], 2: [4, 4.1]}, [])
    assert seen(0.4, (4.2, 1))[0].keys() == {1, 2}
    assert seen(0.7, (4.3, 1), (1, -3)) == ({2: [4, 4.3], 3: [8, 1]}, [1])


@pytest.mark.parametrize(
    "device_time",
    [lambda t: t + 5 * 3600, lambda t: t * 1.0005, lambda t: t + 3600 * (t > 20), lambda t: t - 3600 * (t > 20)],
    ids=["hours off", "drifting", "stepping on", "stepping back"],
)
def test_a_devices_clock_does_not_matter(device_time):
    clock, draw, errors = DeviceClock(), random.Random(1), []
    for step in range(400):
        taken_at = step / 10
        errors.append(clock.to_host_time(device_time(taken_at), taken_at + draw.uniform(0.002, 0.04)) - taken_at)
    assert all(-0.006 < error <= 0.04 for error in errors)
    assert sorted(errors)[360] < 0.01
