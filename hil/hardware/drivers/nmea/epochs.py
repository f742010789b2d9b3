"""Joins the position sentences of one time, an epoch, into one solution.

GGA and GNS have the quality and the HDOP, and RMC has the velocity. They come in any order, and nothing marks the last.
So an epoch counts as complete when it has every kind of sentence that both of the last two similar epochs had. Epochs
are similar if they begin with the same kind. If a sentence is lost, the solution is given when the next epoch begins.
"""

from collections import defaultdict, deque
from dataclasses import replace

from hil.hardware.drivers.nmea.sentences import NOT_MEASURED, Position, Quality

_BY_DETAIL = ("GGA", "GNS", "RMC")
_LONGEST_DELAY = 1.5  # seconds; after an outage, an old solution must not be reported as new


class Epochs:
    def __init__(self) -> None:
        self._seconds: float | None = None
        self._sentences: dict[str, Position] = {}
        """The sentences of the current epoch by kind, in the order of their arrival."""
        self._earlier: defaultdict[str, deque[set[str]]] = defaultdict(deque)
        """The kinds in the last two epochs that began with each kind."""
        self._last_solution: Position | None = None

    def add(self, sentence: Position) -> list[Position]:
        """The solutions that this sentence completes. An epoch gives at most one solution with coordinates."""
        if sentence.seconds is None:
            return [sentence]
        solutions = [] if sentence.seconds == self._seconds else self._begin(sentence.seconds)
        known = self._sentences.get(sentence.kind)
        if known is None or known.quality is Quality.NONE:  # Some receivers send a GGA for each constellation.
            self._sentences[sentence.kind] = sentence
        if self._is_complete() and (self._last_solution is None or self._last_solution.coordinates is None):
            self._last_solution = self._solution()
            solutions.append(self._last_solution)
        return solutions

    def _begin(self, seconds: float) -> list[Position]:
        overdue = []
        if self._sentences:
            if self._last_solution is None and 0 < seconds - (self._seconds or 0.0) < _LONGEST_DELAY:
                overdue.append(self._solution())
            earlier = self._epochs_like_this()
            earlier.append(set(self._sentences))
            if len(earlier) > 2:
                earlier.popleft()
        self._seconds = seconds
        self._sentences = {}
        self._last_solution = None
        return overdue

    def _epochs_like_this(self) -> deque[set[str]]:
        return self._earlier[next(iter(self._sentences))]

    def _is_complete(self) -> bool:
        earlier = self._epochs_like_this()
        return not earlier or set.intersection(*earlier) <= self._sentences.keys()

    def _solution(self) -> Position:
        sentences = [self._sentences[kind] for kind in _BY_DETAIL if kind in self._sentences]
        qualities = {sentence.quality for sentence in sentences}
        # If any sentence says that the position was not measured, that sentence decides the quality.
        quality = next((each for each in NOT_MEASURED if each in qualities), sentences[0].quality)
        return replace(sentences[0], quality=quality, velocity=sentences[-1].velocity)
