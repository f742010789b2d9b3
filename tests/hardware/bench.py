"""Runs one device as its host would, but on the test's own thread."""

import contextlib
import queue
import time

from hil.hardware.device import Device
from hil.hardware.driver import Packet
from hil.hardware.drivers import find_driver
from hil.hardware.links.fake_end import FakeEnd
from hil.hardware.links.fake_server import FakeServer
from hil.hardware.links.memory import MemoryNetwork, SimulatedClock
from hil.hardware.links.types import link_type

TICK_NS = 10_000_000


def settings_of(driver, **keys):
    return find_driver(driver).Settings(driver=driver, **keys)


def written(endpoint):
    return [packet.data for packet in endpoint.take_output()]


class _Served:
    def __init__(self, settings):
        self.readings, self.sent = [], []
        self.device = Device(settings, self._write)

    def __exit__(self, *exception):
        self.device.shut_down(self.now)
        self.link.close()

    @property
    def problem(self):
        return self.device.hazard(self.now)

    def until(self, condition, command=None, timeout=20.0):
        """Serve the device, giving it `command` as a mind would, until the condition holds."""
        deadline = self.now + timeout
        while not condition():
            assert self.now < deadline, f"still waiting; the device's problem: {self.problem}"
            self._wait_for_input()
            if command is not None:
                self.device.gate.submit(command, self.now)
            self.device.act(self.now)

    def after(self, seconds):
        """A condition: this much time has passed from now on."""
        end = self.now + seconds
        return lambda: self.now >= end

    def arm(self):
        self.until(lambda: self.problem is None)
        self.device.gate.arm()

    def _receive(self, event, at):
        self.readings += [reading for reading, _ in self.device.handle(event, at)]

    def _write(self, packet: Packet):
        self.sent.append(packet.data)
        self.link.write(packet)


class Wired(_Served):
    """A device on a real link, on the wall clock."""

    def __init__(self, settings):
        super().__init__(settings)
        self._events = queue.Queue()
        self.link = link_type(self.device.driver.settings).link(self.device.driver)

    def __enter__(self):
        self.link.open(lambda event, at: self._events.put((event, at)))
        return self

    @property
    def now(self):
        return time.monotonic()

    def _wait_for_input(self):
        with contextlib.suppress(queue.Empty):
            self._receive(*self._events.get(timeout=0.01))


class InMemory(_Served):
    """A device and its `fake` on a memory link, in simulated time. The driver's end opens with the `with` block."""

    def __init__(self, settings, pose=(0, 0, 0)):
        super().__init__(settings)
        self.clock = SimulatedClock()
        self.fake_end = FakeEnd(settings, pose, 0.0, 0.0)
        self.fake = self.fake_end.fake
        network = MemoryNetwork(self.clock)
        self.link, self.fake_end.link = link_type(settings).memory_ends(network, self.device.driver, self.fake)
        self.fake_end.link.open(self.fake_end.on_event)
        self._wait_for_input()
        self.clock.call_every(TICK_NS, lambda: self.fake_end.tick(self.now))

    def __enter__(self):
        self.link.open(self._receive)
        return self

    @property
    def now(self):
        return self.clock.now

    def replace_driver(self):
        """As for a later run, which finds the fake as this one has left it."""
        super().__init__(self.device.settings)

    def _wait_for_input(self):
        self.clock.run_until(self.clock.now_ns + TICK_NS)


@contextlib.contextmanager
def against_fake(settings, broker=None):
    """Gives the wired device and the server of its fake."""
    with FakeServer(settings, broker and broker.address) as server, Wired(server.settings) as wired:
        yield wired, server
