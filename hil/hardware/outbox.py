"""The service messages in which an agent's devices speak to the other agents. Free of I/O."""

import dataclasses
import math

from hil.core.messages import CONTROL, DOOR, Message, to_json
from hil.hardware.readings import DoorPosition, Drive, Goal, Range, Reading, Scan, Switch

_SWITCH = "switch"
_SUBJECTS: dict[type, str] = {
    DoorPosition: DOOR,
    Drive: CONTROL,
    Goal: CONTROL,
    Range: "range",
    Scan: "scan",
    Switch: _SWITCH,
}
_LATCHED = (DOOR, CONTROL, _SWITCH)
_STATES = DoorPosition | Switch | Goal
_REPEAT_INTERVAL = 1.0  # seconds after which a state is sent again, for whoever missed it

_Key = tuple[str, str]
"""A subject and, for a switch, its name."""


class Outbox:
    """Of each subject only the latest reading is sent. A state is sent when it changes, and repeated."""

    def __init__(self, sender: str) -> None:
        self._sender = sender
        self._latest: dict[_Key, Reading] = {}
        self._sources: dict[_Key, object] = {}
        self._unsent: dict[_Key, None] = {}
        self._sent = 0
        self._repeated_at = -math.inf

    def put(self, reading: Reading, source: object = None) -> None:
        """A reading that has no subject is passed over."""
        if (subject := _SUBJECTS.get(type(reading))) is None:
            return
        key = (subject, reading.name if isinstance(reading, Switch) else "")
        if reading != self._latest.get(key) or not isinstance(reading, _STATES):
            self._latest[key], self._sources[key], self._unsent[key] = reading, source, None

    def forget(self, lost: object) -> None:
        """What a device said of a switch before it was lost need not hold when it is back."""
        for key in [key for key in self._latest if key[0] == _SWITCH and self._sources[key] is lost]:
            del self._latest[key]
            self._unsent.pop(key, None)

    def take(self, stamp_ns: int, now: float) -> list[Message]:
        if now - self._repeated_at >= _REPEAT_INTERVAL:
            self._repeated_at = now
            self._unsent |= {key: None for key, reading in self._latest.items() if isinstance(reading, _STATES)}
        unsent, self._unsent = self._unsent, {}
        return [self.message(key[0], _body(self._latest[key]), stamp_ns) for key in unsent]

    def message(self, subject: str, body: object, stamp_ns: int) -> Message:
        self._sent += 1
        return Message(subject, self._sender, stamp_ns, self._sent, to_json(body), latched=subject in _LATCHED)


def _body(reading: Reading) -> dict[str, object]:
    if isinstance(reading, DoorPosition):  # As a simulated door says it, unless it is an estimate.
        return {"state": reading.state, "open": reading.open} | ({"estimated": True} if reading.estimated else {})
    return dataclasses.asdict(reading)
