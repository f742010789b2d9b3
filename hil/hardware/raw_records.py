"""The traffic of a device's link, as a recording keeps it."""

import base64
from typing import Any

from hil.hardware.driver import Packet
from hil.hardware.links import Closed, LinkEvent, Opened

LARGEST_RAW_RECORD = 100_000  # bytes

_EVENT_NAMES = {Packet: "in", Opened: "opened", Closed: "closed"}


def raw_record(agent: str, driver: str, event: LinkEvent, at: float, is_output: bool = False) -> dict[str, Any]:
    packet = event if isinstance(event, Packet) else Packet(b"")
    return {
        "agent": agent,
        "driver": driver,
        "what": "out" if is_output else _EVENT_NAMES[type(event)],
        "at": at,
        "topic": packet.topic,
        "retained": packet.retained,
        **({"forwarded": True} if packet.is_forwarded else {}),
        "base64": base64.b64encode(packet.data[:LARGEST_RAW_RECORD]).decode(),
    }


def recorded_event(record: dict[str, Any]) -> LinkEvent:
    """The inverse of `raw_record`."""
    if record["what"] == "opened":
        return Opened()
    if record["what"] == "closed":
        return Closed("as recorded")
    return recorded_packet(record)


def recorded_packet(record: dict[str, Any]) -> Packet:
    return Packet(base64.b64decode(record["base64"]), record["topic"], record["retained"])
