"""How much faster than real time the lobby runs in lockstep, and in how much memory. Recording is on.

It also gives what the log of decisions costs, from runs with it and without it that take turns.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import hil

LOBBY = Path(__file__).parents[1] / "scenarios" / "lobby.yaml"
RUNS = 5
PAIRS = 100  # The cost is smaller than the difference between two like runs.
WITHOUT_DECISIONS = {f"agents.{entry}.log_decisions": False for entry in ("rover", "visitors", "leavers")}


def measure(broker: str) -> tuple[float, float, float]:
    """Times real time from the first step to the last; seconds for the whole command; peak MB of all its processes."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "hil", "run", str(LOBBY), "--broker", broker, "--json"]
        began, peak = time.monotonic(), 0
        run = psutil.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        while run.poll() is None:
            try:
                peak = max(peak, sum(each.memory_full_info().pss for each in [run, *run.children(recursive=True)]))
            except psutil.Error:
                continue
            time.sleep(0.2)
        seconds, result = time.monotonic() - began, json.load(run.stdout)
    assert result["verdict"] == "pass", result
    return result["sim_seconds"] / result["wall_seconds"], seconds, peak / 1e6


def wall_seconds(logs_decisions: bool) -> float:
    with tempfile.TemporaryDirectory() as folder:
        changes = {} if logs_decisions else WITHOUT_DECISIONS
        return hil.Run(LOBBY, record=Path(folder, "run.mcap"), set=changes).wait().wall_seconds


def cost_of_decisions(logs_first: bool) -> float:
    seconds = {logs: wall_seconds(logs) for logs in (logs_first, not logs_first)}
    return seconds[True] / seconds[False] - 1


if __name__ == "__main__":
    measure("memory")  # The first run ever compiles the kernels.
    for broker in ("memory", "managed"):
        speeds, seconds, peaks = zip(*(measure(broker) for _ in range(RUNS)), strict=True)
        speed, command = statistics.median(speeds), statistics.median(seconds)
        print(f"{broker:8} {speed:5.0f} × real time   whole command {command:.1f} s   peak {max(peaks):.0f} MB")
    costs = [cost_of_decisions(logs_first=pair % 2 == 0) for pair in range(PAIRS)]
    low, median, high = statistics.quantiles(costs)
    print(f"logging decisions costs {median:.1%}; the middle half of {PAIRS} pairs is from {low:.1%} to {high:.1%}")
