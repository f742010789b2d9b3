"""All that is current at one time, as one packet, so that a reader can start there."""

import base64
import json
from collections.abc import Iterable

from hil.core.messages import Frame, Message
from hil.core.scenario import Scenario
from hil.wire import topics
from hil.wire.codec import Garbage, Origin, decode, encode_frame, encode_message

KEYFRAME_TOPIC = "run/keyframe"

_NOWHERE = Origin(0, 0)


def encode_keyframe(items: Iterable[Frame | Message], scenario: Scenario) -> bytes:
    packets = []
    for item in items:
        if isinstance(item, Frame):
            topic, payload = topics.for_frame(item, scenario), encode_frame(item, _NOWHERE)
        else:
            topic, payload = topics.for_message(item), encode_message(item, _NOWHERE)
        packets.append({"stream": topics.stream_of(topic), "base64": base64.b64encode(payload).decode()})
    return json.dumps({"packets": packets}).encode()


def decode_keyframe(payload: bytes, scenario: Scenario) -> list[Frame | Message]:
    try:
        packets = json.loads(payload)["packets"]
        return [decode(packet["stream"], base64.b64decode(packet["base64"]), scenario)[0] for packet in packets]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Garbage("not a keyframe") from error
