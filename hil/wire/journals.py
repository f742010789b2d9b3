"""What only the hosts of a paced run know, and log so that it can be run again."""

from typing import Self

from pydantic import Field

from hil.core.orders import Order, Share
from hil.wire.control import Control

_PIECE = 250_000


class Seen(Control):
    """How a host's steps departed from the ideal, in which each is taken and sees all that is stamped before it.

    A packet is named by its host's number, its stream and its place. Each record adds to the host's earlier ones.
    """

    number: int
    shares: tuple[Share, ...] = ()
    streams: tuple[str, ...] = ()
    skips: list[tuple[int, int, int]] = Field(default_factory=list)
    """A population's index, the first tick that it missed, and the one that it went on with."""
    late: list[tuple[int, str, int, int]] = Field(default_factory=list)
    """A packet, and how far past its stamp the host's steps were when it came."""
    lost: list[tuple[int, str, int, int]] = Field(default_factory=list)
    """The first of a series of packets that never came, and the place after its last."""
    orders: list[Order] = Field(default_factory=list)
    """With the times at which this host obeyed them."""
    heard: list[tuple[int, str, int]] | None = None
    """In the last record: of each stream, the first packet that had yet to come."""
    reached_ns: int = -1
    """Every tick up to this has been taken or missed."""
    left: bool = False

    def extend(self, later: "Seen") -> None:
        self.skips += later.skips
        self.late += later.late
        self.lost += later.lost
        self.orders += later.orders
        self.heard, self.reached_ns, self.left = later.heard, later.reached_ns, later.left


class Checkpoint(Control):
    """One piece of a host's checkpoint, which can be larger than a packet."""

    agents: int
    """How many the host accounts for."""
    part: int
    parts: int
    base64: str

    @classmethod
    def pieces(cls, text: str, agents: int) -> list[Self]:
        texts = [text[start : start + _PIECE] for start in range(0, len(text), _PIECE)]
        return [cls(agents=agents, part=part, parts=len(texts), base64=each) for part, each in enumerate(texts)]
