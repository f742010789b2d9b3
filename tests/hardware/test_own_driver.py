"""The manual's example, by `module:Class` and by entry point."""

import math
import os

import pytest

from hil import InputError
from hil.config.bench import load_bench
from hil.driver import Drive, Pose, Targets
from hil.hardware.drivers import find_driver
from hil.hardware.links.fake_server import FakeServer
from hil.hardware.readings import is_finite
from tests.hardware.bench import Wired
from tests.support import ROOT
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
