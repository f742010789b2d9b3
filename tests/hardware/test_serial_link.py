import contextlib
import errno
import os
import queue
import socket
import struct
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import serial.rfc2217
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from hil.core.errors import InputError
from hil.hardware.driver import Packet
from hil.hardware.links import Closed, Opened
from hil.hardware.links.fake_server import FakeServer
from hil.hardware.links.ports import describe_loss
from hil.hardware.links.serial import SerialLink
from hil.hardware.readings import Drive
from hil.hardware.settings import SerialSettings
from tests.hardware.bench import Wired, settings_of
from tests.support import wait_for

BASE = settings_of("arduino-diffdrive", port="none", wheel_radius=0.033, track=0.3, stale_after=10)


@contextlib.contextmanager
def opened(port, **keys):
    link, events = SerialLink(SerialSettings(driver="any", port=str(port), **keys)), queue.Queue()
    link.open(lambda event, _: events.put(event))
    with contextlib.closing(link):
        assert events.get(timeout=10) == Opened()
        yield link, events


def refusal(port):
    with pytest.raises(InputError) as caught, opened(port):
        pass
    return str(caught.value)


@pytest.fixture
def terminal():
    device_end, port = os.openpty()
    yield SimpleNamespace(device_end=device_end, path=os.ttyname(port))
    os.close(device_end)
    os.close(port)


@pytest.fixture
def adapters(monkeypatch):
    """What the system lists as plugged in. A pseudo-terminal has no USB id of its own."""
    listed = []
    monkeypatch.setattr(list_ports, "comports", lambda: list(listed))
    return listed


def adapter(path, serial_number=None, pid=0x6001):
    port = ListPortInfo(path)
    port.vid, port.pid, port.serial_number = 0x0403, pid, serial_number
    return port


def test_a_missing_port_is_refused_with_those_that_are_there(adapters, tmp_path):
    adapters.append(adapter("/dev/ttyUSB3", "A1"))
    for port in (tmp_path / "ttyUSB9", "usb:2341:0043", "usb:0403:6001:B2"):
        assert f"{port} does not exist (ports here: /dev/ttyUSB3 (usb:0403:6001:A1)). Plug" in refusal(port)


def test_a_busy_port(terminal):
    with opened(terminal.path):
        assert f"is busy. Close the program that holds it; `fuser {terminal.path}`" in refusal(terminal.path)


def test_a_forbidden_port(terminal):
    path, user = Path(terminal.path), os.geteuid()
    group = path.group()
    path.chmod(0)
    os.seteuid(user or 65534)  # Nothing is forbidden to root.
    try:
        assert f"may not open the port {path}. Join its group ({group})" in refusal(path)
    finally:
        os.seteuid(user)


@pytest.mark.parametrize("port", ["usb:", "usb:403:6001", "usb:0403", "usb:0403:600g", "usb:0403:6001:"])
def test_a_malformed_usb_id(port):
    assert "is not a USB id" in refusal(port)


def test_a_usb_id_must_fit_exactly_one_adapter(adapters, terminal, tmp_path):
    other = str(tmp_path / "ttyUSB0")
    adapters += [adapter(other, "A1"), adapter(terminal.path, "B2"), adapter(str(tmp_path / "ttyUSB1"), "B2", pid=1)]
    refused = refusal("usb:0403:6001")
    assert f"{other} (usb:0403:6001:A1)" in refused
    assert f"{terminal.path} (usb:0403:6001:B2)" in refused
    with opened("usb:0403:6001:B2") as (link, _):
        link.write(Packet(b"hello"))
        assert os.read(terminal.device_end, 10) == b"hello"


def test_a_delay_after_a_good_write_is_no_failure(terminal, monkeypatch):
    write = os.write

    def delayed(descriptor, data):
        count = write(descriptor, data[:3])
        time.sleep(0.06)
        return count

    with opened(terminal.path) as (link, events):
        with monkeypatch.context() as patch:
            patch.setattr(os, "write", delayed)
            link.write(Packet(b"hello"))
        assert os.read(terminal.device_end, 10) == b"hello"
        os.write(terminal.device_end, b"!")
        assert events.get(timeout=10) == Packet(b"!")


def test_what_is_stuck_in_a_stalled_link_is_never_sent():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
        with opened(f"socket://127.0.0.1:{server.getsockname()[1]}") as (link, events), server.accept()[0] as device:
            link.write(Packet(b"V 400 0\n" * 2_000_000))
            assert [events.get(timeout=10), events.get(timeout=10)] == [Closed("it takes no more bytes"), Opened()]
            delivered = 0
            with contextlib.suppress(ConnectionResetError):
                while data := device.recv(65536):
                    delivered += len(data)
    assert delivered <= 8192  # only what had reached the device's own buffer


def test_a_socket_url_carries_bytes_with_nagle_off():
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"socket://127.0.0.1:{server.getsockname()[1]}"
        with opened(url) as (link, events), server.accept()[0] as device:
            link.write(Packet(b"?"))
            device.sendall(device.recv(1))
            assert events.get(timeout=10) == Packet(b"?")
            assert link._port._socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
    assert f"cannot reach the port {url}: Connection refused" in refusal(url)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:serial.rfc2217")
@pytest.mark.parametrize(("dtr", "rts"), [(False, True), (True, False)])
def test_dtr_and_rts_are_set_per_device(dtr, rts):
    """A pseudo-terminal has no such lines, but RFC 2217 carries them."""
    board = serial.serial_for_url("loop://")
    board.dtr, board.rts = not dtr, not rts

    def serve():
        with server.accept()[0] as connection:
            manager = serial.rfc2217.PortManager(board, SimpleNamespace(write=connection.sendall))
            while data := connection.recv(1024):
                list(manager.filter(data))

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        with opened(f"rfc2217://127.0.0.1:{server.getsockname()[1]}", dtr=dtr, rts=rts):
            wait_for(lambda: (board.dtr, board.rts) == (dtr, rts), 5)


@pytest.mark.parametrize("port", ["by-id", "usb:0403:6001"])
def test_an_adapter_that_returns_under_a_new_number_is_reconnected_disarmed(port, adapters):
    def plug(path):
        adapters[:] = [adapter(path)]
        Path("by-id").unlink(missing_ok=True)
        Path("by-id").symlink_to(path)

    with FakeServer(BASE) as second, contextlib.ExitStack() as plugged_in:
        plug(plugged_in.enter_context(FakeServer(BASE)).link.name)
        with Wired(BASE.model_copy(update={"port": port})) as wired:
            wired.arm()
            wired.until(lambda: wired.readings[-1].x > 0.01, Drive(0.4, 0))
            plug("unplugged")
            plugged_in.close()
            wired.until(lambda: "its link failed" in (wired.problem or ""), Drive(0.4, 0))
            plug(second.link.name)
            before = len(wired.readings)
            wired.until(lambda: len(wired.readings) > before + 5, Drive(0.4, 0))
            assert (wired.problem, wired.device.gate.armed, second.fake.targets) == (None, False, [0, 0])


UNPLUGGED = "the device is unplugged or switched off, or another program reads its port"


def test_a_port_that_goes_away_is_called_unplugged():
    device_end, port = os.openpty()
    with opened(os.ttyname(port)) as (_, events):
        os.close(device_end)
        assert events.get(timeout=10) == Closed(UNPLUGGED)
    os.close(port)


@pytest.mark.parametrize("code", [errno.EIO, errno.ENXIO, errno.ENODEV])
def test_the_errors_of_a_usb_adapter_that_is_pulled_out_mean_unplugged(code):
    assert describe_loss("/dev/ttyUSB0", OSError(code, os.strerror(code))) == UNPLUGGED


def test_a_serial_server_that_resets_the_connection_is_named():
    server = socket.create_server(("127.0.0.1", 0))
    with server, opened(f"socket://127.0.0.1:{server.getsockname()[1]}") as (_, events):
        with server.accept()[0] as connection:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        assert events.get(timeout=10) == Closed("the connection to the serial server was lost")


def test_a_file_or_a_folder_is_no_serial_port(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path, tmp_path / "file"):
        assert refusal(path) == f"{path} is not a serial port. Correct `port`; `hil doctor` lists the ports here."
