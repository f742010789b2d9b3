"""The topics of one vehicle, and the header that every message on them carries."""

import json
import re
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator

from hil.core.settings import Name
from hil.hardware.driver import MqttSettings, Packet, Topic
from hil.hardware.drivers.vda5050.messages import Body


def _serial_number(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.:-]{1,100}", text):
        raise ValueError(f"{text!r} is not a serial number. VDA 5050 allows letters, digits, and _ . : - in one.")
    return text


class Vda5050Settings(MqttSettings):
    manufacturer: Name
    serial_number: Annotated[str, AfterValidator(_serial_number)]
    version: Annotated[Literal["2.0", "2.1"], BeforeValidator(str)] = "2.0"
    prefix: Topic = "uagv/v2"
    map_id: str = "map"


class Channel:
    def __init__(self, settings: Vda5050Settings, write: Callable[[bytes, str, bool], None]) -> None:
        self._settings, self._write = settings, write
        self._sent = Counter[str]()

    def topic(self, name: str) -> str:
        settings = self._settings
        return f"{settings.prefix}/{settings.manufacturer}/{settings.serial_number}/{name}"

    def send(self, name: str, body: Body | dict[str, Any]) -> None:
        packet = self.packet(name, body)
        self._write(packet.data, packet.topic, packet.retained)

    def packet(self, name: str, body: Body | dict[str, Any]) -> Packet:
        settings = self._settings
        header = {
            "headerId": self._sent[name] % 2**32,
            # The standard wants the date. Nothing here ever acts on it.
            "timestamp": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "version": f"{settings.version}.0",
            "manufacturer": settings.manufacturer,
            "serialNumber": settings.serial_number,
        }
        self._sent[name] += 1
        fields = body.model_dump(by_alias=True, exclude_none=True) if isinstance(body, Body) else dict(body)
        if settings.version == "2.0":
            _add_old_spellings(fields)
        return Packet(json.dumps(fields | header).encode(), self.topic(name), name in ("connection", "factsheet"))


def without_timestamp(data: bytes) -> bytes:
    return re.sub(rb'"timestamp": "[^"]*"', b'"timestamp": ""', data)


def subject_of(packet: Packet) -> str:
    return packet.topic.rpartition("/")[2]


def _add_old_spellings(fields: dict[str, Any]) -> None:
    """The text and the schemas of 2.0 disagree on these names, and vehicles follow either. None may miss a stop."""
    if "actions" in fields:
        fields["instantActions"] = fields["actions"]
        for action in fields["actions"]:
            action["actionName"] = action["actionType"]
    for node in fields.get("nodes", ()):
        if "allowedDeviationXY" in (position := node["nodePosition"]):
            position["allowedDeviationXy"] = position["allowedDeviationXY"]
