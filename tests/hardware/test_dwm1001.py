import time

import pytest

from hil.hardware.driver import Packet
from hil.hardware.fakes.dwm1001 import FakeDwm1001
from hil.hardware.fakes.server import FakeServer
from hil.hardware.readings import Alive, Pose
from tests.hardware.bench import Wired, settings_of, written
from tests.hardware.captures import feed, opened

RANGES = b"DIST,3,AN0,2F2F,3.05,2.68,0.00,2.20,AN1,2ED0,3.02,0.00,0.00,2.23,AN2,2BA2,0.00,0.00,0.00,3.13"


@pytest.mark.parametrize(
    ("line", "reading"),
    [
        (b"POS,2.57,2.00,1.67,97", Pose(2.57, 2.0, z=1.67)),
        (b"dwm> lep\r\ndwm> POS,2.57,2.00,1.67,97", Pose(2.57, 2.0, z=1.67)),
        (RANGES + b",POS,1.76,1.59,0.51,40", Pose(1.76, 1.59, z=0.51)),
        (RANGES, Alive("no fix")),
        (b"POS,0,0200,0.11,3.24,-1.10,57,x0D", Pose(0.11, 3.24, z=-1.1)),
        (b"POS,0,0200,nan,nan,nan,0,x0D", Alive("no fix")),
    ],
)
def test_the_worked_lines(line, reading):
    driver = opened("dwm1001")
    assert (feed(driver, line + b"\r\n"), driver.errors) == ([reading], 0)


@pytest.mark.parametrize(
    "line",
    [
        b"POS,2.57,2.0POS,1.76,1.59,0.51,40",
        RANGES[:-14] + b",POS,1.76,1.59,0.51,40",
        RANGES.replace(b"DIST,3", b"DIST,4") + b",POS,1.76,1.59,0.51,40",
        b"POS,2.57,2.00,97",
        b"POS,inf,2.00,1.67,97",
        b"POS,2.57,2.00,1.67,101",
    ],
)
def test_spliced_lines_are_dropped(line):
    driver = opened("dwm1001")
    assert (feed(driver, line + b"\r\n"), driver.errors) == ([], 1)


@pytest.mark.parametrize(("keys", "xs", "alerts"), [({"tag": "0e15"}, [2, 4], 0), ({}, [1, 3], 1)])
def test_a_listener_follows_one_tag(keys, xs, alerts):
    driver = opened("dwm1001", **keys)
    lines = [b"POS,0,%b,%d.00,0.00,0.00,57,x0D\r\n" % (tag, x) for x, tag in enumerate([b"0090", b"0E15"] * 2, 1)]
    assert [reading.x for reading in feed(driver, *lines) if isinstance(reading, Pose)] == xs
    assert len(driver.alerts) == alerts


def test_an_id_that_yaml_has_read_as_a_number_is_refused():
    with pytest.raises(ValueError, match="Quote the id"):
        opened("dwm1001", tag=0e15)


@pytest.mark.parametrize("earlier", [b"", b"\r", b"\r\r", b"\r\rle", b"\r\rlep", b"\r\rlep\r"])
@pytest.mark.parametrize("deaf_for", [0, 3])
def test_it_starts_from_any_state_and_again_after_a_reboot(earlier, deaf_for):
    driver = opened("dwm1001")
    fake = FakeDwm1001(driver.settings, (1, 2, 0))
    fake.received(Packet(earlier), 0)
    heard = []
    for now in (step / 50 for step in range(1200)):
        if now == 12:
            fake.reboot(now)
        driver.tick(now)
        fake.tick(now)
        requests, output = driver.take_output(), written(fake)
        if now >= deaf_for:
            heard += [now for _ in feed(driver, *output, now=now)]
            for request in requests:
                fake.received(request, now)
    assert sum(8 <= now < 12 for now in heard) == pytest.approx(40, abs=1)
    assert sum(now >= 20 for now in heard) == pytest.approx(40, abs=1)


@pytest.mark.realtime
def test_a_listener_is_started_through_a_pseudo_terminal_and_the_next_run_leaves_it_streaming():
    with FakeServer(settings_of("dwm1001", port="unused", tag="0E15"), pose=(1.5, -2, 0)) as server:
        with Wired(server.settings) as wired:
            wired.arm()
            assert (wired.readings[0], wired.device.driver.errors) == (Pose(1.5, -2), 0)
        with Wired(server.settings) as wired:
            past_the_first_listen = time.monotonic() + 1.4
            wired.until(lambda: time.monotonic() > past_the_first_listen)
            assert (wired.sent, wired.problem) == ([], None)
