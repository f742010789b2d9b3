"""A mapping describes where an MQTT device reports its state, and which messages operate the device."""

from collections.abc import Iterator
from string import Template
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from hil.core.errors import SettingError
from hil.core.settings import Number, Period, Settings
from hil.hardware.doors.driver_support import USUAL_WORDS, check_words
from hil.hardware.parsing.json_fields import check_not_nested
from hil.hardware.settings import DoorFeedback, Topic

SETTING = "{setting}"  # In a payload of `restore`, it stands for the value that the device had.


class Source(Settings):
    """Where a quantity is reported: a whole payload, or one field of a JSON payload."""

    topic: Topic
    field: str | None = None
    values: dict[str, str] | None = None

    def words(self, quantity: str) -> dict[str, str]:
        return self.values or USUAL_WORDS[quantity]


class PositionSource(Source):
    closed: Number = 0.0
    open: Number = 100.0

    @model_validator(mode="after")
    def _two_ends(self) -> Self:
        if self.closed == self.open:
            raise ValueError("`closed` and `open` are the numbers at the two ends of its travel, so they must differ.")
        return self


class Listing(Settings):
    """A bridge's list of its devices: a JSON array of objects. In this device's object, `field` equals `name`."""

    topic: Topic
    field: str
    name: str


class Message(Settings):
    topic: Topic
    payload: str = ""


ONE_OR_MORE = BeforeValidator(lambda given: [given] if isinstance(given, dict) else given)
Sources = Annotated[tuple[Source, ...], ONE_OR_MORE]
Messages = Annotated[tuple[Message, ...], ONE_OR_MORE]


class Quantities(Settings):
    """Each key is a quantity, with its sources."""

    def sources(self) -> Iterator[tuple[str, Source]]:
        return ((quantity, source) for quantity, sources in self for source in sources)

    def topics(self) -> list[str]:
        return list(dict.fromkeys(source.topic for _, source in self.sources()))


class Read(Quantities):
    # Retained messages come in this order. `open` must not come before the position that says how far.
    online: Sources = ()
    position: Annotated[tuple[PositionSource, ...], ONE_OR_MORE] = ()
    state: Sources = ()
    motion: Sources = ()
    relay: Sources = ()
    occupancy: Sources = ()
    error: Sources = ()
    setting: Sources = ()

    @model_validator(mode="after")
    def _sources_are_valid(self) -> Self:
        for quantity, source in self.sources():
            if source.values is not None and quantity != "error":
                check_words(quantity, source.values)
        for topic in self.topics():
            check_not_nested(*(source.field for _, source in self.sources() if source.topic == topic and source.field))
        return self


class Send(Settings):
    open: Messages = ()
    close: Messages = ()
    query: Messages = ()
    restore: Messages = ()

    @model_validator(mode="after")
    def _never_toggles(self) -> Self:
        if self.close and not self.open:
            raise ValueError("there is a `close` but no `open`.")
        if self.open and self.open == self.close:
            raise ValueError("`open` and `close` are the same. One lost toggle would swap them: give each its own.")
        if any(message in self.query for message in self.open[-1:] + self.close[-1:]):
            raise ValueError("`query` is sent even while the device is disarmed, so it cannot be a command.")
        return self

    def command_topics(self) -> list[str]:
        return list(dict.fromkeys(message.topic for message in self.open + self.close + self.restore))


class Mapping(Settings):
    read: Read = Read()
    send: Send = Send()
    quiet: bool = False
    listed: Listing | None = None
    poll_while_moving: Period | None = None

    @model_validator(mode="after")
    def _is_a_device(self) -> Self:
        if not (self.is_door or self.read.occupancy):
            raise ValueError("it needs `send.open`, or a `state`, `position`, `relay` or `occupancy` under `read`.")
        if self.read.motion and not (self.read.state or self.read.position):
            raise ValueError("`motion` does not say where the door is. It needs a `state` or a `position`.")
        if self.poll_while_moving and not self.send.query:
            raise ValueError("`poll_while_moving` needs a `send.query` to poll with.")
        for topic in self.send.command_topics():
            if topic in self.read.topics():
                raise ValueError(f"'{topic}' is both sent to and read, so a command would look like its own result.")
        return self

    @model_validator(mode="after")
    def _can_restore(self) -> Self:
        restores = any(SETTING in message.payload for message in self.send.restore)
        is_complete = restores and self.read.setting and self.read.relay and self.send.query and not self.quiet
        if (self.read.setting or self.send.restore) and not is_complete:
            raise ValueError(
                f"`read.setting` and a `send.restore` with {SETTING} in a payload go together. "
                "They need `read.relay` and `send.query`, and cannot be `quiet`."
            )
        return self

    @property
    def is_door(self) -> bool:
        return bool(self.read.state or self.read.position or self.read.relay or self.send.open)

    def feedback(self) -> DoorFeedback | None:
        if self.read.position:
            return "position"
        if not self.read.state:
            return "relay" if self.read.relay else "nothing"
        meanings = {meaning for source in self.read.state for meaning in source.words("state").values()}
        return None if self.read.motion or "opening" in meanings else "contact"


def filled(profile: Any, params: dict[str, str], *path: str | int) -> Any:
    """The data of a profile, with a value in place of each `$name`."""
    if isinstance(profile, dict):
        return {key: filled(value, params, *path, key) for key, value in profile.items()}
    if isinstance(profile, list):
        return [filled(value, params, *path, index) for index, value in enumerate(profile)]
    try:
        return Template(profile).substitute(params) if isinstance(profile, str) else profile
    except KeyError as error:
        raise SettingError(f"the bench's `params` have no {error}. Add it, or write $$ for a plain $.", *path) from None
    except ValueError:
        raise SettingError("a $ must be followed by a name from `params`. Write $$ for a plain $.", *path) from None
