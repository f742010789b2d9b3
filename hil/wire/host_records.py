"""What only the hosts know of a run. They log it, so that the run can be rerun and resumed."""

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

    def extend(self, later: "StepLog") -> None:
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
