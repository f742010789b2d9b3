"""Nothing slow is left for after the clock has started: a stall there would stop every device."""

import subprocess
import sys

import pytest

import hil
from tests.support import SCENARIOS, room, thorough

# It needs a process of its own, in which no kernel has been loaded yet.
WATCH = """
import sys
from numba.core.dispatcher import Dispatcher
from hil.analysis.judge import Judge, warm_up_checks
from hil.core.orders import Share
from hil.config.scenario import load_scenario
from hil.host.warmup import warm_up
from hil.core.engine import Engine
from hil.wire.topics import stream_for

sys.path.insert(0, sys.argv[1].rpartition("/")[0])
scenario = load_scenario(sys.argv[1])
warm_up(scenario, tuple(Share(entry.first, entry.agents.stop) for entry in scenario.entries))
engine = Engine(scenario)
judge = Judge(scenario)
warm_up_checks(scenario)
compile, modules = Dispatcher.compile, set(sys.modules)
Dispatcher.compile = lambda kernel, types: print(kernel.py_func.__name__) or compile(kernel, types)
for output in engine.run(min(scenario.duration_ns, 20 * 10**9)):
    for item in [*output.frames, *output.messages]:
        judge.add(stream_for(item, scenario), item)
print(*(name for name in sys.modules.keys() - modules if name.startswith(("hil", "scipy"))))
"""


@pytest.mark.parametrize("name", ["lobby", "tag", *thorough(["lift", "warehouse"])])
def test_no_kernel_and_no_heavy_module_is_first_loaded_during_the_run(name):
    assert subprocess.check_output([sys.executable, "-c", WATCH, SCENARIOS / f"{name}.yaml"], text=True).split() == []


def test_a_run_that_needs_no_route_imports_neither_numbas_compiler_nor_scipy(write):
    scenario = room(
        {"id": "r", "kind": "robot", "at": [1, 1], "goal": [2, 2]},
        checks=[{"clearance": {"agent": "r", "at_least": 0.1}}],
    )
    hil.Run(path := write("s.yaml", scenario), record=False).wait()  # It fills the cache of kernels.
    code = "import sys, hil; hil.Run(sys.argv[1], record=False).wait(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, path], text=True).split()
    assert {"numba.cpython.unicode", "scipy.linalg", "scipy.spatial"}.isdisjoint(modules)
