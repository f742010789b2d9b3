"""How long a user waits: for `hil --help`, the lobby's first step and the starter's tests, also with empty caches."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LOBBY = Path(__file__).parents[1] / "scenarios" / "lobby.yaml"
HIL = Path(sys.executable).with_name("hil")


def until_output(*arguments: str | Path, starting: str, **variables: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        began, environment = time.monotonic(), os.environ | {"PYTHONUNBUFFERED": "1"} | variables
        with subprocess.Popen([HIL, *arguments], stdout=subprocess.PIPE, text=True, cwd=folder, env=environment) as run:
            next(line for line in run.stdout if line.startswith(starting))
            seconds = time.monotonic() - began
            run.communicate()
    return seconds


def first_step(**variables: str) -> float:
    return until_output("run", LOBBY, "--duration", "1s", starting="lobby (run", **variables)


def starter_tests(**variables: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([HIL, "init", folder], stdout=subprocess.DEVNULL, check=True)
        began = time.monotonic()
        command = [sys.executable, "-m", "pytest"]
        subprocess.run(command, stdout=subprocess.DEVNULL, cwd=folder, env=os.environ | variables, check=True)
        return time.monotonic() - began


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        first, second = (starter_tests(NUMBA_CACHE_DIR=cache, NUMBA_CPU_NAME="generic") for _ in range(2))
        print(f"the starter's tests: {first:.1f} s the first time ever, then {second:.1f} s")
    with tempfile.TemporaryDirectory() as cache:
        print(f"first step, the first time ever: {first_step(NUMBA_CACHE_DIR=cache):.1f} s")
        print(f"first step: {statistics.median(first_step(NUMBA_CACHE_DIR=cache) for _ in range(5)):.2f} s")
    print(f"hil --help: {statistics.median(until_output('--help', starting='Usage') for _ in range(9)):.2f} s")
