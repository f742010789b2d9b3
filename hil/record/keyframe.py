"""A keyframe: the whole scene at one time as one packet, so that a reader can start at that time."""

import base64
import json
from collections.abc import Iterable, Iterator

from hil.core.messages import Frame, Message
from hil.core.scenario import Scenario
from hil.wire import topics
from hil.wire.codec import BadPacket, Origin, decode, encode_frame, encode_message

KEYFRAME_TOPIC = "run/keyframe"

_NO_ORIGIN = Origin(0, 0)


def as_packets(items: Iterable[Frame | Message], scenario: Scenario) -> Iterator[tuple[str, bytes]]:
    """The stream and the payload of each item."""
    for item in items:
        if isinstance(item, Frame):
            topic = topics.for_frame(item, scenario)
            payload = encode_frame(item, _NO_ORIGIN)
        else:
            topic = topics.for_message(item)
            payload = encode_message(item, _NO_ORIGIN)
        yield topics.stream_of(topic), payload


def encode_keyframe(items: Iterable[Frame | Message], scenario: Scenario) -> bytes:
    packets = [
        {"stream": stream, "base64": base64.b64encode(payload).decode()}
        for stream, payload in as_packets(items, scenario)
    ]
    return json.dumps({"packets": packets}).encode()


def decode_keyframe(payload: bytes, scenario: Scenario) -> list[Frame | Message]:
    try:
        packets = json.loads(payload)["packets"]
        return [decode(packet["stream"], base64.b64decode(packet["base64"]), scenario)[0] for packet in packets]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise BadPacket("not a keyframe") from error
