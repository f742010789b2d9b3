"""Turns the readings of an agent's devices into service messages for the other agents. Free of I/O."""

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
_REPEAT_INTERVAL = 1.0  # seconds after which a state is sent again, for agents that missed it

_Key = tuple[str, str]
"""A subject and, for a switch, its name."""


class ReadingMessages:
    """Only the latest reading of each subject is sent. A state is sent when it changes, and then at intervals."""

    def __init__(self, sender: str) -> None:
        self._sender = sender
        self._latest: dict[_Key, Reading] = {}
        self._sources: dict[_Key, object] = {}
        self._unsent: dict[_Key, None] = {}
        """An ordered set."""
        self._sent = 0
        self._repeated_at = -math.inf

    def add(self, reading: Reading, source: object = None) -> None:
        """A reading that has no subject is ignored. `source` is the device that it came from."""
        if (subject := _SUBJECTS.get(type(reading))) is None:
            return
        key = (subject, reading.name if isinstance(reading, Switch) else "")
        if reading != self._latest.get(key) or not isinstance(reading, _STATES):
            self._latest[key] = reading
            self._sources[key] = source
            self._unsent[key] = None

    def forget(self, lost: object) -> None:
        """Drop the switch states of a lost device, because they may have changed when the device is back."""
        for key in [key for key in self._latest if key[0] == _SWITCH and self._sources[key] is lost]:
            del self._latest[key]
            self._unsent.pop(key, None)

    def pop_due(self, stamp_ns: int, now: float) -> list[Message]:
        if now - self._repeated_at >= _REPEAT_INTERVAL:
            self._repeated_at = now
            self._unsent |= {key: None for key, reading in self._latest.items() if isinstance(reading, _STATES)}
        unsent = self._unsent
        self._unsent = {}
        return [self.make_message(key[0], _body(self._latest[key]), stamp_ns) for key in unsent]

    def make_message(self, subject: str, body: object, stamp_ns: int) -> Message:
        self._sent += 1
        return Message(subject, self._sender, stamp_ns, self._sent, to_json(body), latched=subject in _LATCHED)


def _body(reading: Reading) -> dict[str, object]:
    if isinstance(reading, DoorPosition):
        body: dict[str, object] = {"state": reading.state, "open": reading.open}  # as a simulated door sends it
        if reading.estimated:
            body["estimated"] = True
        return body
    return dataclasses.asdict(reading)
