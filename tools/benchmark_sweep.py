"""A sweep of the lobby on one core and on two: how much faster it is, and whether its memory grows.

Takes the number of runs, 200 by default, and after it further options of `hil sweep`.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

LOBBY = Path(__file__).parents[1] / "scenarios" / "lobby.yaml"
LEAST_SPEED_UP, MOST_GROWTH = 1.7, 1.05


def measure(runs: int, cores: int) -> tuple[float, list[float], str]:
    """Seconds for the whole command; peak MB of all its processes in each quarter of that time; the rows."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    with tempfile.TemporaryDirectory() as folder:
        rows, memory, began = Path(folder, "rows.csv"), [], time.monotonic()
        sweep = psutil.Popen(
            [sys.executable, "-m", "hil", "sweep", str(LOBBY), "--seeds", str(runs), "--csv", str(rows), *sys.argv[2:]],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        )
        while sweep.poll() is None:
            try:
                memory.append(sum(each.memory_info().rss for each in [sweep, *sweep.children()]) / 1e6)
            except psutil.Error:
                continue
            time.sleep(0.25)
        assert sweep.returncode in (0, 1), f"the sweep exited with status {sweep.returncode}"
        peaks = [max(memory[len(memory) * n // 4 : len(memory) * (n + 1) // 4]) for n in range(4)]
        return time.monotonic() - began, peaks, rows.read_text()


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 200
    measure(1, 1)  # The first run ever compiles the kernels.
    times, memories, tables = zip(*(measure(runs, cores) for cores in (1, 2)), strict=True)
    for cores, seconds, peaks in zip((1, 2), times, memories, strict=True):
        print(
            f"{cores} core(s): {runs} runs in {seconds:.1f} s; MB by quarter {', '.join(f'{mb:.0f}' for mb in peaks)}"
        )
    speed_up, growth = times[0] / times[1], max(peaks[-1] / peaks[0] for peaks in memories)
    print(f"speed-up {speed_up:.2f} (target {LEAST_SPEED_UP}); memory, last quarter over first {growth:.3f}")
    assert tables[0] == tables[1], "the rows differ"
    sys.exit(speed_up < LEAST_SPEED_UP or growth > MOST_GROWTH)
