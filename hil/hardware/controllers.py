"""The data that a real controller and its body exchange, on any kind of link."""

import json
from typing import NamedTuple

from hil.hardware.readings import Drive, Pose

_MAX_RATE = 1000.0  # m/s or rad/s; a larger value must be in the wrong units
_MAX_TTL = 60.0  # seconds


class ControlStep(NamedTuple):
    """What a controller is told once in each of its periods. The state's stamp is the run's time."""

    number: int
    period: float
    state: Pose
    speed: float
    turn_rate: float
    readings: tuple[str, ...]
    """The subjects whose readings have just been sent."""


def numbered_reading(reading: bytes, step: int, t: float | None) -> bytes:
    body = json.loads(reading)
    return json.dumps({**(body if isinstance(body, dict) else {"body": body}), "step": step, "t": t}).encode()


def controller_command(v: float | None, w: float | None, ttl: float | None) -> Drive | None:
    """The command that a controller has sent. None if a value is missing or impossible."""
    if v is None or w is None or max(abs(v), abs(w)) > _MAX_RATE:
        return None
    return Drive(v, w, Drive.ttl if ttl is None else min(max(ttl, 0.0), _MAX_TTL))


def state_fields(state: Pose, speed: float, turn_rate: float, now: float) -> dict[str, float]:
    """The fields in which a controller gets the state of its body."""
    stamp = now if state.stamp is None else state.stamp
    return {"x": state.x, "y": state.y, "heading": state.heading or 0.0, "t": stamp, "v": speed, "w": turn_rate}
