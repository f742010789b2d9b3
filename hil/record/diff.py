"""Finds the first difference between two runs, in what the digest covers: each agent's motion and messages.

How the agents were divided between hosts, zones and packets makes no difference. The caller must leave out log records.
"""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from hil.core.messages import POOLED, Frame, Message, Source
from hil.core.scenario import Scenario
from hil.core.time import NEVER, to_seconds
from hil.record.reader import by_stamp

_COLUMNS = ("x", "y", "z", "heading", "vx", "vy", "vz", "turn", "ax", "ay", "az")
_LONGEST_SHOWN = 200

Items = Iterable[Frame | Message]
_Poses = dict[tuple[str, bool], tuple[list[float], Source]]  # by agent, and whether it is a reading
_Messages = dict[tuple[str, str], list[Message]]  # by sender and subject


@dataclass(frozen=True)
class Difference:
    t: float
    agent: str
    field: str
    """A column of the motion, `source` or `pose`; or a message's subject, and the path into it: `command.v`."""
    a: Any
    b: Any
    """`a` or `b` is None if that run lacks the value."""

    def __str__(self) -> str:
        a, b = ("nothing" if value is None else json.dumps(value)[:_LONGEST_SHOWN] for value in (self.a, self.b))
        return f"at {self.t:.9g} s, '{self.agent}' differs in {self.field}: {a} against {b}"


def first_difference(
    a: Items, b: Items, scenario_a: Scenario, scenario_b: Scenario, tolerance: float = 0.0, new_keys: Sequence[str] = ()
) -> Difference | None:
    """`a` and `b` are in the order of their stamps, except for late readings. Agents are matched by name.

    The messages of `a` may lack the `new_keys`.
    """
    instants_a, instants_b = _instants(a), _instants(b)
    ended: tuple[int, list[Frame | Message]] = (NEVER, [])
    for (a_ns, items_a), (b_ns, items_b) in itertools.zip_longest(instants_a, instants_b, fillvalue=ended):
        t_ns = min(a_ns, b_ns)
        messages_a, poses_a = _split_items(items_a if a_ns == t_ns else [], scenario_a)
        messages_b, poses_b = _split_items(items_b if b_ns == t_ns else [], scenario_b)
        # Messages first: within a step, a command is the cause and a motion the effect.
        for found in itertools.chain(_compare_messages(messages_a, messages_b), _compare_poses(poses_a, poses_b)):
            difference = Difference(to_seconds(t_ns), *found)
            if difference.a is None and difference.field.rpartition(".")[2] in new_keys:
                continue
            are_numbers = isinstance(difference.a, float) and isinstance(difference.b, float)
            if not are_numbers or abs(difference.a - difference.b) > tolerance:
                return difference
    return None


def _instants(items: Items) -> Iterator[tuple[int, list[Frame | Message]]]:
    return by_stamp(filter(_counts, items))


def _counts(item: Frame | Message) -> bool:
    """The number of empty frames and of pooled messages depends on the number of hosts."""
    return bool(len(item.agents)) if isinstance(item, Frame) else item.subject not in POOLED


def _split_items(items: list[Frame | Message], scenario: Scenario) -> tuple[_Messages, _Poses]:
    messages: _Messages = {}
    poses: _Poses = {}
    for item in items:
        if isinstance(item, Message):
            messages.setdefault((item.sender, item.subject), []).append(item)
            continue
        for agent, motion in zip(item.agents.tolist(), item.motion.tolist(), strict=True):
            poses[scenario.names[agent], item.source == Source.MEASURED] = (motion, item.source)
    return messages, poses


def _compare_messages(a: _Messages, b: _Messages) -> Iterator[tuple[str, str, Any, Any]]:
    for sender, subject in sorted(a.keys() | b.keys()):
        for one, other in itertools.zip_longest(a.get((sender, subject), ()), b.get((sender, subject), ())):
            if one is None or other is None:
                yield sender, subject, one and one.body, other and other.body
            elif one.to != other.to:
                yield sender, f"the addressee of {subject}", one.to, other.to
            elif one.latched != other.latched:
                yield sender, f"the latching of {subject}", one.latched, other.latched
            elif one.json != other.json:
                yield from ((sender, *found) for found in _compare_json(subject, one.body, other.body))


def _compare_json(path: str, a: Any, b: Any) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(a, dict) and isinstance(b, dict):
        for key in a | b:
            yield from _compare_json(f"{path}.{key}", a.get(key), b.get(key))
    elif isinstance(a, list) and isinstance(b, list):
        for index, pair in enumerate(itertools.zip_longest(a, b)):
            yield from _compare_json(f"{path}[{index}]", *pair)
    elif a != b:
        yield path, a, b


def _compare_poses(a: _Poses, b: _Poses) -> Iterator[tuple[str, str, Any, Any]]:
    if a == b:
        return
    for key in sorted(a.keys() | b.keys()):
        name = key[0]
        one, other = a.get(key), b.get(key)
        if one is None or other is None:
            yield name, "pose", one and one[0][:4], other and other[0][:4]
            continue
        for column, value, other_value in zip(_COLUMNS, one[0], other[0], strict=True):
            if value != other_value:
                yield name, column, value, other_value
        if one[1] != other[1]:
            yield name, "source", one[1].label, other[1].label
