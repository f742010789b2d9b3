from pathlib import Path

import numpy as np
import pytest

from hil import InputError, Run
from hil.config.maps.options import MapOptions
from hil.config.maps.reading import read_map
from hil.core.geometry.segments import at_height, crossings
from hil.core.geometry.terrain import Terrain
from tests.support import write_yaml


def read(path, **options):
    return read_map(Path(path), MapOptions(**options))


def refusal(path, **options):
    with pytest.raises(InputError) as caught:
        read(path, **options)
    return str(caught.value)


def is_blocked(source, start, end, z=0.0):
    walls = source.world.walls[at_height(source.world.walls, z, 1.0)]
    return bool(np.isfinite(crossings(np.array(start, float), np.array(end, float), walls)).any())


def is_free(source, point, z=0.0):
    return Terrain(source.world).is_free(np.array([point], float), z)[0]


def same_ends(door, *ends):
    return any(np.allclose(door["between"], order, atol=0.02, rtol=0) for order in (ends, ends[::-1]))


def trip(path, start, goal, duration=60, **world):
    """A scenario in which a robot must get from one place to another without touching anything."""
    robot = {"id": "rover", "kind": "robot", "radius": 0.2, "period": "50ms", "at": start, "goal": goal}
    checks = [{"reaches": {"agent": "rover", "point": goal}}, {"no_collision": {"agent": "rover"}}]
    data = {"duration": duration, "end_early": True, "agents": [robot], "checks": checks}
    return data | {"world": {"map": str(path), **world}}


def run(data, record=False):
    return Run(write_yaml(Path("s.yaml"), data), record=record).wait()
