"""What makes a run faster leaves its result the same: threads, bundled frames, and frames that are skipped."""

import os
import subprocess
import sys

import pytest

from hil.config.scenario import load_scenario
from hil.core import engine, parallel
from hil.core.engine import Engine
from hil.core.estimation import perception
from tests.support import room

DOOR = {"id": "door", "kind": "door", "between": [[10, 9], [10, 11]]}
CAMERA = {"id": "camera", "kind": "sensor", "at": [10, 19], "period": "200ms"}
CROWD = {"id": "crowd", "kind": "pedestrian", "count": 60, "area": [[1, 1], [9, 19]], "exit": [[8, 0], [9, 20]]}
LATE = CROWD | {"id": "late", "count": 40, "every": "100ms", "area": [[11, 1], [19, 19]]}
FLEET = [
    {"id": f"r{n}", "kind": "robot", "at": [12, 2 + n], "heading": 3, "goal": [3, 16 - n], "max_speed": 1 + n / 10}
    for n in range(12)
]
COUNT_COMPILATIONS = """
import numpy as np
from hil.core import digest

digest.absorb_motion(np.zeros(1, np.uint64), np.zeros((1, 11)), 0)
print(len(digest._absorb.stats.cache_misses))
"""


@pytest.fixture
def hashes(write):
    world = {"bounds": [[0, 0], [20, 20]], "zones": {"west": [[0, 0], [11, 20]]}}
    scenario = load_scenario(write("s.yaml", room(CROWD, LATE, DOOR, CAMERA, *FLEET, duration="3s", world=world)))

    def simulate():
        stepped = Engine(scenario)
        for _ in stepped.run(scenario.duration_ns):
            pass
        return [population.hashes() for population in stepped.populations]

    return simulate


def test_the_number_of_threads_changes_nothing(hashes, monkeypatch):
    alone = hashes()
    monkeypatch.setattr(parallel, "_FEWEST_ROWS", 7)
    monkeypatch.setattr(parallel, "_core_count", lambda: 5)
    parts = []
    parallel.in_parts(lambda *rows: parts.append(rows), 23)
    assert sorted(parts) == [(0, 7), (7, 15), (15, 23)]
    assert hashes() == alone


def test_bundling_frames_changes_nothing(hashes, monkeypatch):
    bundled = hashes()
    monkeypatch.setattr(engine, "_MOST_WITHOUT_BUNDLES", 1000)
    assert hashes() == bundled


def test_skipping_superseded_frames_changes_nothing(write, monkeypatch):
    scenario = load_scenario(write("s.yaml", room(CROWD, CAMERA, *FLEET[:3], size=(20, 20), duration="3s")))

    def detections():
        return [message.json for output in Engine(scenario).run(scenario.duration_ns) for message in output.messages]

    skipping = detections()
    monkeypatch.setattr(perception, "without_superseded", lambda items: items)
    assert detections() == skipping


def test_processes_that_start_together_compile_a_kernel_once(tmp_path):
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", COUNT_COMPILATIONS], **options) for _ in range(3)]
    assert sorted(int(process.communicate()[0]) for process in processes) == [0, 0, 1]
