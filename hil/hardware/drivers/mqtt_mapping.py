"""Any door, contact, relay or presence sensor on MQTT, by a mapping of its topics and fields.

- Messages are merged into what is known, and only a change of that is a reading.
- Silence means nothing. A device goes by what is said of its availability, and all is forgotten when it goes offline.
- A command is sent once, when the wish changes.
- A stored setting that `open` changes is read first. It is restored after each pulse, and again at the end.
"""

import math
from abc import abstractmethod
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, ValidationInfo, model_validator

from hil.core.settings import Settings
from hil.hardware.doors import Wish, door_position, meaning_of
from hil.hardware.driver import Driver, MqttSettings, Packet
from hil.hardware.fields import ABSENT, as_number, read_json, value_at
from hil.hardware.mapping import SETTING, Mapping, Messages, PositionSource, Source, filled
from hil.hardware.readings import Command, DoorPosition, MoveDoor, Reading, Switch
from hil.hardware.saved_setting import SavedSetting

_QUERY_INTERVAL = 2.0  # seconds, until it answers
_LONGEST_ALERT = 200
_SWITCHES: tuple[Literal["relay", "occupancy"], ...] = ("relay", "occupancy")


class MappedSettings(MqttSettings):
    """The keys of a device from which its mapping follows."""

    @abstractmethod
    def mapping(self) -> Mapping: ...


class _ProfileKeys(Settings):
    """Left out of a dump, which holds the profile's content instead: the file may not be on the device's host."""

    profile: str | None = Field(None, exclude=True)
    params: dict[str, str] = Field(default_factory=dict, exclude=True)


class MqttMappingSettings(MappedSettings, Mapping, _ProfileKeys):
    @model_validator(mode="before")
    @classmethod
    def _with_its_profile(cls, stanza: Any, info: ValidationInfo) -> Any:
        if not isinstance(stanza, dict) or stanza.get("profile") is None:
            return stanza
        if both := sorted(stanza.keys() & Mapping.model_fields.keys()):
            raise ValueError(f"give either `profile` or `{both[0]}`, not both.")
        if info.context is None:
            raise ValueError("`profile` is a path beside a bench file. Without one, give `read` and `send`.")
        keys = _ProfileKeys.model_validate({key: stanza[key] for key in stanza.keys() & _ProfileKeys.model_fields})
        document = info.context["open"](info.context["folder"] / keys.profile)
        with document.at():
            data = filled(document.data, keys.params)
        return {**stanza, **dict(document.parse(Mapping, data))}

    @model_validator(mode="after")
    def _params_have_a_use(self) -> Self:
        if self.params and not self.profile:
            raise ValueError("`params` fill the $names of a `profile`, and there is none.")
        return self

    def mapping(self) -> Mapping:
        return self


class MqttMapping(Driver[MappedSettings]):
    Settings: ClassVar[type[MappedSettings]] = MqttMappingSettings
    fake = "hil.hardware.fakes.mqtt_mapping:FakeMappedDevice"
    streams = False

    def __init__(self, settings: MappedSettings) -> None:
        super().__init__(settings)
        self._mapping = mapping = settings.mapping()
        self.role = "body" if mapping.is_door else "sensor"
        self.kinds = ("door",) if mapping.is_door else ()
        self.accepts = MoveDoor if mapping.send.open else None
        read = mapping.read
        self.quiet = mapping.quiet or not (read.state or read.position or read.relay or read.occupancy)
        self._wish = Wish()
        self._setting = SavedSetting()
        self._reported: list[Reading] = []
        self._query_at = -math.inf
        self.opened(0.0)

    def topics(self) -> list[str]:
        return self._mapping.read.topics() + self._mapping.send.command_topics()

    def opened(self, now: float) -> None:
        self.available = not self._mapping.read.online
        self._online: dict[str, bool] = {}
        self._forget()

    def received(self, packet: Packet, now: float) -> list[Reading]:
        if packet.topic in self._mapping.send.command_topics():
            if packet.retained:
                remedy = "The device may obey it whenever it connects: clear it with `mosquitto_pub -r -n -t TOPIC`."
                self._alert(f"a retained command lies on {packet.topic}. {remedy}")
            return []
        self._merge(packet)
        if self._mapping.read.online:
            self._set_available(bool(self._online) and all(self._online.values()))
        before, self._reported = self._reported, self._readings()
        return [reading for reading in self._reported if reading not in before]

    def command(self, command: Command, now: float) -> None:
        if self._awaits_setting:
            return
        at_rest = Switch("relay", False) if self._mapping.read.relay else DoorPosition("closed", 0.0)
        if order := self._wish.order(command, is_shut=at_rest in self._reported):
            self._send(getattr(self._mapping.send, order))
            if order == "open":
                self._setting.pulse_sent()

    def stop(self, now: float) -> None:
        self._wish.forget()

    def closing(self, now: float) -> None:
        if self._setting.was_changed:  # Also after a pulse that has ended, as the restore may have been lost.
            self._restore()

    def tick(self, now: float) -> None:
        if self.available and not self._reported and now >= self._query_at:
            self._query_at = now + _QUERY_INTERVAL
            self._send(self._mapping.send.query)

    @property
    def _awaits_setting(self) -> bool:
        """Until then it gives no reading, so a run does not start with a device that it could not restore."""
        return bool(self._mapping.read.setting) and self._setting.original is None

    def _restore(self) -> None:
        for message in self._mapping.send.restore:
            self.write(message.payload.replace(SETTING, str(self._setting.original)).encode(), message.topic)

    def _forget(self) -> None:
        self._known: dict[str, Any] = {}
        self._reported = []
        self._query_at = -math.inf
        self._wish.forget()

    def _set_available(self, available: bool) -> None:
        if self.available and not available:
            self._forget()
        elif available and not self.available:
            self._reported = []  # What it said before it counted as online has not been believed.
        self.available = available

    def _merge(self, packet: Packet) -> None:
        text, document = packet.data.decode(errors="replace").strip(), read_json(packet.data)
        if not text:  # That is how a retained message is withdrawn.
            self._online.pop(packet.topic, None)
            return
        is_object = isinstance(document, dict)
        understood = []
        for quantity, source in self._mapping.read.sources():
            if source.topic == packet.topic and is_object == bool(source.field):
                value = value_at(document, source.field) if source.field else text
                is_outdated = quantity == "setting" and packet.retained
                # An object without the field is about something else, such as a battery.
                understood.append(value is ABSENT or is_outdated or self._take(quantity, source, value))
        if not (understood and all(understood)):
            self.reject(f"unexpected {text[:80]!r} on {packet.topic}")

    def _take(self, quantity: str, source: Source, value: Any) -> bool:
        """Returns whether the value was understood."""
        if quantity == "error":
            if value:
                self._alert(f"the device says {value!r}"[:_LONGEST_ALERT])
            return True
        if quantity == "setting":
            return self._take_setting(value)
        if isinstance(source, PositionSource):
            return self._take_position(source, value)
        meaning = meaning_of(value, source.words(quantity))
        if meaning is None:
            if quantity == "state" and quantity in self._known:
                self._known[quantity] = "unknown"  # It may be the device's word for a jam.
            return value is None
        if quantity == "online":
            self._online[source.topic] = meaning == "true"
        else:
            self._known[quantity] = meaning
        if quantity == "relay" and self._setting.ends_pulse(meaning == "true"):
            self._restore()
        return True

    def _take_setting(self, value: Any) -> bool:
        number = as_number(value)
        if number is None or not number.is_integer():
            return False
        self._setting.reported(int(number))
        return True

    def _take_position(self, source: PositionSource, value: Any) -> bool:
        if value is None:  # An uncalibrated cover has only its state.
            self._known["position"] = None
            return True
        number = as_number(value)
        share = math.nan if number is None else (number - source.closed) / (source.open - source.closed)
        self._known["position"] = share
        return 0 <= share <= 1

    def _readings(self) -> list[Reading]:
        if self._awaits_setting:
            return []
        known = self._known
        readings: list[Reading] = []
        if "state" in known or ("position" in known and not self._mapping.read.state):
            readings.append(door_position(known.get("state", "stopped"), known.get("position")))
        return readings + [Switch(name, known[name] == "true") for name in _SWITCHES if name in known]

    def _send(self, messages: Messages) -> None:
        for message in messages:
            self.write(message.payload.encode(), message.topic)

    def _alert(self, text: str) -> None:
        if text not in self.alerts:
            self.alerts.append(text)
