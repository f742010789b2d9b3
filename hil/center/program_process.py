"""The parent of one of the user's programs. It ends the program and all its descendants, however the run ends."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading

import psutil

from hil.host.child_process import connect_to_parent, describe_exit, on_parent_exit

TIME_TO_EXIT = 2.0  # seconds between SIGTERM and SIGKILL

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def _end_descendants() -> None:
    """A process that is being ended can still start another, so this repeats until none is left."""
    ending = signal.SIGTERM
    while descendants := psutil.Process().children(recursive=True):
        for process in descendants:
            with contextlib.suppress(psutil.Error):
                process.send_signal(ending)
        psutil.wait_procs(descendants, TIME_TO_EXIT)
        ending = signal.SIGKILL


def _main() -> None:
    parent = connect_to_parent()
    command, folder, terminal = parent.connection.recv()
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)  # A descendant that detaches itself then stays a descendant.
    should_end = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: should_end.set())
    output = os.open(terminal, os.O_WRONLY | os.O_NOCTTY)
    try:
        program = subprocess.Popen(
            command,
            cwd=folder,
            stdout=output,
            stderr=output,
            process_group=0,  # A script's `kill 0` must not reach this process.
            preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
        )
    except OSError as error:
        parent.connection.send(f"could not be started: {error.filename or command[0]}: {error.strerror}")
        return

    def report_exit() -> None:
        with contextlib.suppress(OSError):
            parent.connection.send(describe_exit(program.wait()))
        should_end.set()

    threading.Thread(target=report_exit, daemon=True).start()
    on_parent_exit(parent.lifeline, should_end.set)
    should_end.wait()
    _end_descendants()


if __name__ == "__main__":
    _main()
