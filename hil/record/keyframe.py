"""All that is current at one time, as one packet, so that a reader can start there."""

import base64
import json
from collections.abc import Iterable, Iterator

from hil.core.messages import Frame, Message
from hil.core.scenario import Scenario
from hil.wire import topics
from hil.wire.codec import BadPacket, Origin, decode, encode_frame, encode_message

KEYFRAME_TOPIC = "run/keyframe"

_NOWHERE = Origin(0, 0)


def as_packets(items: Iterable[Frame | Message], scenario: Scenario) -> Iterator[tuple[str, bytes]]:
    """The stream and the payload of each."""
    for item in items:
        if isinstance(item, Frame):
            topic, payload = topics.for_frame(item, scenario), encode_frame(item, _NOWHERE)
        else:
            topic, payload = topics.for_message(item), encode_message(item, _NOWHERE)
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
