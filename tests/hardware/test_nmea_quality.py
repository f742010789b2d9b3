"""How good a fix is, whether it is one at all, and what else the sentences round it say."""

import itertools
import json
import math

import pytest

from hil.hardware.drivers import find_driver
from hil.hardware.fakes.nmea import FakeNmea
from hil.hardware.readings import Alive, Fix
from tests.hardware.bench import settings_of, written
from tests.hardware.captures import feed, opened, sentence

PLACE = "4800.0000,N,01100.0000,E"
# UBX-CFG-MSG, UBX-ACK-ACK, and the example of message 1005 in the RTCM 3 standard.
UBX = bytes.fromhex("b5 62 06 01 03 00 f0 01 00 fb 11  b5 62 05 01 02 00 06 01 0f 38")
RTCM = bytes.fromhex("d3 00 13 3e d7 d3 02 02 98 0e de ef 34 b4 bd 62 ac 09 41 98 6f 33 36 0b 98")


def gga(second, quality=1, hdop="1.0", talker="GN"):
    return sentence(f"{talker}GGA,1200{second:05.2f},{PLACE},{quality},12,{hdop},500.0,M,47.0,M,,")


def rmc(second, mode="A", motion="0.0,", status="A"):
    return sentence(f"GNRMC,1200{second:05.2f},{status},{PLACE},{motion},010126,,,{mode}")


def gns(second, modes):
    return sentence(f"GNGNS,1200{second:05.2f},{PLACE},{modes},12,0.7,500.0,47.0,,,V")


def gst(north, east):
    return sentence(f"GNGST,120000.00,1.2,,,,{north},{east},4.2")


def accuracies(*lines, **keys):
    return [fix.accuracy for fix in feed(opened("nmea", **keys), *lines)]


def ubx(payload):
    body = b"\x01\x07" + len(payload).to_bytes(2, "little") + payload
    first = second = 0
    for byte in body:
        first = (first + byte) % 256
        second = (second + first) % 256
    return b"\xb5\x62" + body + bytes([first, second])


@pytest.mark.parametrize(
    ("line", "accuracy"),
    [
        (gga(0, 1, "2.5"), 10),
        (gga(0, 1, "0.5"), 4),
        (gga(0, 1, ""), 8),
        (gga(0, 1, "0.0"), 8),
        (gga(0, 2), 2),
        (gga(0, 9), 2),
        (gga(0, 5), 1),
        (gga(0, 4), 0.05),
        (rmc(0, "R"), 0.1),
        (gns(0, "ANNN"), 4),
        (gns(0, "NAFN"), 1),
        (b"$GNGNS,120000.00,4800.0000,N,01100.0000,E,RRNN,12,0.7,500.0,47.0,,,V*2F\r\n", 0.05),
    ],
)
def test_accuracy_comes_from_quality_and_hdop(line, accuracy):
    assert accuracies(line) == [accuracy]


def test_gst_counts_while_it_is_recent_and_of_the_same_kind_of_fix():
    assert accuracies(gga(0), gst(2.4, 3.5), gga(1), gga(5), gga(6)) == [4, 3.5, 3.5, 4]
    assert accuracies(gga(0, 4), gst(0.3, 0.2), gga(1, 4), gga(2, 1)) == [0.05, 0.3, 4]
    assert accuracies(gst(0.1, 0.1), gga(0), gst("", ""), gga(1)) == [2, 4]


@pytest.mark.parametrize(("keys", "in_fix"), [({}, 4), ({"accuracy": 0.1}, None), ({"accuracy": 3}, None)])
def test_a_stated_accuracy_is_still_known_as_such_in_the_device_host(keys, in_fix):
    dump = json.dumps(settings_of("nmea", port="unused", **keys).model_dump(mode="json"))
    driver = find_driver("nmea")
    settings = driver.Settings.model_validate(json.loads(dump))
    assert [fix.accuracy for fix in feed(driver(settings), gga(0))] == [in_fix]
    assert settings.accuracy == keys.get("accuracy", 0.1)
    assert list(settings.unstated()) == ["origin"]


def test_an_origin_is_all_that_the_user_must_state():
    assert settings_of("nmea", port="unused", origin=[0, 0]).unstated() == {}


def test_no_fix_of_a_receiver_at_rest_is_far_off_from_any_other(reference_data):
    """The fusion's limit is 3.7 standard deviations. Keeping within 2 leaves room for longer rests than these."""
    logs = [log for log in (reference_data / "nmea").glob("*.log") if log.stem != "nmea-rtk"]  # That one moves.
    assert len(logs) == 11
    for log in logs:
        fixes = [fix for fix in feed(opened("nmea"), log.read_bytes()) if isinstance(fix, Fix)]
        for one, other in itertools.permutations(fixes, 2):
            assert math.dist((one.x, one.y), (other.x, other.y)) < 2 * one.accuracy, log.stem


@pytest.mark.parametrize(
    ("line", "how"),
    [
        (gga(0, 6), "estimated"),
        (gga(0, 7), "typed in"),
        (gga(0, 8), "simulated"),
        (rmc(0, "E"), "estimated"),
        (rmc(0, "E", status="V"), "estimated"),
        (rmc(0, "M"), "typed in"),
        (rmc(0, "S"), "simulated"),
        (gns(0, "EENN"), "estimated"),
        (gns(0, "MN"), "typed in"),
        (gns(0, "AS"), "simulated"),
    ],
)
def test_a_position_that_was_not_measured_is_no_fix(line, how):
    assert feed(opened("nmea"), line) == [Alive(f"no fix: its position is {how}")]
    [on_request] = feed(opened("nmea", dead_reckoning=True), line)
    assert isinstance(on_request, Fix) == (how == "estimated")


def test_gns_without_any_constellation_is_no_fix():
    assert feed(opened("nmea"), gns(0, "NNNN"), gns(1, "")) == [Alive("no fix")] * 2


@pytest.mark.parametrize("order", [1, -1])
def test_gga_and_rmc_make_one_fix_in_either_order(order):
    driver = opened("nmea")
    feed(driver, *[rmc(0), gga(0)][::order])
    [fix] = feed(driver, *[rmc(1, "D", "2.0,90.0"), gga(1, 4)][::order])
    assert (fix.accuracy, *fix.velocity) == pytest.approx((0.05, 1.02889, 0), abs=1e-5)
    assert not any(isinstance(each, Fix) for each in feed(driver, *[rmc(2), gga(2, 6)][::order]))
    assert not any(isinstance(each, Fix) for each in feed(driver, *[rmc(3, "S"), gga(3)][::order]))


def test_a_lost_sentence_delays_its_fix_but_an_outage_drops_it():
    driver = opened("nmea")
    feed(driver, rmc(0), gga(0))
    assert feed(driver, rmc(1)) == []
    assert [fix.stamp % 60 for fix in feed(driver, rmc(2), gga(2), rmc(3), gga(3), rmc(4), gga(4))] == [1, 2, 3, 4]
    assert [fix.stamp % 60 for fix in feed(driver, rmc(5), rmc(30), gga(30))] == [30]


def test_a_sentence_that_comes_only_now_and_then_is_not_waited_for():
    driver = opened("nmea")
    feed(driver, gga(0), gga(0.5))
    for second in range(1, 4):
        assert len(feed(driver, gga(second))) == 1
        assert len(feed(driver, rmc(second), gga(second + 0.5))) == 1


def test_one_constellation_without_a_fix_does_not_hide_another():
    readings = feed(opened("nmea"), gga(0, 0, talker="GL"), gga(0, 1, talker="GP"), gga(0, 0, talker="GA"))
    assert [type(reading) for reading in readings] == [Alive, Fix]


@pytest.mark.parametrize(
    ("lines", "velocity"),
    [
        ([rmc(0, motion="0.69,181.39")], pytest.approx((-0.00861, -0.35486), abs=1e-5)),
        ([rmc(0, motion="0.02,")], (0, 0)),
        ([rmc(0, motion="0.5,")], None),
        ([rmc(0, motion=",")], None),
        ([b"$GPVTG,3.0,T,,,0.50,N,,,D*16\r\n", gga(0)], pytest.approx((0.01346, 0.25687), abs=1e-5)),
        ([sentence("GPVTG,3.0,T,,,0.50,N,,,N"), gga(0)], None),
        ([b"$GPVTG,3.0,T,,,0.50,N,,,D*16\r\n", gga(0), gga(1)], None),
    ],
)
def test_velocity_is_east_and_north(lines, velocity):
    assert feed(opened("nmea"), *lines)[-1].velocity == velocity


@pytest.mark.parametrize(("mode", "heading"), [("A", math.pi / 4), ("E", None), ("M", None), ("S", None), ("V", None)])
def test_ths_gives_a_heading_only_if_it_was_measured(mode, heading):
    [fix] = feed(opened("nmea"), sentence(f"GNTHS,45.00,{mode}"), gga(0))
    assert fix.heading == heading


@pytest.mark.parametrize("size", [1, 7, 10000])
def test_binary_messages_between_sentences_are_no_errors(size):
    stream = b"".join(UBX + ubx(bytes(range(256)) * 5) + gga(second) + RTCM + ubx(b"$GP\r\n") for second in range(3))
    driver = opened("nmea")
    fixes = feed(driver, *(stream[at : at + size] for at in range(0, len(stream), size)))
    assert (len(fixes), driver.errors) == (3, 0)


@pytest.mark.parametrize("damaged", [UBX[:-1] + b"\0", RTCM[:-1] + b"\0", b"\xb5\x62\x01\x07\x00\x10"])
def test_a_damaged_binary_message_is_counted_and_holds_up_nothing(damaged):
    driver = opened("nmea")
    assert (len(feed(driver, damaged, gga(0))), driver.errors > 0) == (1, True)


def test_a_receiver_with_its_sentences_turned_off_is_told_from_a_wrong_baud_rate():
    assert "no NMEA" in feed(opened("nmea"), *[UBX] * 15)[-1].status
    assert len(feed(opened("nmea"), gga(0), *[UBX] * 15)) == 1


def test_the_fake_reports_how_it_is_carried():
    driver = opened("nmea", origin=[48, 11])
    fake = FakeNmea(driver.settings)
    for step in range(4):
        fake.carried_to((0.1 * step, -0.05 * step, 0))
        fake.tick(step * 0.2001)
    assert feed(driver, *written(fake))[-1].velocity == pytest.approx((0.5, -0.25), abs=0.002)
    fake.quality = 8
    fake.tick(1)
    assert feed(driver, *written(fake)) == [Alive("no fix: its position is simulated")]
