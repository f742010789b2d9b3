"""Gets each robot that has only odometry to the start of a test, and remembers where the test leaves it.

- In a robot's first run of a session, it is assumed to be at that scenario's `at`, as with `hil run`.
- During a run, the robot's pose is stored as unknown. So the pose stays unknown if the run or its process dies.
- A test starts from the pose that the robot really has, which is near `at`.
"""

import contextlib
import dataclasses
import math
from collections.abc import Iterator
from pathlib import Path

from hil.center.run_plan import RunPlan
from hil.config.bench import Bench
from hil.core.errors import DeviceAbsent, HilError, InputError
from hil.core.findings import FAILING_KINDS
from hil.core.text import printable
from hil.run.run import Run
from hil.testing.bench_setup import BenchSetup
from hil.testing.return_run import bring_to_rest, is_near, return_scenario, start_of, wait_for_return
from hil.testing.session import BenchSession, Pose


class StartPoses:
    """Gets the robots to their starts for one run. The test must hold the bench's turn lock."""

    def __init__(self, setup: BenchSetup, plan: RunPlan) -> None:
        self.notes: list[str] = []
        self._setup = setup
        self._plan = plan
        robots = _odometry_only(plan.bench)
        self._wanted = {entry.id: start_of(entry) for entry in plan.scenario.entries if entry.id in robots}

    def reach(self, recording: Path) -> Bench:
        """Returns the bench with the poses that were reached. Raises `InputError` if a robot is not at its start."""
        drivable = self._drivable()
        for agent, pose in self._misplaced().items():
            if pose is None:
                self._ask_user(agent, "its pose was lost in an earlier run")
            elif not self._setup.arm:
                self._ask_user(agent, f"it is at {_format_pose(pose)}, and is driven back only with --hil-arm")
            elif agent not in drivable:
                self._ask_user(agent, f"it is at {_format_pose(pose)}, and takes no commands")
        if goals := {agent: self._wanted[agent] for agent in self._misplaced()}:
            failure = self._drive(goals, recording)
            left = self._misplaced()
            self.notes += [f"'{agent}' was driven back to its start first" for agent in goals if agent not in left]
            for agent in left:
                self._ask_user(agent, f"it could not drive back ({failure.rstrip('.')})")
        return self._bench()

    def _drivable(self) -> set[str]:
        bench = self._plan.bench
        robots = {entry.id for entry in self._plan.scenario.entries if entry.kind == "robot"} & self._wanted.keys()
        return {agent for agent in robots if any(d.accepts and d.settings.commanded for d in bench.drivers_of(agent))}

    def _stored_poses(self) -> dict[str, Pose | None]:
        return {agent: pose for agent, pose in self._setup.session.poses().items() if agent in self._wanted}

    def _misplaced(self) -> dict[str, Pose | None]:
        return {agent: pose for agent, pose in self._stored_poses().items() if not is_near(pose, self._wanted[agent])}

    def _bench(self) -> Bench:
        starts = {agent: pose for agent, pose in self._stored_poses().items() if pose is not None}
        return dataclasses.replace(self._setup.bench, starts=starts)

    def _drive(self, goals: dict[str, Pose], recording: Path) -> str:
        try:
            run = Run(return_scenario(self._plan, goals), bench=self._bench(), arm=True, record=recording)
            with remembering_poses(self._setup.session, run):
                failure = wait_for_return(run, goals)
                bring_to_rest(run)
                run.finish()
        except DeviceAbsent:
            raise
        except HilError as error:
            return str(error)
        return f"{failure}; see {recording}"

    def _ask_user(self, agent: str, reason: str) -> None:
        session = self._setup.session
        start = self._wanted[agent]
        problem = f"'{agent}' has only odometry and must start at {_format_pose(start)}, but {reason}."
        if session.terminal is None:
            remedy = "Put it there and start pytest again, or run pytest on a terminal to be asked."
            raise InputError(f"{problem} {remedy}")
        session.store_poses(session.poses() | {agent: None})  # Whatever the answer, the robot may be moved.
        warning = " and stand clear, as it will move at once" if self._setup.arm else ""
        if not session.confirm(f"hil: {printable(problem)}\nPut it there{warning}. Is it there?"):
            raise InputError(f"{problem} Nobody confirmed that it has been put there.")
        session.store_poses(session.poses() | {agent: start})
        self.notes.append(f"the user confirmed that '{agent}' was put at its start")


@contextlib.contextmanager
def remembering_poses(session: BenchSession, run: Run) -> Iterator[None]:
    """Start the run and, once it is over, store where it has left the robots."""
    before = session.poses()
    robots = _odometry_only(run.plan.bench)
    session.store_poses(before | dict.fromkeys(robots))
    try:
        with run:
            yield
    finally:
        after = _last_poses(run, robots) if run.has_started else {}
        session.store_poses(before | after)


def _last_poses(run: Run, robots: set[str]) -> dict[str, Pose | None]:
    """The robots' final poses, or None where a pose cannot be trusted.

    A pose is known only if the robot's host shut down cleanly. It is not trusted if the gate stopped the robot other
    than at a fence or an obstacle, because the cause may be wrong or silent odometry.
    """
    poses: dict[str, Pose | None] = dict.fromkeys(robots)
    with contextlib.suppress(HilError):
        stops = [check for check in run.finish().checks if check.name.partition(":")[0] in FAILING_KINDS]
        fenced = {agent for check in stops for agent in check.agents}
        devices = run.final_devices
        untrusted = {device.agent for device in devices if device.fault} - fenced
        poses |= {device.agent: device.pose for device in devices if device.agent in robots - untrusted}
    return poses


def _odometry_only(bench: Bench) -> set[str]:
    robots = set()
    for agent in bench.devices:
        locating = [driver for driver in bench.drivers_of(agent) if driver.role == "body"]
        if locating and all(driver.gives_odometry for driver in locating):
            robots.add(agent)
    return robots


def _format_pose(pose: Pose) -> str:
    return f"[{pose[0]:.2f}, {pose[1]:.2f}] with a heading of {round(math.degrees(pose[2]))}°"
