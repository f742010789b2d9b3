"""Speeds up the first run on a machine. numba compiles on one core, so other processes compile ahead of the host."""

import asyncio
import contextlib
import gc
import subprocess
import sys

from pydantic import TypeAdapter

from hil.analysis.judge import warm_up_checks
from hil.core.digest import is_first_run
from hil.core.orders import Share
from hil.core.scenario import Scenario
from hil.host.warmup import warm_up


async def precompile_in_parallel(scenario: Scenario) -> None:
    if not is_first_run():
        return
    text = TypeAdapter(Scenario).dump_json(scenario)
    command = [sys.executable, "-P", "-m", __name__]
    quiet = subprocess.DEVNULL
    helpers = [
        await asyncio.create_subprocess_exec(*command, part, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet)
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
        warm_up_checks(scenario)
    else:
        entries = reversed(scenario.entries[1:])  # The host begins with the first entry.
        warm_up(scenario, tuple(Share(entry.first, entry.agents.stop) for entry in entries))


if __name__ == "__main__":
    _main(sys.argv[1])
