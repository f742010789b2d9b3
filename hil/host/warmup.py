"""Gets the kernels compiled and loaded before the clock runs."""

import contextlib
import dataclasses
import importlib
import re

import numpy as np

from hil.core.digest import absorb_motion
from hil.core.engine import Engine
from hil.core.errors import StepError
from hil.core.estimation.tracks import Track
from hil.core.messages import COLUMNS
from hil.core.orders import Share
from hil.core.scenario import Entry, Part, Scenario


def _is_built_in(part: Part) -> bool:
    return part.model.startswith("hil.models.")


def _choices(entry: Entry) -> str:
    """What decides which kernels an entry needs: its models, keys and words, but not its id or its numbers."""
    return re.sub(r"[-\d.]+", "", str([(part.model, part.settings | {"id": ""}) for part in entry.parts]))


def warm_up(scenario: Scenario, shares: tuple[Share, ...], is_paced: bool = True) -> None:
    """Step one agent of each built-in model, so that no kernel is loaded once the clock runs."""
    if is_paced:  # A small world builds its roadmap on demand.
        importlib.import_module("hil.core.geometry.roadmap")
    entries = [
        dataclasses.replace(entry, parts=tuple(filter(_is_built_in, entry.parts)), enters_ns=0 * entry.enters_ns)
        for entry in scenario.entries
    ]
    stand_in = dataclasses.replace(scenario, entries=tuple(entries))
    by_model = {_choices(stand_in.entry_of(share.first)): Share(share.first, share.first + 1) for share in shares}
    for share in by_model.values():
        if _is_built_in(scenario.entry_of(share.first).body):
            with contextlib.suppress(StepError):  # If the error is real, the run will report it.
                engine = Engine(stand_in, [share])
                for _ in engine.run(2 * engine.populations[0].period_ns):
                    pass
    # The step of a body that needs a mind has failed before the digest, and a lone agent has received no frame.
    absorb_motion(np.zeros(1, np.uint64), np.zeros((1, COLUMNS)), 0)
    track = Track("adaptive" if any(entry.real for entry in scenario.entries) else "linear")
    track.add(0, [0, 0])
    track.at(0)
    if any("stated" in (entry.estimator, entry.device_estimator, entry.model_estimator) for entry in scenario.entries):
        track = Track("stated")
        track.add(0, [0, 0], plan=[(1, [0, 0])])
        track.at(0)
