"""The main function of the process that judges a run whose checks include the user's own code."""

import contextlib
import faulthandler
import sys

from hil.center.background_judge import BatchJudge
from hil.core.errors import HilError
from hil.core.user_code.hangs import time_limit
from hil.host.child_process import Parent, connect_to_parent, kill_own_group, on_parent_exit
from hil.host.memory import collect_rarely, prepare_memory_for_steps

_LAST_RESORT = 30.0  # seconds, beyond the limit of a call, after which a process that handles no signals exits


def _serve(parent: Parent) -> None:
    connection = parent.connection
    sys.path[:], project, scenario, limit = connection.recv()
    judge = BatchJudge(scenario)

    def postpone_last_resort() -> None:
        faulthandler.dump_traceback_later(limit + _LAST_RESORT, file=parent.stack_file, exit=True)

    with project, time_limit(limit, postpone_last_resort):
        connection.send(judge.judge(connection.recv()))
        prepare_memory_for_steps()
        while True:
            connection.send(judge.judge(connection.recv()))
            sys.stdout.flush()


def _main() -> None:
    collect_rarely()
    parent = connect_to_parent()
    on_parent_exit(parent.lifeline, kill_own_group)
    with contextlib.suppress(EOFError, ConnectionError):  # The center has gone.
        try:
            _serve(parent)
        except HilError as error:
            parent.connection.send(str(error))


if __name__ == "__main__":
    _main()
