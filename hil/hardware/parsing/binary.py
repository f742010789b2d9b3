"""Finds the frames of a binary protocol in a serial stream."""

import re
from collections.abc import Callable


class BinaryParser:
    """A frame matches `pattern`, passes `is_intact` and has at most `longest` bytes. `reject` hears of all else.

    Headers also occur in data, so the search goes on one byte after a false start. It does not wait for the end of
    one either: noise that announces a long frame cannot hold up the short ones behind it.
    """

    def __init__(
        self, pattern: bytes, longest: int, reject: Callable[[str], object], is_intact: Callable[[bytes], bool]
    ) -> None:
        self._pattern, self._longest = re.compile(pattern, re.DOTALL), longest
        self._reject, self._is_intact = reject, is_intact
        self._rest = b""

    def clear(self) -> None:
        """Forget half a frame, whose other half will not come."""
        self._rest = b""

    def feed(self, data: bytes) -> list[bytes]:
        """The frames that `data` completes."""
        buffer, frames = self._rest + data, []
        used = searched = 0
        while found := self._pattern.search(buffer, searched):
            searched = found.start() + 1
            if self._is_intact(found[0]):
                self._skip(buffer[used : found.start()])
                frames.append(found[0])
                used = searched = found.end()
        kept = max(used, len(buffer) - self._longest + 1)
        self._skip(buffer[used:kept])
        self._rest = buffer[kept:]
        return frames

    def _skip(self, noise: bytes) -> None:
        if noise:
            self._reject(describe_noise(noise))


def describe_noise(noise: bytes) -> str:
    return f"bytes outside any frame: {noise[:12].hex(' ')}{' …' * (len(noise) > 12)}"
