"""Translates between a back end's messages and a server's own, by the bench's mapping. Free of I/O."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from hil.config.server_mapping import (
    AGENT,
    ANY_VALUE,
    DATE,
    TIME,
    UNIX_TIME,
    Rule,
    ServerField,
    ServerMapping,
    each_rule,
)
from hil.core.messages import ROBOT_ORDER, Message
from hil.core.scenario import Scenario
from hil.hardware.driver import Packet
from hil.hardware.parsing.json_fields import ABSENT, EACH, as_number, as_word, map_scalars, pick, read_json, with_value
from hil.hardware.parsing.timestamps import to_iso
from hil.models.robot.reporting import robots_reporting_to
from hil.wire.codec import BadPacket

_VALUE = "value"  # the field of a body or a payload that is no object
_LONGEST_LEVEL = 1000  # characters of a value in a topic


class Translator:
    def __init__(self, name: str, mapping: ServerMapping, scenario: Scenario) -> None:
        self._mapping = mapping
        self._own_names = {str(theirs): ours for ours, theirs in mapping.names.items()}
        self._agents = {*scenario.names, *(entry.id for entry in scenario.entries)}
        entries = robots_reporting_to(name, scenario)
        self._robots: dict[str, tuple[str, ...]] = {each: (entry.id,) for entry in entries for each in entry.names}
        """By each robot and entry that takes orders: the other names under which it gets some."""
        self._robots |= {entry.id: entry.names for entry in entries}
        self._last_orders: dict[str, Any] = {}
        self._order_counts = Counter[str]()
        self._has_come: dict[tuple[str, str], bool] = {}
        """By kind of message and field: whether any such message has had the field that a rule looks for."""
        self._unsent = list(mapping.send)
        """The subjects on which no message has come."""

    def unseen(self) -> list[str]:
        """Sentences on what the rules have looked for in vain. Each may be a misspelling, which shows nowhere else."""
        fields = [
            f"no {kind} had the field '{path}'" for (kind, path), has_come in self._has_come.items() if not has_come
        ]
        return [*(f"no message came on the subject '{subject}'" for subject in self._unsent), *fields]

    def to_server(self, message: Message, unix_time: float) -> Iterator[Packet]:
        """A field that the message lacks is left out. Raises `BadPacket`."""
        body = message.body
        body = body if isinstance(body, dict) else {_VALUE: body}
        source = body | {AGENT: message.sender, TIME: message.t, UNIX_TIME: unix_time, DATE: to_iso(unix_time)}
        named = source | {AGENT: self._mapping.names.get(message.sender, message.sender)}
        if message.subject in self._unsent:
            self._unsent.remove(message.subject)
        for rule in self._mapping.send.get(message.subject, ()):
            if self._try(rule, source, rule.fields or (), f"message on '{message.subject}'"):
                payload = body if rule.fields is None else {}
                for path, field in (rule.fields or {}).items():
                    if (value := pick(named, path)) is not ABSENT:
                        payload = _with_field(payload, field.field, _converted(value, field, is_sent=True))
                topic = _topic_of(rule, named, message.subject)
                yield Packet(json.dumps(_with_constants(payload, rule)).encode(), topic)

    def from_server(self, packet: Packet) -> list[tuple[str, dict[str, Any]]]:
        """The subject of each message that a packet stands for, with its `body` and its `to`. Raises `BadPacket`."""
        rules = [
            (subject, rule, names)
            for subject, rule in each_rule(self._mapping.read)
            if (names := rule.names_in(packet.topic)) is not None
        ]
        if not rules:
            return []
        if packet.retained:
            raise BadPacket("a stale retained message")
        if not isinstance(source := read_json(packet.data), dict):
            rules = [each for each in rules if _takes_a_single_value(each[1], is_empty=not packet.data)]
            source = {_VALUE: packet.data.decode(errors="replace") if source is ABSENT else source}
        if not rules:
            raise BadPacket("a server's message that is not a JSON object")
        return [
            (subject, self._read(subject, rule, names, source))
            for subject, rule, names in rules
            if self._try(rule, source, _optional_paths(rule), f"message from the server on '{rule.topic}'")
        ]

    def _try(self, rule: Rule, source: dict[str, Any], paths: Iterable[str], kind: str) -> bool:
        """Whether the rule applies. It keeps count of the fields under `when` and, if it applies, of `paths`."""
        applies = _applies(rule, source)
        for path in (*rule.when, *(paths if applies else ())):
            if not self._has_come.get((kind, path)):
                self._has_come[kind, path] = _has(source, path)
        return applies

    def _read(self, subject: str, rule: Rule, names: dict[str, str], source: dict[str, Any]) -> dict[str, Any]:
        body = source if rule.fields is None else {}
        for path, field in (rule.fields or {}).items():
            if (value := _value_of(field, source)) is not None:
                body = _with_field(body, path, _converted(value, field, is_sent=False))
        body = body | {path: names[name] for name, path in rule.topic_fields.items()}
        if AGENT in body:
            body[AGENT] = self._own_name(str(body[AGENT]))
        body = map_scalars(_with_constants(body, rule), _finite)
        to = body.pop(AGENT, None)
        if subject == ROBOT_ORDER:
            if str(to) not in self._robots:
                raise BadPacket("a server's order for no robot that reports to it")
            body = self._with_id(body, str(to), rule)
        elif to is not None and str(to) not in self._agents:
            raise BadPacket("a server's message for no agent of this run")
        return {"body": body, "to": None if to is None else str(to)}

    def _own_name(self, name: str) -> str:
        if name in self._mapping.names and name not in self._own_names:  # To the server, that is another machine.
            raise BadPacket("a server's message for an agent that it knows by another name")
        return self._own_names.get(name, name)

    def _with_id(self, order: dict[str, Any], robot: str, rule: Rule) -> dict[str, Any]:
        """If the server gives its orders no ids, one that is the same as the last counts as a repeat."""
        self._order_counts[robot] += order != self._last_orders.get(robot)
        for other in self._robots[robot]:
            self._last_orders.pop(other, None)
        self._last_orders[robot] = order
        has_ids = rule.fields is None or "id" in rule.fields or "id" in order
        return (
            order if has_ids or order.get("cancel") is True else order | {"id": f"{robot}-{self._order_counts[robot]}"}
        )


def _takes_a_single_value(rule: Rule, is_empty: bool) -> bool:
    """An empty payload is also how a retained message is deleted. So it can cancel an order, but never give one."""
    if rule.fields is None or (is_empty and rule.constants.get("cancel") is not True):
        return False
    paths = [*rule.when, *(field.field for field in rule.fields.values())]
    return all(path.partition(".")[0] == _VALUE for path in paths)


def _optional_paths(rule: Rule) -> list[str]:
    """A message that lacks any other field is dropped, with a warning."""
    return [field.field for field in (rule.fields or {}).values() if field.optional]


def _has(source: dict[str, Any], path: str) -> bool:
    """An empty list counts as having whatever its items might."""
    value = pick(source, path)
    if value is not ABSENT and value and EACH in path.split("."):
        return any(item is not None for item in value)
    return value is not ABSENT


def _applies(rule: Rule, source: dict[str, Any]) -> bool:
    """A list under `when` stands for any of its values."""
    for path, wanted in rule.when.items():
        value = pick(source, path)
        value = None if value is ABSENT else value
        if wanted == ANY_VALUE:
            if value is None:
                return False
        elif as_word(value) not in map(as_word, wanted if isinstance(wanted, list) else [wanted]):
            return False
    return True


def _value_of(field: ServerField, source: dict[str, Any]) -> Any:
    """None if an optional field is left out. A route that is there but is no list must not be taken for none."""
    value = pick(source, field.field)
    holder, is_list, _ = field.field.partition(f".{EACH}")
    if field.optional and pick(source, holder) in (ABSENT, None):
        return None
    if value in (ABSENT, None) or (is_list and not field.optional and None in value):
        raise BadPacket(f"a server's message without '{field.field}'")
    return value


def _topic_of(rule: Rule, source: dict[str, Any], subject: str) -> str:
    values = {name: source.get(path) for name, path in rule.topic_fields.items()}
    for name, value in values.items():
        if type(value) not in (str, int) or not 0 < len(str(value)) <= _LONGEST_LEVEL:
            raise BadPacket(f"a message on '{subject}' without a '{name}' for the server's topic")
    topic = rule.topic_for({name: str(value) for name, value in values.items()})
    if topic.partition("/")[0] == "hil":
        raise BadPacket(f"a message on '{subject}' whose topic would lie under hil/")
    return topic


def _with_field(document: dict[str, Any], path: str, value: Any) -> dict[str, Any]:
    try:
        changed: dict[str, Any] = with_value(document, path, value)
    except ValueError:
        raise BadPacket(f"a message that has no list for '{path}'") from None
    return changed


def _with_constants(document: dict[str, Any], rule: Rule) -> dict[str, Any]:
    for path, value in rule.constants.items():
        document = _with_field(document, path, value)
    return document


def _converted(value: Any, field: ServerField, is_sent: bool) -> Any:
    """A word that `values` lacks stays as it is, and so does anything but a number under a `unit`."""
    words = {as_word(word): meaning for word, meaning in field.values.items()}

    def convert(single: Any) -> Any:
        if as_word(single) in words:
            return words[as_word(single)]
        if field.unit is None and "decimals" not in field.model_fields_set:
            return single
        if (number := as_number(single)) is None:
            return single
        unit = field.unit or 1.0
        number = number / unit if is_sent else number * unit
        return round(number, field.decimals or None) if math.isfinite(number) else single

    return map_scalars(value, convert) if words or field.model_fields_set & {"unit", "decimals"} else value


def _finite(value: Any) -> Any:
    """No message can hold NaN. As text it still reaches the robot, which refuses the order for all to see."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
