"""Frames and messages as bytes. docs/wire-protocol.md describes both forms.

Decoding trusts nothing: whatever is malformed, oversized, not finite or about an unknown agent raises `BadPacket`.
"""

import dataclasses
import functools
import struct
from typing import Any, NamedTuple

import numpy as np
import pydantic_core

from hil.core.arrays import Ints
from hil.core.messages import (
    COLUMNS,
    HEADING,
    LARGEST_BODY,
    NO_PLANS,
    VELOCITY,
    Decision,
    Frame,
    Message,
    Source,
)
from hil.core.scenario import Scenario
from hil.core.time import LONGEST_SECONDS, to_ns, to_seconds

LARGEST_PACKET = 1_000_000  # bytes; Mosquitto 2.1 refuses twice this by default

_MAGIC = b"HILF"
_HEADER = struct.Struct("<4sBBHIIIIQqqq")
_SIZES = struct.Struct("<5xB6xII")  # of the header's fields, those that give the length
_SOURCES = tuple(Source)
_BODY = b',"body":'
_LATEST_NS = to_ns(2 * LONGEST_SECONDS)


class BadPacket(ValueError):
    """A payload that is not what its topic promises."""


class Origin(NamedTuple):
    """The host that sent a packet, and the packet's serial number in that host's stream."""

    host: int
    serial: int


def split_frame(frame: Frame) -> list[Frame]:
    """The frame, in as many pieces as it takes for each to fit a packet."""
    rows = LARGEST_PACKET // (16 + 8 * (COLUMNS + 4 * frame.plans.shape[1]))
    if len(frame.agents) < rows and len(frame.gone) < rows:
        return [frame]
    pieces = []
    for first in range(0, max(len(frame.agents), len(frame.gone)), rows):
        fields = {name: getattr(frame, name)[first : first + rows] for name in ("agents", "motion", "plans", "gone")}
        pieces.append(dataclasses.replace(frame, **fields))
    return pieces


def encode_frame(frame: Frame, origin: Origin) -> bytes:
    sizes = (len(frame.agents), len(frame.gone))
    times = (frame.stamp_ns, frame.period_ns, frame.age_ns)
    header = _HEADER.pack(_MAGIC, frame.source, frame.plans.shape[1], frame.zone, frame.entry, *sizes, *origin, *times)
    numbers = np.concatenate([frame.agents, frame.gone]) if len(frame.gone) else frame.agents
    arrays = (frame.motion.ravel().data, frame.plans.ravel().data, numbers.astype("<u4").data)
    return b"".join([header, *arrays])


def frame_length(payload: bytes) -> int:
    """Of the frame with which the payload begins, by its header."""
    if len(payload) < _HEADER.size:
        raise BadPacket("not a movement frame")
    points, count, gone = _SIZES.unpack_from(payload)
    return int(_HEADER.size + 8 * count * (COLUMNS + 4 * points) + 4 * (count + gone))


def decode_frame(payload: bytes, scenario: Scenario) -> tuple[Frame, Origin]:
    if not _HEADER.size <= len(payload) <= LARGEST_PACKET + _HEADER.size or payload[:4] != _MAGIC:
        raise BadPacket("not a movement frame")
    _, source, points, zone, entry, count, gone, host, serial, stamp, period, age = _HEADER.unpack_from(payload)
    reals = count * (COLUMNS + 4 * points)
    if len(payload) != _HEADER.size + 8 * reals + 4 * (count + gone):
        raise BadPacket("a frame of the wrong length")
    if source >= len(_SOURCES) or entry >= len(scenario.entries) or zone >= len(scenario.world.zone_names):
        raise BadPacket("a frame of an unknown source, entry or zone")
    if not (0 <= stamp <= _LATEST_NS and 0 < period <= _LATEST_NS and 0 <= age <= _LATEST_NS):
        raise BadPacket("a frame with an impossible time")
    values = np.frombuffer(bytearray(payload), "<f8", reals, _HEADER.size)  # Kernels take only writable arrays.
    if b"\0" in np.isfinite(values).tobytes():  # For a small array this is several times faster than `all`.
        raise BadPacket("a frame with NaN or infinity")
    sender = scenario.entries[entry]
    here, left = _agent_numbers(payload[_HEADER.size + 8 * reals :], count, sender.first, len(sender.names))
    motion = np.ndarray((count, COLUMNS), np.float64, values)
    plans = np.ndarray((count, points, 4), np.float64, values, motion.nbytes) if points else NO_PLANS
    return Frame(entry, zone, stamp, period, here, motion, plans, left, _SOURCES[source], age), Origin(host, serial)


@functools.lru_cache(maxsize=64)
def _agent_numbers(data: bytes, count: int, first: int, members: int) -> tuple[Ints, Ints]:
    """Those that are here, and those that have gone. Most frames have the same as the one before."""
    numbers = np.frombuffer(data, "<u4").astype(np.int64)
    if len(numbers) and not first <= numbers.min() <= numbers.max() < first + members:
        raise BadPacket("a frame with agents of another entry")
    return numbers[:count], numbers[count:]


def encode_message(message: Message, origin: Origin) -> bytes:
    envelope: dict[str, Any] = {"t": to_seconds(message.stamp_ns), "from": message.sender, "seq": message.sequence}
    if message.to is not None:
        envelope["to"] = message.to
    if message.latched:
        envelope["latched"] = True
    envelope["origin"] = origin
    return b"%b%b%b}" % (pydantic_core.to_json(envelope)[:-1], _BODY, message.json)


def decode_message(subject: str, payload: bytes) -> tuple[Message, Origin]:
    if len(payload) > LARGEST_BODY + 4096:
        raise BadPacket("an oversized message")
    envelope, _, rest = payload.partition(_BODY)
    body = rest.removesuffix(b"}")  # Kept as it came, since writing it again costs more than all else here.
    try:
        fields = pydantic_core.from_json(envelope + b"}", allow_inf_nan=False)
        pydantic_core.from_json(body, allow_inf_nan=False)
        stamp, sender, sequence, to = to_ns(fields["t"] + 0.0), fields["from"], fields["seq"], fields.get("to")
        host, serial = fields["origin"]
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
        raise BadPacket("not a service message") from error
    whole = all(type(number) is int and 0 <= number < 2**63 for number in (sequence, host, serial))
    if not (whole and 0 <= stamp <= _LATEST_NS and isinstance(sender, str) and isinstance(to, str | None)):
        raise BadPacket("a message with an impossible envelope")
    return Message(subject, sender, stamp, sequence, body, to, fields.get("latched") is True), Origin(host, serial)


def decode(stream: str, payload: bytes, scenario: Scenario) -> tuple[Frame | Message, Origin]:
    family, _, subject = stream.partition("/")
    return decode_frame(payload, scenario) if family == "move" else decode_message(subject, payload)


def encode_decision(decision: Decision) -> bytes:
    heading = pydantic_core.to_json({"agent": decision.agent, "stage": decision.stage})[:-1]
    return b'%b,"details":%b}' % (heading, decision.json)


def encode_state(frame: Frame, row: int) -> bytes:
    """One agent's movement as plain JSON, for programs that cannot read frames."""
    motion = frame.motion[row].round(4).tolist()
    state = dict(zip(("x", "y", "z", "heading"), motion[: HEADING + 1], strict=True))
    state |= dict(zip(("vx", "vy", "vz"), motion[VELOCITY], strict=True))
    labels = {"source": frame.source.label, "age": to_seconds(frame.age_ns)}
    return pydantic_core.to_json({"t": to_seconds(frame.stamp_ns), **state, **labels})
