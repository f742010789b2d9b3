"""Finds the packets of a binary protocol in a serial stream."""

import re
from collections.abc import Callable

_SHOWN_BYTES = 12


class BinaryParser:
    """A packet matches `pattern`, passes `is_intact` and has at most `longest` bytes. Other bytes go to `reject`.

    Header bytes also occur in data, so after a false header the search continues at the next byte. The parser does not
    wait for the rest of a false packet, so noise that looks like the start of a long packet delays no short packet.
    """

    def __init__(
        self, pattern: bytes, longest: int, reject: Callable[[str], object], is_intact: Callable[[bytes], bool]
    ) -> None:
        self._pattern = re.compile(pattern, re.DOTALL)
        self._longest = longest
        self._reject = reject
        self._is_intact = is_intact
        self._rest = b""

    def clear(self) -> None:
        """Forget an unfinished packet, because the rest will not come."""
        self._rest = b""

    def feed(self, data: bytes) -> list[bytes]:
        """The packets that `data` completes."""
        buffer = self._rest + data
        packets = []
        used = searched = 0
        while found := self._pattern.search(buffer, searched):
            searched = found.start() + 1
            if self._is_intact(found[0]):
                self._skip(buffer[used : found.start()])
                packets.append(found[0])
                used = searched = found.end()
        kept = max(used, len(buffer) - self._longest + 1)
        self._skip(buffer[used:kept])
        self._rest = buffer[kept:]
        return packets

    def _skip(self, noise: bytes) -> None:
        if noise:
            self._reject(describe_noise(noise))


def describe_noise(noise: bytes) -> str:
    more = " …" if len(noise) > _SHOWN_BYTES else ""
    return f"bytes outside any frame: {noise[:_SHOWN_BYTES].hex(' ')}{more}"
