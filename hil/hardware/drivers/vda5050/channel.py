"""The topics of one vehicle, and the header that every message on them carries."""

import json
import re
from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from hil.core.settings import Name
from hil.hardware.driver import Endpoint, Packet
from hil.hardware.drivers.vda5050.maps import MapOrId, Maps
from hil.hardware.drivers.vda5050.messages import Body
from hil.hardware.parsing.timestamps import to_iso
from hil.hardware.settings import MqttSettings, Topic

Spelling = Literal["instantActions", "actionName", "allowedDeviationXy"]
_STANDARD_SPELLINGS = {"actionName": "actionType", "allowedDeviationXy": "allowedDeviationXY"}
_USUAL_MAP_ID = "map"


def _serial_number(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.:-]{1,100}", text):
        raise ValueError(f"{text!r} is not a serial number. VDA 5050 allows only letters, digits and _ . : -")
    return text


class Vda5050Settings(MqttSettings):
    manufacturer: Name
    serial_number: Annotated[str, AfterValidator(_serial_number)]
    version: Annotated[Literal["2.0", "2.1"], BeforeValidator(str)] = "2.0"
    prefix: Topic = "uagv/v2"
    map_id: str = _USUAL_MAP_ID
    maps: dict[Name, MapOrId] = Field(default_factory=dict)
    """By floor."""

    @model_validator(mode="after")
    def _names_each_map_once(self) -> Self:
        if self.maps and self.map_id != _USUAL_MAP_ID:
            raise ValueError("give either `map_id`, for one map of all floors, or `maps`.")
        for map_id, count in Counter(each.id for each in self.maps.values()).items():
            if count > 1:
                raise ValueError(f"two floors have the map {map_id!r}. For one map of all floors, give `map_id`.")
        return self

    def known_maps(self) -> Maps:
        return Maps(self.map_id, self.maps, self.frame)


class Channel:
    """Writes the messages of one end.

    Each key is sent in only one spelling, because some vehicles drop a message that has an unknown key.
    """

    def __init__(self, endpoint: Endpoint[Any], spelling: tuple[Spelling, ...] = ()) -> None:
        self._endpoint = endpoint
        self._settings: Vda5050Settings = endpoint.settings
        self._spelling = spelling
        self._header_ids = Counter[str]()

    def topic(self, subject: str) -> str:
        settings = self._settings
        return f"{settings.prefix}/{settings.manufacturer}/{settings.serial_number}/{subject}"

    def send(self, subject: str, body: Body | dict[str, Any], now: float) -> None:
        packet = self.packet(subject, body, self._endpoint.unix_time(now))
        self._endpoint.write(packet.data, packet.topic, packet.retained)

    def packet(self, subject: str, body: Body | dict[str, Any], unix_time: float) -> Packet:
        settings = self._settings
        header = {
            "headerId": self._header_ids[subject] % 2**32,
            "timestamp": to_iso(unix_time),
            "version": f"{settings.version}.0",
            "manufacturer": settings.manufacturer,
            "serialNumber": settings.serial_number,
        }
        self._header_ids[subject] += 1
        fields = body.model_dump(by_alias=True, exclude_none=True) if isinstance(body, Body) else dict(body)
        if subject == "instantActions" and "instantActions" in self._spelling:
            fields["instantActions"] = fields.pop("actions")
        text = json.dumps(fields | header)
        for variant, standard in _STANDARD_SPELLINGS.items():
            if variant in self._spelling:
                text = text.replace(f'"{standard}":', f'"{variant}":')
        return Packet(text.encode(), self.topic(subject), retained=subject in ("connection", "factsheet"))


def subject_of(packet: Packet) -> str:
    return packet.topic.rpartition("/")[2]
