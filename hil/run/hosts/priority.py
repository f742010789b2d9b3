"""What a host asks of the system's scheduler. Both are only wishes: not every system or user can have them."""

import contextlib
import os
import threading


def come_first() -> None:
    """Have this process's threads run as soon as they wake, however busy the machine is. It needs `ulimit -r` of 1."""
    with contextlib.suppress(OSError, AttributeError):
        for thread in threading.enumerate():
            os.sched_setscheduler(thread.native_id or 0, os.SCHED_RR, os.sched_param(1))


def let_others_finish() -> None:
    """Keep this thread, when a packet wakes it, from taking the processor from a broker that has more to pass on."""
    with contextlib.suppress(OSError, AttributeError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
