"""The device's end of a pseudo-terminal. A driver opens the other end like any serial port."""

import contextlib
import os
import select
import threading
import time
import tty

from hil.hardware.driver import Packet
from hil.hardware.links import Link, Listener, Opened

_POLL_MS = 50
_READ_SIZE = 4096


class PtyLink(Link):
    def __init__(self) -> None:
        # The driver's end stays open here too, or reading would fail whenever no driver has it open.
        self._device_end, self._driver_end = os.openpty()
        tty.setraw(self._driver_end)
        os.set_blocking(self._device_end, False)
        self.name = os.ttyname(self._driver_end)
        self._closing = threading.Event()

    def open(self, listener: Listener) -> None:
        self._reader = threading.Thread(target=self._read, args=(listener,), name=self.name, daemon=True)
        self._reader.start()

    def write(self, packet: Packet) -> None:
        with contextlib.suppress(BlockingIOError):  # As on a wire, what nobody reads is lost.
            os.write(self._device_end, packet.data)

    def close(self) -> None:
        self._closing.set()
        self._reader.join()
        os.close(self._device_end)
        os.close(self._driver_end)

    def _read(self, listener: Listener) -> None:
        listener(Opened(), time.monotonic())
        poller = select.poll()
        poller.register(self._device_end, select.POLLIN)
        while not self._closing.is_set():
            if poller.poll(_POLL_MS):
                with contextlib.suppress(BlockingIOError):
                    listener(Packet(os.read(self._device_end, _READ_SIZE)), time.monotonic())
