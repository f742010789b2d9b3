"""The families of home-automation devices. Each family is a profile in devices/ for the general mapping driver."""

import functools
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator
from ruamel.yaml import YAML

from hil.core.settings import Settings, Whole
from hil.hardware.doors.driver_support import Pulse
from hil.hardware.drivers.mqtt_mapping import MappedSettings, MqttMapping
from hil.hardware.parsing.mqtt_mapping import Mapping, filled
from hil.hardware.settings import Topic
from hil.shipped import shipped

_PARTS = ("cover", "relay", "contact", "occupancy")

_FromZero = Annotated[Whole, Field(ge=0)]
_FromOne = Annotated[Whole, Field(ge=1)]


@functools.cache
def _profile(family: str) -> Any:
    return YAML(typ="base", pure=True).load(shipped("devices") / "mappings" / f"{family}.yaml")


class FamilySettings(MappedSettings):
    """The settings name one part of a device, and that part selects one mapping of the family's profile."""

    family: ClassVar[str]
    prefix: Topic
    invert: bool = False

    @model_validator(mode="after")
    def _one_part(self) -> Self:
        parts = self._parts()
        if len(parts) != 1:
            raise ValueError(f"name one of {', '.join(_PARTS)}. For a relay with a contact, list two devices.")
        if self.invert and parts[0] not in ("contact", "occupancy"):
            raise ValueError(f"`invert` is for a contact or occupancy. Set a {parts[0]}'s direction on the device.")
        if self.door_end == "open" and parts != ["contact"]:
            raise ValueError("`door_end` is for a contact.")
        if self._pulse_params() and parts != ["relay"]:
            raise ValueError("`pulse` is for a relay.")
        return self

    def mapping(self) -> Mapping:
        [part] = self._parts()
        pulse = self._pulse_params()
        at_magnet, away = ("closed", "open") if self.door_end == "closed" else ("open", "closed")
        present = "true"
        absent = "false"
        if self.invert:
            at_magnet, away = away, at_magnet
            present, absent = absent, present
        params = {"at_magnet": at_magnet, "away": away, "present": present, "absent": absent, **pulse}
        params |= {"prefix": self.prefix, "id": str(getattr(self, part)), **self._family_params()}
        return Mapping.model_validate(filled(_profile(self.family)["pulse" if pulse else part], params))

    def _parts(self) -> list[str]:
        return [part for part in _PARTS if getattr(self, part) is not None]

    def _pulse_params(self) -> dict[str, str]:
        return {}

    def _family_params(self) -> dict[str, str]:
        return {}


class PulsingSettings(FamilySettings):
    pulse: Pulse | None = None

    def _pulse_params(self) -> dict[str, str]:
        return {} if self.pulse is None else {"pulse": f"{self._in_device_units(self.pulse):g}"}

    def _in_device_units(self, seconds: float) -> float:
        return seconds


class _ByName(Settings):
    cover: Topic | None = None
    relay: Topic | None = None
    contact: Topic | None = None
    occupancy: Topic | None = None


class EsphomeSettings(FamilySettings, _ByName):
    family = "esphome"


class Zigbee2mqttSettings(PulsingSettings, _ByName):
    family = "zigbee2mqtt"
    prefix: Topic = "zigbee2mqtt"
    endpoint: Annotated[str, Field(pattern=r"^\w+$")] | None = None
    """The channel of a device that has several, such as `l1`."""

    def _family_params(self) -> dict[str, str]:
        if self.endpoint is None:
            return {"suffix": "", "subtopic": ""}
        return {"suffix": f"_{self.endpoint}", "subtopic": f"/{self.endpoint}"}


class TasmotaSettings(PulsingSettings):
    family = "tasmota"
    cover: _FromOne | None = None
    relay: _FromOne | None = None
    contact: _FromOne | None = None
    occupancy: _FromOne | None = None

    def _in_device_units(self, seconds: float) -> float:
        """A PulseTime up to 111 is in tenths of a second. A larger PulseTime is the seconds plus 100."""
        return round(10 * seconds) if seconds <= 11.1 else max(round(seconds), 12) + 100


class ShellySettings(PulsingSettings):
    family = "shelly"
    cover: _FromZero | None = None
    relay: _FromZero | None = None
    contact: _FromZero | None = None
    occupancy: _FromZero | None = None


class EsphomeCover(MqttMapping):
    Settings = EsphomeSettings


class Zigbee2mqtt(MqttMapping):
    Settings = Zigbee2mqttSettings


class Tasmota(MqttMapping):
    Settings = TasmotaSettings


class Shelly(MqttMapping):
    Settings = ShellySettings
