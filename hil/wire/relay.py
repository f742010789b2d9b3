"""Joins the in-memory buses of two processes over a socket, so that a host can have a process without a broker."""

import asyncio
import contextlib
import socket
import struct

from hil.wire.bus import MemoryBroker, MemoryBus

_LENGTHS = struct.Struct("<HI")  # of the topic and of the payload


async def relay(broker: MemoryBroker, connection: socket.socket) -> None:
    """Pass every packet on, in both directions, until the other end closes."""
    reader, writer = await asyncio.open_unix_connection(sock=connection)

    def send(topic: str, payload: bytes, retained: bool) -> None:
        if not writer.is_closing():
            name = topic.encode()
            writer.write(_LENGTHS.pack(len(name), len(payload)) + name + payload)

    bus = MemoryBus(broker, "")
    await bus.open(send)
    await bus.subscribe(["#"])
    try:
        with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                topic_length, payload_length = _LENGTHS.unpack(await reader.readexactly(_LENGTHS.size))
                packet = await reader.readexactly(topic_length + payload_length)
                bus.publish(packet[:topic_length].decode(), packet[topic_length:])
    finally:
        await bus.close()
        writer.close()
