"""Links carry packets to and from devices. Each reads on a thread of its own, and reconnects by itself.

This module holds only the interfaces. The I/O-free code imports it, so it must not import any module of this package.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from hil.hardware.driver import Packet


@dataclass(frozen=True)
class Opened:
    """The link is up, for the first time or again."""


@dataclass(frozen=True)
class Closed:
    reason: str


LinkEvent = Opened | Packet | Closed
Listener = Callable[[LinkEvent, float], None]
"""Called on the link's thread, with the event and its time on the monotonic clock. It must not raise."""

Write = tuple[str, bytes]
"""A topic and a payload."""


class StopRoute(ABC):
    """How the guard process reaches a device without the host. A link makes the route, and the host pickles it."""

    descriptor: int | None = None
    """An open file that is passed to the guard with the route."""

    def prepare(self, stop: list[Write]) -> None:  # noqa: B027
        """Called in the guard. Do all the slow work here that does not touch the device."""

    def on_armed(self, stop: list[Write]) -> None:  # noqa: B027
        """Called repeatedly while the device may be moving. This must not block."""

    @abstractmethod
    def write(self, stop: list[Write]) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


class Link(ABC):
    name: str

    @abstractmethod
    def open(self, listener: Listener) -> None:
        """Connect, or raise `InputError` with the cause and the remedy."""

    @abstractmethod
    def write(self, packet: Packet) -> None:
        """Send the packet now, or drop it. Nothing is kept to be sent after an outage."""

    def replugged(self) -> None:  # noqa: B027
        """The input was discarded for a while. Deliver again whatever a new connection would begin with."""

    def monitor_congestion(self) -> None:  # noqa: B027
        """Start the measurements that `is_congested` needs. They may add traffic."""

    def is_congested(self, now: float) -> bool:
        """True if written packets are piling up on the way. Call `monitor_congestion` first."""
        return False

    def stop_route(self) -> StopRoute | None:
        """How the guard process can reach the device in the link's present state."""
        return None

    @abstractmethod
    def close(self) -> None:
        """Send what has been written, and release the port or the connection."""
