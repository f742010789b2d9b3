"""A small process that stops the armed devices of a host that has died or hangs.

The host tells it, at every tick, which devices may be moving. If that ends or pauses, the guard writes their stops.
It has a session of its own, so that no signal to the host's group reaches it, and it exits once the host is gone.
"""

import contextlib
import os
import socket
import subprocess
import sys
import time
from multiprocessing import reduction
from multiprocessing.connection import Connection

from hil.hardware.stop_routes import StopRoute, Write

TIMEOUT = 0.25  # seconds without a word from the host

_REPEATS, _INTERVAL = 3, 0.05
_START_TIMEOUT, _EXIT_TIMEOUT = 30.0, 0.3


class Guard:
    """The host's end. Once the process is gone or stuck, `has_failed` is true, and nothing blocks."""

    def __init__(self) -> None:
        self.has_failed = False
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
        self._connection = Connection(ours.detach())

    def set_route(self, device: int, route: StopRoute | None, stop: list[Write]) -> None:
        """None takes the route away, so that the guard does not keep a lost port open."""
        self._send(("route", device, route, stop))
        if route is not None and route.descriptor is not None:
            with contextlib.suppress(OSError):
                reduction.send_handle(self._connection, route.descriptor, self._process.pid)
            os.close(route.descriptor)

    def wait_until_ready(self) -> None:
        self._send(("ping",))
        try:
            self.has_failed |= not (self._connection.poll(_START_TIMEOUT) and self._connection.recv())
        except (EOFError, OSError):
            self.has_failed = True
        os.set_blocking(self._connection.fileno(), False)

    def watch(self, moving: list[int]) -> None:
        self._send(("moving", moving))

    def close(self) -> None:
        """Whatever the last `watch` named is stopped once more."""
        self._connection.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_TIMEOUT)

    def _send(self, message: tuple[object, ...]) -> None:
        try:
            self._connection.send(message)
        except OSError:
            self.has_failed = True


class _Guarding:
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
                self._take(self._host.recv())
        except (EOFError, OSError):
            pass  # The host is gone.
        finally:
            self._stop_all()
            for route, _ in self._routes.values():
                route.close()

    def _take(self, message: tuple[object, ...]) -> None:
        match message:
            case ("moving", list(devices)):
                self._moving = devices
                for route, stop in self._routes_of_the_moving():
                    route.engage(stop)
            case ("route", int(device), route, list(stop)):
                if device in self._routes:
                    self._routes.pop(device)[0].close()
                if isinstance(route, StopRoute):
                    if route.descriptor is not None:
                        route.descriptor = reduction.recv_handle(self._host)
                    route.prepare()
                    self._routes[device] = (route, stop)
            case ("ping",):
                self._host.send(True)

    def _stop_all(self) -> None:
        for _ in range(_REPEATS if self._moving else 0):
            for route, stop in self._routes_of_the_moving():
                route.write(stop)
            time.sleep(_INTERVAL)
        self._moving = []

    def _routes_of_the_moving(self) -> list[tuple[StopRoute, list[Write]]]:
        return [self._routes[device] for device in self._moving if device in self._routes]


if __name__ == "__main__":
    _Guarding(Connection(int(sys.argv[1]))).run()
