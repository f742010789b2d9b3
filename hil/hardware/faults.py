"""What injected faults do to one device's input. Free of I/O; times are seconds.

Commands are never tampered with, since they move real motors. `bias` and `freeze` falsify only what minds are told:
the gate and the checks go by the true readings.

A fault explains a silence only while it keeps destroying input that does arrive. If nothing arrives for it to strike,
the device would be silent without it too. An unplugging strikes all the time, and a little beyond its end.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from hil.core.faults import Fault
from hil.core.time import to_seconds
from hil.hardware.driver import Packet
from hil.hardware.readings import Alive, Pose, Range, Reading, Restarted, Scan

RECOVERY = 3.0  # seconds that a device may take to be heard again after it has been plugged back in


class InputFaults:
    """Its methods take the faults that are on the device's agent now."""

    def __init__(self, name: str) -> None:
        """`name` sets its random draws apart from those of other devices."""
        self._name = name
        self._packets = self._readings = 0
        self._struck_at = self._unplugged_at = -math.inf
        self._frozen: dict[type, Reading] = {}

    def corrupt(self, faults: Sequence[Fault], packet: Packet, now: float) -> Packet:
        self._packets += 1
        arrived = packet
        for fault in faults:
            if fault.type == "corrupt":
                packet = _with_flipped_bits(packet, fault, f"{self._name}/{self._packets}")
        if packet != arrived:
            self._struck_at = now
        return packet

    def disturb(self, faults: Sequence[Fault], reading: Reading, now: float, t_ns: int) -> Reading | None:
        """What `dropout` and `clock_skew` leave of a reading."""
        self._readings += 1
        for fault in faults if faults and not isinstance(reading, Alive | Restarted) else ():
            if fault.type == "clock_skew" and isinstance(reading, Pose) and reading.stamp is not None:
                reading = replace(reading, stamp=reading.stamp + to_seconds(fault.skew_ns(t_ns)))
                self._struck_at = now
            elif fault.type == "dropout" and fault.draw(str(self._readings)) < fault.probability:
                self._struck_at = now
                return None
        return reading

    def falsify(self, faults: Sequence[Fault], reading: Reading) -> Reading:
        """What minds are told of a reading that no check judges. Each mind falsifies poses and doors for itself."""
        held = self._frozen.pop(type(reading), None)
        for fault in faults:
            if fault.type == "freeze":
                reading = self._frozen[type(reading)] = held or reading
            elif fault.type == "bias":
                reading = _biased(reading, fault.bias["heading"], fault.bias["distance"])
        return reading

    def note_unplugged(self, now: float) -> None:
        """Call it for as long as the fault lasts."""
        self._unplugged_at = now

    def is_recovering(self, now: float) -> bool:
        return now <= self._unplugged_at + RECOVERY

    def explained_until(self, stale_after: float) -> float:
        """The time up to which what the faults have done so far explains a silence."""
        return max(self._struck_at, self._unplugged_at + RECOVERY) + stale_after


def _with_flipped_bits(packet: Packet, fault: Fault, victim: str) -> Packet:
    """One bit is flipped in each byte that the fault strikes."""
    draws = (fault.draw(f"{victim}/{index}") / fault.probability for index in range(len(packet.data)))
    data = bytes(
        byte ^ (1 << int(8 * draw)) if draw < 1 else byte for byte, draw in zip(packet.data, draws, strict=True)
    )
    return replace(packet, data=data)


def _biased(reading: Reading, heading: float, distance: float) -> Reading:
    match reading:
        case Range(float(measured)):
            return Range(measured + distance)
        case Scan(angles, ranges):
            return Scan(tuple(angle + heading for angle in angles), tuple(each + distance for each in ranges))
    return reading
