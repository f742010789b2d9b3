"""Finds the stretches of time in which other bodies are near an agent, with how both move in each."""

from typing import NamedTuple

import numpy as np

from hil.analysis.path_index import Paths, box_distance, exact_gap, gather_near, has_body, index_paths, shared_part
from hil.analysis.timeline import Window
from hil.core.arrays import Flags, Floats, Ints
from hil.core.geometry.primitives import norm, share_along
from hil.core.geometry.shape import Footprints
from hil.core.kernel import kernel
from hil.core.scenario import Scenario

WIDEST = 32.0  # metres


class Encounters(NamedTuple):
    """One row for each stretch in which an agent and another body are each on one leg, so that both move straight.

    The rows of one pair are consecutive, and in the order of time.
    """

    agents: Ints
    others: Ints
    legs: Ints
    other_legs: Ints
    since: Floats
    until: Floats
    starts: Floats
    """[k, 2]: the offset from the agent to the other body at `since`."""
    ends: Floats
    gaps: Floats
    """The least distance between their edges."""

    def take(self, rows: Ints) -> "Encounters":
        return Encounters._make(column[rows] for column in self)

    def least_on_each_leg(self, values: Floats) -> Ints:
        """For each of the agents' legs that has a finite value, the row with the least."""
        rows = np.flatnonzero(np.isfinite(values))
        rows = rows[np.argsort(values[rows], kind="stable")]
        return rows[np.unique(self.legs[rows], return_index=True)[1]]


def find_encounters(
    window: Window, scenario: Scenario, agents: Ints, within: float, widest: float = 0.0, among: Flags | None = None
) -> Encounters:
    """The stretches in which the edge of another body comes nearer to that of one of the agents than `within`.

    While there are none, that distance is doubled, up to `widest`. A search is then led by a margin even from afar.
    `among` selects the other bodies by agent number. The rest are found only where they overlap the agent.
    """
    is_present = has_body(window, scenario)
    subjects = agents[is_present[agents]]
    table = np.empty((len(window.times), 9))
    count = 0
    if len(subjects):
        paths = index_paths(window, scenario, np.flatnonzero(is_present))
        found = np.empty_like(paths.bodies)
        among = is_present if among is None else among
        span = (window.start, window.end)
        while True:
            count = _find(paths, scenario.footprints, subjects, among, float(within), *span, found, table)
            if count > len(table):
                table = np.empty((count, 9))
            elif count or within >= widest:
                break
            else:
                within *= 2
    table = table[:count]
    legs, other_legs = table[:, :2].T.astype(np.int64)
    pairs = (window.owners[legs], window.owners[other_legs], legs, other_legs)
    return Encounters(*pairs, table[:, 2], table[:, 3], table[:, 4:6], table[:, 6:8], table[:, 8])


@kernel
def _find(
    paths: Paths,
    footprints: Footprints | None,
    subjects: Ints,
    among: Flags,
    distance: float,
    start: float,
    end: float,
    found: Ints,
    table: Floats,
) -> int:
    """Fill in as many rows as `table` has room for, and return how many there are."""
    count = 0
    for one in subjects:
        for slot in range(gather_near(paths, one, distance, found)):
            other = paths.bodies[found[slot]]
            within = distance if among[other] else 0.0
            touching = paths.radii[one] + paths.radii[other]
            box = paths.boxes[other]
            if other == one or box_distance(paths.boxes[one], box[0], box[1], box[2], box[3]) - touching >= within:
                continue
            a, b = paths.offsets[one], paths.offsets[other]
            while a < paths.offsets[one + 1] and b < paths.offsets[other + 1]:
                since, until, x0, y0, x1, y1, is_a_first = shared_part(paths, one, other, a, b, start, end)
                share = share_along(0.0, 0.0, x0, y0, x1, y1)
                gap = norm(x0 + share * (x1 - x0), y0 + share * (y1 - y0)) - touching
                if since < until and gap < within:
                    gap, _ = exact_gap(footprints, paths, (one, other, a, b), (since, until), (gap, share), within)
                if since < until and gap < within:
                    if count < len(table):
                        for column, value in enumerate((float(a), float(b), since, until, x0, y0, x1, y1, gap)):
                            table[count, column] = value
                    count += 1
                if is_a_first:
                    a += 1
                else:
                    b += 1
    return count
