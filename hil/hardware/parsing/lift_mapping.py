"""A lift's mapping describes where the lift reports its state over MQTT, and which messages call and release it."""

import json
import re
from typing import Self

from pydantic import Field, model_validator

from hil.core.settings import Period, Settings
from hil.hardware.doors.driver_support import USUAL_WORDS, check_words
from hil.hardware.parsing.json_fields import check_not_nested
from hil.hardware.parsing.mqtt_mapping import Message, Messages, Quantities, Source, Sources
from hil.models.lift import LOST_MODES

STATE = ("floor", "door", "motion", "mode", "destination", "session")
"""The quantities that describe the lift, as opposed to its connection."""

_WORDS = {
    "online": USUAL_WORDS["online"],
    "door": {"closed": "closed", "open": "open", "moving": "moving", "opening": "moving", "closing": "moving"},
    "motion": {word: word for word in ("stopped", "up", "down", "moving")},
    "mode": {word: word for word in ("agv", "human", *LOST_MODES)},
}
_FLOOR = "{floor}"
_PLACEHOLDER = re.compile(r'"\{(floor|session)\}"|\{(floor|session|time)\}')


def words_of(quantity: str, source: Source) -> dict[str, str]:
    return source.values or _WORDS[quantity]


def fill(message: Message, floor: str, session: str, unix_time: float) -> tuple[str, str]:
    """The topic and the payload of a message. A name between double quotes becomes a JSON string."""
    values = {"floor": floor, "session": session, "time": str(int(unix_time))}

    def replacement(match: re.Match[str]) -> str:
        return json.dumps(values[match[1]], ensure_ascii=False) if match[1] else values[match[2]]

    return message.topic.replace(_FLOOR, floor), _PLACEHOLDER.sub(replacement, message.payload)


class LiftRead(Quantities):
    online: Sources = ()
    floor: Sources = Field(min_length=1)
    door: Sources = Field(min_length=1)
    motion: Sources = Field(min_length=1)
    mode: Sources = ()
    destination: Sources = ()
    session: Sources = ()

    @model_validator(mode="after")
    def _sources_are_valid(self) -> Self:
        for quantity, source in self.sources():
            if source.values is not None and quantity in ("floor", "destination"):
                raise ValueError(f"give the lift's names for floors in `floors`, not in the `values` of {quantity}.")
            if source.values is not None:
                check_words(quantity, source.values, _WORDS)
        for quantity, needed in (("door", "open"), ("door", "closed"), ("motion", "stopped")):
            if not self.has_word_for(quantity, needed):
                raise ValueError(f"the `values` of {quantity} have no word for '{needed}'.")
        if not any(self.has_word_for("motion", meaning) for meaning in ("up", "down", "moving")):
            raise ValueError("the `values` of motion have no word for 'up', 'down' or 'moving'.")
        return self

    def has_word_for(self, quantity: str, meaning: str) -> bool:
        return any(meaning in words_of(quantity, source).values() for source in getattr(self, quantity))


class LiftSend(Settings):
    go: Messages = ()
    release: Messages = ()
    query: Messages = ()

    @model_validator(mode="after")
    def _are_commands(self) -> Self:
        if bool(self.go) != bool(self.release):
            raise ValueError("`go` holds the lift until `release`, so give both.")
        if self.go and not _name_a_floor(self.go):
            raise ValueError(f"`go` must say which floor: write {_FLOOR} in its payload or its topic.")
        if _name_a_floor(self.query) or any(each in self.query for each in self.go[-1:] + self.release[-1:]):
            raise ValueError("`query` is sent even while the lift is disarmed, so it cannot be a command.")
        return self


def _name_a_floor(messages: Messages) -> bool:
    return any(_FLOOR in message.topic or _FLOOR in message.payload for message in messages)


class LiftMapping(Settings):
    read: LiftRead
    send: LiftSend = LiftSend()
    only: dict[str, str] = Field(default_factory=dict)
    """A JSON object that has another value in one of these fields is about another lift."""
    repeat: Period | None = None
    """How often `go` is sent again, for a lift whose hold runs out."""

    @model_validator(mode="after")
    def _fields_fit_one_object(self) -> Self:
        check_not_nested(*self.only, *(source.field for _, source in self.read.sources() if source.field))
        return self
