"""A host's estimate of the center's clock. Both are monotonic, so a step of either wall clock changes nothing."""

from collections import deque

from hil.core.time import SECOND

_SPAN_NS = 2 * SECOND  # Of each such span, only the quickest exchange is kept.
_SPANS = 30
_LARGEST_DRIFT = 1e-3


class CenterClock:
    """From exchanges of four stamps, as in NTP: the quickest gives the offset, and a line through those the drift."""

    def __init__(self) -> None:
        self.drift = 0.0
        self._best: deque[tuple[int, int, float]] = deque(maxlen=_SPANS)  # (round trip, local time, offset)
        self._anchor_ns = 0
        self._offset_ns = 0.0

    @property
    def is_set(self) -> bool:
        return bool(self._best)

    def add(self, sent_ns: int, center_heard_ns: int, center_sent_ns: int, heard_ns: int) -> None:
        """The host's heartbeat went to the center. Later the center's heartbeat came here."""
        round_trip_ns = (heard_ns - sent_ns) - (center_sent_ns - center_heard_ns)
        sample = (round_trip_ns, heard_ns, (center_heard_ns - sent_ns + center_sent_ns - heard_ns) / 2)
        if not self._best or heard_ns // _SPAN_NS != self._best[-1][1] // _SPAN_NS:
            self._best.append(sample)
        elif sample < self._best[-1]:
            self._best[-1] = sample
        else:
            return
        self._fit()

    def offset_ns(self, local_ns: int) -> float:
        return self._offset_ns + self.drift * (local_ns - self._anchor_ns)

    def to_center(self, local_ns: int) -> int:
        return local_ns + round(self.offset_ns(local_ns))

    def to_local(self, center_ns: int) -> int:
        return center_ns - round(self.offset_ns(center_ns - round(self._offset_ns)))

    def _fit(self) -> None:
        # A slow exchange can be wrong by half of its round trip, so only the quicker half count.
        quick = sorted(self._best)[: len(self._best) // 2 + 1]
        quick = [sample for sample in quick if sample[0] <= 2 * quick[0][0] + 100_000] or quick[:1]
        self._anchor_ns = sum(at for _, at, _ in quick) // len(quick)
        self._offset_ns = sum(offset for *_, offset in quick) / len(quick)
        if len(quick) >= 4:
            covariance = sum((at - self._anchor_ns) * (offset - self._offset_ns) for _, at, offset in quick)
            slope = covariance / sum((at - self._anchor_ns) ** 2 for _, at, _ in quick)
            self.drift = min(max(slope, -_LARGEST_DRIFT), _LARGEST_DRIFT)
