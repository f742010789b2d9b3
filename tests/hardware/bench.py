"""Runs one device as its host would, but on the test's own thread."""

import contextlib
import queue
import time

from hil.hardware.device import Device
from hil.hardware.driver import Packet
from hil.hardware.drivers import find_driver
from hil.hardware.links.fake_server import FakeServer
from hil.hardware.links.types import make_link


def settings_of(driver, **keys):
    return find_driver(driver).Settings(driver=driver, **keys)


def written(endpoint):
    return [packet.data for packet in endpoint.take_output()]


class Wired:
    """A device on a real link."""

    def __init__(self, settings):
        self.readings, self.sent = [], []
        self._events = queue.SimpleQueue()
        self.device = Device(settings, self._write)
        self.link = make_link(self.device.driver)

    def __enter__(self):
        self.link.open(lambda event, at: self._events.put((event, at)))
        return self

    def __exit__(self, *exception):
        self.device.shut_down(time.monotonic())
        self.link.close()

    @property
    def problem(self):
        return self.device.hazard(time.monotonic())

    def until(self, condition, command=None, timeout=20.0):
        """Serve the device, giving it `command` as a mind would, until the condition holds."""
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, f"still waiting; the device's problem: {self.problem}"
            with contextlib.suppress(queue.Empty):
                self.readings += [reading for reading, _ in self.device.handle(*self._events.get(timeout=0.01))]
            if command is not None:
                self.device.gate.submit(command, time.monotonic())
            self.device.act(time.monotonic())

    def arm(self):
        self.until(lambda: self.problem is None)
        self.device.gate.arm()

    def _write(self, packet: Packet):
        self.sent.append(packet.data)
        self.link.write(packet)


@contextlib.contextmanager
def against_fake(settings, broker=None):
    """Gives the wired device and the server of its fake."""
    with FakeServer(settings, broker and broker.address) as server, Wired(server.settings) as wired:
        yield wired, server
