"""A small process that stops the armed devices of a host that has died or hangs.

At every tick, the host tells the guard which devices may be moving. If those messages end or pause, the guard writes a
stop to each of these devices. No signal to the host's process group reaches the guard. It exits once the host is gone.
"""

import concurrent.futures
import contextlib
import os
import sys
import time
from multiprocessing import reduction
from multiprocessing.connection import Connection

from hil.hardware.links import StopRoute, Write
from hil.host.child_process import ChildProcess, connect_to_parent

TIMEOUT = 0.25  # seconds without a message from the host

_REPEATS = 3
_REPEAT_INTERVAL = 0.05
_START_TIMEOUT = 30.0
_EXIT_TIMEOUT = 0.3


class Guard:
    """The host's end. Once the process is gone or stuck, `has_failed` is true, and nothing blocks."""

    def __init__(self) -> None:
        self.has_failed = False
        self._process = ChildProcess(__name__, environment={"PYTHONPATH": os.pathsep.join(sys.path)})
        self._connection = self._process.connection

    def set_route(self, device: int, route: StopRoute | None, stop: list[Write]) -> None:
        """None removes the route, so that the guard does not keep a lost port open."""
        self._send(("route", device, route, stop))
        if route is not None and route.descriptor is not None:
            with contextlib.suppress(OSError):
                reduction.send_handle(self._connection, route.descriptor, self._process.pid)
            os.close(route.descriptor)

    def wait_until_ready(self) -> None:
        self._send(("ping",))
        try:
            has_answered = self._connection.poll(_START_TIMEOUT) and self._connection.recv()
        except (EOFError, OSError):
            has_answered = False
        if not has_answered:
            self.has_failed = True
        os.set_blocking(self._connection.fileno(), False)

    def watch(self, moving: list[int]) -> None:
        self._send(("moving", moving))

    def close(self) -> None:
        """The devices that the last `watch` named are stopped once more."""
        self._process.close()
        concurrent.futures.wait([self._process.exited], _EXIT_TIMEOUT)

    def _send(self, message: tuple[object, ...]) -> None:
        try:
            self._connection.send(message)
        except OSError:
            self.has_failed = True


class _GuardProcess:
    """The guard's own end."""

    def __init__(self, host: Connection) -> None:
        self._host = host
        self._routes: dict[int, tuple[StopRoute, list[Write]]] = {}
        self._moving: list[int] = []

    def run(self) -> None:
        try:
            while True:
                if not self._host.poll(TIMEOUT):
                    self._stop_all()
                self._on_message(self._host.recv())
        except (EOFError, OSError):
            pass  # The host is gone.
        finally:
            self._stop_all()
            for route, _ in self._routes.values():
                route.close()

    def _on_message(self, message: tuple[object, ...]) -> None:
        match message:
            case ("moving", list(devices)):
                self._moving = devices
                for route, stop in self._routes_of_moving_devices():
                    route.on_armed(stop)
            case ("route", int(device), route, list(stop)):
                if device in self._routes:
                    old_route, _ = self._routes.pop(device)
                    old_route.close()
                if isinstance(route, StopRoute):
                    if route.descriptor is not None:
                        route.descriptor = reduction.recv_handle(self._host)
                    route.prepare(stop)
                    self._routes[device] = (route, stop)
            case ("ping",):
                self._host.send(True)

    def _stop_all(self) -> None:
        if not self._moving:
            return
        for _ in range(_REPEATS):
            for route, stop in self._routes_of_moving_devices():
                route.write(stop)
            time.sleep(_REPEAT_INTERVAL)
        self._moving = []

    def _routes_of_moving_devices(self) -> list[tuple[StopRoute, list[Write]]]:
        return [self._routes[device] for device in self._moving if device in self._routes]


if __name__ == "__main__":
    _GuardProcess(connect_to_parent().connection).run()
