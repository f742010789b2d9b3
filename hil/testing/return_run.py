"""The run in which robots drive back to where a test's scenario starts them."""

import contextlib
import json
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hil.center.run_plan import RunPlan
from hil.config.scenario_source import ScenarioSource
from hil.core.errors import HilError
from hil.core.scenario import Entry
from hil.core.user_code.classes import reference_to
from hil.models.robot.settings import RobotSettings
from hil.run.run import Run
from hil.testing.return_mind import ALIGNED, NEAR, ReturnToStart
from hil.testing.session import Pose
from hil.wire.host_protocol import DeviceStatus

_BEHAVIOUR = {"mind", "params", "sensors", "hears", "perceives", "zones", "goal", "goal_floor", "exit"}
_BUILDING = ("door", "lift")
_LONGEST_RETURN = 600.0  # seconds
_LONGEST_WAIT = 20.0  # seconds for which all robots may stand still on the way, as for a door
_SETTLING_TIME = 0.5  # seconds without motion after which a robot counts as at rest
_LONGEST_ROLL = 3.0  # seconds
_STILL = 0.01  # metres and radians; a smaller change of pose is not motion
_POLL_INTERVAL = 0.05  # seconds


def start_of(entry: Entry) -> Pose:
    x, y, _, heading = entry.starts[0].tolist()
    return x, y, heading


def is_near(pose: Pose | None, other: Pose, distance: float = NEAR, angle: float = ALIGNED) -> bool:
    if pose is None:
        return False
    return math.dist(pose[:2], other[:2]) <= distance and abs(math.remainder(pose[2] - other[2], math.tau)) <= angle


def return_scenario(plan: RunPlan, goals: Mapping[str, Pose]) -> ScenarioSource:
    """The test's scenario with only its building and real bodies: no minds, faults, checks or simulated bodies."""
    data = json.loads(plan.source.text)
    agents = []
    for keys in data["agents"]:
        entry = plan.scenario.entry_of(plan.scenario.select(str(keys["id"])).start)
        if entry.real and entry.kind == "robot":
            agents.append(_built_in_robot(entry, goals.get(entry.id)))
        elif entry.real or entry.kind in _BUILDING:
            agents.append({key: value for key, value in keys.items() if key not in _BEHAVIOUR})
    scenario = {"name": "return to the start", "duration": _LONGEST_RETURN, "world": data["world"], "agents": agents}
    return ScenarioSource.load(plan.source.path, text=json.dumps(scenario), project=plan.source.project)


def wait_for_return(run: Run, goals: Mapping[str, Pose]) -> str:
    """Wait until the robots stand at their goals, or cannot get there.

    Returns the reason to show for any robot that turns out not to be at its goal.
    """
    for devices, still_for in _poll_devices(run):
        if stopped := next((device for device in devices if device.fault), None):
            return f"'{stopped.agent}' was stopped: {stopped.fault}"
        poses = {device.agent: device.pose for device in devices}
        has_arrived = all(is_near(poses[agent], goal) for agent, goal in goals.items())
        if still_for > (_SETTLING_TIME if has_arrived else _LONGEST_WAIT):
            return "it came to rest elsewhere"
    return next(iter(run.wait().problems), f"it was not there after {_LONGEST_RETURN:g} s")


def bring_to_rest(run: Run) -> None:
    """Pause the run and wait until its robots stand still. Call this before ending the run.

    A robot rolls on after a stop, and its odometry is read only while the run lasts.
    """
    with contextlib.suppress(HilError):  # The run is over.
        status = run.status()
        if status.state == "running" and any(device.odometry and device.armed for device in status.devices):
            run.pause()
            deadline = time.monotonic() + _LONGEST_ROLL
            for _, still_for in _poll_devices(run):
                if still_for > _SETTLING_TIME or time.monotonic() > deadline:
                    return


def _poll_devices(run: Run) -> Iterator[tuple[Sequence[DeviceStatus], float]]:
    """Until the run ends, yields its devices and the seconds since a robot that uses odometry last moved."""
    resting: dict[str, Pose] = {}
    moved_at = time.monotonic()
    while not run.has_ended(within=_POLL_INTERVAL):
        devices = run.status().devices
        poses = {device.agent: device.pose for device in devices if device.odometry and device.pose is not None}
        if not all(is_near(resting.get(agent), pose, _STILL, _STILL) for agent, pose in poses.items()):
            resting = poses
            moved_at = time.monotonic()
        yield devices, time.monotonic() - moved_at


def _built_in_robot(entry: Entry, goal: Pose | None) -> dict[str, Any]:
    """The scenario entry of a built-in robot that drives to the goal, or stands still if there is no goal."""
    kept = RobotSettings.model_fields.keys() - _BEHAVIOUR - {"area"}
    keys = {key: value for key, value in entry.body.settings.items() if key in kept}
    keys |= {"kind": "robot", "at": start_of(entry)[:2]}
    if goal is not None:
        keys["mind"] = reference_to(ReturnToStart)
        keys["params"] = dict(zip(("x", "y", "heading"), goal, strict=True))
    return keys
