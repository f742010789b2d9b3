"""Turns the readings of an agent's devices into service messages for the other agents. Free of I/O.

A real sensor's message has the format of its simulated twin.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hil.core.beams import MEASURED, nearest_in_each_beam
from hil.core.messages import CONTROL, DOOR, Message, to_json
from hil.core.time import to_seconds
from hil.hardware.device import Device
from hil.hardware.readings import SENSOR_SUBJECTS, DoorPosition, Drive, Goal, Range, Reading, Scan, Switch, Targets

_SUBJECTS: dict[type, str] = {DoorPosition: DOOR, Drive: CONTROL, Goal: CONTROL, **SENSOR_SUBJECTS}
_LATCHED = DoorPosition | Drive | Goal | Switch
_STATES = DoorPosition | Switch | Goal
_REPEAT_INTERVAL = 1.0  # seconds after which a state is sent again, for agents that missed it
_OLDEST_OTHER_SCAN = 0.5  # seconds
_RANGE_MAX = 1000.0  # metres that a real scan gives for a beam without a return
_USUAL_BEAMS = 360  # for a scan with too few returns to tell
_FEWEST_BEAMS = 180
_MOST_BEAMS = 4096
_WIDEST_SPACING = 1.5  # times the usual angle between two returns. A wider angle is a beam without a return.

_Key = tuple[str, str]
"""A subject and, for a switch, its name."""


class _Latest(NamedTuple):
    reading: Reading
    device: Device | None


class ReadingMessages:
    """Only the latest reading of each subject is sent. A state is sent when it changes, and then at intervals."""

    def __init__(self, sender: str) -> None:
        self._sender = sender
        self._latest: dict[_Key, _Latest] = {}
        self._unsent: dict[_Key, None] = {}
        """An ordered set."""
        self._scans: dict[_Key, dict[Device | None, tuple[float, Scan]]] = {}
        """The latest of each lidar, with its time."""
        self._sent = 0
        self._repeated_at = -math.inf

    def add(self, reading: Reading, device: Device | None = None, t: float = 0.0) -> None:
        """A reading that has no subject is ignored."""
        if type(reading) not in _SUBJECTS:
            return
        key = _key(reading, device)
        if isinstance(reading, Scan):
            scans = self._scans.setdefault(key, {})
            scans[device] = (t, reading)
            self._scans[key] = {lidar: each for lidar, each in scans.items() if t - each[0] <= _OLDEST_OTHER_SCAN}
        if key not in self._latest or reading != self._latest[key].reading or not isinstance(reading, _STATES):
            self._latest[key] = _Latest(reading, device)
            self._unsent[key] = None

    def assume(self, state: Switch, device: Device) -> None:
        """Add a switch's state unless it is known."""
        if _key(state, device) not in self._latest:
            self.add(state, device)

    def forget(self, lost: Device) -> None:
        """Drop the switch states of a lost device, because they may have changed when the device is back."""
        for key, (reading, device) in list(self._latest.items()):
            if isinstance(reading, Switch) and device is lost:
                del self._latest[key]
                self._unsent.pop(key, None)

    def pop_due(self, stamp_ns: int, now: float) -> list[Message]:
        if now - self._repeated_at >= _REPEAT_INTERVAL:
            self._repeated_at = now
            self._unsent |= {key: None for key, each in self._latest.items() if isinstance(each.reading, _STATES)}
        messages = []
        for key in self._unsent:
            reading, device = self._latest[key]
            scans = [scan for _, scan in self._scans.get(key, {}).values()]
            body = _body(reading, device, scans, stamp_ns)
            messages.append(self.make_message(key[0], body, stamp_ns, isinstance(reading, _LATCHED)))
        self._unsent = {}
        return messages

    def make_message(
        self, subject: str, body: object, stamp_ns: int, latched: bool = False, sender: str | None = None
    ) -> Message:
        """`sender` is for an agent that the devices speak for, as a lift does for its landing doors."""
        self._sent += 1
        return Message(subject, sender or self._sender, stamp_ns, self._sent, to_json(body), latched=latched)


def _key(reading: Reading, device: Device | None) -> _Key:
    own_id = device.settings.sensor_id if device is not None and type(reading) in SENSOR_SUBJECTS else None
    return own_id or _SUBJECTS[type(reading)], reading.name if isinstance(reading, Switch) else ""


def _body(reading: Reading, device: Device | None, scans: Sequence[Scan], stamp_ns: int) -> dict[str, object]:
    body: dict[str, object]
    match reading:
        case DoorPosition():
            body = {"state": reading.state, "open": reading.open}  # as a simulated door sends it
            return body | {"estimated": True} if reading.estimated else body
        case Scan():
            body = _even_scan(scans)
        case Range() if device is not None:
            *origin, angle = device.settings.mount
            body = {"origin": origin, "angle": angle, **vars(reading)}
        case Targets():
            body = {"points": np.round(reading.points, 3).tolist()}
        case Switch():
            body = vars(reading)
        case Goal(floor=None):
            return {"point": reading.point, "speed": reading.speed, "heading": reading.heading}
        case _:
            return dataclasses.asdict(reading)
    return {"mode": "default", **body, "stamp": to_seconds(stamp_ns), "source": MEASURED}


def _even_scan(scans: Sequence[Scan]) -> dict[str, object]:
    """Lidars that share a subject, such as one at each end of a cart, give one scan together."""
    count = min(map(_beam_count, scans))
    points = np.concatenate([np.array(scan.ranges) * np.exp(1j * np.array(scan.angles)) for scan in scans])
    ranges, angles = nearest_in_each_beam(points, -math.pi, math.tau / count, count)
    return {
        "origin": [0.0, 0.0],
        "angle_min": -math.pi,
        "angle_increment": math.tau / count,
        "range_max": _RANGE_MAX,
        "ranges": ranges.clip(max=_RANGE_MAX).round(4).tolist(),
        "angles": angles.round(4).tolist(),
    }


def _beam_count(scan: Scan) -> int:
    """A real lidar's returns come at uneven angles. The beams are just so wide that a wall leaves none empty."""
    spacings = np.diff(np.unique(scan.angles))
    if len(spacings) < _USUAL_BEAMS / 10:
        return _USUAL_BEAMS
    spacing = spacings[spacings <= _WIDEST_SPACING * np.median(spacings)].max()
    return min(max(math.floor(math.tau / spacing + 1e-6), _FEWEST_BEAMS), _MOST_BEAMS)
