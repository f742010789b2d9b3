"""Gets the kernels compiled and loaded before the clock runs."""

import asyncio
import contextlib
import dataclasses
import gc
import subprocess
import sys

import numpy as np
from pydantic import TypeAdapter

from hil.core.digest import absorb_motion, is_the_first_run_ever
from hil.core.engine import Engine
from hil.core.errors import StepError
from hil.core.messages import COLUMNS
from hil.core.orders import Share
from hil.core.scenario import Part, Scenario
from hil.core.tracks import Track


def _is_built_in(part: Part) -> bool:
    return part.model.startswith("hil.models.")


def rehearse(scenario: Scenario, shares: tuple[Share, ...]) -> None:
    """A few copies of the built-in models are stepped first, so that no kernel is loaded once the clock runs."""
    entries = [
        dataclasses.replace(entry, parts=tuple(filter(_is_built_in, entry.parts)), enters_ns=0 * entry.enters_ns)
        for entry in scenario.entries
    ]
    stand_in = dataclasses.replace(scenario, entries=tuple(entries))
    by_model = {str(stand_in.entry_of(share.first).parts): Share(share.first, share.first + 1) for share in shares}
    for share in by_model.values():
        if _is_built_in(scenario.entry_of(share.first).parts[-1]):
            with contextlib.suppress(StepError):  # If it is a real fault, the run will report it.
                engine = Engine(stand_in, [share])
                for _ in engine.run(2 * engine.populations[0].period_ns):
                    pass
    absorb_motion(np.zeros(1, np.uint64), np.zeros((1, COLUMNS)), 0)  # A body that needs a mind got no further.
    track = Track("adaptive" if any(entry.real for entry in scenario.entries) else "linear")
    track.add(0, [0, 0])  # A lone agent never gets to take in a frame.
    track.at(0)


async def lend_a_core(scenario: Scenario) -> None:
    """The first time ever, have other processes compile what a host would come to last. numba uses only one core."""
    if not is_the_first_run_ever():
        return
    text, quiet = TypeAdapter(Scenario).dump_json(scenario), subprocess.DEVNULL
    helpers = [
        await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-m", __name__, part, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet
        )
        for part in ("models", "checks")
    ]
    try:
        await asyncio.gather(*(helper.communicate(text) for helper in helpers))
    finally:
        for helper in helpers:
            with contextlib.suppress(ProcessLookupError):
                helper.kill()
            await helper.wait()


def _main(part: str) -> None:
    gc.disable()
    scenario = TypeAdapter(Scenario).validate_json(sys.stdin.buffer.read())
    if part == "checks":
        from hil.analysis.judge import rehearse_checks  # Every host imports this module, and none judges.

        rehearse_checks(scenario)
    else:
        rehearse(scenario, tuple(Share(entry.first, entry.agents.stop) for entry in scenario.entries[:0:-1]))


if __name__ == "__main__":
    _main(sys.argv[1])
