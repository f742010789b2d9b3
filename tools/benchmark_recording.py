"""What recording costs a run, and what reading an hour of 100 agents takes.

Usage: benchmark_recording.py [cost | seek | export | report]... [--hour FILE]. FILE keeps the hour for the next time.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import hil

LOBBY = Path(__file__).parents[1] / "scenarios" / "lobby.yaml"
PAIRS, SEEKS = 7, 20
CONCOURSE = {
    "name": "concourse",
    "duration": "1h",
    "world": {"bounds": [[0, 0], [40, 24]], "walls": [[[20, 0], [20, 10]], [[20, 14], [20, 24]]]},
    "agents": [
        {"id": "rover", "kind": "robot", "at": [1, 12], "goal": "random"},
        {"id": "people", "kind": "pedestrian", "count": 98, "area": [[2, 1], [19, 23]], "goal": "random"},
        {"id": "gate", "kind": "door", "between": [[20, 10], [20, 14]]},
    ],
}


def cost(scenario: Path, duration: str) -> None:
    """Pairs of runs with and without a recording, from the first step to the last."""
    shares = []
    hil.Run(scenario, duration=5, record=False).wait()  # loads the kernels
    for pair in range(PAIRS):
        order = (True, False) if pair % 2 else (False, True)
        seconds = {on: hil.Run(scenario, duration=duration, record=on).wait().wall_seconds for on in order}
        shares.append(1 - seconds[False] / seconds[True])
    spread = f"{min(shares):.0%} to {max(shares):.0%}"
    print(f"{scenario.stem}: recording is {statistics.median(shares):.1%} of the run ({spread})")


def seek(hour: Path) -> None:
    """Each seek opens the file anew."""
    seconds, chance = [], random.Random(1)
    for _ in range(SEEKS):
        began = time.perf_counter()
        scene = hil.Recording(hour).at(chance.uniform(0, 3600))
        seconds.append(time.perf_counter() - began)
        assert len(scene) == 99
    print(f"open and seek: median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s")
    command("replay", hour, "--at", "59min", "--duration", "0")


def command(name: str, hour: Path, *options: str) -> None:
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "hil", name, hour, *options], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    print(f"{' '.join(['hil', name, *options])}: {time.perf_counter() - began:.1f} s, {usage.ru_maxrss / 1e3:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["cost", "seek", "export", "report"])
    parser.add_argument("--hour", type=lambda path: Path(path).resolve(), metavar="FILE")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        concourse, hour = Path("concourse.yaml"), options.hour or Path("hour.mcap")
        concourse.write_text(json.dumps(CONCOURSE))
        if set(options.parts) != {"cost"}:
            if not hour.exists():
                command("run", concourse, "--record", str(hour))
            print(f"the hour takes {hour.stat().st_size / 1e6:.0f} MB")
        if "seek" in options.parts:
            seek(hour)
        if "export" in options.parts:
            for form in ("csv", "events", "foxglove"):
                command("export", hour, f"--{form}", form)
        if "report" in options.parts:
            command("report", hour, "--output", "report.html")
        if "cost" in options.parts:  # Last, as a child's peak memory counts this process's at the fork.
            cost(LOBBY, "90s")
            cost(concourse, "40s")


if __name__ == "__main__":
    main()
