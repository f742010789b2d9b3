"""What each check costs on a crowd, beside what the crowd costs to simulate."""

import dataclasses
import json
import tempfile
import time
import timeit
from pathlib import Path
from typing import Any

from hil.analysis.judge import Judge, warm_up_checks
from hil.config.scenario import load_scenario
from hil.core.engine import Engine
from hil.core.scenario import Scenario
from hil.core.time import SECOND

COUNT, SIDE, SECONDS = 5000, 100, 10
SQUARE = [[40, 40], [60, 60]]
NEAR, SLOW = {"clearance": {"agent": "crowd", "at_most": 0.1}}, {"speed": {"agent": "crowd", "at_most": 1}}
CHECKS: list[dict[str, Any]] = [
    {"no_overlap": {}},
    {"time_to_collision": {"agent": "crowd", "at_least": 1}},
    {"reaches": {"agent": "crowd", "point": [50, 50]}},
    {"outside": {"agent": "crowd", "region": SQUARE}},
    {"density": {"region": SQUARE, "at_most": 2}},
    {"reading_age": {"agent": "crowd", "at_most": 1}},
    SLOW,
    {"after": {**NEAR, "then": SLOW, "within": 1}},
]


def crowd(checks: list[dict[str, Any]]) -> Scenario:
    bounds = [[0, 0], [SIDE, SIDE]]
    agents = [{"id": "crowd", "kind": "pedestrian", "count": COUNT, "area": bounds, "exit": [[0, 0], [1, SIDE]]}]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "crowd.yaml")
        path.write_text(
            json.dumps({"duration": SECONDS, "world": {"bounds": bounds}, "agents": agents, "checks": checks})
        )
        return load_scenario(path)


def main() -> None:
    scenario = crowd(CHECKS)
    warm_up_checks(scenario)
    list(Engine(scenario).run(SECOND // 2))  # which loads the kernels
    engine, began = Engine(scenario), time.process_time()
    frames = [frame for output in engine.run(scenario.duration_ns) for frame in output.frames]
    print(f"{COUNT} pedestrians, in ms of CPU per simulated second")
    print(f"{'the simulation':<30}{1000 * (time.process_time() - began) / SECONDS:6.1f}")
    for checks in [*((spec,) for spec in scenario.checks), scenario.checks]:
        judge, began = Judge(dataclasses.replace(scenario, checks=checks)), time.process_time()
        for frame in frames:
            judge.add("move", frame)
        judge.finish(scenario.duration_ns)
        name = checks[0].name if len(checks) == 1 else "all of them"
        print(f"{name:<30}{1000 * (time.process_time() - began) / SECONDS:6.1f}")
    print(f"Asking for all outcomes takes {timeit.timeit(judge.outcomes, number=1000):.3f} ms")


if __name__ == "__main__":
    main()
