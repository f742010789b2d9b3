"""The packets that go past gmqtt, against those that gmqtt's own encoder makes."""

import random
from types import SimpleNamespace

import gmqtt
import pytest
from gmqtt.mqtt.package import PublishPacket

from hil.wire.mqtt_packets import PublishReader, encode_publish

SIZES = [0, 1, 120, 121, 122, 16_376, 16_377, 16_378, 300_000, 2_100_000]  # around each further byte of the length
PING_RESPONSE = b"\xd0\x00"


def theirs(topic, payload, **options):
    return bytes(PublishPacket.build_package(gmqtt.Message(topic, payload, **options), SimpleNamespace(proto_ver=5))[1])


@pytest.mark.parametrize("size", SIZES)
def test_encoding(size):
    assert encode_publish("a/é", b"x" * size) == theirs("a/é", b"x" * size)


@pytest.mark.parametrize("longest_read", [5, 70_000, 10_000_000])
def test_packets_are_read_however_they_are_cut(longest_read):
    dice = random.Random(1)
    sent = [(f"tür/{size}", dice.randbytes(size), size % 2 == 1) for size in SIZES if size < 5000 * longest_read]
    note = {"user_property": [("by", "x" * 200)]}
    stream = b"".join(theirs(*each[:2], retain=each[2], **(note if each[2] else {})) + PING_RESPONSE for each in sent)
    heard, others = [], []
    reader = PublishReader(SimpleNamespace(data_received=others.append), lambda *message: heard.append(message))
    start = 0
    while start < len(stream):
        buffer = reader.get_buffer(-1)
        count = min(len(buffer), dice.randint(1, longest_read), len(stream) - start)
        buffer[:count] = stream[start : start + count]
        reader.buffer_updated(count)
        start += count
    assert heard == sent
    assert others == [PING_RESPONSE] * len(sent)
