"""The interface between a host's connection and its work, which is to step agents or to hold devices."""

from typing import Any

from hil.core.messages import Frame, Message
from hil.core.orders import Order
from hil.wire.codec import Origin
from hil.wire.host_protocol import HostHeartbeat


class Work:
    """All of these run on the host's event loop. By default each does nothing."""

    async def prepare(self) -> None:
        """Get ready for the first step, or raise `HilError`."""

    async def run(self) -> None:
        """Work until the end of the run."""

    def finish(self, is_leaving: bool) -> None:
        """Stop, and send the last messages. This is called however the work ends, even before it was prepared."""

    def on_data(self, stream: str, item: Frame | Message, origin: Origin) -> None:
        """Raise `BadPacket` to have the packet counted and dropped."""

    def on_peer_heartbeat(self, host: str, heartbeat: HostHeartbeat) -> None: ...

    def on_peer_progress(self, number: int, progress_ns: int, counts: dict[str, int]) -> None: ...

    def is_genuine(self, order: Order) -> bool:
        """If a new order is not, the whole heartbeat that carries it is counted and dropped."""
        return True

    def on_order(self, order: Order) -> None: ...

    def on_center_heartbeat(self) -> None: ...

    def before_heartbeat(self) -> None:
        """Called at every heartbeat interval, for periodic work."""

    def heartbeat_fields(self) -> dict[str, Any]:
        """What the work adds to this host's heartbeat."""
        return {}
