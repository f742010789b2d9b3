"""Runs a command in a child process, for the commands that step the user's code themselves.

That code can end its process with any status, as `os._exit(0)` or a C library does. So only a status that the child
has reported counts.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence

from hil.core.errors import HilError

SUPERVISED = ("check", "rerun", "validate")

_REPORT_TO = "HIL_STATUS_DESCRIPTOR"


def supervise(arguments: Sequence[str]) -> int:
    """Returns the status that the command reported. Raises `HilError` if it reported none."""
    ours, theirs = os.pipe()
    # The hosts of a live run have the same hash seed, so a set of strings has the same order as it had there.
    environment = {"PYTHONHASHSEED": "0", **os.environ, _REPORT_TO: str(theirs)}
    child = subprocess.Popen([sys.executable, "-P", "-m", "hil", *arguments], pass_fds=[theirs], env=environment)
    os.close(theirs)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        child.wait()
    except KeyboardInterrupt:
        child.kill()
        raise
    with open(ours, "rb", buffering=0) as pipe:  # noqa: PTH123 (it is a descriptor)
        report = pipe.read(1)
    if not report:
        raise HilError("your code ended the process before there was a result.")
    return report[0]


def take_report_descriptor() -> int | None:
    """In the child: where to write its status. Programs that the user's code starts do not inherit it."""
    if (text := os.environ.pop(_REPORT_TO, None)) is None:
        return None
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C, so that only one of them does.
    os.set_inheritable(descriptor := int(text), False)
    return descriptor
