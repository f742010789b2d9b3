"""Joins the frames of many entries, so that each receiver on the same host takes in a few frames instead of all."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import replace

import numpy as np

from hil.core.messages import Frame, Source
from hil.core.scenario import Scenario


def bundled(frames: Iterable[Frame], scenario: Scenario) -> list[Frame]:
    """The frames are of one instant. A bundle has the entry of its first frame, so no fault or latency may apply."""
    alike = defaultdict[Hashable, list[Frame]](list)
    alone = []
    for frame in frames:
        entry = scenario.entries[frame.entry]
        # A real or event-driven entry must recognise its own frames.
        if frame.source is Source.SIMULATED and entry.heartbeat_ns is None:
            alike[entry.kind, frame.zone, frame.period_ns, frame.plans.shape[1]].append(frame)
        else:
            alone.append(frame)
    return [*alone, *map(_joined, alike.values())]


def _joined(frames: list[Frame]) -> Frame:
    return replace(
        frames[0],
        agents=np.concatenate([frame.agents for frame in frames]),
        motion=np.concatenate([frame.motion for frame in frames]),
        plans=np.concatenate([frame.plans for frame in frames]),
        gone=np.concatenate([frame.gone for frame in frames]),
    )
