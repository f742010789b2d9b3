"""Relates the stamps in messages, which are on their sender's clock, to the times at which a recorder received them."""

import numpy as np

from hil.core.arrays import Floats

_BLOCK = 2.0  # seconds in which some message is taken to have come without being held up
_LEAST_ADVANCING = 0.5  # the share of the stamps that must be later than the one before
_STEP = 0.5  # seconds by which a stamp may go back, or run ahead of the recorder, before it counts as a jump


def has_usable_stamps(stamps: Floats, received: Floats) -> bool:
    """False if a sender left its stamps at zero or mostly repeats them, or if its clock was set in between."""
    if len(stamps) < 2:
        return bool(stamps.all())
    steps = np.diff(stamps)
    has_jump = steps.min() < -_STEP or (steps - np.diff(received)).max() > 2 * _STEP
    return not has_jump and bool((steps > 0).mean() >= _LEAST_ADVANCING)


def lateness_at(times: Floats, stamps: Floats, received: Floats) -> Floats:
    """At some times on the recorder's clock: by how much the quickest messages were received after their stamps.

    That is the offset between the clocks plus the least latency. It changes if the clocks drift apart, and quickly
    if the stamps are those of a simulator.
    """
    lateness = received - stamps
    span = float(np.ptp(received))
    count = max(int(span / _BLOCK), 1)
    blocks = np.minimum((received - received.min()) * count // max(span, _BLOCK), count - 1)
    order = np.lexsort((lateness, blocks))
    quickest = order[np.diff(blocks[order], prepend=-1) > 0]
    at, least = received[quickest], lateness[quickest]
    slope = (least[-1] - least[0]) / (at[-1] - at[0]) if at[-1] - at[0] > _BLOCK else 0.0
    found: Floats = np.interp(times, at, least) + slope * (times - times.clip(at[0], at[-1]))
    return found
