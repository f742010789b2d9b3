"""A serial port, by path, by pyserial URL or by USB id."""

import contextlib
import io
import os
import select
import socket
import struct
import termios
import threading
import time
from collections.abc import Callable

import serial
from serial import rfc2217
from serial.urlhandler import protocol_socket

from hil.core.errors import InputError
from hil.hardware.driver import Packet
from hil.hardware.links import Closed, Link, Listener, Opened, StopRoute
from hil.hardware.links.ports import describe_loss, locate_port, port_error
from hil.hardware.links.stop_routes import DescriptorRoute
from hil.hardware.settings import SerialSettings

_PORT_ERRORS = (OSError, termios.error)  # SerialException is an OSError.
_PARITIES = {"none": serial.PARITY_NONE, "even": serial.PARITY_EVEN, "odd": serial.PARITY_ODD}
_READ_TIMEOUT = 0.05
_READ_SIZE = 4096
_WRITE_TIMEOUT = 0.05
_RETRY_INTERVAL = 0.25


class SerialLink(Link):
    def __init__(self, settings: SerialSettings) -> None:
        self.name = settings.port
        self._settings = settings
        self._port: serial.Serial | None = None
        self._lock = threading.Lock()  # Prevents a write to a port that is being closed.
        self._write_failure: str | None = None
        self._closing = threading.Event()

    def open(self, listener: Listener) -> None:
        self._port = self._connect()
        self._reader = threading.Thread(target=self._read, args=(listener,), name=self.name, daemon=True)
        self._reader.start()

    def write(self, packet: Packet) -> None:
        with self._lock:
            if self._port is not None and self._write_failure is None:
                try:
                    _write_all(self._port, packet.data)
                except _PORT_ERRORS as error:
                    self._write_failure = describe_loss(self.name, error)

    def stop_route(self) -> StopRoute | None:
        with self._lock, contextlib.suppress(*_PORT_ERRORS):
            if isinstance(self._port, rfc2217.Serial):  # pyserial has no public way to its socket.
                return DescriptorRoute(os.dup(self._port._socket.fileno()), is_telnet=True)
            if self._port is not None:
                return DescriptorRoute(os.dup(self._port.fileno()))
        return None

    def close(self) -> None:
        self._closing.set()
        self._reader.join()

    def _connect(self) -> serial.Serial:
        settings = self._settings
        address = locate_port(settings.port)  # Each time, as an adapter can return under another number.
        try:
            port = serial.serial_for_url(address, settings.baud, timeout=_READ_TIMEOUT, do_not_open=True)
            port.exclusive = True
            port.dtr = settings.dtr
            port.rts = settings.rts
            port.stopbits = settings.stop_bits
            if not os.path.realpath(address).startswith("/dev/pts/"):  # A pseudo-terminal may refuse a parity.
                port.parity = _PARITIES[settings.parity]
            if not address.startswith("rfc2217:"):  # RFC 2217 ports reject a write timeout.
                port.write_timeout = _WRITE_TIMEOUT
            port.open()
            if isinstance(port, protocol_socket.Serial):  # pyserial leaves Nagle on, which would hold a stop back.
                with socket.fromfd(port.fileno(), socket.AF_INET, socket.SOCK_STREAM) as connection:
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except (*_PORT_ERRORS, ValueError, OverflowError) as error:
            raise port_error(address, error) from None
        return port

    def _read(self, listener: Listener) -> None:
        while self._port is not None:
            listener(Opened(), time.monotonic())
            reason = self._read_until_lost(self._port, listener)
            with self._lock:  # The port is closed outside the lock, because that can take seconds.
                port = self._port
                self._port = None
                self._write_failure = None
            if reason is not None:
                listener(Closed(reason), time.monotonic())
                with contextlib.suppress(*_PORT_ERRORS):
                    _discard_output(port)
            with contextlib.suppress(*_PORT_ERRORS):
                port.close()
            while self._port is None and not self._closing.wait(_RETRY_INTERVAL):
                with contextlib.suppress(InputError):
                    self._port = self._connect()

    def _read_until_lost(self, port: serial.Serial, listener: Listener) -> str | None:
        """Returns why the port was lost, or None if it is being closed."""
        try:
            read = _reader_of(port)
            while not self._closing.is_set() and self._write_failure is None:
                if data := read():
                    listener(Packet(data), time.monotonic())
        except _PORT_ERRORS as error:
            return describe_loss(self.name, error)
        return self._write_failure


def _reader_of(port: serial.Serial) -> Callable[[], bytes]:
    """A function that waits briefly for input. pyserial's `read` needs six system calls, which delay every pose."""
    try:
        descriptor = port.fileno()
    except io.UnsupportedOperation:  # RFC 2217, for one, has to decode the bytes.
        return lambda: port.read(1) + port.read(port.in_waiting)
    readable = select.poll()
    readable.register(descriptor, select.POLLIN)

    def read() -> bytes:
        with contextlib.suppress(BlockingIOError):
            if readable.poll(1000 * _READ_TIMEOUT):
                if data := os.read(descriptor, _READ_SIZE):
                    return data
                raise serial.SerialException  # A port that is readable and has no data is gone.
        return b""

    return read


def _write_all(port: serial.Serial, data: bytes) -> None:
    """Avoids pyserial's `write`, which reports a timeout if this process is delayed after the last byte is written."""
    try:
        descriptor = port.fileno()
    except io.UnsupportedOperation:  # RFC 2217, for one, has to encode the bytes.
        port.write(data)
        return
    deadline = time.monotonic() + _WRITE_TIMEOUT
    writable = select.poll()
    writable.register(descriptor, select.POLLOUT)
    while data:
        is_last_try = time.monotonic() >= deadline
        with contextlib.suppress(BlockingIOError):
            written = os.write(descriptor, data)
            data = data[written:]
        if data and is_last_try:
            raise serial.SerialTimeoutException
        if data:
            writable.poll(max(deadline - time.monotonic(), 0.0) * 1000)


def _discard_output(port: serial.Serial) -> None:
    """Commands that are stuck in a failed port must not come out later, as no stop could be written behind them."""
    if isinstance(port, protocol_socket.Serial):  # An ordinary close would go on sending them.
        with socket.fromfd(port.fileno(), socket.AF_INET, socket.SOCK_STREAM) as connection:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    port.reset_output_buffer()
