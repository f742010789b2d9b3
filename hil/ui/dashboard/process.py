"""Runs the dashboard of `hil run` in its own process. As a busy thread, it would delay the center's heartbeats."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import termios
from typing import Self

_STDIN, _STDOUT, _STDERR = range(3)
_EXIT_TIMEOUT = 3.0
_NICENESS = 5
# Turns off the reports of the mouse, the focus, pasting and resizing; restores wrapping, the cursor and the screen.
_RESET = b"\x1b[?1000;1003;1015;1006;1016;1004;2004;2048;2026l\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l"
# With these, Ctrl-C is a signal to the run itself, which stops it even if the dashboard hangs.
_ENVIRONMENT = {"TEXTUAL_ALLOW_SIGNALS": "1", "TEXTUAL_DISABLE_KITTY_KEY": "1"}


def has_a_terminal() -> bool:
    """True if a dashboard can be shown: there is a capable terminal, and this process is its foreground job."""
    try:
        is_ours = sys.stdout.isatty() and os.tcgetpgrp(_STDIN) == os.getpgrp()
    except OSError:
        return False
    return is_ours and os.environ.get("TERM", "dumb") != "dumb" and sys.stdout.encoding.lower() == "utf-8"


class DashboardProcess:
    """Enter this context before the run starts.

    It redirects standard error to a file while the dashboard has the terminal, and the hosts must inherit that file.
    """

    def __init__(self, run: str) -> None:
        self._run = run
        self._was_shown = False
        self._is_showing = False

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            self._terminal_modes = termios.tcgetattr(_STDIN)
            self._start()
            stack.callback(self._end)
            self._stderr_buffer = stack.enter_context(tempfile.TemporaryFile("ab+"))
            self._bytes_printed = 0
            self._stderr = stack.enter_context(os.fdopen(os.dup(_STDERR), "wb"))
            if self._stderr.isatty():
                os.dup2(self._stderr_buffer.fileno(), _STDERR)
                stack.callback(os.dup2, self._stderr.fileno(), _STDERR)
            stack.callback(self.close)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def show(self) -> None:
        """Give the dashboard the terminal, once."""
        if not self._was_shown:
            self._was_shown = True
            self._terminal_modes = termios.tcgetattr(_STDIN)
            with contextlib.suppress(BrokenPipeError):
                self._is_showing = bool(self._lifeline.write(b"!"))

    @property
    def is_showing(self) -> bool:
        return self._is_showing and self._process.poll() is None

    def restore_terminal(self) -> str | None:
        """Print the buffered standard error. If the dashboard has ended since the last call, returns how it ended."""
        how = None
        with contextlib.suppress(OSError, termios.error):  # The terminal itself may have gone.
            if self._is_showing:
                self._is_showing = False
                how = "failed" if self._process.returncode else "is closed"
                if self._process.returncode:
                    termios.tcsetattr(_STDIN, termios.TCSAFLUSH, self._terminal_modes)
                    os.write(_STDOUT, _RESET)
            while text := os.pread(self._stderr_buffer.fileno(), 1 << 16, self._bytes_printed):
                self._bytes_printed += self._stderr.write(text)
            self._stderr.flush()
        return how

    def close(self) -> None:
        self._end()
        sys.stderr.flush()
        self.restore_terminal()

    def _start(self) -> None:
        read_end, write_end = os.pipe()
        self._lifeline = os.fdopen(write_end, "wb", buffering=0)
        # Without -P, a user's module in the current folder could shadow a library.
        command = [sys.executable, "-P", "-m", __package__, self._run, str(read_end)]
        # The child inherits the signal mask, so it never gets the Ctrl-C that is meant for the run.
        # Textual draws on standard error.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            self._process = subprocess.Popen(
                command, stderr=_STDOUT, pass_fds=[read_end], env=os.environ | _ENVIRONMENT
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            os.close(read_end)
        os.setpriority(os.PRIO_PROCESS, self._process.pid, os.nice(0) + _NICENESS)

    def _end(self) -> None:
        self._lifeline.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_TIMEOUT if self._is_showing else 0)
        self._process.kill()
        self._process.wait()
