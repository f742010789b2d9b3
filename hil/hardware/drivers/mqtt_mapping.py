"""Any door, contact, relay or presence sensor on MQTT, by a mapping of its topics and fields.

- Each message updates the known state of the device. Only a change of that state is a reading.
- The known state is forgotten when the device becomes unavailable.
- A command is sent only once, when it differs from the previous command.
- If `open` changes a setting that the device stores, the driver reads that setting first. It restores the setting after
  each pulse, and again at the end of the run.
"""

import math
from abc import abstractmethod
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, ValidationInfo, model_validator

from hil.core.settings import Settings
from hil.core.wording import listed
from hil.hardware.doors.cover import Cover
from hil.hardware.doors.driver_support import DoorCommandLatch, meaning_of
from hil.hardware.driver import Driver, Packet
from hil.hardware.drivers.mqtt_availability import POLL_INTERVAL, Availability
from hil.hardware.drivers.saved_setting import SavedSetting
from hil.hardware.parsing.json_fields import ABSENT, as_number, read_json, scalar_at
from hil.hardware.parsing.mqtt_mapping import SETTING, Mapping, Messages, PositionSource, Source, filled
from hil.hardware.readings import Command, DoorPosition, MoveDoor, Reading, Switch
from hil.hardware.settings import DoorFeedback, MqttSettings

_QUERY_INTERVAL = 2.0  # seconds between queries, until the device answers
_LONGEST_ALERT = 200  # characters
_MOST_FIELDS = 12  # field names in one error message
_SWITCHES: tuple[Literal["relay", "occupancy"], ...] = ("relay", "occupancy")


class MappedSettings(MqttSettings):
    """The settings of a device from which a mapping can be made."""

    @abstractmethod
    def mapping(self) -> Mapping: ...

    def is_push_button(self) -> bool:
        send = self.mapping().send
        return self.push_button or bool(send.open and not send.close)

    def door_feedback(self) -> DoorFeedback | None:
        return self.mapping().feedback()

    def senses_occupancy(self) -> bool:
        return bool(self.mapping().read.occupancy)


class _ProfileKeys(Settings):
    """A dump holds the profile's content in place of these keys, because the device's host may not have the file."""

    profile: str | None = Field(None, exclude=True)
    params: dict[str, str] = Field(default_factory=dict, exclude=True)


class ProfileKeys(_ProfileKeys):
    """Settings whose mapping may come from a file."""

    profile_type: ClassVar[type[Settings]] = Mapping

    @model_validator(mode="before")
    @classmethod
    def _with_its_profile(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, dict) or given.get("profile") is None:
            return given
        if both := sorted(given.keys() & cls.profile_type.model_fields.keys()):
            raise ValueError(f"give either `profile` or `{both[0]}`, not both.")
        if info.context is None:
            raise ValueError("`profile` is a path beside a bench file. Without one, give `read` and `send`.")
        keys = _ProfileKeys.model_validate({key: given[key] for key in given.keys() & _ProfileKeys.model_fields})
        document = info.context["open"](info.context["folder"] / keys.profile)
        with document.at():
            data = filled(document.data, keys.params)
        return {**given, **dict(document.parse(cls.profile_type, data))}

    @model_validator(mode="after")
    def _params_need_a_profile(self) -> Self:
        if self.params and not self.profile:
            raise ValueError("`params` fill the $names of a `profile`, and there is none.")
        return self


class MqttMappingSettings(MappedSettings, Mapping, ProfileKeys):
    def mapping(self) -> Mapping:
        return self


class MqttMapping(Driver[MappedSettings]):
    Settings: ClassVar[type[MappedSettings]] = MqttMappingSettings
    fake = "hil.hardware.fakes.mqtt_mapping:FakeMappedDevice"
    streams = False

    def __init__(self, settings: MappedSettings) -> None:
        super().__init__(settings)
        mapping = settings.mapping()
        self._mapping = mapping
        self.role = "body" if mapping.is_door else "sensor"
        self.kinds = ("door",) if mapping.is_door else ()
        self.accepts = MoveDoor if mapping.send.open else None
        read = mapping.read
        self.quiet = mapping.quiet or not (read.state or read.position or read.relay or read.occupancy)
        self._latch = DoorCommandLatch()
        self._setting = SavedSetting()
        self._reported: list[Reading] = []
        self._queried_at = -math.inf
        self.opened(0.0)
        if (read.state or read.position) and not (read.online or self._availability.is_polled):
            self._alert("its mapping has neither `read.online` nor `send.query`, so its loss would go unnoticed")

    def topics(self) -> list[str]:
        mapping = self._mapping
        listing = [mapping.listed.topic] if mapping.listed else []
        return mapping.read.topics() + listing + mapping.send.command_topics()

    def command_topics(self) -> set[str]:
        return set(self._mapping.send.command_topics())

    def opened(self, now: float) -> None:
        self._availability = Availability(self._mapping, self.settings.stale_after)
        self._forget()
        self._update_availability(now)

    def received(self, packet: Packet, now: float) -> list[Reading]:
        if packet.topic in self._mapping.send.command_topics():
            if packet.retained:
                self._alert(retained_command_alert(packet.topic))
            return []
        self._availability.heard(packet, now)
        if packet.topic in self._mapping.read.topics():
            self._merge(packet, now)
        self._update_availability(now)
        self.alerts += self._cover.take_alerts(now)
        before = self._reported
        self._reported = self._readings(now)
        return [reading for reading in self._reported if reading not in before]

    def command(self, command: Command, now: float) -> None:
        if self._awaits_setting:
            return
        at_rest = Switch("relay", False) if self._mapping.read.relay else DoorPosition("closed", 0.0)
        if action := self._latch.next_action(command, is_shut=at_rest in self._reported):
            self._send(getattr(self._mapping.send, action))
            self._cover.commanded(action, now)
            if action == "open":
                self._setting.pulse_sent()

    def stop(self, now: float) -> None:
        self._latch.forget()

    def closing(self, now: float) -> None:
        if self._setting.was_changed:  # Even if the pulse has ended, because the earlier restore may have been lost.
            self._restore()

    def tick(self, now: float) -> None:
        self._update_availability(now)
        self.alerts += self._cover.take_alerts(now)
        interval = self._query_interval()
        if interval is not None and now - self._queried_at >= interval:
            self._queried_at = now
            self._send(self._mapping.send.query)

    def _query_interval(self) -> float | None:
        if self._mapping.poll_while_moving and self.available and self._cover.is_unsettled:
            return self._mapping.poll_while_moving
        if self._availability.is_polled:
            return POLL_INTERVAL
        return _QUERY_INTERVAL if self._availability.is_online and not self._reported else None

    @property
    def _awaits_setting(self) -> bool:
        """There are no readings until the setting is known, so that no run starts without a way to restore it."""
        return bool(self._mapping.read.setting) and self._setting.original is None

    def _restore(self) -> None:
        for message in self._mapping.send.restore:
            self.write(message.payload.replace(SETTING, str(self._setting.original)).encode(), message.topic)

    def _forget(self) -> None:
        read = self._mapping.read
        # If the motion is reported separately, the state adds nothing to a position, and some devices leave it out.
        needs_state = bool(read.state and not read.motion)
        self._cover = Cover(needs_state, self.settings.jammed_after)
        self._switches: dict[str, bool] = {}
        self._reported = []
        self._queried_at = -math.inf
        self._latch.forget()

    def _update_availability(self, now: float) -> None:
        problem = self._availability.problem(now)
        if self.available and problem:
            self._forget()
        elif not (self.available or problem):
            self._reported = []  # Readings from before the device became available were ignored, so repeat them.
        self.available = problem is None
        self.unavailable_because = problem or self.unavailable_because

    def _merge(self, packet: Packet, now: float) -> None:
        text = packet.data.decode(errors="replace").strip()
        document = read_json(packet.data)
        if not text:  # An empty payload deletes a retained message.
            self._availability.online.pop(packet.topic, None)
            return
        sources = [
            (quantity, source)
            for quantity, source in self._mapping.read.sources()
            if source.topic == packet.topic and isinstance(document, dict) == bool(source.field)
        ]
        report: dict[str, Any] = {}
        understood = []
        for quantity, source in sources:
            value = scalar_at(document, source.field) if source.field else text
            if value is not ABSENT:
                is_outdated = quantity == "setting" and packet.retained
                understood.append(is_outdated or self._read_value(quantity, source, value, report, now))
        if report:
            self._cover.update(report, now)
        if not (sources and all(understood)):
            self.reject(f"unexpected {text[:80]!r} on {packet.topic}")
        elif not (understood or self._reported):
            # After the first reading, an object without these fields is about something else, such as a battery.
            self._reject_fields(packet.topic, sources, document)
        elif "position" in report and isinstance(document, dict) and self._cover.reading(now) is None:
            self._reject_fields(packet.topic, [each for each in sources if each[0] == "state"], document)

    def _reject_fields(self, topic: str, sources: list[tuple[str, Source]], document: dict[str, Any]) -> None:
        sought = dict.fromkeys(str(source.field) for quantity, source in sources if quantity != "error")
        if sought:
            found = listed(document, " ".join(sought), _MOST_FIELDS)[:_LONGEST_ALERT] or "nothing"
            self.reject(f"no field {' or '.join(sought)} on {topic}, which has {found}")

    def _read_value(self, quantity: str, source: Source, value: Any, report: dict[str, Any], now: float) -> bool:
        """Returns True if the value was understood. A value that describes the door is added to `report`."""
        if quantity == "error":
            self._read_error(source, value)
            return True
        if quantity == "setting":
            return self._read_setting(value)
        if isinstance(source, PositionSource):
            share = _open_share(source, value)
            report["position"] = share
            return share is None or 0 <= share <= 1
        meaning = meaning_of(value, source.words(quantity))
        if quantity == "motion":
            report.setdefault("motion", {})[source.field] = meaning or ("stopped" if value is None else "unknown")
        elif quantity == "state" and (meaning or self._cover.reading(now)):
            report["state"] = meaning or "unknown"  # An unknown word may mean that the door is jammed.
        elif meaning and quantity == "online":
            self._availability.online[source.topic] = meaning == "true"
        elif meaning:
            self._switches[quantity] = meaning == "true"
            if quantity == "relay" and self._setting.ends_pulse(meaning == "true"):
                self._restore()
        return meaning is not None or value is None

    def _read_error(self, source: Source, value: Any) -> None:
        if value:
            explanation = meaning_of(value, source.values or {})
            self._alert((explanation or f"the device says {value!r}")[:_LONGEST_ALERT])

    def _read_setting(self, value: Any) -> bool:
        number = as_number(value)
        if number is None or not number.is_integer():
            return False
        self._setting.reported(int(number))
        return True

    def _readings(self, now: float) -> list[Reading]:
        if self._awaits_setting:
            return []
        door = self._cover.reading(now)
        readings: list[Reading] = [] if door is None else [door]
        return readings + [Switch(name, self._switches[name]) for name in _SWITCHES if name in self._switches]

    def _send(self, messages: Messages) -> None:
        for message in messages:
            self.write(message.payload.encode(), message.topic)

    def _alert(self, text: str) -> None:
        if text not in self.alerts:
            self.alerts.append(text)


def retained_command_alert(topic: str) -> str:
    remedy = "The device may obey it whenever it connects: clear it with `mosquitto_pub -r -n -t TOPIC`."
    return f"a retained command lies on {topic}. {remedy}"


def _open_share(source: PositionSource, value: Any) -> float | None:
    if value is None:  # An uncalibrated cover has only its state.
        return None
    number = as_number(value)
    return math.nan if number is None else (number - source.closed) / (source.open - source.closed)
