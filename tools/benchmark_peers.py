"""Whole steps per second beside other simulators, each in its best mode. The two sides take turns.

python tools/benchmark_peers.py [WORD...]    only the rows whose names hold a word

The peers are installed from PyPI into .venv-peers, or into the folder that HIL_PEERS names.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import workloads

from hil.config.scenario import load_scenario

PEERS = workloads.TOOLS / "peers"
ENVIRONMENT = Path(os.environ.get("HIL_PEERS", workloads.TOOLS.parent / ".venv-peers"))
PAIRS = int(os.environ.get("PAIRS", 3))
ROWS = [  # the work, its scenario, our options, the peer, and the ratio that we aim for
    ("10,000 pedestrians", workloads.corridor(10_000, period=0.05, duration=15), [], "jupedsim", 5),
    ("100 robots", workloads.fleet(100, duration=120), [], "irsim", 30),
    ("500 robots", workloads.fleet(500, duration=60), [], "irsim", 30),
    ("10 robots with lidar", workloads.lidar_fleet(duration=60), ["--broker", "managed"], "irsim", 20),
    ("2,000 boids", workloads.flock(duration=100), [], "mesa", 50),
    ("8 processes in lockstep", workloads.beacons(duration=60), ["--hosts", "8"], "helics", 1.5),
]


def theirs(peer: str, scenario: dict) -> float:
    """The peer's script gets the scenario, with the places that we drew for the agents."""
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        file.write(json.dumps(scenario))
        file.flush()
        starts = load_scenario(file.name).entries[0].starts.tolist()
    command = [ENVIRONMENT / "bin" / "python", PEERS / f"peer_{peer}.py"]
    given = json.dumps(scenario | {"starts": starts})
    output = subprocess.check_output(command, input=given, text=True, timeout=300)  # HELICS can hang.
    return float(output.split()[-1])


if __name__ == "__main__":
    if not ENVIRONMENT.exists():
        venv.create(ENVIRONMENT, with_pip=True)
        subprocess.check_call([ENVIRONMENT / "bin" / "pip", "install", "--quiet", "-r", PEERS / "requirements.txt"])
    for name, scenario, options, peer, target in ROWS:
        if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
            pairs = [
                (workloads.agent_steps_per_second(scenario, *options), theirs(peer, scenario)) for _ in range(PAIRS)
            ]
            ours, peers = map(statistics.median, zip(*pairs, strict=True))
            ratio = statistics.median(one / other for one, other in pairs)
            print(
                f"{name:26} {ours:11,.0f}   {peer:8} {peers:9,.0f}   {ratio:5.1f} ×   (target {target} ×)", flush=True
            )
