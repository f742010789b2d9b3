"""The chunks of an MCAP file: where they lie, and what is in them.

The mcap library needs a file's summary in order to seek, and a run that was killed has written none.
"""

import contextlib
import io
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.records import Channel, ChunkIndex
from mcap.records import Chunk as ChunkRecord
from mcap.stream_reader import get_chunk_data_stream
from mcap.writer import MCAP0_MAGIC

_RECORD = struct.Struct("<BQ")  # opcode, length
_MESSAGE = struct.Struct("<HIQQ")  # channel, sequence, log time, publish time
_TIMES = struct.Struct("<QQ")  # start and end time, the first fields of a chunk
_FOOTER = struct.Struct("<BQQQI8s")  # opcode, length, where the summary and its offsets start, CRC, magic
_AFTER_CRC = 12  # the bytes of the footer that its CRC does not cover


class Corrupt(Exception):
    """A chunk that fails its checksum, or cannot be unpacked."""


@dataclass
class Chunk:
    offset: int
    length: int
    start_ns: int
    end_ns: int
    channels: set[int] = field(default_factory=set)
    """Empty if the file does not say which channels the chunk has."""


class Index:
    """The chunks and channels of an open file that begins like an MCAP file."""

    def __init__(self, file: BinaryIO) -> None:
        self.chunks: list[Chunk] = []
        self.streams: dict[int, str] = {}
        """By channel."""
        size = file.seek(0, io.SEEK_END)
        self.has_summary = self._read_summary(file, size)
        if not self.has_summary:
            self._scan_chunks(file, size)
            self._find_channels(file)

    def messages(self, file: BinaryIO, chunk: Chunk) -> Iterator[tuple[str, int, bytes]]:
        """The stream, stamp and payload of each message in a chunk. Raises `Corrupt`."""
        data = unpack(file, chunk)
        offset = 0
        try:
            while offset < len(data):
                opcode, length = _RECORD.unpack_from(data, offset)
                start = offset + _RECORD.size
                offset = start + length
                if opcode == Opcode.MESSAGE:
                    channel, _, _, stamp_ns = _MESSAGE.unpack_from(data, start)
                    if channel in self.streams:  # If not, it was declared in a corrupt chunk.
                        yield self.streams[channel], stamp_ns, data[start + _MESSAGE.size : offset]
                elif opcode == Opcode.CHANNEL:
                    self._declare(data[start:offset])
        except (struct.error, ValueError) as error:
            raise Corrupt from error

    def _read_summary(self, file: BinaryIO, size: int) -> bool:
        end = size - _FOOTER.size
        if end < 0:
            return False
        file.seek(end)
        opcode, _, start, _, crc, magic = _FOOTER.unpack(file.read(_FOOTER.size))
        if (opcode, magic) != (Opcode.FOOTER, MCAP0_MAGIC) or not 0 < start <= end:
            return False
        file.seek(start)
        if crc and zlib.crc32(file.read(size - _AFTER_CRC - start)) != crc:
            return False
        for opcode, _, length in _records(file, start, end):
            if opcode == Opcode.CHANNEL:
                self._declare(file.read(length))
            elif opcode == Opcode.CHUNK_INDEX:
                found = ChunkIndex.read(ReadDataStream(file))
                chunk = Chunk(
                    offset=found.chunk_start_offset + _RECORD.size,
                    length=found.chunk_length - _RECORD.size,
                    start_ns=found.message_start_time,
                    end_ns=found.message_end_time,
                    channels=set(found.message_index_offsets),
                )
                self.chunks.append(chunk)
        return True

    def _scan_chunks(self, file: BinaryIO, size: int) -> None:
        """Find the chunks without a summary. Each chunk is followed by one message index for each of its channels."""
        for opcode, offset, length in _records(file, len(MCAP0_MAGIC), size):
            if opcode == Opcode.CHUNK and length >= _TIMES.size:
                self.chunks.append(Chunk(offset, length, *_TIMES.unpack(file.read(_TIMES.size))))
            elif opcode == Opcode.MESSAGE_INDEX and self.chunks:
                self.chunks[-1].channels.add(int.from_bytes(file.read(2), "little"))
        if self.chunks:
            self.chunks[-1].channels.clear()  # Some of its indexes may have been cut off.

    def _find_channels(self, file: BinaryIO) -> None:
        """A channel is declared in the chunk of its first message, or at the very end of the previous chunk."""
        searched: set[int] = set()
        for index, chunk in enumerate(self.chunks):
            if not chunk.channels or not chunk.channels <= searched:
                searched |= chunk.channels
                for each in self.chunks[max(index - 1, 0) : index + 1]:
                    with contextlib.suppress(Corrupt):
                        for _ in self.messages(file, each):  # Reading a chunk declares its channels.
                            pass

    def _declare(self, record: bytes) -> None:
        channel = Channel.read(ReadDataStream(io.BytesIO(record)))
        self.streams[channel.id] = channel.topic


def unpack(file: BinaryIO, chunk: Chunk) -> bytes:
    """The chunk's records, decompressed and checked. Raises `Corrupt`."""
    file.seek(chunk.offset)
    try:
        record = ChunkRecord.read(ReadDataStream(io.BytesIO(file.read(chunk.length))))
        stream, length = get_chunk_data_stream(record, validate_crc=True)
        data = stream.read(length)
    except Exception as error:  # mcap and its decompressors raise many kinds for bytes that are not what they expect.
        raise Corrupt from error
    if length != record.uncompressed_size or not length:  # A chunk of zeros has no checksum that could fail.
        raise Corrupt
    return data


def _records(file: BinaryIO, offset: int, end: int) -> Iterator[tuple[int, int, int]]:
    """The opcode, offset and length of each whole record's content. The file is positioned at that content."""
    while offset + _RECORD.size <= end:
        file.seek(offset)
        opcode, length = _RECORD.unpack(file.read(_RECORD.size))
        offset += _RECORD.size
        if not opcode or offset + length > end:
            return
        yield opcode, offset, length
        offset += length
