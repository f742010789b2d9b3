"""Trajectories in the form that is sent with the scenario: compact, and the same on each host."""

import zlib
from functools import cached_property
from typing import Self

import numpy as np

from hil.core.arrays import Floats, Ints, array_from_text, array_to_text
from hil.core.settings import Settings

_STEPS = np.array([1, 1e6, 1e4, 1e4, 1e4])  # per unit of each column: times are kept to 1 µs, and positions to 0.1 mm


class Trajectories(Settings):
    names: tuple[str, ...]
    packed: str
    """The samples, as compressed differences of whole numbers."""
    notes: tuple[str, ...] = ()
    """What was assumed in reading the file."""

    @classmethod
    def of(cls, names: tuple[str, ...], samples: Floats, notes: tuple[str, ...]) -> Self:
        """`samples` [n, 5] are the index of a name, t, x, y and z, sorted by the first two."""
        differences = np.diff(np.rint(samples * _STEPS), axis=0, prepend=0).astype("<i8")
        # Grouping the bytes by column and by significance makes the compressed data a third of the size.
        planes = np.ascontiguousarray(differences).view(np.uint8).T
        return cls(names=names, packed=array_to_text(planes, zlib.Z_DEFAULT_COMPRESSION), notes=notes)

    @cached_property
    def _samples(self) -> Floats:
        planes = array_from_text(self.packed, np.uint8, (8 * len(_STEPS), -1), is_compressed=True)
        samples: Floats = planes.T.copy().view("<i8").cumsum(axis=0) / _STEPS
        return samples

    @property
    def positions(self) -> Floats:
        """[n, 3]: every recorded position."""
        return self._samples[:, 2:]

    @cached_property
    def spans(self) -> Floats:
        """[people, 2]: the times of the first and the last sample."""
        edges = np.searchsorted(self._samples[:, 0], np.arange(len(self.names) + 1))
        return np.column_stack([self._samples[edges[:-1], 1], self._samples[edges[1:] - 1, 1]])

    def at(self, people: Ints, times: Floats) -> Floats:
        """[k, 3]: each person's position at its time, interpolated linearly. Beyond a path's ends, it is the end."""
        samples = self._samples
        times = np.clip(times, *self.spans[people].T)
        before = np.searchsorted(self._keys, people + 1j * times, side="right") - 1
        after = np.where(times < self.spans[people, 1], before + 1, before)
        share = (times - samples[before, 1]) / np.maximum(samples[after, 1] - samples[before, 1], 1e-9)
        positions: Floats = samples[before, 2:] + share[:, None] * (samples[after, 2:] - samples[before, 2:])
        return positions

    @cached_property
    def _keys(self) -> np.ndarray[tuple[int, ...], np.dtype[np.complex128]]:
        """Complex numbers sort by their real part first, so one search finds both the person and the time."""
        return self._samples[:, 0] + 1j * self._samples[:, 1]
