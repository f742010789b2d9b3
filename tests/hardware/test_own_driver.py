"""The manual's example, by `module:Class` and by entry point."""

import math
import os
import re

import pytest

from hil import HilError, InputError, Run, sweep
from hil.config.bench import load_bench
from hil.driver import Drive, Pose, Targets
from hil.hardware.drivers import find_driver
from hil.hardware.links.fake_server import FakeServer
from hil.hardware.readings import is_finite
from tests.hardware.bench import Wired
from tests.support import ROOT, room, wait_for
from tests.test_docs import blocks


@pytest.fixture
def cart(write, monkeypatch, tmp_path):
    write("cart.py", blocks(ROOT / "docs" / "hardware.md", "python")[0])
    monkeypatch.syspath_prepend(tmp_path)


def test_it_drives_through_the_gate_and_nan_is_dropped(cart, write):
    device_end, port = os.openpty()
    bench = load_bench(write("b.yaml", {"devices": {"rover": {"driver": "cart:Cart", "port": os.ttyname(port)}}}))
    with Wired(bench.devices["rover"][0]) as wired:
        os.write(device_end, b"nan 2 0\n1 2 0.5\n")
        wired.arm()
        wired.until(lambda: b"0.500 0.000\n" in wired.sent, Drive(9, 0))
    assert (wired.readings, wired.device.driver.errors, wired.sent[-1]) == ([Pose(1, 2, 0.5)], 1, b"0 0\n")
    with pytest.raises(InputError, match="has no fake"):
        FakeServer(bench.devices["rover"][0])


def test_nan_is_also_found_in_a_list():
    assert (is_finite(Targets([[1.0, 2.0]])), is_finite(Targets([[1.0, math.nan]]))) == (True, False)


def test_a_package_offers_it_by_entry_point(cart, tmp_path):
    (metadata := tmp_path / "cart-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: cart\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[hil.drivers]\nmy-cart = cart:Cart\n")
    assert find_driver("my-cart").__name__ == "Cart"


@pytest.fixture
def faked(write):
    """faked(more) gives the options for the manual's driver and fake, with `more` added to the fake's class."""
    driver, fake = blocks(ROOT / "docs" / "hardware.md", "python")
    rover = {"id": "rover", "kind": "robot", "at": [1, 1], "goal": [2, 1]}
    write("s.yaml", room(rover, duration=5, checks=[{"reaches": {"agent": "rover", "point": [2, 1]}}]))

    def options(more="", reference='"cart_fake:CartFake"', **keys):
        write("cart.py", f"{driver}\n    fake = {reference}\n")
        write("cart_fake.py", f"{fake}\n    {more}\n")
        bench = write("b.yaml", {"devices": {"rover": {"driver": "cart:Cart", "port": "p", **keys}}})
        return {"bench": bench, "fake": True}

    return options


@pytest.mark.usefixtures("in_one_process")
def test_the_manuals_fake_passes_unless_it_is_stuck(faked):
    assert Run("s.yaml", clock="lockstep", **faked()).wait().verdict == "pass"
    stuck = Run("s.yaml", clock="lockstep", **faked(misbehave={"stuck": "0.5s"})).wait()
    assert "its pose is frozen" in stuck.problems[0]


def test_a_sweep_does_not_take_the_rows_of_another_fake(faked):
    assert sweep("s.yaml", seeds=1, csv="rows.csv", **faked()).verdict == "pass"
    with pytest.raises(InputError, match=r"rows\.csv"):
        sweep("s.yaml", seeds=1, csv="rows.csv", **faked("mended = True"))


@pytest.mark.usefixtures("in_one_process")
@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ({"reference": "object"}, 'fake = "module:Class"'),
        ({"more": "def tick(self, now): self.write('1 1 0')"}, r"takes bytes.*cart_fake\.py, line \d+"),
        ({"more": "def tick(self, now): pass"}, "Check what its fake sends"),
    ],
)
def test_a_mistake_in_a_fake_is_named(faked, mistake, cause):
    with pytest.raises(HilError, match=cause):
        Run("s.yaml", clock="lockstep", **faked(**mistake)).wait()


@pytest.mark.usefixtures("in_one_process")
def test_a_fake_that_fails_to_close_is_named(faked):
    [problem] = Run("s.yaml", clock="lockstep", **faked("def close(self): 1 / 0")).wait().problems
    assert re.search(r"ZeroDivisionError.*cart_fake\.py, line \d+", problem)


def test_a_fake_that_raises_on_its_own_thread_is_named(faked, enter, tmp_path):
    enter(tmp_path)
    [settings] = load_bench(faked("def tick(self, now): 1 / 0")["bench"]).devices["rover"]
    with FakeServer(settings) as server, pytest.raises(HilError, match=r"ZeroDivisionError.*cart_fake\.py"):
        wait_for(server.raise_failure)
