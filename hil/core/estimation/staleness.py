"""When a pose is stale. Agents and displays follow the same rule."""

from hil.core.messages import Frame, Source
from hil.core.time import SECOND

_MISSED_STEPS = 3
_SHORTEST_NS = SECOND // 2


def stale_after_ns(frame: Frame, heartbeat_ns: int | None = None) -> int:
    """How long the frame's poses stay current if no other frame follows.

    An event-driven agent may send nothing for its `heartbeat_ns`. A display allows for that. A neighbouring agent
    does not, because the neighbour would then extrapolate the idle agent for all that time.
    """
    if frame.source is Source.MEASURED:
        return frame.period_ns  # A measured frame carries its device's `stale_after` here.
    interval_ns = max(frame.period_ns, heartbeat_ns or 0)
    return max(_MISSED_STEPS * interval_ns, _SHORTEST_NS)
