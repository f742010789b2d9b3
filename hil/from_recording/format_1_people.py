"""Makes the simulated people of a recording of format 1 walk as they did then.

People have moved differently since release 0.1.0. With today's people, a robot would give other commands than the
recorded ones, and no recording from a bench could be rerun. Today's model still steps them, so that their routes and
their requests to doors are in order when a resumed run takes over.
"""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from hil.core.messages import Frame
from hil.core.scenario import Scenario
from hil.core.step import Step
from hil.models import KINDS
from hil.record.reader import LATEST_ARRIVAL_NS, Recording


def recorded_people(recording: Recording, scenario: Scenario, start_ns: int) -> dict[int, Callable[[Step], None]]:
    """By entry number, a function that overwrites a step's motion. A changed entry, or one with a mind, has none."""
    if recording.header.run_format != 1 or scenario.seed != recording.scenario.seed:
        return {}
    entries = [
        entry.number
        for entry, then in zip(scenario.entries, recording.scenario.entries, strict=True)
        if entry.body.model in (KINDS["pedestrian"], KINDS["evacuee"])
        and entry.parts == then.parts
        and not (entry.real or entry.body.settings.get("mind"))
    ]
    frames = (item for item in recording.items("move", start_ns=start_ns) if isinstance(item, Frame))
    ahead = defaultdict[int, list[Frame]](list)
    read_ns = -1

    def overwrite(step: Step) -> None:
        nonlocal read_ns
        while read_ns <= step.t_ns + LATEST_ARRIVAL_NS and (frame := next(frames, None)):
            read_ns = frame.stamp_ns
            if frame.entry in entries:
                ahead[frame.stamp_ns].append(frame)
        for stamp_ns in [each for each in ahead if each < step.t_ns]:
            del ahead[stamp_ns]
        for frame in ahead[step.t_ns]:
            _, rows, recorded = np.intersect1d(step.agents, frame.agents, assume_unique=True, return_indices=True)
            step.motion[rows] = frame.motion[recorded]

    return dict.fromkeys(entries, overwrite)
