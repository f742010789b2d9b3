import json
import math

import pytest

from hil.hardware.device import Device
from hil.hardware.driver import Packet
from hil.hardware.links import Opened
from hil.hardware.readings import Alive, Fix
from tests.hardware.bench import InMemory, settings_of
from tests.hardware.captures import feed, opened, sentence

GGA = b"$GPGGA,202640.000,4404.1306,N,12118.8515,W,2,10,0.98,1127.7,M,-19.6,M,0000,0000*6C\r\n"
RMC = b"$GPRMC,030719.000,A,3747.0873,S,17518.8938,E,0.69,181.39,311214,,,A*7D\r\n"
HDT = b"$GNHDT,244.28,T*13\r\n"


def gga(at, place="4404.1306,N,12118.8515,W", quality=1):
    return sentence(f"GPGGA,{at},{place},{quality},10,0.98,1127.7,M,-19.6,M,,")


@pytest.mark.parametrize(
    ("line", "lat", "lon", "stamp"),
    [(GGA, 44.068843333, -121.314191667, 73600), (RMC, -37.784788333, 175.314896667, 11239)],
)
def test_the_worked_fixes_are_the_origin_by_default(line, lat, lon, stamp):
    [fix] = feed(opened("nmea"), line)
    assert (fix.lat, fix.lon, fix.x, fix.y) == pytest.approx((lat, lon, 0, 0), abs=1e-9)
    assert (fix.stamp, fix.heading) == (stamp, None)


def test_the_heading_comes_from_hdt_alone_and_is_used_once():
    driver = opened("nmea")
    first, second = feed(driver, HDT, GGA, b"$GPVTG,3.0,T,,,0.50,N,,,D*16\r\n", RMC)
    assert (first.heading, second.heading, driver.errors) == (pytest.approx(-2.69269, abs=1e-5), None, 0)


def test_x_is_east_and_y_north_of_the_origin_on_the_ellipsoid():
    # At 45 degrees, WGS 84 has 111,131.8 m to a degree of latitude and 78,846.8 m to one of longitude.
    [fix] = feed(opened("nmea", origin=[45, 7]), gga("120000", "4500.0600,N,00659.9400,E"))
    assert (fix.x, fix.y) == pytest.approx((-78.846, 111.132), abs=0.002)


def test_the_first_fix_stays_the_origin_when_the_port_reopens():
    driver = opened("nmea")
    feed(driver, gga("120000", "0000.0000,N,17959.9700,E"))
    driver.opened(5)
    [fix] = feed(driver, gga("120005", "0000.0000,N,17959.9700,W"))
    assert fix.x == pytest.approx(111.319, abs=0.001)


def test_gga_and_rmc_of_one_time_are_one_fix():
    rmc = sentence("GNRMC,202640.00,A,4404.1306,N,12118.8515,W,0.03,225.97,130415,,,D")
    assert len(feed(opened("nmea"), GGA, rmc)) == len(feed(opened("nmea"), rmc, GGA)) == 1


def test_stamps_run_on_across_midnight():
    fixes = feed(opened("nmea"), *map(gga, ["235959.80", "000000.00", "235959.90", "000000.29"]))
    assert [fix.stamp for fix in fixes] == pytest.approx([86399.8, 86400, 86399.9, 86400.29], abs=1e-9)


def test_a_clock_that_is_hours_off_and_steps_changes_neither_poses_nor_watchdogs():
    device = Device(settings_of("nmea", port="unused"), None)
    device.handle(Opened(), 0)
    for now, at in enumerate(["170000", "170001", "110002", "110003", "190004", "190005"]):
        [(fix, taken_at)] = device.handle(Packet(gga(at)), now)
        assert (fix.x, taken_at, device.hazard(now + 1)) == (0, now, None)


@pytest.mark.parametrize(
    "line",
    [
        b"$GPGGA,,,,,,0,,,,M,,M,,*66\r\n",
        gga("120000", quality=0),
        gga("120000", quality=""),
        sentence("GPRMC,030719,V,3747.0873,S,17518.8938,E,0.69,181.39,311214,,,A"),
        sentence("GPRMC,030719,A,3747.0873,S,17518.8938,E,0.69,181.39,311214,,,N"),
    ],
)
def test_no_fix_gives_no_position(line):
    driver = opened("nmea")
    assert (feed(driver, line), driver.errors) == ([Alive("no fix")], 0)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (GGA.replace(b"4404", b"4405"), "a wrong checksum"),
        (GGA[:-5] + b"\r\n", "not a whole sentence"),
        (gga("120000", ",N,,W"), "no position"),
        (gga("120000", "4404.1306,,12118.8515,W"), "no position"),
        (gga("120000", "nan,N,12118.8515,W"), "an unreadable position"),
        (gga("120000", "9104.1306,N,12118.8515,W"), "an impossible position"),
        (gga("256000"), "no time"),
        (sentence("GPHDT,inf,T"), "an unreadable heading"),
    ],
)
def test_damaged_sentences_are_counted(line, reason):
    driver = opened("nmea")
    assert (feed(driver, line), driver.errors) == ([], 1)
    assert driver.last_error.startswith(reason)


def test_proprietary_and_unknown_sentences_are_passed_over():
    driver = opened("nmea")
    lines = map(sentence, ["PGRMC,A,218.8,100", "PUBX", "GPXYZ," + "1," * 200])
    assert (feed(driver, *lines), driver.errors) == ([], 0)


@pytest.mark.parametrize(
    ("log", "count", "unreported"),
    [
        ("beidou-gb", 2, []),
        ("bu353s4", 25, []),
        ("garmin48", 7, []),
        ("gp-320fw-2019-04-07-coldboot", 2, []),
        ("hemi", 21, range(15)),
        ("mt3339", 30, []),
        ("neo-m8n", 23, [22]),
        ("nmea-rtk", 122, []),
        ("sirfstarv-nmea", 59, []),
        ("st-teseo-liv3f", 29, [28]),
        ("ublox-f9p-hpnmea", 9, []),
        ("ublox-zed-f9p-nmea", 29, []),
    ],
)
def test_real_logs_give_the_positions_that_gpsd_found(reference_data, log, count, unreported):
    """`unreported` numbers the fixes, at the start or the very end of a log, that gpsd leaves out."""
    readings = feed(opened("nmea"), (reference_data / "nmea" / f"{log}.log").read_bytes())
    ours = [(fix.lat, fix.lon) for fix in readings if isinstance(fix, Fix)]
    lines = (reference_data / "nmea" / f"{log}.log.chk").read_bytes().splitlines()
    reports = [json.loads(line) for line in lines if line.startswith(b'{"class":"TPV"')]
    theirs = [(report["lat"], report["lon"]) for report in reports if "lat" in report]

    def missing(places, among):
        return [place for place in places if min(math.dist(place, other) for other in among) > 1e-8]

    begins_with_gll = log in ("neo-m8n", "st-teseo-liv3f")  # The GGA and RMC of that first fix were not logged.
    assert (len(ours), missing(theirs, ours)) == (count, theirs[:1] if begins_with_gll else [])
    assert missing(ours, theirs) == [ours[number] for number in unreported]


def test_the_fake_reports_its_pose_and_a_lost_fix_goes_stale():
    settings = settings_of("nmea", port="unused", origin=[-33.9, -70.7], stale_after=0.5)
    with InMemory(settings, pose=(30, -4, 2.5)) as wired:
        wired.arm()
        fix = wired.readings[-1]
        assert (fix.x, fix.y, fix.heading) == pytest.approx((30, -4, 2.5), abs=1e-3)
        wired.fake.pose = None
        wired.until(lambda: wired.problem and wired.readings[-1] == Alive("no fix"))
