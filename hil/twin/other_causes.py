"""Why a bench run could differ from the run in software, even if the twin's dynamics are right."""

import math
from collections.abc import Iterator

from hil.core.dynamics import dynamics_of
from hil.core.faults import SENSOR_FAULTS
from hil.core.findings import Problem
from hil.core.messages import Message
from hil.core.scenario import Entry, Scenario
from hil.hardware.settings import Limits
from hil.models.robot.settings import RobotSettings
from hil.record.findings import recorded_findings
from hil.record.orders import decode_order
from hil.record.reader import Recording
from hil.twin.log_recording import drove_itself, has_odometry_alone
from hil.wire.topics import Log

_GATE_KEYS = {"speed": "max_speed", "turn_rate": "max_turn_rate", "acceleration": "max_acceleration"}
_SAME_PLACE = 0.05  # metres
_SAME_HEADING = 0.05  # radians


def other_causes(recording: Recording, scenario: Scenario, agent: str) -> Iterator[str]:
    """`scenario` is the one that ran in software."""
    entry = scenario.entry_of_name(agent)
    if dynamics_of(entry) is None:
        yield f"'{agent}' has no `dynamics`, so its twin is an ideal body. Give those of `hil fit` with --dynamics."
    yield from _limits_of_the_gate(recording, entry)
    yield from _start(recording, entry)
    yield from _other_real_parts(recording, entry)
    yield from _disturbances(recording, scenario, agent)
    if has_odometry_alone(recording, agent):
        yield f"The poses of '{agent}' are odometry alone, so the real robot may have been elsewhere."
    if recording.header.fake:
        yield f"'{agent}' was a fake."


def _limits_of_the_gate(recording: Recording, entry: Entry) -> Iterator[str]:
    if drove_itself(recording, entry.id):
        return
    settings = RobotSettings.model_validate(entry.body.settings)
    devices = recording.header.devices.get(entry.id, ())
    limits = [Limits.model_validate(device.get("limits", {})) for device in devices]
    # A sensor has the default limits, which do nothing. So limits that were stated are those of the drive.
    gate = next((each for each in limits if each != Limits()), Limits())
    for gate_key, key in _GATE_KEYS.items():
        allowed, wanted = getattr(gate, gate_key), getattr(settings, key)
        if allowed < wanted:
            problem = f"The gate held `{gate_key}` to {allowed:g}, and the twin has no gate and a `{key}` of {wanted:g}"
            yield f"{problem}. Try --set agents.{entry.id}.{key}={allowed:g}."


def _start(recording: Recording, entry: Entry) -> Iterator[str]:
    path = recording.trajectory(entry.id)
    x, y, _ = path.position[0]
    heading = path.heading[0]
    twin_x, twin_y, _, twin_heading = entry.starts[0]
    turn = abs(math.remainder(heading - twin_heading, math.tau))
    if (distance := math.hypot(x - twin_x, y - twin_y)) > _SAME_PLACE or turn > _SAME_HEADING:
        place = f"--set 'agents.{entry.id}.at=[{x:.3f}, {y:.3f}]' --set agents.{entry.id}.heading={heading:.3f}"
        yield f"The robot started {distance:.2f} m and {turn:.2f} rad from where the twin does. Try {place}."


def _other_real_parts(recording: Recording, entry: Entry) -> Iterator[str]:
    header = recording.header
    own = header.devices.get(entry.id, ())
    if any(device.get("role") == "controller" for device in own) or drove_itself(recording, entry.id):
        yield f"The scenario's mind drives the twin, and it did not drive '{entry.id}' on the bench."
    if others := [name for name in (*header.devices, *header.outside) if name != entry.id]:
        yield f"These were devices or programs on the bench, and are simulated now: {', '.join(others)}."
    if header.resumed is not None:
        yield "The recording is of a resumed run, and the run in software has its scenario from the start."


def _disturbances(recording: Recording, scenario: Scenario, agent: str) -> Iterator[str]:
    number = scenario.numbers[agent]
    for fault in scenario.faults:
        if fault.type in (*SENSOR_FAULTS, "clock_skew") and fault.agents[0] <= number < fault.agents[1]:
            yield f"On the bench, the fault '{fault.type}' could also strike the robot's poses."
    orders = (decode_order(item) for item in recording.items(Log.ORDER) if isinstance(item, Message))
    if any(order.at_ns > 0 for order in orders):
        yield "An operator gave orders or injected faults during the bench run, and the run in software has none."
    for finding in recorded_findings(recording):
        if isinstance(finding, Problem):
            yield f"The bench run had a problem at {finding.t:.2f} s: {finding.text}"
