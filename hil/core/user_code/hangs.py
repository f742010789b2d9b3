"""Notices user code that never returns, and finds the line at which it is stuck."""

import bdb
import contextlib
import inspect
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from hil.core.user_code.failures import Hang, is_user_code, users_line

SAMPLE_INTERVAL = 0.25  # seconds between two samples of a stack

_PREPARING = ("<module>", "__init__", "validate")  # functions that may load a large library or model
_PREPARATION_LIMIT = 30.0
_COMPILER = "numba.core.dispatcher"  # on the stack only while a kernel is compiled or loaded


class CallTimer:
    """Times the outermost call of user code on a stack. It counts samples, so a suspended process is not blamed."""

    def __init__(self, limit: float, caller: FrameType | None = None) -> None:
        """The stack frames from `caller` outwards belong to the program that started hil, and are ignored."""
        self._limit = limit
        self._caller = caller
        self._call: FrameType | None = None
        self._seconds = 0.0

    def overrun(self, frame: FrameType | None) -> str | None:
        """Take the next sample. Returns a message for the user if one call has lasted too long."""
        call = None
        is_compiling = False
        while frame is not None and frame is not self._caller:
            if is_user_code(frame.f_code.co_filename):
                call = frame
            is_compiling |= frame.f_globals.get("__name__") == _COMPILER
            frame = frame.f_back
        if call is not self._call or _is_debugging():
            self._seconds = 0.0
        elif not is_compiling:  # Otherwise the first run on a machine could have another verdict than the second.
            self._seconds += SAMPLE_INTERVAL
        self._call = call
        if call is None:
            return None
        limit = max(self._limit, _PREPARATION_LIMIT) if call.f_code.co_name in _PREPARING else self._limit
        return f"it has not returned within {limit:g} s" if self._seconds >= limit else None


def _is_debugging() -> bool:
    return isinstance(getattr(sys.gettrace(), "__self__", None), bdb.Bdb) or "pydevd" in sys.modules


@contextlib.contextmanager
def time_limit(seconds: float, on_sample: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Raises `Hang` in any call of user code that lasts longer. This uses signals, so only the main thread is timed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caller = _calling_user_frame()
    timer = CallTimer(seconds, caller)
    was_overrun = False

    def sample(number: int, frame: FrameType | None) -> None:
        nonlocal was_overrun
        overrun = timer.overrun(frame)
        if not overrun:
            was_overrun = False
            on_sample()
            return
        if was_overrun:
            _raise_again_where_caught(Hang(overrun), frame, caller)
        was_overrun = True
        raise Hang(overrun)

    began = time.monotonic()
    earlier_handler = signal.signal(signal.SIGALRM, sample)
    earlier_delay, earlier_interval = signal.setitimer(signal.ITIMER_REAL, SAMPLE_INTERVAL, SAMPLE_INTERVAL)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier_handler)
        if earlier_delay:  # The calling program has a timer of its own, as with pytest-timeout.
            left = max(earlier_delay - (time.monotonic() - began), 0.001)
            signal.setitimer(signal.ITIMER_REAL, left, earlier_interval)


def _raise_again_where_caught(hang: Hang, frame: FrameType | None, caller: FrameType | None) -> None:
    """Break out of a loop that catches `Hang` with a bare `except`.

    A trace function raises `hang` again at the next line of the user's code, which is that `except` clause.
    """

    def trace(frame: FrameType, event: str, argument: object) -> Any:
        if event == "line":
            raise hang
        return trace if event == "exception" else None

    while frame is not None and frame is not caller:
        if is_user_code(frame.f_code.co_filename):
            frame.f_trace = trace
        frame = frame.f_back
    sys.settrace(trace)


def _calling_user_frame() -> FrameType | None:
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    return next((frame for frame in frames if is_user_code(frame.f_code.co_filename)), None)


def frame_of(thread: threading.Thread) -> FrameType | None:
    return sys._current_frames().get(thread.ident or 0)


def line_in_thread(thread: threading.Thread) -> str:
    """The user's line that a thread is running, as `users_line` gives it."""
    innermost = frame_of(thread)
    stack = [] if innermost is None else traceback.walk_stack(innermost)
    return users_line((frame.f_code.co_filename, line) for frame, line in stack)
