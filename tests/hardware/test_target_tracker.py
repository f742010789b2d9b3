import itertools
import random

import pytest

from hil.hardware.localization.target_tracker import TargetTracker


@pytest.mark.parametrize("members", [1, 2, 5])
def test_a_member_is_absent_for_an_instant_before_it_stands_for_somebody_else(members):
    """People appear and vanish at two spots 6 m apart. Some readings share their instant."""
    draw, tracker = random.Random(members), TargetTracker(members)
    instants = []
    for tenth in range(300):
        seen = {}
        for _ in range(draw.choice([1, 1, 2])):
            tracker.update([(x, 0) for x in (0, 6) if draw.random() < 0.2], tenth / 10)
            seen |= tracker.positions
        instants.append(seen)
    moves = [
        now[m][0] - before[m][0] for before, now in itertools.pairwise(instants) for m in now.keys() & before.keys()
    ]
    assert set(moves) == {0}
    assert {x for instant in instants for x, _ in instant.values()} == {0, 6}
