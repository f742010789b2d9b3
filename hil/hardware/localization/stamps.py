"""Puts a device's own time stamps on the host's clock."""

from collections import deque

_WINDOW = 10.0  # seconds of readings that the offset is taken from; short enough to follow drift
_LARGEST_DELAY = 0.5  # A reading that seems later than this shows that the device's clock has stepped.


class DeviceClock:
    """The offset between the clocks is the smallest recent (arrival - stamp), as that reading had the least delay."""

    def __init__(self) -> None:
        self.offset: float | None = None
        self._candidates: deque[tuple[float, float]] = deque()  # (arrival, offset), with rising offsets

    def to_host_time(self, stamp: float, arrival: float) -> float:
        """When the reading was taken, on the host's clock. The result is never later than `arrival`."""
        offset = arrival - stamp
        candidates = self._candidates
        if candidates and offset - candidates[0][1] > _LARGEST_DELAY:
            candidates.clear()
        while candidates and candidates[-1][1] >= offset:
            candidates.pop()
        candidates.append((arrival, offset))
        while candidates[0][0] < arrival - _WINDOW:
            candidates.popleft()
        self.offset = candidates[0][1]
        return arrival - (offset - self.offset)
