import pytest

from hil.config.bench import load_bench
from hil.core.errors import InputError
from hil.hardware.driver import Packet
from hil.hardware.drivers.mqtt_mapping import MqttMapping
from hil.hardware.readings import DoorPosition, MoveDoor, Switch
from tests.hardware.bench import Wired, against_fake, settings_of

PROFILE = """\
    read:
      state: {topic: $base/state}
    send:
      open: {topic: $base/set, payload: 1}
      close: {topic: $base/set, payload: CLOSE}
"""
STATE = {"topic": "s"}


def from_a_profile(write, profile=PROFILE):
    write("door.yaml", profile)
    stanza = {"driver": "mqtt-mapping", "profile": "door.yaml", "params": {"base": "lab/d1"}}
    return load_bench(write("bench.yaml", {"devices": {"entrance": stanza}})).devices["entrance"][0]


def after(read, *messages):
    driver = MqttMapping(settings_of("mqtt-mapping", read=read))
    return [reading for topic, data in messages for reading in driver.received(Packet(data, topic), 0)], driver.errors


def test_a_home_assistant_cover(write, broker):
    """As announced by {"~":"lab/d1","cmd_t":"~/set","stat_t":"~/state","pl_open":"1"}."""
    settings = from_a_profile(write)
    driver = MqttMapping(settings)
    driver.command(MoveDoor(True), 0)
    assert driver.take_output() == [Packet(b"1", "lab/d1/set")]
    assert driver.received(Packet(b"stopped", "lab/d1/state"), 0) == [DoorPosition("stopped", 0)]
    with against_fake(settings, broker) as (wired, _):
        wired.arm()
        wired.until(lambda: wired.readings[-1].open == 1, MoveDoor(True))
    assert [reading.state for reading in wired.readings] == ["closed", "opening", "open"]


def test_the_settings_reach_another_host_without_the_file(write, tmp_path):
    settings = from_a_profile(write)
    (tmp_path / "door.yaml").unlink()
    arrived = MqttMapping.Settings.model_validate(settings.model_dump(mode="json"))
    assert (arrived.read, arrived.send) == (settings.read, settings.send)


@pytest.mark.parametrize(
    ("before", "now", "message"),
    [
        ("$base/state", "$bass/state", r"door.yaml:2: read.state.topic: the bench's `params` have no 'bass'"),
        ("$base/state", "$/state", r"door.yaml:2: .* Write \$\$"),
        ("close:", "clos:", r"door.yaml:5: .* Did you mean 'close'"),
        ("$base/state", "a/#", r"door.yaml:2: .* wildcards"),
        ("CLOSE", "1", "toggle"),
        ("$base/state", "$base/set", "would look like its own result"),
        ("/state}", "/state, values: {up: opne}}", "Did you mean 'open'"),
        ("close: {topic: $base/set, payload: CLOSE", "query: {topic: $base/set, payload: 1", "cannot be a command"),
    ],
)
def test_a_mistake_in_a_profile_is_shown_where_it_was_made(write, before, now, message):
    with pytest.raises(InputError, match=message):
        from_a_profile(write, PROFILE.replace(before, now))


def test_a_position_alone_in_the_devices_own_numbers():
    read = {"position": {"topic": "p", "closed": 255, "open": 55}}
    readings = [DoorPosition("closed", 0), DoorPosition("stopped", 0.25), DoorPosition("open", 1)]
    assert after(read, ("p", b"255"), ("p", b"205"), ("p", b"55.0")) == (readings, 0)


def test_a_door_is_not_left_open_by_what_cannot_be_understood():
    expected = [DoorPosition("open", 1), DoorPosition("unknown", 0)], 1
    assert after({"state": STATE}, ("s", b"open"), ("s", b"jammed")) == expected
    assert after({"state": STATE, "position": {"topic": "p"}}, ("s", b"open"), ("p", b"255")) == expected


def test_a_presence_sensor_is_a_sensor_of_any_agent():
    read = {"occupancy": {"topic": "s", "field": "a.b"}}
    driver = MqttMapping(settings_of("mqtt-mapping", read=read))
    assert (driver.role, driver.kinds, driver.accepts) == ("sensor", (), None)
    messages = ("s", b'{"a":{"b":1}}'), ("s", b'{"battery":3}'), ("s", b"1"), ("s", b'{"a":{"b":"OFF"}}')
    assert after(read, *messages) == ([Switch("occupancy", True), Switch("occupancy", False)], 1)


def test_a_button_without_feedback_is_ready_at_once(broker):
    with Wired(settings_of("mqtt-mapping", send={"open": {"topic": "b", "payload": "go"}}, broker=broker.url)) as wired:
        wired.arm()
        wired.until(lambda: wired.sent, MoveDoor(True))
    assert (wired.sent, wired.readings) == ([b"go"], [])
