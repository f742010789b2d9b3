"""MQTT 5 PUBLISH packets at QoS 0 (section 3.3 of the standard), which are nearly all of a run's traffic.

gmqtt keeps the session. But it passes each packet through a stream and a task, and copies a large one many times. That
took a third of a lockstep host's time, so these packets go past it.
"""

import asyncio
from collections.abc import Callable

_PUBLISH = 0x30
_RETAIN = 0x01
_BUFFER_BYTES = 256_000


def encode_publish(topic: str, payload: bytes) -> bytes:
    name = topic.encode()
    body = (len(name).to_bytes(2), name, b"\0", payload)  # The zero is the length of the properties.
    length = len(name) + len(payload) + 3
    header = bytearray([_PUBLISH])
    while length >= 0x80:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    header.append(length)
    return b"".join([header, *body])


class PublishReader(asyncio.BufferedProtocol):
    """Takes the place of the session's protocol, and passes on to that protocol all other packets and events."""

    def __init__(self, session: asyncio.Protocol, on_publish: Callable[[str, bytes, bool], None]) -> None:
        """`on_publish` gets the topic, the payload, and whether the message was retained."""
        self._session = session
        self._on_publish = on_publish
        self._buffer = memoryview(bytearray(_BUFFER_BYTES))
        self._filled = 0

    def get_buffer(self, sizehint: int) -> memoryview:
        if self._filled == len(self._buffer):
            self._buffer = memoryview(bytearray(self._buffer) * 2)
        return self._buffer[self._filled :]

    def buffer_updated(self, nbytes: int) -> None:
        data = self._buffer[: self._filled + nbytes]
        start = 0
        while (span := _with_length(data, start + 1)) is not None:
            body, end = span
            if data[start] & ~_RETAIN == _PUBLISH:
                self._read_publish(data[body:end], bool(data[start] & _RETAIN))
            else:
                self._session.data_received(bytes(data[start:end]))
            start = end
        self._filled = len(data) - start
        if start and self._filled:
            self._buffer[: self._filled] = data[start:]

    def eof_received(self) -> None:
        self._session.eof_received()

    def connection_lost(self, exc: Exception | None) -> None:
        self._session.connection_lost(exc)

    def _read_publish(self, body: memoryview, is_retained: bool) -> None:
        topic_end = 2 + int.from_bytes(body[:2])
        if (properties := _with_length(body, topic_end)) is not None:
            self._on_publish(str(body[2:topic_end], "utf-8", "replace"), bytes(body[properties[1] :]), is_retained)


def _with_length(data: memoryview, start: int) -> tuple[int, int] | None:
    """Where the field lies whose variable-length size begins at `start`. None if the data ends before the field."""
    length = 0
    for index in range(start, min(start + 4, len(data))):
        length |= (data[index] & 0x7F) << 7 * (index - start)
        if data[index] < 0x80:
            end = index + 1 + length
            return (index + 1, end) if end <= len(data) else None
    return None
