"""An agent's logged route, and whether it led where a check forbids."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hil.analysis.account.facts import Fact
from hil.analysis.account.time_slice import Pose
from hil.analysis.checks import clauses_of
from hil.analysis.outlines import region_in
from hil.core.arrays import Floats
from hil.core.scenario import CheckSpec, Scenario
from hil.models.navigation.resampling import distances_along, resample, resample_within

_DEPTH = 0.02  # metres by which a route must be on the wrong side, and between the points at which that is tested
_NEAR = 1.0  # metres


def route_in(logged: dict[str, Any]) -> Floats | None:
    """[k, 2], from the details of a decision at the stage `route`."""
    try:
        return np.array([logged["from"], *logged["waypoints"]], np.float64).reshape(-1, 2)
    except (KeyError, ValueError, TypeError):  # A mind may log something else at this stage.
        return None


def breach_on(route: Floats, pose: Pose, agent: str, spec: CheckSpec, scenario: Scenario) -> Iterator[Fact]:
    """Whether the route itself is on the wrong side of a region, near to where the agent was."""
    for kind, settings in clauses_of(spec):
        if kind not in ("inside", "outside") or spec.type not in (kind, "always", "never"):
            continue
        region = region_in(settings, scenario)
        assert region is not None
        coarse = resample(route, _NEAR)  # A route may be many kilometres long.
        passes = distances_along(coarse)[np.abs(coarse @ [1, 1j] - pose.position) < 2 * _NEAR]
        points = resample_within(route, _DEPTH, np.add.outer(passes, [-_NEAR, _NEAR]))
        points = points[np.abs(points @ [1, 1j] - pose.position) < _NEAR]
        low, high = np.array(region.area)
        depths = np.minimum(points - low, high - points).min(axis=1)
        is_forbidden = (kind == "outside") != (spec.type == "never")
        wrong = depths if is_forbidden else -depths
        if wrong.max(initial=0.0) > _DEPTH:
            way = "into" if is_forbidden else "out of"
            yield Fact(agent, f"followed a route that leads {way} {region.name}", is_a_cause=True)
