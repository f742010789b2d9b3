"""Any lift on MQTT, by a mapping of its topics and fields.

- Each message about the lift updates its known state, and is a reading, so that a lift which falls silent goes stale.
- A retained state is ignored, because it may be of any age.
- The known state is forgotten after a silence, and when the lift goes offline.
- A command is sent when it differs from the last one. It is sent again only while the gate still passes it.
"""

import math
import unicodedata
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from hil.core.errors import SettingError, suggest
from hil.core.scenario import Entry
from hil.core.settings import Name, Period, Settings
from hil.core.wording import listed
from hil.core.world import World
from hil.hardware.doors.driver_support import meaning_of
from hil.hardware.driver import Driver, Packet
from hil.hardware.drivers.mqtt_availability import POLL_INTERVAL, SHORTEST_SILENCE
from hil.hardware.drivers.mqtt_mapping import ProfileKeys, retained_command_alert
from hil.hardware.parsing.json_fields import ABSENT, as_word, read_json, scalar_at
from hil.hardware.parsing.lift_mapping import STATE, LiftMapping, fill, words_of
from hil.hardware.parsing.mqtt_mapping import Message, Messages, Source
from hil.hardware.readings import CallLift, Command, LiftPosition, Reading
from hil.hardware.settings import MqttSettings
from hil.models.lift import LOST_MODES

_RETRY_AFTER = 3.0  # seconds for which a lift may stand idle before it is given the same command again
_SHOWN_CHARACTERS = 80
_MOST_FIELDS = 12  # field names in one error message
_NOT_BACK = "it has not told its whole state since it was lost"

_Text = Annotated[str, Field(min_length=1, max_length=100)]


class MqttLiftSettings(MqttSettings, LiftMapping, ProfileKeys):
    profile_type: ClassVar[type[Settings]] = LiftMapping
    floors: Annotated[dict[Name, _Text], Field(min_length=2)]
    """For each floor of the scenario, the lift's own name."""
    session: _Text = "hil"
    stale_after: Period = SHORTEST_SILENCE

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if len({_comparable(name) for name in self.floors.values()}) < len(self.floors):
            raise SettingError("two floors have the same name in the lift.", "floors")
        if self.commanded and not self.send.go:
            raise ValueError("it needs `send.go` and `send.release`, or `commanded: false` to only listen.")
        for topic in self.command_topics():
            Message(topic=topic)  # A floor's name may have spoilt it.
            if topic in self.read.topics():
                raise ValueError(f"'{topic}' is both sent to and read, so a command would look like its own result.")
        return self

    def command_topics(self) -> list[str]:
        messages = self.send.go + self.send.release
        return sorted({fill(each, name, self.session, 0)[0] for each in messages for name in self.floors.values()})


class MqttLift(Driver[MqttLiftSettings]):
    Settings = MqttLiftSettings
    fake = "hil.hardware.fakes.mqtt_lift:FakeMappedLift"
    kinds = ("lift",)
    accepts = CallLift

    def __init__(self, settings: MqttLiftSettings) -> None:
        super().__init__(settings)
        self._floors = {_comparable(name): floor for floor, name in settings.floors.items()}
        self._command_topics = settings.command_topics()
        self._needed = {quantity for quantity in STATE if getattr(settings.read, quantity)} - {"destination"}
        self._has_agv_mode = any("agv" in (source.values or {}).values() for source in settings.read.mode)
        self._sent: CallLift | None = None
        self._may_hold = False
        """True from a `go` until a `release`, whatever becomes of the link."""
        self.opened(0.0)

    def check_scenario(self, entry: Entry, world: World) -> None:
        names = [floor.name for floor in world.floors]
        for floor in self.settings.floors:
            if floor not in names:
                raise SettingError(f"the scenario has no floor '{floor}'. {suggest(floor, names)}", "floors", floor)
        for floor in world.shaft(entry.id).doors:
            if floor not in self.settings.floors:
                raise SettingError(f"'{entry.id}' serves '{floor}'. Give the lift's own name for it.", "floors")

    def topics(self) -> list[str]:
        return self.settings.read.topics() + self._command_topics

    def command_topics(self) -> set[str]:
        return set(self._command_topics)

    def opened(self, now: float) -> None:
        self._online: dict[str, bool] = {}
        self._heard_at = -math.inf
        self._queried_at = -math.inf
        self._has_alerted = False
        self._was_known = False
        self._forget()
        self.stop(now)
        self._update_availability()

    def received(self, packet: Packet, now: float) -> list[Reading]:
        if packet.topic in self._command_topics:
            if packet.retained and packet.data:
                self.alerts.append(retained_command_alert(packet.topic))
            return []
        values = self._values_in(packet)
        for source, value in values.pop("online", []):
            self._read_online(source, value)
        has_state = bool(values) and self._read_state(values, packet, now)
        self._update_availability()
        if has_state and self._position is None and not self._not_understood:
            self._note_missing_fields(packet.topic)
        return [self._position] if has_state and self._position is not None else []

    def command(self, command: Command, now: float) -> None:
        assert isinstance(command, CallLift)
        car = self._position
        if car is None or not self._is_due(command.floor, car, now):
            return
        self._sent = command
        self._sent_at = now
        if command.floor is not None:
            self._send(self.settings.send.go, now, command.floor)
        elif self._may_hold or (self.settings.read.session and car.is_held):
            self._send(self.settings.send.release, now, car.floor)
        self._may_hold = command.floor is not None

    def stop(self, now: float) -> None:
        """Nothing is written, because a release would let the door close."""
        self._sent = None
        self._sent_at = -math.inf

    def tick(self, now: float) -> None:
        if now - self._queried_at >= min(POLL_INTERVAL, self.settings.stale_after / 2):
            self._queried_at = now
            self._send(self.settings.send.query, now)

    def _is_due(self, floor: str | None, car: LiftPosition, now: float) -> bool:
        if self._sent is None or floor != self._sent.floor:
            return True
        if floor is not None and now - self._sent_at >= (self.settings.repeat or math.inf):
            return True
        # A lift that is in use ignores a request, and one that has left by itself has dropped it.
        is_idle = car.motion == "stopped" and now - max(self._sent_at, self._changed_at) >= _RETRY_AFTER
        is_served = car.floor == floor and car.door == "open" and car.is_held is not False
        return is_idle and not is_served

    def _forget(self) -> None:
        self._known: dict[str, Any] = {}
        self._not_understood: dict[str, str] = {}
        """By the quantity or the topic, what is wrong with its latest value."""
        self._position: LiftPosition | None = None
        self._changed_at = -math.inf

    def _values_in(self, packet: Packet) -> dict[str, list[tuple[Source, Any]]]:
        """By quantity, what a message says about this lift."""
        text = packet.data.decode(errors="replace").strip()
        document = read_json(packet.data)
        if any(_differs(scalar_at(document, path), wanted) for path, wanted in self.settings.only.items()):
            return {}
        sources = [
            (quantity, source) for quantity, source in self.settings.read.sources() if source.topic == packet.topic
        ]
        values: dict[str, list[tuple[Source, Any]]] = {}
        for quantity, source in sources:
            value = scalar_at(document, source.field) if source.field else text
            is_deleted = not text and quantity not in ("destination", "session")
            if value is not ABSENT and not is_deleted:
                values.setdefault(quantity, []).append((source, value))
        if not text:  # An empty payload deletes a retained message.
            self._online.pop(packet.topic, None)
        elif not values and not packet.retained:
            self._reject_message(packet.topic, text, document, sources)
        return values

    def _reject_message(self, topic: str, text: str, document: Any, sources: list[tuple[str, Source]]) -> None:
        if not isinstance(document, dict):
            problem = f"unexpected {text[:_SHOWN_CHARACTERS]!r} on {topic}"
            self.reject(problem)
            if any(quantity in STATE for quantity, _ in sources):
                self._not_understood[topic] = f"it sent an {problem}"
        elif self._position is None:  # Later, an object without these fields is about something else.
            sought = " or ".join(dict.fromkeys(str(source.field) for _, source in sources))
            self.reject(
                f"no field {sought} on {topic}, which has {listed(document, sought, _MOST_FIELDS) or 'nothing'}"
            )

    def _note_missing_fields(self, topic: str) -> None:
        missing = self._needed - self._known.keys()
        sources = self.settings.read.sources()
        if fields := [each.field for quantity, each in sources if quantity in missing and each.topic == topic]:
            self.reject(f"no field {' or '.join(map(str, fields))} on {topic}")

    def _read_online(self, source: Source, value: Any) -> None:
        if meaning := meaning_of(value, words_of("online", source)):
            self._online[source.topic] = meaning == "true"
        else:
            self.reject(f"unexpected {_shown(value)} on {source.topic}")
        if meaning == "false":
            self._forget()

    def _read_state(self, values: dict[str, list[tuple[Source, Any]]], packet: Packet, now: float) -> bool:
        """Returns False if the message is not believed."""
        if packet.retained:
            if not self._has_alerted and not self.settings.send.query:
                self.alerts.append(f"the state on {packet.topic} is retained, so the run waits for a new one")
            self._has_alerted = True
            return False
        if now - self._heard_at > self.settings.stale_after:
            self._forget()
        self._heard_at = now
        self._not_understood.pop(packet.topic, None)
        for quantity, found in values.items():
            try:
                self._known[quantity] = self._meaning(quantity, *found[-1])
                self._not_understood.pop(quantity, None)
            except ValueError as error:
                self.reject(str(error))
                self._not_understood[quantity] = f"it reports {error}"
        before = self._position
        self._position = None if self._not_understood else self._merged()
        if self._position != before:
            self._changed_at = now
        return True

    def _meaning(self, quantity: str, source: Source, value: Any) -> Any:
        """Raises ValueError for a value that the mapping does not have."""
        if quantity == "session":
            return as_word(value) == as_word(self.settings.session)
        if quantity == "destination":  # A lift that stands may have none.
            return self._floors.get(_comparable(value))
        if quantity == "floor":
            meaning = self._floors.get(_comparable(value))
        else:
            meaning = meaning_of(value, words_of(quantity, source))
        if meaning is None:
            where = "`floors`" if quantity == "floor" else "its `values`"
            raise ValueError(f"the unknown {quantity} {_shown(value)}, which is not in {where}")
        return meaning

    def _merged(self) -> LiftPosition | None:
        known = self._known
        if not self._needed <= known.keys():
            return None
        mode = known.get("mode", "human")
        is_held = known.get("session", mode == "agv" if self._has_agv_mode else None)
        return LiftPosition(known["floor"], known["door"], known["motion"], mode, known.get("destination"), is_held)

    def _update_availability(self) -> None:
        is_online = not self.settings.read.online or (bool(self._online) and all(self._online.values()))
        mode = self._known.get("mode")
        self.available = is_online and mode not in LOST_MODES
        self.unavailable_because = f"it is in {mode} mode" if is_online else "it is not online"
        self._was_known |= self._position is not None
        is_forgotten = self._was_known and self._position is None
        self.unreadable = next(iter(self._not_understood.values()), _NOT_BACK if is_forgotten else None)

    def _send(self, messages: Messages, now: float, floor: str = "") -> None:
        for message in messages:
            topic, payload = fill(
                message, self.settings.floors.get(floor, ""), self.settings.session, self.unix_time(now)
            )
            self.write(payload.encode(), topic)


def _comparable(name: Any) -> str:
    return unicodedata.normalize("NFC", as_word(name))


def _differs(value: Any, wanted: str) -> bool:
    return value is not ABSENT and _comparable(value) != _comparable(wanted)


def _shown(value: Any) -> str:
    return repr(value)[:_SHOWN_CHARACTERS]
