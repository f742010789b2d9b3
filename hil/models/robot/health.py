"""The health of a robot's drive, sensors and pose, from the injected faults and from what its real devices report."""

from collections.abc import Iterable
from typing import Any

from hil.core.faults import Fault
from hil.core.messages import DEVICE_HEALTH
from hil.core.scenario import Entry
from hil.core.step import Step
from hil.core.user_code.classes import load_class
from hil.models.sensors.base import OFF, Sensor, SensorState, sensors_of

OK = "ok"
STALE = "stale"

_LONGEST_SILENCE = 2.5  # seconds. The devices' host repeats their health each second.
_DRIVE_WORDS = {"stall": "stalled", "lag": "lagging", "overspeed": "overspeed"}  # the worst first

# The keys of the fault `bias` that change the readings of a type of sensor. Any other type may take all four.
_POSE_KEYS = ("x", "y", "heading")
_BEAM_KEYS = ("distance", "heading")
_BIAS_KEYS = {
    "contact": (),
    "odometry": _POSE_KEYS,
    "position_fix": ("x", "y"),
    **dict.fromkeys(("camera", "lidar", "presence_radar", "range_finder"), _BEAM_KEYS),
}


class Health:
    def __init__(self, entry: Entry) -> None:
        self._entry = entry
        self._sensors = sensors_of(entry)
        self._can_fail = [load_class(part.model, Sensor).can_fail for part in entry.sensors]  # type: ignore[type-abstract]

    def of_drive(self, row: int, step: Step) -> tuple[str, str | None]:
        """A word, and for a real drive the reason."""
        devices = self._devices(step)
        if devices is None and self._entry.real:
            return STALE, "its devices have not reported"
        if devices is not None and devices["drive"] != OK:
            return devices["drive"], devices["reason"]
        active = {fault.type for fault in _faults_on(row, step)}
        return next((word for fault, word in _DRIVE_WORDS.items() if fault in active), OK), None

    def of_pose(self, row: int, step: Step) -> str:
        """A simulated body always knows its pose."""
        if not self._entry.real:
            return OK
        return STALE if step.pose_is_stale else _under(_faults_on(row, step), None, _POSE_KEYS, is_real=True)

    def pose_error(self, row: int, step: Step) -> tuple[float, float]:
        """What a `bias` adds to the x and y that a real body's mind is told."""
        faults = _faults_on(row, step) if self._entry.real else []
        biases = [fault.bias for fault in faults if fault.type == "bias" and fault.sensor is None]
        return sum(bias["x"] for bias in biases), sum(bias["y"] for bias in biases)

    def of_sensors(self, row: int, step: Step, states: list[list[SensorState]]) -> dict[str, str]:
        """`states` are those of the simulated sensors."""
        faults = _faults_on(row, step)
        real = self._entry.real_sensors
        devices = self._devices(step)
        stale = real if devices is None else devices["stale_sensors"]
        words = {name: STALE if name in stale else _under(faults, None, _BEAM_KEYS, is_real=True) for name in real}
        for sensor, can_fail, state in zip(self._sensors, self._can_fail, states, strict=True):
            if state[row].mode == OFF:
                words[sensor.id] = OFF
            elif sensor.id in stale or step.pose_is_stale:  # It does not measure from a guessed pose.
                words[sensor.id] = STALE
            else:
                keys = _BIAS_KEYS.get(sensor.type, (*_POSE_KEYS, "distance"))
                words[sensor.id] = _under(faults if can_fail else [], sensor.id, keys, is_real=sensor.id in real)
        return words

    def _devices(self, step: Step) -> dict[str, Any] | None:
        """The latest report of the robot's devices, unless it is too old. Such a robot is alone in its entry."""
        report = step.latest(DEVICE_HEALTH).get(self._entry.id)
        return None if report is None or step.t - report.t > _LONGEST_SILENCE else report.body


def _faults_on(row: int, step: Step) -> list[Fault]:
    agent = int(step.agents[row])
    return [fault for fault in step.perception.faults if fault.is_on(agent, step.t_ns)]


def _under(faults: Iterable[Fault], sensor: str | None, bias_keys: tuple[str, ...], is_real: bool) -> str:
    """The worst that these faults do to a sensor."""
    own = [fault for fault in faults if fault.sensor in (None, sensor)]
    losses = [fault.probability for fault in own if fault.type == "dropout"]
    if 1 in losses:
        return STALE
    if any(fault.type == "freeze" for fault in own):
        return "frozen"
    if any(fault.bias[key] for fault in own if fault.type == "bias" for key in bias_keys):
        return "biased"
    is_corrupted = is_real and any(fault.type == "corrupt" for fault in own)
    return "intermittent" if any(losses) or is_corrupted else OK
