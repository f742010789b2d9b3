"""Makes one run: starts the robot and the testbed, brings about the event, and watches what follows."""

import contextlib
import json
import math
import signal
import threading
import time
from pathlib import Path

import psutil

from tests.standins import (
    Frozen,
    Glitch,
    JsonRobot,
    Lagging,
    Mosquitto,
    Robot,
    SerialBase,
    Tracker,
    VdaVehicle,
    Zero,
)
from tools.chaos_trial.cases import Case
from tools.chaos_trial.judge import Judgement, Observation, judge
from tools.chaos_trial.product import Product, alive

_START_TIMEOUT = 180.0  # seconds; the first run on a machine compiles the simulation
_END_TIMEOUT = 25.0  # seconds after the scenario's end; the testbed waits up to 20 s for what it has lost
_EXIT_TIMEOUT = 5.0  # seconds in which a process follows its parent
_UNDER_WAY = 0.05  # m/s

_starting = threading.Lock()
"""Held while a run starts. That takes most of its processor time, so two starts at once would delay other runs."""


def run_case(case: Case, folder: Path, bytecode: Path) -> Judgement:
    """Leaves the scenario, the bench, the testbed's output and the robot's own log in the folder."""
    with contextlib.ExitStack() as stack:
        with _starting:
            robot = _make_robot(case, folder, stack)
            product = stack.enter_context(Product(folder, bytecode, case.scenario(), case.bench(robot.bench_entry())))
            product.wait(lambda: robot.is_in_use or product.has_ended(), _START_TIMEOUT)
        seen = Trial(case, robot, product).conduct()
    if not robot.body.is_driven:
        robot.body.advance(robot.body.latest.t + 5.0)  # It rolls to a halt, which takes no waiting.
    found = judge(case, seen)
    stall = max((length for end, length in robot.stalls if end > (seen.event_at or 0)), default=0.0)
    if found.breaches and stall:
        found.breaches[-1] += f" [the machine was busy: the stand-in was held up for {stall * 1000:.0f} ms]"
    _write_log(folder / "robot.jsonl", seen)
    return found


def _make_robot(case: Case, folder: Path, stack: contextlib.ExitStack) -> Robot:
    if case.robot == "serial":
        return stack.enter_context(SerialBase(folder / "port", case.start, case.traits, mega=case.mega))
    broker = stack.enter_context(Mosquitto())
    tracker = Tracker(case.interval, case.noise, case.seed)
    if case.robot == "json":
        return stack.enter_context(JsonRobot(broker, case.start, case.traits, tracker, stamps=case.stamps))
    return stack.enter_context(VdaVehicle(broker, case.start, case.traits, tracker))


def _write_log(path: Path, seen: Observation) -> None:
    """Commands and the true path in order of time, which counts from the event."""
    zero = seen.event_at or seen.body.path[0].t
    rows = [command._asdict() for command in seen.commands]
    rows += [{"t": sample.t, "pose": sample.pose, "v": sample.v} for sample in seen.body.path[::20]]
    rows.sort(key=lambda row: row["t"])
    path.write_text("".join(json.dumps(row | {"t": round(row["t"] - zero, 3)}) + "\n" for row in rows))


class Trial:
    def __init__(self, case: Case, robot: Robot, product: Product) -> None:
        self._case = case
        self._robot = robot
        self._product = product
        self._seen = Observation(robot.body, robot.commands)

    def conduct(self) -> Observation:
        product = self._product
        if self._wait_for_moment():
            self._bring_about(self._case.event)
        if not product.wait(product.has_ended, self._case.duration + _END_TIMEOUT):
            self._seen.hangs.append("the run did not end")
            return self._seen
        if not product.wait(lambda: not product.survivors(), _EXIT_TIMEOUT):
            self._seen.hangs.append(f"{_names(product.survivors())} outlived the run")
        product.wait(lambda: not self._robot.body.is_driven, 4.0)
        self._seen.result = product.result()
        if not self._seen.result and self._case.event != "kill center":
            self._seen.hangs.append("the run ended without a result")
        return self._seen

    def _wait_for_moment(self) -> bool:
        """False if the robot is not under way by then."""
        product = self._product
        product.wait(lambda: self._is_under_way() or product.has_ended(), _START_TIMEOUT)
        self._pass(self._case.moment)
        return product.wait(self._is_under_way, 1.0)

    def _is_under_way(self) -> bool:
        body = self._robot.body
        told = next((each.kind for each in reversed(self._robot.commands) if each.kind in ("move", "stop")), None)
        return told == "move" and body.is_driven and abs(body.latest.v) > _UNDER_WAY

    def _bring_about(self, event: str) -> None:
        verb, _, target = event.partition(" ")
        if verb == "kill":
            self._kill(target)
        elif verb == "freeze":
            self._freeze(target)
        elif verb == "unplug":
            self._unplug()
        else:
            self._mark_event()
            self._lie(event)

    def _mark_event(self) -> None:
        self._seen.event_at = time.monotonic()

    def _kill(self, target: str) -> None:
        if target == "broker":
            self._mark_event()
            self._robot.broker.kill()
            self._pass(self._case.outage)
            self._robot.broker.start()
            return
        process = self._product.process(target)
        children = process.children(recursive=True)
        self._mark_event()
        process.kill()
        if not self._product.wait(lambda: not alive(children), _EXIT_TIMEOUT):
            self._seen.hangs.append(f"{_names(alive(children))} outlived the {target}")

    def _freeze(self, target: str) -> None:
        process = self._robot.broker.process if target == "broker" else self._product.process(target)
        self._mark_event()
        process.send_signal(signal.SIGSTOP)
        try:
            self._pass(self._case.outage)
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):  # The testbed may have ended it.
                process.send_signal(signal.SIGCONT)
        self._pass(0.5)  # What the thaw lets through is on its way, even if the run is over.

    def _unplug(self) -> None:
        robot = self._robot
        product = self._product
        self._mark_event()
        robot.unplug()
        self._pass(self._case.outage)
        robot.plug_in()
        if isinstance(robot, SerialBase):
            product.wait(lambda: self._has_been_read_since(self._seen.event_at + 1.0), 5.0)
        self._pass(0.7)
        asked_at = time.monotonic()
        if product.arm():
            self._seen.armed_again_at = asked_at
        if product.wait(self._is_under_way, 1.0):
            product.wait(self._has_settled, 5.0)
        if self._case.placement == "beyond" or self._seen.armed_again_at == math.inf:
            # With a near goal and an armed robot the run could pass, so it is left to reach its verdict.
            with contextlib.suppress(psutil.NoSuchProcess):
                product.center.send_signal(signal.SIGINT)

    def _has_been_read_since(self, t: float) -> bool:
        return any(command.t > t and command.text.endswith("e") for command in self._robot.commands[-20:])

    def _has_settled(self) -> bool:
        last = self._robot.body.setpoints[-1]
        return last.is_stop and time.monotonic() > last.t + 0.5

    def _lie(self, event: str) -> None:
        case = self._case
        match event:
            case "frozen encoders":
                self._robot.encoders = "frozen"
            case "miswired encoders":
                self._robot.encoders = case.wiring
            case "frozen pose":
                self._robot.lie(Frozen())
            case "lagging pose":
                self._robot.lie(Lagging(case.lag_rate, case.old_stamps))
            case "glitch":
                self._robot.lie(Glitch(0.0, 0.0))
            case "zero pose":
                self._robot.lie(Zero())

    def _pass(self, seconds: float) -> None:
        self._product.wait(lambda: False, seconds)


def _names(processes: list[psutil.Process]) -> str:
    names = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            names.append(f"`{' '.join(process.cmdline())[-60:]}`")
    return ", ".join(names)
