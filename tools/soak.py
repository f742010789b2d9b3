"""A paced run in which the broker is killed and the robot is unplugged, each once a minute. Watches for leaks.

python tools/soak.py [MINUTES]
"""

import contextlib
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import workloads
from benchmark_real_time import BENCH

import hil
from hil.hardware.drivers import find_driver
from hil.hardware.links.fake_server import FakeServer

# The folder goes first, because gmqtt installs a package that is also called tests.
sys.path.insert(0, str(workloads.TOOLS.parent))
from tests.support import LabBroker

ROVER = BENCH["devices"]["rover"]
AGENTS = [
    {"id": "rover", "kind": "robot", "at": [10, 10], "goal": "random"},
    {"id": "crowd", "kind": "pedestrian", "count": 50, "area": [[1, 1], [19, 19]], "goal": "random"},
]


def plug_in(port: Path, plugged: contextlib.ExitStack) -> None:
    """A fresh board on a fresh pseudo-terminal, behind the same path."""
    server = plugged.enter_context(FakeServer(find_driver(ROVER["driver"]).Settings.model_validate(ROVER)))
    port.symlink_to(server.link.name)
    plugged.callback(port.unlink)


def arm_again(run: str) -> None:
    time.sleep(8)
    hil.connect(run).arm()


def find_again(run: str, pose: tuple[float, float, float]) -> None:
    """An unplugging loses the pose only of a moving robot. To place one that stood still would make the run invalid."""
    time.sleep(4)
    if hil.connect(run).status().devices[0].pose is None:
        hil.connect(run).place("rover", *pose)


def holdings(center: psutil.Process) -> dict[str, tuple[float, int, int]]:
    """MB, threads and descriptors."""
    processes = {"center": center} | {child.cmdline()[-1]: child for child in center.children()}
    return {name: (p.memory_info().rss / 1e6, p.num_threads(), p.num_fds()) for name, p in processes.items()}


def soak(minutes: int = 30) -> None:
    scenario = {"duration": 60 * minutes + 20, "world": {"bounds": [[0, 0], [20, 20]]}, "agents": AGENTS}
    with tempfile.TemporaryDirectory() as folder, LabBroker() as broker, contextlib.ExitStack() as plugged:
        plug_in(port := Path(folder, "port"), plugged)
        bench = {"broker": broker.url, "devices": {"rover": ROVER | {"port": str(port)}}}
        Path(folder, "bench.yaml").write_text(json.dumps(bench))
        run = workloads.start(folder, scenario, "--bench", "bench.yaml", "--arm", "--run-id", "soak")
        samples, began = [], time.monotonic()
        for minute in range(minutes):
            time.sleep(began + 60 * minute + 25 - time.monotonic())
            broker.kill()
            time.sleep(2)
            broker.start()
            arm_again("soak")
            pose = hil.connect("soak").status().devices[0].pose
            plugged.close()
            time.sleep(2)
            plug_in(port, plugged)
            find_again("soak", pose)
            arm_again("soak")
            samples.append(holdings(psutil.Process(run.pid)))
            print(minute + 1, samples[-1], flush=True)
        result = json.load(run.stdout)
    print(f"{result['verdict']}: {result['missed_ticks']} of {result['ticks']:,} ticks missed", *result["problems"])
    for name in samples[0]:
        (first, *_, last) = np.array([sample[name] for sample in samples[len(samples) // 6 :]])
        changes = zip(("MB", "threads", "descriptors"), first, last, strict=True)
        print(f"{name:8}", *(f"{before:.0f} → {after:.0f} {unit}" for unit, before, after in changes), sep="   ")


if __name__ == "__main__":
    soak(*map(int, sys.argv[1:]))
