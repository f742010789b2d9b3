"""Starts a module of hil in a child process. Neither the child nor a program that it starts outlives the parent.

The child inherits three descriptors:

- a connection, for messages in both directions;
- the lifeline, a pipe that nobody writes to. It closes when the parent exits, however that happens;
- a file for its stack traces, which it can write even while one of its threads holds the GIL.
"""

import atexit
import concurrent.futures
import contextlib
import faulthandler
import gc
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from typing import NamedTuple

import psutil

from hil.core.user_code.failures import users_line

_DESCRIPTORS = "HIL_PARENT_DESCRIPTORS"
_STDIN = 0
_STDERR = 2
_STACK_TIMEOUT = 0.1
_DEFAULT_ENVIRONMENT = {
    "PYTHONHASHSEED": "0",  # Otherwise a set of strings in the user's code has another order in each run.
    "OPENBLAS_NUM_THREADS": "1",  # Its idle threads spin.
}


class ChildProcess:
    """The parent's end. The child calls `connect_to_parent`."""

    def __init__(self, module: str, *arguments: str, environment: Mapping[str, str | None] | None = None) -> None:
        """A variable that is None in `environment` is removed."""
        self.connection, childs_connection = multiprocessing.Pipe()
        childs_lifeline, lifeline = os.pipe()
        self._lifeline = os.fdopen(lifeline, "wb", buffering=0)
        self._stack_file = tempfile.TemporaryFile()  # noqa: SIM115 (`close` closes it)
        descriptors = (childs_connection.fileno(), childs_lifeline, self._stack_file.fileno())
        variables = {**_DEFAULT_ENVIRONMENT, **os.environ, **(environment or {})}
        variables[_DESCRIPTORS] = " ".join(map(str, descriptors))
        with childs_connection, os.fdopen(childs_lifeline, "rb"):
            self._process = subprocess.Popen(
                # Without -P, a user's module in the current folder could take the place of a library.
                [sys.executable, "-P", "-m", module, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=_STDERR,  # What the user's code prints must stay out of --json.
                pass_fds=descriptors,
                start_new_session=True,  # Ctrl-C must reach only the parent, which then ends its children in order.
                env={name: value for name, value in variables.items() if value is not None},
            )
        self.pid = self._process.pid
        self.exited = concurrent.futures.Future[str]()
        """Says how it ended, as in "exited with status 3"."""
        self.exited.set_running_or_notify_cancel()  # A waiter that gives up can no longer cancel it for the others.
        threading.Thread(target=self._wait, name="child waiter", daemon=True).start()

    def users_line(self) -> str:
        """The user's line at which the child is stuck or has crashed, as `failures.users_line` gives it."""
        self._signal(signal.SIGUSR1)
        deadline = time.monotonic() + _STACK_TIMEOUT
        while not (line := self._read_stacks()) and not self.exited.done() and time.monotonic() < deadline:
            time.sleep(0.005)
        return line

    def ask_to_exit(self) -> None:
        """The child sees the same as if this process had exited."""
        self._lifeline.close()

    def kill(self) -> None:
        self._signal(signal.SIGKILL)
        self.exited.result()

    def close(self) -> None:
        """Release the descriptors. This does not kill the child."""
        self.connection.close()
        self._lifeline.close()
        self._stack_file.close()

    def _signal(self, number: int) -> None:
        """`Popen.send_signal` could reap the child, which `_wait` must do."""
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def _wait(self) -> None:
        with contextlib.suppress(ChildProcessError, ProcessLookupError):
            # The child is not reaped yet, so no other process can have been given the id of its group.
            os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)
            os.killpg(self.pid, signal.SIGKILL)
        self.exited.set_result(describe_exit(self._process.wait()))

    def _read_stacks(self) -> str:
        text = os.pread(self._stack_file.fileno(), 1 << 20, 0).decode("unicode_escape", "replace")
        return users_line((file, int(line)) for file, line in re.findall(r'File "(.*)", line (\d+) in', text))


def describe_exit(code: int) -> str:
    """`code` is a `Popen.returncode`."""
    if code >= 0:
        return f"exited with status {code}"
    try:
        return f"was killed by {signal.Signals(-code).name}"
    except ValueError:  # Real-time signals have no names.
        return f"was killed by signal {-code}"


class Parent(NamedTuple):
    """The child's end."""

    connection: Connection
    lifeline: int
    stack_file: int


def connect_to_parent() -> Parent:
    connection, lifeline, stack_file = descriptors = list(map(int, os.environ.pop(_DESCRIPTORS).split()))
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)  # Programs that the user's code starts must not keep them open.
    faulthandler.enable(stack_file)
    faulthandler.register(signal.SIGUSR1, stack_file)
    atexit.register(gc.freeze)  # Garbage collection at exit would take a noticeable time.
    atexit.register(_kill_group_after_exit, os.getpid())  # It runs after the user's exit handlers.
    return Parent(Connection(connection), lifeline, stack_file)


def kill_own_group() -> None:
    """For a child whose parent is gone: ends it at once, with every program that it has started."""
    os.killpg(os.getpid(), signal.SIGKILL)


def _kill_group_after_exit(child: int) -> None:
    """The parent does this too, but a parent that seems alive may be dying.

    A shell waits for the exit, because a signal from here would replace the child's exit status.
    """
    is_the_child = os.getpid() == child  # A fork inherits the exit handlers.
    if is_the_child and any(_group_of(pid) == child for pid in psutil.pids() if pid != child):
        closed_at_exit, _ = os.pipe()
        as_input = (os.POSIX_SPAWN_DUP2, closed_at_exit, _STDIN)
        os.posix_spawn("/bin/sh", ["sh", "-c", "read _; kill -KILL 0"], {}, file_actions=[as_input])


def _group_of(pid: int) -> int | None:
    try:
        return os.getpgid(pid)
    except OSError:
        return None


def on_parent_exit(lifeline: int, callback: Callable[[], object]) -> None:
    """Calls back on a thread of its own, once the parent has exited or has closed the lifeline."""

    def wait() -> None:
        os.read(lifeline, 1)
        callback()

    threading.Thread(target=wait, name="lifeline", daemon=True).start()
