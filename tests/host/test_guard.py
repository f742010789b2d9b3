"""The guard process, on a real pseudo-terminal and a real broker."""

import contextlib
import os
import select
import socket

import pytest

from hil.hardware.links.stop_routes import BrokerRoute, DescriptorRoute
from hil.host.guard import Guard
from tests.support import Spy, descendants, is_alive, wait_for


@pytest.fixture
def guard():
    with contextlib.closing(Guard()) as started:
        yield started


@pytest.fixture
def port(guard):
    """The device's end of a port whose stop the guard knows."""
    device_end, host_end = os.openpty()
    guard.set_route(0, DescriptorRoute(host_end), [("", b"stop;")])
    guard.wait_until_ready()
    with os.fdopen(device_end, "rb", buffering=0) as file:
        yield file


def all_that_came(port):
    """Reading fails once the guard, which holds the last copy of the other end, has exited."""
    data = b""
    with contextlib.suppress(OSError):
        while True:
            data += port.read(100)
    return data


@pytest.mark.parametrize(("moving", "written"), [([0], b"stop;" * 3), ([], b"")])
def test_when_the_host_is_gone_it_stops_what_may_be_moving_and_exits(guard, port, moving, written):
    guard.watch(moving)
    guard.close()
    assert all_that_came(port) == written


def test_a_host_that_falls_silent_counts_as_hung(guard, port):
    guard.watch([0])
    assert select.select([port], [], [], 10)[0]
    assert port.read(5) == b"stop;"


def test_the_host_notices_that_the_guard_has_died(guard, port):
    [process] = descendants()
    assert not guard.has_failed
    process.kill()
    wait_for(lambda: not is_alive(process))
    guard.watch([0])
    assert guard.has_failed


def test_it_leaves_a_will_only_once_a_device_is_armed(guard, broker):
    def clients():
        return broker.log.read_text().count("New client connected")

    guard.set_route(0, BrokerRoute(broker.address), [("cmd", b"stop")])
    guard.watch([])
    guard.wait_until_ready()
    assert clients() == 0
    with Spy(broker, "cmd") as spy:
        wait_for(lambda: guard.watch([0]) or clients() == 2)
        [process] = [child for child in descendants() if child.pid != broker.process.pid]
        spy.heard.clear()
        process.kill()
        assert wait_for(lambda: spy.heard)[0][1:] == ("cmd", b"stop")


def test_it_keeps_trying_a_broker_that_was_away_at_the_arming(guard, broker):
    broker.kill()
    guard.set_route(0, BrokerRoute(broker.address), [("cmd", b"stop")])
    with socket.create_server(("127.0.0.1", broker.port)) as hanging_up:
        hanging_up.settimeout(10)
        guard.watch([0])
        hanging_up.accept()[0].close()
    broker.start()
    with Spy(broker, "cmd") as spy:
        wait_for(lambda: broker.log.read_text().count("New client connected") >= 2)
        guard.watch([0])
        guard.close()
        assert wait_for(lambda: spy.heard)[0][1:] == ("cmd", b"stop")
