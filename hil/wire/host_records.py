"""What only the hosts know of a run. They log it, so that the run can be rerun and resumed."""

import bisect

from pydantic import Field

from hil.core.orders import Order, Share
from hil.wire.control_message import ControlMessage, MessagePart


class StepLog(ControlMessage):
    """How a paced host's steps differed from the ideal, in which each is taken and sees all that is stamped before it.

    A packet is named by its host's number, its stream and its serial number. Each record adds to the earlier ones.
    """

    number: int
    shares: tuple[Share, ...] = ()
    streams: tuple[str, ...] = ()
    zone_streams: frozenset[str] = frozenset()
    subscribed: list[tuple[int, frozenset[str]]] = Field(default_factory=list)
    """A time, and those of `zone_streams` that the host subscribed to after it. It began with all of them."""
    skips: list[tuple[int, int, int]] = Field(default_factory=list)
    """A population's index, the first tick that it missed, and the tick that it went on with."""
    late: list[tuple[int, str, int, int]] = Field(default_factory=list)
    """A packet, and how far the host's steps were past the packet's stamp when it came."""
    lost: list[tuple[int, str, int, int]] = Field(default_factory=list)
    """The first of a series of packets that never came, and the serial number after the last."""
    orders: list[Order] = Field(default_factory=list)
    """With the times at which this host obeyed them."""
    heard: list[tuple[int, str, int]] | None = None
    """Only in the final record: for each stream, the first packet that had not come."""
    reached_ns: int = -1
    """Every tick up to this time has been taken or missed."""
    left: bool = False

    def was_unsubscribed(self, stream: str, stamp_ns: int) -> bool:
        """If so, such a packet was not lost. A rerun in which an agent goes another way may need it."""
        changes = bisect.bisect_left(self.subscribed, stamp_ns, key=lambda change: change[0])
        return changes > 0 and stream in self.zone_streams and stream not in self.subscribed[changes - 1][1]

    def extend(self, later: "StepLog") -> None:
        self.subscribed += later.subscribed
        self.skips += later.skips
        self.late += later.late
        self.lost += later.lost
        self.orders += later.orders
        self.heard = later.heard
        self.reached_ns = later.reached_ns
        self.left = later.left


class CheckpointPart(MessagePart):
    """A piece of one host's checkpoint."""

    agents: int
    """How many agents the whole checkpoint holds."""
