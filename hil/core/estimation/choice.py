"""Which estimator an entry uses for each of its neighbours. The first of these that is set wins:

1. The `estimator` of the neighbour's device.
2. The entry's own `estimator`.
3. That of the entry's model. Unless it is `hold`, `adaptive` replaces it for a measured position.

A real door or lift can hurt the bodies that it senses, so no choice applies to it.
"""

from hil.core.arrays import Flags, Floats, Ints
from hil.core.estimation.tracks import Tracks
from hil.core.scenario import Entry, Estimator, Scenario


def chosen_estimator(receiver: Entry, sender: Entry) -> Estimator | None:
    """None if the receiver's model decides."""
    return None if receiver.is_real_fixture else sender.device_estimator or receiver.estimator


def estimator_in_use(receiver: Entry, sender: Entry, default: Estimator) -> Estimator:
    """The estimator of the sender's position. `default` is that of the receiver's model."""
    return chosen_estimator(receiver, sender) or ("adaptive" if sender.real and default != "hold" else default)


class Estimators:
    """The estimators of one entry."""

    def __init__(self, scenario: Scenario, receiver: Entry) -> None:
        self._usual = None if receiver.is_real_fixture else receiver.estimator
        self._exceptions = [
            (sender.agents, chosen)
            for sender in scenario.entries
            if sender.device_estimator and (chosen := chosen_estimator(receiver, sender))
        ]

    def estimate(self, tracks: Tracks, t_ns: int, default: Estimator, agents: Ints) -> tuple[Ints, Floats, Flags]:
        """As `Tracks.estimate`. `default` is the estimator of the entry's model."""
        known, motion, stale = tracks.estimate(t_ns, self._usual or default, agents, is_chosen=bool(self._usual))
        for members, estimator in self._exceptions:
            rows = slice(*known.searchsorted([members.start, members.stop]))
            _, motion[rows], stale[rows] = tracks.estimate(t_ns, estimator, known[rows], is_chosen=True)
        return known, motion, stale
