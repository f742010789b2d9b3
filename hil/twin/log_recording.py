"""Reads a motion log from the recording of a bench run."""

import numpy as np

from hil.core.errors import InputError
from hil.core.messages import Message
from hil.core.scenario import ROBOT
from hil.record.reader import Recording
from hil.twin.motion_log import MotionLog
from hil.wire.host_protocol import Timing
from hil.wire.topics import Log


def real_robot(recording: Recording, agent: str | None) -> str:
    """The name of a robot whose body was a device. Without `agent`, the recording must have exactly one."""
    scenario = recording.scenario
    names = [entry.id for entry in scenario.entries if entry.is_real_body and entry.kind == ROBOT]
    if not names:
        raise InputError(f"{recording.path} is of a run in which no robot was a device. Record one with --bench.")
    if agent is None and len(names) > 1:
        raise InputError(f"{recording.path} has several real robots. Choose one with --agent: {', '.join(names)}.")
    name = names[0] if agent is None else scenario.names[scenario.select(agent).start]
    if name not in names:
        raise InputError(
            f"'{agent}' was not a robot with a device in {recording.path}. Choose from: {', '.join(names)}."
        )
    return name


def has_odometry_alone(recording: Recording, agent: str) -> bool:
    reports = (Timing.decode(item.json) for item in recording.items(Log.TIMING) if isinstance(item, Message))
    states = [device.odometry for report in reports for device in report.devices if device.agent == agent]
    return bool(states) and states[-1]


def drove_itself(recording: Recording, agent: str) -> bool:
    return any(not device.get("commanded", True) for device in recording.header.devices.get(agent, ()))


def read_recording(recording: Recording, agent: str | None) -> MotionLog:
    name = real_robot(recording, agent)
    commands = recording.commands(name)
    if not len(commands):
        raise InputError(
            f"{recording.path} holds no command that left the gate of '{name}': {_why_none(recording, name)}"
        )
    path = recording.trajectory(name)
    notes = []
    if has_odometry_alone(recording, name):
        notes.append(
            f"The poses of '{name}' are odometry alone, so the fit describes its wheels. "
            "It cannot show slip, or a wrong size of wheel."
        )
    if recording.header.fake:
        notes.append(f"'{name}' was a fake.")
    return MotionLog(
        np.vstack([[0.0, 0.0, 0.0], commands]),  # The gate starts disarmed.
        np.column_stack([path.t, path.position[:, :2], path.heading]),
        f"the commands of '{name}'",
        f"the poses of '{name}'",
        tuple(notes),
        has_every_command=True,
    )


def _why_none(recording: Recording, agent: str) -> str:
    if recording.header.format == 1:
        return "release 0.1.0 did not record those. Record the run again."
    if drove_itself(recording, agent):
        return "the robot drove itself. Give its own log with --commands and --poses."
    return "it was not armed, or was never told to move. Run scenarios/calibration.yaml with --arm."
