"""Paced through Mosquitto with recording on: a crowd at 100 ms, 100 robots at 20 ms, and one serial device (a fake).

python tools/benchmark_real_time.py [PEOPLE [SECONDS]]
"""

import json
import math
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
import workloads

import hil

BENCH = {
    "hosts": {"people": {"agents": ["crowd"]}},  # A step cannot be interrupted, and the crowd's would hold robots up.
    "devices": {
        "rover": {"driver": "arduino-diffdrive", "port": "/dev/ttyUSB0"}
        | {"wheel_radius": 0.033, "track": 0.3, "ticks_per_rev": 1920}
    },
}


def plaza(people: int, duration: float) -> dict:
    """Everyone walks or drives to one random goal after another, at 0.25 people to the square metre."""
    side = math.sqrt(people / 0.25)
    roaming = {"area": [[1, 1], [side - 1, side - 1]], "goal": "random"}
    agents = [
        {"id": "rover", "kind": "robot", "at": [side / 2, side / 2], "goal": "random"},
        {"id": "fleet", "kind": "robot", "count": 100, **roaming},
        {"id": "crowd", "kind": "pedestrian", "count": people, **roaming},
    ]
    return {"duration": duration, "world": {"bounds": [[0, 0], [side, side]]}, "agents": agents}


def measure(people: int = 15_000, seconds: int = 300) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bench.yaml").write_text(json.dumps(BENCH))
        options = ["--bench", "bench.yaml", "--fake", "--record", "run.mcap"]
        psutil.cpu_times_percent()
        result = json.load(workloads.start(folder, plaza(people, seconds), *options).stdout)
        stolen = psutil.cpu_times_percent().steal
        assert "ticks" in result, result
        reports = list(hil.Recording(Path(folder, "run.mcap")).items("log/timing"))
    missed = result["missed_ticks"] / (result["ticks"] + result["missed_ticks"])
    print(f"{people:,} people for {result['sim_seconds']:g} s: {result['verdict']}, {missed:.3%} of ticks missed")
    print(f"  other virtual machines took {stolen:.1f}% of the processor")
    for host in sorted({report.sender for report in reports}):
        own = [report.body for report in reports if report.sender == host]
        utilisation = np.mean([report.get("utilisation", 0) for report in own])
        # A report holds the worst of some 25 ticks, so one tick in 100 is one report in 4.
        lateness = 1000 * np.percentile([report.get("lateness", 0) for report in own], 75)
        print(f"  {host:8} utilisation {utilisation:4.0%}   p99 lateness {lateness:.2f} ms")
    print(*result["problems"], sep="\n")


if __name__ == "__main__":
    measure(*map(int, sys.argv[1:]))
