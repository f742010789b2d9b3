"""What injected faults do to a device's input. Commands are never tampered with: they move real motors."""

from dataclasses import replace

from hil.core.faults import Fault
from hil.core.time import to_seconds
from hil.hardware.driver import Packet
from hil.hardware.readings import Alive, Pose, Range, Reading, Scan, Targets


def corrupted(packet: Packet, fault: Fault, victim: str) -> Packet:
    """The packet with one bit flipped in each byte that the fault strikes."""
    draws = (fault.draw(f"{victim}/{index}") / fault.probability for index in range(len(packet.data)))
    data = bytes(
        byte ^ (1 << int(8 * draw)) if draw < 1 else byte for byte, draw in zip(packet.data, draws, strict=True)
    )
    return replace(packet, data=data)


class FaultySensor:
    """Stands between one device's decoder and the rest."""

    def __init__(self) -> None:
        self._frozen: dict[type, Reading] = {}
        self._readings = 0
        self.strikes = 0
        """How many readings it has dropped, or altered in a way that can get them refused."""

    def distort(self, faults: list[Fault], t_ns: int, reading: Reading) -> Reading | None:
        """`faults` are those that are on its agent now."""
        self._readings += 1
        held, is_lost = self._frozen.pop(type(reading), None), False
        for fault in faults:
            if fault.sensor is not None or isinstance(reading, Alive):
                continue
            if fault.type == "freeze":
                reading = self._frozen[type(reading)] = held or reading
                self.strikes += 1
            elif fault.type == "bias":
                reading = _biased(reading, **fault.bias)
            elif fault.type == "clock_skew" and isinstance(reading, Pose) and reading.stamp is not None:
                reading = replace(reading, stamp=reading.stamp + to_seconds(fault.skew_ns(t_ns)))
                self.strikes += 1
            elif fault.type == "dropout":
                is_lost |= fault.draw(str(self._readings)) < fault.probability
        self.strikes += is_lost
        return None if is_lost else reading


def _biased(reading: Reading, x: float, y: float, heading: float, distance: float) -> Reading:
    match reading:
        case Pose():
            turned = None if reading.heading is None else reading.heading + heading
            return replace(reading, x=reading.x + x, y=reading.y + y, heading=turned)
        case Range(float(measured)):
            return Range(measured + distance)
        case Scan(angles, ranges):
            return Scan(tuple(angle + heading for angle in angles), tuple(each + distance for each in ranges))
        case Targets(points):
            return Targets(tuple((east + x, north + y) for east, north in points))
    return reading
