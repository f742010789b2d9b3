import contextlib
import queue
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from hil.hardware.driver import Packet
from hil.hardware.links import Closed, Opened
from hil.hardware.links.mqtt import MqttLink
from hil.wire.broker import Broker
from tests.support import Spy

CONNACK = bytes.fromhex("20 02 00 00")


@contextlib.contextmanager
def opened(broker, *topics):
    link, events = MqttLink(broker, list(topics)), queue.SimpleQueue()
    link.open(lambda event, _: events.put(event))
    with contextlib.closing(link):
        assert events.get(timeout=10) == Opened()
        yield link, events


def test_a_lost_connection_is_reset_so_that_no_unsent_command_follows():
    def accept():
        connection, _ = server.accept()
        connection.recv(1024)
        connection.sendall(CONNACK)
        return connection

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        server.settimeout(10)
        accepted = pool.submit(accept)
        broker = Broker(url=f"mqtt://127.0.0.1:{server.getsockname()[1]}")
        with opened(broker) as (_, events), accepted.result() as connection:
            connection.shutdown(socket.SHUT_WR)
            assert isinstance(events.get(timeout=10), Closed)
            with pytest.raises(ConnectionResetError):
                list(iter(lambda: connection.recv(1024), b""))


def test_a_link_that_is_plugged_in_again_delivers_what_is_retained(broker):
    with Spy(broker) as spy:
        spy.publish("door/status", "online", retain=True)
    with opened(broker.address, "door/status") as (link, events):
        first = events.get(timeout=10)
        link.replugged()
        assert first == events.get(timeout=10) == Packet(b"online", "door/status", retained=True)
