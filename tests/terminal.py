"""A program on a real pseudo-terminal, whose screen an emulator keeps."""

import codecs
import contextlib
import fcntl
import os
import re
import select
import signal
import struct
import termios
import time

import pyte

from tests.support import background

# The emulator has no faint text, and takes requests that it does not know for text.
pyte.graphics.TEXT[2] = "+italics"
_UNKNOWN = re.compile(r"\x1b\[[<>]\d*u|\x1b\[\?\d+\$p")
_UNFINISHED = re.compile(r"\x1b(\[[^@-~]*)?\Z")
_ALTERNATE_SCREEN = 1049 << 5


class Terminal:
    def __init__(self, columns=80, rows=24):
        self.screen, self.output = pyte.Screen(columns, rows), ""
        self._stream = pyte.Stream(self.screen)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")  # Ctrl-C discards output, mid-character too.
        self._unfinished = ""
        self._near, self._far = os.openpty()
        self.resize(columns, rows)
        self._modes = termios.tcgetattr(self._far)

    @contextlib.contextmanager
    def running(self, *command, env=os.environ):
        """As a shell would run it: in the foreground, with this as its controlling terminal."""

        def adopt():
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            signal.signal(signal.SIGINT, signal.SIG_DFL)

        env = {key: value for key, value in env.items() if key not in ("COLUMNS", "LINES")} | {"TERM": "xterm-256color"}
        files = dict.fromkeys(("stdin", "stdout", "stderr"), self._far)
        try:
            with background(*command, env=env, start_new_session=True, preexec_fn=adopt, **files) as process:
                yield process
        finally:
            os.close(self._near)
            os.close(self._far)

    @property
    def text(self):
        return "\n".join(self.screen.display)

    @property
    def is_restored(self):
        has_modes = termios.tcgetattr(self._near) == self._modes
        return has_modes and not self.screen.cursor.hidden and not {_ALTERNATE_SCREEN, 1003 << 5} & self.screen.mode

    def type(self, keys):
        os.write(self._near, keys.encode())

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self._near, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def read(self, patience=0.05):
        """What has come, if anything does in time. It does not reach the screen."""
        text = ""
        while select.select([self._near], [], [], 0.005 if text else patience)[0]:
            text += self._decoder.decode(os.read(self._near, 1 << 16))
        self.output += text
        return text

    def wait_until(self, condition, timeout=120):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, f"still waiting, with this on the screen:\n{self.text}"
            text = self._unfinished + self.read()
            end = match.start() if (match := _UNFINISHED.search(text)) else len(text)
            self._unfinished = text[end:]
            self._stream.feed(_UNKNOWN.sub("", text[:end]))

    def wait_for(self, pattern):
        self.wait_until(lambda: re.search(pattern, self.text))
