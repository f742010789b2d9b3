"""Several devices on one agent."""

import math
import random

import pytest

from hil.hardware.device import Device
from hil.hardware.driver import DeviceSettings, Packet
from hil.hardware.links import Closed, Opened
from hil.hardware.localizer import Localizer, compose
from hil.hardware.readings import DoorPosition, Drive, MoveDoor, Pose, Targets
from hil.hardware.rig import Rig
from hil.hardware.stamps import DeviceClock
from hil.run.files.scenario import load_scenario
from tests.hardware.bench import settings_of
from tests.support import LOBBY

PLAIN = DeviceSettings(driver="any")
ROBOT = {"state_topic": "s", "command_topic": "c"}


def rig_of(name, *devices):
    scenario = load_scenario(LOBBY)
    rig = Rig(scenario.world, scenario.entry_of(scenario.select(name).start), 1.0)
    rig.sent = []
    rig.devices += [Device(settings, 0.25, rig.sent.append) for settings in devices]
    for device in rig.devices:
        device.handle(Opened(), 0)
    return rig


def feed(rig, device, now, data, topic="s"):
    for reading, taken_at in rig.devices[device].handle(Packet(data, topic), now):
        rig.take(reading, taken_at, rig.devices[device].settings)


def test_odometry_starts_at_the_scenarios_pose():
    localizer = Localizer((2, 6, math.pi / 2))
    for x in (7, 8):
        localizer.update(Pose(x, 0, 0, frame="odometry"), PLAIN)
    assert localizer.pose == pytest.approx((2, 7, math.pi / 2))


def test_odometry_from_a_second_device_moves_nothing_and_is_a_problem():
    localizer = Localizer((2, 6, 0))
    localizer.update(Pose(0, 0, 0, frame="odometry"), PLAIN)
    assert localizer.problem is None
    localizer.update(Pose(50, 0, 0, frame="odometry"), DeviceSettings(driver="other"))
    assert (localizer.pose, localizer.problem) == ((2, 6, 0), "two of its devices report odometry, and only one may")


def test_a_mount_and_a_frame_line_a_device_up_with_the_map():
    localizer = Localizer((0, 0, 0))
    localizer.update(Pose(1, 0, 0), DeviceSettings(driver="any", frame=(10, 5, math.pi / 2), mount=(0.3, 0, 0)))
    assert localizer.pose == pytest.approx((10, 5.7, math.pi / 2))


def test_a_tag_without_heading_corrects_the_drift_and_the_heading_of_odometry():
    """It was put down 0.3 m and 0.15 rad off, its odometry is 5% long and veers, and the tag has 5 cm of noise."""
    draw, tag = random.Random(1), DeviceSettings(driver="any", mount=(-0.2, 0.1, 0), accuracy=0.05)
    localizer, true, counted = Localizer((2, 6, 0)), (2.3, 6, 0.15), (0, 0, 0)
    for step in range(900):
        true, counted = compose(true, (0.015, 0, 0.002)), compose(counted, (0.01575, 0, 0.0017))
        localizer.update(Pose(*counted, frame="odometry"), PLAIN)
        if step % 3 == 0:
            x, y, _ = compose(true, tag.mount)
            localizer.update(Pose(draw.gauss(x, 0.05), draw.gauss(y, 0.05)), tag)
        assert not localizer.is_lost
    assert localizer.pose == pytest.approx(true, abs=0.08)
    assert math.dist(localizer.dead_reckoned[:2], true[:2]) > 0.5


def test_a_pose_that_is_repeated_with_its_old_stamp_goes_stale():
    rig = rig_of("rover", settings_of("mqtt-robot", **ROBOT))
    for step in range(20):
        feed(rig, 0, step / 10, b'{"x": 2, "y": 6, "heading": 0, "t": 7}')
    assert rig.hazard(2) == "it has sent no reading for 1 s"


def test_a_tag_that_freezes_while_the_wheels_turn_is_a_hazard():
    rig = rig_of("rover")
    for step in range(40):
        rig.take(Pose(0.05 * step, 0, 0, frame="odometry"), step / 10, PLAIN)
        rig.take(Pose(2, 6), step / 10, PLAIN)
    assert rig.hazard(4) == "its odometry and its position fixes disagree"


def test_the_loss_of_one_device_stops_the_other_and_only_a_commanded_one_is_written_to():
    rig = rig_of(
        "rover",
        settings_of("mqtt-robot", **ROBOT),
        settings_of("mqtt-robot", state_topic="t", command_topic="never", commanded=False),
    )
    for device in range(2):
        feed(rig, device, 0, b'{"x": 2, "y": 6, "heading": 0}')
    rig.obey("arm", 0)
    rig.offer(Drive(0.1, 0), 0)
    rig.act(0, None, False)
    rig.devices[1].handle(Closed("unplugged"), 0.01)
    rig.act(0.02, None, False)
    assert [(packet.topic, packet.data[:9]) for packet in rig.sent] == [("c", b'{"v": 0.1'), ("c", b'{"v": 0.0')]
    assert rig.devices[0].gate.fault == "its link failed: unplugged (mqtt-robot)"


def test_a_door_that_stops_part_way_is_not_passable_and_is_reported_as_jammed():
    rig = rig_of("entrance", settings_of("esphome-cover", prefix="d", cover="c", jammed_after=3))
    for topic, data in (("status", b"online"), ("cover/c/position/state", b"12"), ("cover/c/state", b"open")):
        feed(rig, 0, 0, data, f"d/{topic}")
    rig.obey("arm", 0)
    notices = []
    for now in range(6):
        rig.offer(MoveDoor(True), now)
        rig.act(now, None, False)
        notices += [(now, text) for _, text in rig.notices(now)]
    assert notices == [(4, "'entrance' is jammed: it is not open 3 s after being told to open")]
    assert rig.report(0, 6)[0].body["open"] == 0.12


def test_a_contact_that_opens_gives_the_leaf_its_time():
    rig, states = rig_of("entrance"), []
    rig.take(DoorPosition("closed", 0), 0, PLAIN)
    rig.take(DoorPosition("open", 1), 0, PLAIN)
    for now in (0, 1.4, 1.6):
        states += [message.body["open"] for message in rig.report(0, now)]
    assert states == [0, 0, 1]


@pytest.mark.parametrize(
    ("part", "before", "after"),
    [
        ("contact", {"state": "open", "open": 1}, [{"state": "unknown", "open": 0}]),
        ("occupancy", {"name": "occupancy", "on": False}, []),
    ],
)
def test_what_a_device_said_before_it_was_lost_is_not_repeated_when_it_is_back(part, before, after):
    rig = rig_of("entrance", settings_of("zigbee2mqtt", prefix="z", **{part: "d"}))

    def told(now, topic, data):
        feed(rig, 0, now, data, topic)
        rig.act(now, None, False)
        return [message.body for message in rig.report(0, now + 2)]

    told(0, "z/bridge/state", b"online")
    assert told(10, "z/d", b'{"%b": false}' % part.encode()) == [before]
    assert told(20, "z/bridge/state", b"offline") == told(30, "z/bridge/state", b"online") == after
    assert told(40, "z/d", b'{"%b": false}' % part.encode()) == [before]


def test_a_stop_is_written_even_if_the_farewell_fails():
    rig = rig_of("rover", settings_of("mqtt-robot", **ROBOT))
    rig.devices[0].driver.closing = lambda now: 1 / 0
    with pytest.raises(ZeroDivisionError):
        rig.devices[0].shut_down(0)
    assert [packet.data[:9] for packet in rig.sent] == [b'{"v": 0.0']


def test_people_keep_their_identity_whatever_slot_the_radar_puts_them_in():
    rig, radar = rig_of("visitors"), DeviceSettings(driver="any", frame=(5, 0, math.pi / 2))

    def seen(now, *points):
        rig.take(Targets(points), now, radar)
        [frame] = rig.report(0, now)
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
        errors.append(clock.place(device_time(taken_at), taken_at + draw.uniform(0.002, 0.04)) - taken_at)
    assert all(-0.006 < error <= 0.04 for error in errors)
    assert sorted(errors)[360] < 0.01
