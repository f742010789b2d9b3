"""Links carry packets to and from devices. Each reads on a thread of its own, and reconnects by itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from hil.hardware.driver import Packet
from hil.hardware.links.stop_routes import StopRoute


@dataclass(frozen=True)
class Opened:
    """The link is up, for the first time or again."""


@dataclass(frozen=True)
class Closed:
    reason: str


LinkEvent = Opened | Packet | Closed
Listener = Callable[[LinkEvent, float], None]
"""Called on the link's thread, with the event and its time on the monotonic clock. It must not raise."""


class Link(ABC):
    name: str

    @abstractmethod
    def open(self, listener: Listener) -> None:
        """Connect, or raise `InputError` with the cause and the remedy."""

    @abstractmethod
    def write(self, packet: Packet) -> None:
        """Send it now or never: nothing is kept for after an outage."""

    def replugged(self) -> None:  # noqa: B027
        """Its input has been thrown away for a while. Deliver again whatever a new connection would begin with."""

    def is_congested(self, now: float) -> bool:
        """Whether what has been written is piling up on the way."""
        return False

    def stop_route(self) -> StopRoute | None:
        """How the guard process can reach the device as the link stands now."""
        return None

    @abstractmethod
    def close(self) -> None:
        """Send what has been written, and let go."""
