"""Speeds up the first run on a machine. numba compiles on one core, so a second process compiles beside the host."""

import asyncio
import contextlib
import gc
import subprocess
import sys

from pydantic import TypeAdapter

from hil.core.digest import is_first_run
from hil.core.orders import Share
from hil.core.scenario import Scenario
from hil.host.warmup import warm_up


async def precompile_in_parallel(scenario: Scenario) -> None:
    if not is_first_run():
        return
    command = [sys.executable, "-P", "-m", __name__]
    quiet = subprocess.DEVNULL
    helper = await asyncio.create_subprocess_exec(*command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet)
    try:
        await helper.communicate(TypeAdapter(Scenario).dump_json(scenario))
    finally:
        with contextlib.suppress(ProcessLookupError):
            helper.kill()
        await helper.wait()


def _main() -> None:
    """The host begins with the model of the first entry, so this process takes the others."""
    gc.disable()
    scenario = TypeAdapter(Scenario).validate_json(sys.stdin.buffer.read())
    others = [entry for entry in scenario.entries if entry.body.model != scenario.entries[0].body.model]
    warm_up(scenario, tuple(Share(entry.first, entry.agents.stop) for entry in others), is_paced=False)


if __name__ == "__main__":
    _main()
