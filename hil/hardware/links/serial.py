"""A serial port, by path or by pyserial URL."""

import contextlib
import errno
import termios
import threading
import time

import serial
from serial.tools import list_ports

from hil.core.errors import InputError
from hil.hardware.driver import Packet, SerialSettings
from hil.hardware.links import Closed, Link, Listener, Opened

_UNPLUGGED = (OSError, termios.error)  # SerialException is an OSError.
_READ_TIMEOUT = 0.05
_WRITE_TIMEOUT = 0.05
_RETRY_INTERVAL = 0.25


class SerialLink(Link):
    def __init__(self, settings: SerialSettings) -> None:
        self.name = settings.port
        self._settings = settings
        self._port: serial.Serial | None = None
        self._lock = threading.Lock()  # Keeps a write from meeting a port that is being closed.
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
                    self._port.write(packet.data)
                except _UNPLUGGED as error:
                    self._write_failure = str(error)

    def close(self) -> None:
        self._closing.set()
        self._reader.join()

    def _connect(self) -> serial.Serial:
        settings = self._settings
        try:
            port = serial.serial_for_url(settings.port, settings.baud, timeout=_READ_TIMEOUT, do_not_open=True)
            port.exclusive, port.dtr, port.rts = True, settings.dtr, settings.rts
            if not settings.port.startswith("rfc2217:"):  # which rejects it
                port.write_timeout = _WRITE_TIMEOUT
            port.open()
        except (*_UNPLUGGED, ValueError) as error:
            raise InputError(_explain(settings.port, error)) from None
        return port

    def _read(self, listener: Listener) -> None:
        while self._port is not None:
            listener(Opened(), time.monotonic())
            reason = self._read_until_lost(self._port, listener)
            with self._lock, contextlib.suppress(*_UNPLUGGED):
                port, self._port, self._write_failure = self._port, None, None
                if reason is not None:
                    with contextlib.suppress(*_UNPLUGGED):
                        port.reset_output_buffer()  # Commands that are stuck there must not come out later.
                port.close()
            if reason is not None:
                listener(Closed(reason), time.monotonic())
            while self._port is None and not self._closing.wait(_RETRY_INTERVAL):
                with contextlib.suppress(InputError):
                    self._port = self._connect()

    def _read_until_lost(self, port: serial.Serial, listener: Listener) -> str | None:
        """Returns why the port was lost, or None if it is being closed."""
        try:
            while not self._closing.is_set() and self._write_failure is None:
                if data := port.read(1):
                    arrived = time.monotonic()
                    while len(data) < 4096 and (waiting := port.in_waiting):
                        data += port.read(waiting)
                    listener(Packet(data), arrived)
        except _UNPLUGGED as error:
            return str(error)
        return self._write_failure


def _explain(port: str, error: Exception) -> str:
    code = getattr(error, "errno", None)
    if code == errno.ENOENT:
        present = ", ".join(sorted(found.device for found in list_ports.comports())) or "none"
        remedy = "Plug the device in, correct `port`, or use --fake."
        return f"the port {port} does not exist (ports here: {present}). {remedy}"
    if code in (errno.EACCES, errno.EPERM):
        return f"you may not open the port {port}. Join its group (usually dialout), and log in again."
    if code in (errno.EBUSY, errno.EAGAIN):
        return f"the port {port} is busy. Close the program that holds it; `fuser {port}` names that."
    return f"cannot open the port {port}: {error}. Check `port` and `baud`."
