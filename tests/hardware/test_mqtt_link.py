import contextlib
import queue
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from hil import InputError
from hil.hardware.driver import Packet
from hil.hardware.links import Closed, Opened
from hil.hardware.links.mqtt import MqttLink
from hil.wire.broker import Broker
from tests.support import Spy, wait_for

CONNACK = bytes.fromhex("20 02 00 00")


@contextlib.contextmanager
def opened(broker, *topics):
    link, events = MqttLink(broker, list(topics)), queue.Queue()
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
            assert events.get(timeout=10) == Closed("the connection to the broker was lost")
            with pytest.raises(ConnectionResetError):
                list(iter(lambda: connection.recv(1024), b""))


def test_a_link_that_is_plugged_in_again_delivers_what_is_retained(broker):
    with Spy(broker) as spy:
        spy.publish("door/status", "online", retain=True)
    with opened(broker.address, "door/status") as (link, events):
        first = events.get(timeout=10)
        link.replugged()
        assert first == events.get(timeout=10) == Packet(b"online", "door/status", retained=True)


def test_a_frozen_broker_congests_the_link_although_its_system_acknowledges(broker):
    with opened(broker.address, "state") as (link, _):
        link.monitor_congestion()
        assert not link.is_congested(time.monotonic())
        link.write(Packet(b"1", "cmd"))
        wait_for(lambda: not link.is_congested(time.monotonic() + 60))
        broker.process.send_signal(signal.SIGSTOP)
        link.write(Packet(b"2", "cmd"))
        wait_for(lambda: link.is_congested(time.monotonic()))
        broker.process.send_signal(signal.SIGCONT)
        wait_for(lambda: not link.is_congested(time.monotonic()))


def test_a_refused_subscription_is_named():
    def refuse_the_second_topic():
        connection, _ = server.accept()
        connection.recv(1024)
        connection.sendall(CONNACK)
        packet_id = connection.recv(1024)[2:4]
        connection.sendall(b"\x90\x04" + packet_id + b"\x00\x80")
        return connection

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        server.settimeout(10)
        accepted = pool.submit(refuse_the_second_topic)
        link = MqttLink(Broker(url=f"mqtt://127.0.0.1:{server.getsockname()[1]}"), ["allowed", "secret"])
        with pytest.raises(InputError, match=r"refused the subscription to secret\. .*ACL"):
            link.open(lambda event, at: None)
        accepted.result().close()


def test_the_last_write_arrives_although_input_keeps_coming(broker):
    with Spy(broker, "cmd") as spy:
        for number in range(20):
            with opened(broker.address, "cmd") as (link, _):
                link.monitor_congestion()
                for payload in (b"go", b"go", b"stop %d" % number):
                    link.write(Packet(payload, "cmd"))
        wait_for(lambda: len(spy.heard) == 60, timeout=10)
