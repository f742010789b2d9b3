"""Finds where two runs first part. It compares what the digest covers: each agent's motion and messages.

How the agents were divided between hosts, zones and packets makes no difference, and log records are for the caller
to leave out.
"""

import heapq
import itertools
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from hil.core.messages import MEASURE, Frame, Message, Source
from hil.core.scenario import Scenario
from hil.core.time import NEVER, to_seconds
from hil.record.reader import LATEST_ARRIVAL_NS

_COLUMNS = ("x", "y", "z", "heading", "vx", "vy", "vz", "turn", "ax", "ay", "az")
_LONGEST_SHOWN = 200

Items = Iterable[Frame | Message]
_Poses = dict[tuple[str, bool], tuple[list[float], Source]]  # by agent, and whether it is a reading
_Said = dict[tuple[str, str], list[Message]]  # by sender and subject


@dataclass(frozen=True)
class Difference:
    t: float
    agent: str
    field: str
    """A column of the motion, `source` or `pose`; or a message's subject, and the path into it: `command.v`."""
    a: Any
    b: Any
    """None where that side has no such thing."""

    def __str__(self) -> str:
        a, b = ("nothing" if value is None else json.dumps(value)[:_LONGEST_SHOWN] for value in (self.a, self.b))
        return f"at {self.t:.9g} s, '{self.agent}' differs in {self.field}: {a} against {b}"


def first_difference(
    a: Items, b: Items, scenario_a: Scenario, scenario_b: Scenario, tolerance: float = 0.0
) -> Difference | None:
    """Both come in the order of their stamps, give or take late readings. Agents are matched by name."""
    instants_a, instants_b = _instants(a), _instants(b)
    over: tuple[int, list[Frame | Message]] = (NEVER, [])
    for (a_ns, items_a), (b_ns, items_b) in itertools.zip_longest(instants_a, instants_b, fillvalue=over):
        t_ns = min(a_ns, b_ns)
        said_a, poses_a = _sort_out(items_a if a_ns == t_ns else [], scenario_a)
        said_b, poses_b = _sort_out(items_b if b_ns == t_ns else [], scenario_b)
        # Messages first: within a step, a command is the cause and a motion the effect.
        for found in itertools.chain(_compare_messages(said_a, said_b), _compare_poses(poses_a, poses_b)):
            difference = Difference(to_seconds(t_ns), *found)
            are_numbers = isinstance(difference.a, float) and isinstance(difference.b, float)
            if not are_numbers or abs(difference.a - difference.b) > tolerance:
                return difference
    return None


def _instants(items: Items) -> Iterator[tuple[int, list[Frame | Message]]]:
    """The items by stamp, the late ones put in their places."""
    waiting: dict[int, list[Frame | Message]] = {}
    stamps: list[int] = []
    for item in items:
        if not len(item.agents) if isinstance(item, Frame) else item.subject == MEASURE:
            continue  # Both come in as many pieces as there are hosts.
        if item.stamp_ns not in waiting:
            heapq.heappush(stamps, item.stamp_ns)
        waiting.setdefault(item.stamp_ns, []).append(item)
        while stamps[0] < item.stamp_ns - LATEST_ARRIVAL_NS:
            stamp_ns = heapq.heappop(stamps)
            yield stamp_ns, waiting.pop(stamp_ns)
    yield from sorted(waiting.items())


def _sort_out(items: list[Frame | Message], scenario: Scenario) -> tuple[_Said, _Poses]:
    said: _Said = {}
    poses: _Poses = {}
    for item in items:
        if isinstance(item, Message):
            said.setdefault((item.sender, item.subject), []).append(item)
            continue
        for agent, motion in zip(item.agents.tolist(), item.motion.tolist(), strict=True):
            poses[scenario.names[agent], item.source == Source.MEASURED] = (motion, item.source)
    return said, poses


def _compare_messages(a: _Said, b: _Said) -> Iterator[tuple[str, str, Any, Any]]:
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
        for place, pair in enumerate(itertools.zip_longest(a, b)):
            yield from _compare_json(f"{path}[{place}]", *pair)
    elif a != b:
        yield path, a, b


def _compare_poses(a: _Poses, b: _Poses) -> Iterator[tuple[str, str, Any, Any]]:
    if a == b:
        return
    for key in sorted(a.keys() | b.keys()):
        name, one, other = key[0], a.get(key), b.get(key)
        if one is None or other is None:
            yield name, "pose", one and one[0][:4], other and other[0][:4]
            continue
        yield from ((name, *cell) for cell in zip(_COLUMNS, one[0], other[0], strict=True) if cell[1] != cell[2])
        if one[1] != other[1]:
            yield name, "source", one[1].label, other[1].label
