"""A mapping ties the subjects of a back end to the topics and fields of a server that knows nothing of hil."""

import itertools
import math
import re
from collections.abc import Iterator
from string import Template
from typing import Annotated, Any, Self
from urllib.parse import unquote

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from hil.core.errors import suggest
from hil.core.messages import ROBOT_ORDER, ROBOT_STATUS
from hil.core.settings import Name, Settings, Whole
from hil.hardware.doors.driver_support import check_words
from hil.hardware.parsing.json_fields import EACH, as_number, as_word, check_path, check_writable, map_scalars
from hil.hardware.parsing.mqtt_mapping import ONE_OR_MORE, Source
from hil.hardware.settings import OwnBroker, Topic
from hil.models.robot.protocol import ORDER_FIELDS, STATUS_FIELDS, STATUS_WORDS
from hil.wire.outside import RESERVED_SUBJECTS

AGENT = "$agent"  # the sender of a message to the server, and the addressee of a message from it
TIME, UNIX_TIME, DATE = "$time", "$unix_time", "$date"  # when a message to the server was sent
ANY_VALUE = "*"  # under `when`

_UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "rad": 1.0, "deg": math.pi / 180, "s": 1.0, "ms": 0.001}
_KNOWN_FIELDS = {ROBOT_STATUS: STATUS_FIELDS, ROBOT_ORDER: ORDER_FIELDS}


def _unit(given: object) -> float:
    """The size of the server's unit, in metres, radians or seconds."""
    size = _UNITS.get(as_word(given).removesuffix("/s"), as_number(given))
    if not size:
        raise ValueError(f"a unit is a word, or its size as a number other than 0. {suggest(given, _UNITS)}")
    return size


def _as_flag(value: Any) -> Any:
    """A file keeps `true` and `false` as text, and JSON does not."""
    return {"true": True, "false": False}.get(value, value) if isinstance(value, str) else value


def _with_placeholders(topic: str) -> str:
    if not Template(topic).is_valid():
        raise ValueError("a $ must be followed by `agent` or by the name of a field. Write $$ for a plain $.")
    if any(len(Template(level).get_identifiers()) > 1 for level in topic.split("/")):
        raise ValueError("one level of a topic can hold only one name with $.")
    if braces := re.search(r"(?<!\$)\{\w+\}", topic):
        raise ValueError(f"{braces[0]} would be sent as it is. Write $agent for an agent's name.")
    return topic


FieldPath = Annotated[str, AfterValidator(check_path)]
Value = Annotated[JsonValue, BeforeValidator(lambda value: map_scalars(value, _as_flag))]


class ServerField(Settings):
    """In a file it is the server's field, or a mapping of these keys."""

    field: FieldPath
    unit: Annotated[float, BeforeValidator(_unit, json_schema_input_type=float | str)] | None = None
    decimals: Annotated[Whole, Field(ge=0, le=9)] = 6
    values: dict[str, Value] = Field(default_factory=dict)
    """By the word in the message that comes in, the value in the message that goes on."""
    optional: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return value if isinstance(value, dict | cls) else {"field": value}


class Rule(Settings):
    """How one kind of message is translated. `when` tests the one that comes in. `constants` go into the new one."""

    topic: Annotated[Topic, AfterValidator(_with_placeholders)]
    when: dict[FieldPath, Value] = Field(default_factory=dict)
    fields: dict[FieldPath, ServerField] | None = None
    """By hil's field. None passes the whole body on."""
    constants: dict[FieldPath, Value] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _single_values_are_not_lists(self) -> Self:
        for path in (*self.when, *self.constants):
            if EACH in path.split("."):
                raise ValueError(f"'{path}' has a {EACH}, which is only for `fields`.")
        return self

    @property
    def topic_fields(self) -> dict[str, str]:
        """hil's field for each name in the topic."""
        return {name: AGENT if name == "agent" else name for name in Template(self.topic).get_identifiers()}

    @property
    def filter(self) -> str:
        levels = map(Template, self.topic.split("/"))
        return "/".join("+" if level.get_identifiers() else level.substitute() for level in levels)

    def topic_for(self, texts: dict[str, str]) -> str:
        """A character that would change the topic's meaning is written as in a URL."""
        return Template(self.topic).substitute({name: "".join(map(_escaped, text)) for name, text in texts.items()})

    def names_in(self, topic: str) -> dict[str, str] | None:
        """The inverse of `topic_for`. None if the topic is not this rule's."""
        levels = topic.split("/")
        if len(levels) != self.topic.count("/") + 1:
            return None
        found: dict[str, str] = {}
        for template, level in zip(map(Template, self.topic.split("/")), levels, strict=True):
            names = template.get_identifiers()
            parts = template.substitute(dict.fromkeys(names, "/")).split("/")
            if (match := re.fullmatch("(.+)".join(map(re.escape, parts)), level)) is None:
                return None
            if names and found.setdefault(names[0], unquote(match[1])) != unquote(match[1]):
                return None
        return found


def _escaped(character: str) -> str:
    is_plain = character.isprintable() and character not in "%/+#"
    return character if is_plain else "".join(f"%{byte:02X}" for byte in character.encode())


def _check_own_fields(subject: str, paths: list[str], specials: tuple[str, ...]) -> None:
    """A misspelt field would otherwise be left out of every message."""
    known = _KNOWN_FIELDS.get(subject)
    for path in paths:
        if path.startswith("$"):
            if path not in specials:
                raise ValueError(f"there is no {path} here. {suggest(path, specials)}")
        elif known is not None and not any(_is_within(path, each) for each in known):
            raise ValueError(f"a {subject} has no field '{path}'. {suggest(path, known)}")


def _is_within(path: str, known: str) -> bool:
    """Whether the path leads to a known field, or to something that holds it."""
    keys, wanted = path.split("."), known.split(".")
    return len(keys) <= len(wanted) and all(want in (EACH, key) for key, want in zip(keys, wanted, strict=False))


def _check_subject(subject: str) -> None:
    for known in _KNOWN_FIELDS:
        if subject != known and re.fullmatch(known.replace("-", "[-_. ]?") + "(e?s)?", subject, re.IGNORECASE):
            raise ValueError(f"robots do not use the subject '{subject}'. Did you mean '{known}'?")


def _check_status_words(rule: Rule) -> None:
    """A word that no status holds would never be translated, and would never fit."""
    given: list[tuple[str, list[Any]]] = [(path, list(field.values)) for path, field in (rule.fields or {}).items()]
    given += [
        (path, each if isinstance(each, list) else [each]) for path, each in rule.when.items() if each != ANY_VALUE
    ]
    for (path, words), (known_path, known) in itertools.product(given, STATUS_WORDS.items()):
        if path.count(".") == known_path.count(".") and _is_within(path, known_path):
            for word in words:
                if as_word(word) not in known:
                    raise ValueError(f"'{path}' is never '{word}'. {suggest(word, known)}")


def _check_sent(rules: dict[str, tuple[Rule, ...]]) -> dict[str, tuple[Rule, ...]]:
    for subject, rule in each_rule(rules):
        _check_subject(subject)
        fields = rule.fields or {}
        _check_own_fields(subject, [*fields, *rule.when, *rule.topic_fields.values()], (AGENT, TIME, UNIX_TIME, DATE))
        if subject == ROBOT_STATUS:
            _check_status_words(rule)
        check_writable([*(each.field for each in fields.values()), *rule.constants])
    return rules


def _check_read(rules: dict[str, tuple[Rule, ...]]) -> dict[str, tuple[Rule, ...]]:
    for subject, rule in each_rule(rules):
        _check_subject(subject)
        if subject in RESERVED_SUBJECTS:
            raise ValueError(f"a server cannot send on the subject '{subject}'.")
        written = [*(rule.fields or ()), *rule.constants, *rule.topic_fields.values()]
        _check_own_fields(subject, written, (AGENT,))
        check_writable(written)
        if subject == ROBOT_ORDER and AGENT not in written:
            raise ValueError(f"an order needs a robot. Put {AGENT} into its `topic`, `fields` or `constants`.")
        is_whole = rule.fields is None or any(path.partition(".")[0] in ("target", "cancel") for path in written)
        if subject == ROBOT_ORDER and not is_whole:
            raise ValueError("an order needs a `target`, or `cancel`.")
    return rules


Rules = dict[Name, Annotated[tuple[Rule, ...], ONE_OR_MORE]]


class ServerMapping(Settings):
    broker: OwnBroker | None = None
    """By default the one that the bench's programs use."""
    online: Source | None = None
    names: dict[Name, int | str] = Field(default_factory=dict)
    """The server's name for an agent, where it differs."""
    send: Annotated[Rules, AfterValidator(_check_sent)] = Field(default_factory=dict)
    read: Annotated[Rules, AfterValidator(_check_read)] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not self.read and self.online is None:
            raise ValueError("it needs `read` or `online`. Otherwise nothing would show that the server is there.")
        if self.online is not None and self.online.values is not None:
            check_words("online", self.online.values)
        if len(set(map(str, self.names.values()))) < len(self.names):
            raise ValueError("two agents have the same name under `names`.")
        for (_, rule), read in itertools.product(each_rule(self.send), self.filters()):
            if overlap(rule.filter, read):
                raise ValueError(
                    f"'{rule.topic}' is both sent to and read, so the run would take itself for the server."
                )
        return self

    def filters(self) -> list[str]:
        """Those to subscribe to."""
        online = [] if self.online is None else [self.online.topic]
        return list(dict.fromkeys([*online, *(rule.filter for _, rule in each_rule(self.read))]))


def each_rule(rules: dict[str, tuple[Rule, ...]]) -> Iterator[tuple[str, Rule]]:
    """Each with its subject."""
    return ((subject, rule) for subject, own in rules.items() for rule in own)


def overlap(one: str, other: str) -> bool:
    """Whether some topic falls under both of two MQTT filters."""
    for levels in itertools.zip_longest(one.split("/"), other.split("/")):
        if "#" in levels:
            return True
        if None in levels or ("+" not in levels and levels[0] != levels[1]):
            return False
    return True
