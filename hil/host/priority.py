"""A host's priority with the operating system. If the system or the user cannot have one, the host runs without."""

import contextlib
import os
import threading


def use_realtime_priority() -> None:
    """Have this process's threads run as soon as they wake, however busy the machine is. It needs `ulimit -r` of 1."""
    with contextlib.suppress(OSError, AttributeError):
        for thread in threading.enumerate():
            os.sched_setscheduler(thread.native_id or 0, os.SCHED_RR, os.sched_param(1))


def use_batch_priority() -> None:
    """Keep this thread, when a packet wakes it, from taking the processor from a broker that has more to pass on."""
    with contextlib.suppress(OSError, AttributeError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
