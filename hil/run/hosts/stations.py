"""A device's link as its host works it, with the faults that are injected into it and the record of its raw bytes."""

import base64
from dataclasses import dataclass
from typing import Any

from hil.core.faults import Fault
from hil.hardware.driver import Packet
from hil.hardware.fakes.server import FakeServer
from hil.hardware.faults import corrupted
from hil.hardware.interference import Interference
from hil.hardware.links import Closed, Link, LinkEvent, Opened
from hil.hardware.rack import Slot

LARGEST_RAW_RECORD = 100_000
_NOT_OPEN = Closed("it is not open")


@dataclass
class Station:
    """One slot of the rack, with its link and, under --fake, the fake at the other end."""

    number: int
    slot: Slot
    link: Link
    fake: FakeServer | None
    interference: Interference
    link_state: Opened | Closed = _NOT_OPEN
    packets: int = 0
    rate: float = 0.0
    """Readings per second, smoothed."""
    _counted: int | None = None

    def measure_rate(self, seconds: float) -> None:
        """`seconds` have passed since the last call."""
        readings = self.slot.device.readings
        if self._counted is not None:
            latest = (readings - self._counted) / seconds
            self.rate = (self.rate + latest) / 2 if self.rate and latest else latest
        self._counted = readings

    def let_in(self, event: LinkEvent, faults: list[Fault], now: float) -> LinkEvent | None:
        """What the faults leave of an event of the link."""
        if isinstance(event, Packet):
            self.packets += 1
            arrived = event
            for fault in faults:
                if fault.type == "corrupt":
                    event = corrupted(event, fault, f"{self.number}/{self.packets}")
            if event != arrived:
                self.interference.strike(now)
        else:
            self.link_state = event
        return None if self.slot.is_unplugged else event

    def raw_record(self, event: LinkEvent, at: float, is_output: bool = False) -> dict[str, Any]:
        packet = event if isinstance(event, Packet) else Packet(b"")
        return {
            "agent": self.slot.rig.name,
            "driver": self.slot.device.settings.driver,
            "what": "out" if is_output else {Packet: "in", Opened: "opened", Closed: "closed"}[type(event)],
            "at": at,
            "topic": packet.topic,
            "retained": packet.retained,
            "base64": base64.b64encode(packet.data[:LARGEST_RAW_RECORD]).decode(),
        }


def recorded_event(record: dict[str, Any]) -> LinkEvent:
    """The inverse of `raw_record`."""
    if record["what"] in ("opened", "closed"):
        return Opened() if record["what"] == "opened" else Closed("as recorded")
    return recorded_packet(record)


def recorded_packet(record: dict[str, Any]) -> Packet:
    return Packet(base64.b64decode(record["base64"]), record["topic"], record["retained"])
