"""Handles the signals that end a process."""

import contextlib
import os
import signal
from collections.abc import Callable, Iterator

_GRACE = 2.5  # seconds; enough for an orderly end, since a shell or `timeout` often passes one signal on twice


@contextlib.contextmanager
def ending_signals(end_in_order: Callable[[], object]) -> Iterator[None]:
    """Ctrl-C, a termination and, except under `nohup`, a closed terminal. A second one always ends the process."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    count = 0

    def on_signal(*_: object) -> None:
        nonlocal count
        count += 1
        end_in_order()
        if count == 2:
            signal.signal(signal.SIGALRM, lambda *_: os._exit(3))
            signal.setitimer(signal.ITIMER_REAL, _GRACE)

    earlier = [signal.signal(number, on_signal) for number in numbers]
    try:
        yield
    finally:
        if count > 1:
            signal.setitimer(signal.ITIMER_REAL, 0)
        for number, handler in zip(numbers, earlier, strict=True):
            signal.signal(number, handler)
