"""Finds the sentences in a receiver's output, and skips the UBX and RTCM 3 messages between them.

The search for sentences comes first. So noise that looks like the header of a long binary message delays no sentence.
"""

import itertools
import re
from collections.abc import Callable

from pynmea2 import NMEASentence

_CHARACTER = rb"[\x20-\x23\x25-\x29\x2b-\x7e]"  # printable, but not $ or *
_SENTENCE = re.compile(rb"\$([A-Z]{2}%b{0,1000})\*([0-9A-Fa-f]{2})" % _CHARACTER)
_UNFINISHED = re.compile(
    rb"(?:\$%b{0,1002}(?:\*[0-9A-Fa-f]?)?|\xb5(?:\x62.{0,3})?|\xd3[\x00-\x03]?)\Z" % _CHARACTER, re.DOTALL
)
_BINARY_HEADER = re.compile(rb"\xb5\x62..(?P<ubx>.[\x00-\x17])|\xd3(?P<rtcm>[\x00-\x03].)", re.DOTALL)
_CRC24Q = 0x1864CFB


class SentenceStream:
    def __init__(self, reject: Callable[[str], object]) -> None:
        self.sentences = 0
        self.binary_messages = 0
        self._reject = reject
        self._rest = b""

    def feed(self, data: bytes) -> list[str]:
        """The intact sentences that `data` completes, each from its $ to its checksum."""
        buffer = self._rest + data
        sentences = []
        used = 0
        for found in _SENTENCE.finditer(buffer):
            self._skip(buffer[used : found.start()], may_continue=False)
            used = found.end()
            if NMEASentence.checksum(found[1].decode()) == int(found[2], 16):
                sentences.append(found[0].decode())
            else:
                self._reject(f"a wrong checksum in {found[0][:90].decode()!a}")
        self._rest = self._skip(buffer[used:], may_continue=True)
        self.sentences += len(sentences)
        return sentences

    def _skip(self, gap: bytes, may_continue: bool) -> bytes:
        """Count the binary messages and noise between sentences. Returns the last bytes if they may be unfinished."""
        used = searched = 0
        while header := _BINARY_HEADER.search(gap, searched):
            start = header.start()
            end = _end_of_message(header)
            if end > len(gap) and may_continue:
                self._count_noise(gap[used:start])
                return gap[start:]
            searched = start + 1
            if end <= len(gap) and _is_intact(gap[start:end]):
                self._count_noise(gap[used:start])
                self.binary_messages += 1
                used = searched = end
        unfinished = _UNFINISHED.search(gap, used) if may_continue else None
        kept = unfinished.start() if unfinished else len(gap)
        self._count_noise(gap[used:kept])
        return gap[kept:]

    def _count_noise(self, between: bytes) -> None:
        if noise := between.strip():
            self._reject(f"not a whole sentence: {noise[:40].decode('latin-1')!a}")


def _end_of_message(header: re.Match[bytes]) -> int:
    if header["ubx"]:
        return header.end() + int.from_bytes(header["ubx"], "little") + 2
    return header.end() + int.from_bytes(header["rtcm"], "big") + 3


def _is_intact(message: bytes) -> bool:
    if message.startswith(b"\xb5"):
        sums = list(itertools.accumulate(message[2:-2]))  # Fletcher's checksum
        return message[-2:] == bytes([sums[-1] % 256, sum(sums) % 256])
    remainder = 0
    for byte in message:
        remainder ^= byte << 16
        for _ in range(8):
            remainder <<= 1
            if remainder >> 24:
                remainder ^= _CRC24Q
    return remainder == 0
