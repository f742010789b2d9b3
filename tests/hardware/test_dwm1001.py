import pytest

from hil.hardware.driver import Packet
from hil.hardware.fakes.dwm1001 import FakeDwm1001
from hil.hardware.readings import Alive, Pose
from tests.hardware.bench import InMemory, settings_of, written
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


TWO_TAGS = [b"POS,0,%b,%d.00,0.00,0.00,57,x0D\r\n" % (tag, x) for x, tag in enumerate([b"0090", b"0E15"] * 2, 1)]


class Module:
    """A tag or a listener as its maker's guide describes it. It shares nothing with the driver or the fake."""

    def __init__(self, interval, mode=b"act", sleeps=False, detects_rest=True):
        self.interval = interval
        self.info = (
            b"[000351.440 INF] mode: tn (%b,twr,np,le)\r\n[000351.450 INF] cfg: sync=0 fwup=0 ble=1 leds=1 le=1 lp=0 "
            b"stat_det=%d (sens=1) mode=0 upd_rate_norm=1 upd_rate_stat=%d label=DW5506\r\n"
        ) % (mode, detects_rest, 100 if mode == b"pasv" or not detects_rest else interval * 10)
        self.report = b"POS,1.00,2.00,0.00,90\r\n" if mode == b"act" else b"POS,0,0200,1.00,2.00,0.00,57,x0D\r\n"
        self.sleeps = sleeps
        self.typed = b""
        self.typed_at = -10
        self.is_in_shell = False
        self.due = None
        self.commands = []

    def key(self, key, now):
        if not self.is_in_shell and now - self.typed_at > 0.5:
            self.typed, key = b"", b"" if self.sleeps else key
        self.typed, self.typed_at = self.typed + key, now
        if not self.typed.endswith(b"\r" if self.is_in_shell else b"\r\r"):
            return key if self.is_in_shell else b""
        command, self.typed = self.typed.strip() if self.is_in_shell else b"", b""
        self.commands.append(command)
        self.is_in_shell = command != b"reset"
        if command in (b"lep", b"reset"):
            self.due = now + self.interval if command == b"lep" and self.due is None else None
        return b"\r\n%bdwm> " % (self.info if command == b"si" else b"") if self.is_in_shell else b""

    def serve(self, driver, seconds):
        """Returns the times of the driver's poses."""
        times = []
        for now in (step / 50 for step in range(seconds * 50)):
            driver.tick(now)
            output = b"".join(self.key(bytes([key]), now) for key in b"".join(written(driver)))
            if self.due is not None and now >= self.due:
                self.due += self.interval
                output += self.report
            times += [now for _ in feed(driver, output, now=now)]
        return times


def test_a_listener_follows_the_tag_that_is_named():
    driver = opened("dwm1001", tag="0e15")
    assert [reading.x for reading in feed(driver, *TWO_TAGS) if isinstance(reading, Pose)] == [2, 4]
    assert (driver.available, driver.alerts) == (True, [])


def test_a_second_tag_stops_a_listener_that_was_told_of_none():
    driver = opened("dwm1001")
    assert [reading.x for reading in feed(driver, *TWO_TAGS) if isinstance(reading, Pose)] == [1]
    assert not driver.available
    assert driver.alerts == [driver.unavailable_because]
    assert "0090 and 0E15. Name the agent's own with `tag`" in driver.unavailable_because


@pytest.mark.parametrize(("mode", "interval"), [(b"act", 10), (b"pasv", 10), (b"act", 3), (b"pasv", 3)])
def test_a_slow_tag_is_named_with_the_remedy_and_its_settings_are_left_alone(mode, interval):
    driver, module = opened("dwm1001", commanded=False), Module(interval, mode)
    assert len(module.serve(driver, 35)) == 32 // interval
    assert not driver.available
    assert driver.alerts == [driver.unavailable_because]
    assert f"every {interval} s at rest, and `stale_after` is 1 s. Type `aurs 1 1`" in driver.unavailable_because
    assert [command for command in module.commands if command] == [b"si", b"lep"]


@pytest.mark.parametrize("mode", [b"act", b"pasv"])
def test_the_remedy_is_known_before_a_run_gives_up_waiting(mode):
    driver = opened("dwm1001")
    assert Module(10, mode).serve(driver, 5) == []
    assert (driver.available, "aurs 1 1" in driver.unavailable_because) == (False, True)


@pytest.mark.parametrize(
    ("module", "keys"),
    [
        ({"interval": 0.1}, {}),
        ({"interval": 0.1, "sleeps": True}, {}),
        ({"interval": 0.1, "detects_rest": False}, {}),
        ({"interval": 0.1, "mode": b"pasv"}, {}),
        ({"interval": 10}, {"stale_after": 12}),
    ],
)
def test_a_tag_that_is_fast_enough_starts_without_complaint(module, keys):
    driver = opened("dwm1001", **keys)
    times = Module(**module).serve(driver, 30)
    assert times[0] < min(3 + module["interval"], driver.startup_time)
    assert (driver.available, driver.alerts, driver.errors) == (True, [], 0)


def test_one_outage_is_not_taken_for_a_slow_tag():
    driver = opened("dwm1001")
    for now in (0, 0.1, 3.1, 3.2, 6.2):
        feed(driver, b"POS,2.57,2.00,1.67,97\r\n", now=now)
    assert (driver.available, driver.alerts) == (True, [])


def test_an_id_that_yaml_has_read_as_a_number_is_refused():
    with pytest.raises(ValueError, match="Quote the id"):
        opened("dwm1001", tag=0e15)


@pytest.mark.parametrize("earlier", [b"", b"\r", b"\r\r", b"\r\rle", b"\r\rlep", b"\r\rlep\r"])
@pytest.mark.parametrize("deaf_for", [0, 3])
@pytest.mark.parametrize("is_low_power", [False, True])
def test_it_starts_from_any_state_and_again_after_a_reboot(earlier, deaf_for, is_low_power):
    driver = opened("dwm1001")
    fake = FakeDwm1001(driver.settings, (1, 2, 0))
    fake.received(Packet(earlier), 0)
    fake.is_low_power = is_low_power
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


def test_a_listener_is_started_and_the_next_run_leaves_it_streaming():
    wired = InMemory(settings_of("dwm1001", port="unused", tag="0E15"), pose=(1.5, -2, 0))
    with wired:
        wired.arm()
        assert (wired.readings[0], wired.device.driver.errors) == (Pose(1.5, -2, z=0), 0)
    wired.replace_driver()
    with wired:
        wired.until(wired.after(1.4))  # past its first listen
        assert (wired.sent, wired.problem) == ([], None)
