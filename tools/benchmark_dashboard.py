"""What the dashboard costs: a paced crowd on a pseudo-terminal, with it and without. See docs/evidence.md.

Usage: benchmark_dashboard.py [AGENTS [SECONDS]]
"""

import math
import re
import sys
import tempfile
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support import HIL, descendants, room, write_yaml
from tests.terminal import Terminal

SIZE = (160, 48)
MARGIN = 3  # seconds at either end of the run that are left out of the rates


def measure(scenario, seconds, *options):
    """Frames per second, the share of a core that each process takes, and the ticks that were missed."""
    terminal = Terminal(*SIZE)

    def read_for(duration):
        deadline, text = time.monotonic() + duration, ""
        while time.monotonic() < deadline:
            text += terminal.read()
        return text

    with terminal.running(*HIL, "run", scenario, "--speed", 1, *options) as run:
        while "agents, seed" not in terminal.output:
            assert terminal.read() or run.poll() is None, terminal.output
        read_for(MARGIN)
        processes = {"run": psutil.Process(run.pid)}
        for child in descendants(run.pid):
            if "hil.ui.dashboard" in child.cmdline():
                processes["dashboard"] = child
        for process in processes.values():
            process.cpu_percent()
        window = seconds - 2 * MARGIN
        frames = read_for(window).count(" RUNNING ")  # The top line holds the time, so each frame repaints it.
        shares = {name: process.cpu_percent() for name, process in processes.items()}
        while terminal.read() or run.poll() is None:
            pass
    missed = re.search(r'"missed_ticks": (\d+)|(\d+) of [\d,]+ ticks missed', terminal.output)
    return frames / window, shares, int(missed[1] or missed[2])


def main(agents=2000, seconds=30):
    side = round(math.sqrt(4 * agents))
    crowd = {"id": "crowd", "kind": "pedestrian", "count": agents - 1, "area": [[2, 2], [side, side]], "goal": "random"}
    rover = {"id": "rover", "kind": "robot", "at": [1, 1], "goal": "random"}
    with tempfile.TemporaryDirectory() as folder:
        scenario = write_yaml(Path(folder, "crowd.yaml"), room(rover, crowd, size=(side + 1,) * 2, duration=seconds))
        for title, options in (("without", ["--json"]), ("with", [])):
            rate, shares, missed = measure(scenario, seconds, "--record", Path(folder, f"{title}.mcap"), *options)
            load = ", ".join(f"{name} {share:.0f}% of a core" for name, share in shares.items())
            print(f"{agents} agents {title} the dashboard: {rate:.1f} frames/s, {load}, {missed} ticks missed")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
