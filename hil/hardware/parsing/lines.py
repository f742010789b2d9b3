"""Cuts a serial stream into lines."""


class Lines:
    """Only the last `longest` bytes of a line are kept, so that a stream without line ends cannot fill the memory."""

    def __init__(self, end: bytes = b"\n", longest: int = 1024) -> None:
        self._end = end
        self._longest = longest
        self._rest = b""

    def feed(self, data: bytes) -> list[bytes]:
        """The lines that `data` completes, without their ends or the white space around them."""
        *lines, rest = (self._rest + data).split(self._end)
        self._rest = rest[-self._longest :]
        return [line[-self._longest :].strip() for line in lines]
